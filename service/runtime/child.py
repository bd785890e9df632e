"""A function run in a process of its own, which ends when its parent does, however that ends."""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Any, Final

from ...engine.errors import UserError

GRACE_S: Final = 20.0

logger = logging.getLogger("papergate")


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    logging.Formatter.converter = time.gmtime
    logger.setLevel(logging.INFO)


@contextmanager
def stop_on_signals() -> Generator[threading.Event]:
    stop, numbers = threading.Event(), (signal.SIGINT, signal.SIGTERM)

    def handle(*_: object) -> None:
        threading.Thread(target=stop.set).start()  # the interrupted thread may hold the event's own lock

    before = [signal.signal(number, handle) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


class Child:
    """Calls `function(stop, *arguments)`. The pipe that brings those stays open, and its end means stop."""

    def __init__(self, function: Callable[..., None], *arguments: Any) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, function.__name__],
            stdin=subprocess.PIPE,
            stdout=2,  # whatever a strategy prints is no part of a command's result
            bufsize=0,
            start_new_session=True,  # Ctrl-C reaches the parent alone, which stops its children in order
        )
        assert self._process.stdin
        self._pipe = self._process.stdin
        self._pipe.write(pickle.dumps((function, arguments)))

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def wait(self, seconds: float) -> bool:
        """Whether it has ended by then."""
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return False
        return True

    def stop(self, grace_s: float = GRACE_S) -> None:
        self._pipe.close()
        if not self.wait(grace_s):
            self._process.kill()
            self._process.wait()


def _watch_parent(stop: threading.Event) -> None:
    os.read(0, 1)
    stop.set()
    time.sleep(GRACE_S)
    os._exit(1)


def _main() -> None:
    start_logging()
    with stop_on_signals() as stop:
        function, arguments = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_watch_parent, args=[stop], daemon=True).start()
        try:
            function(stop, *arguments)
        except UserError as error:
            logger.error("%s", error)
            sys.exit(1)


if __name__ == "__main__":
    _main()
