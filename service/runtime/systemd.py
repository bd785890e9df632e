"""Readiness and the watchdog of a systemd unit. Elsewhere this does nothing."""

import os
import socket
import time
from collections.abc import Iterable
from contextlib import suppress


class Watchdog:
    def __init__(self) -> None:
        self._fed_at = time.monotonic()
        self._ready = False

    def feed(self, beats_at: Iterable[float]) -> None:
        """Only if every working loop has proved to be alive since the last time."""
        if min(beats_at) > self._fed_at:
            self._fed_at = time.monotonic()
            self._ready |= notify("WATCHDOG=1" if self._ready else "READY=1\nWATCHDOG=1")


def notify(message: str) -> bool:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)
            return True
    return False
