"""Processes for a supervisor to keep alive. They are imported by name, so this file is light."""

import os
import time

from papergate.service.runtime.child import beat


def hangs_once(stop, starts):
    with starts.open("a") as file:
        file.write(f"{os.getpid()}\n")
    beat()
    while len(starts.read_text().split()) == 1:
        time.sleep(1)
    while not stop.wait(0.01):
        beat()


def dies(stop, *_):
    os._exit(7)
