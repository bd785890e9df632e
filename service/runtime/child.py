"""A function run in a process of its own, which ends when its parent does, however that ends."""

import ctypes
import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Final

from ...engine.errors import UserError

GRACE_S: Final = 10.0
_PR_SET_PDEATHSIG: Final = 1
# Arrow, glibc and numpy would each keep their largest buffers for the next job: 100 MB over the service.
_THRIFTY_ALLOCATORS: Final = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "2",
    "MALLOC_MMAP_THRESHOLD_": "262144",
    "NUMPY_MADVISE_HUGEPAGE": "0",
}

logger = logging.getLogger("papergate")


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    logging.Formatter.converter = time.gmtime
    logger.setLevel(logging.INFO)
    for name in ("httpx", "httpcore"):  # they quote URLs, should a strategy turn the root logger up
        logging.getLogger(name).setLevel(logging.WARNING)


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
    """Calls `function(stop, *arguments)`.

    The socket that brings those stays open: its end means stop, and `beat` answers through it.
    On Linux the child dies with the thread that started it.
    """

    def __init__(self, function: Callable[..., None], *arguments: Any, is_lasting: bool = False) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, function.__name__],
                env=_THRIFTY_ALLOCATORS | os.environ if is_lasting else None,
                stdin=theirs.fileno(),
                stdout=2,  # whatever a strategy prints is no part of a command's result
                # Ctrl-C reaches the parent alone, which stops its children in order. Not a new session,
                # since Linux shares the CPU out by session, and a report's niceness would count for nothing.
                process_group=0,
            )
        self._socket.settimeout(GRACE_S)
        try:
            self._socket.sendall(pickle.dumps((function, arguments)))
        except OSError:  # it died or froze before it had read them
            self.kill()
        self._socket.setblocking(False)

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def heard(self) -> bool:
        """Whether it has called `beat` since this was last asked."""
        try:
            return bool(self._socket.recv(65_536))
        except OSError:
            return False

    def wait(self, seconds: float) -> bool:
        """Whether it has ended by then."""
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return False
        return True

    def kill(self) -> None:
        """With whatever it has started. Does not wait."""
        if self.exit_code is None:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def ask_to_stop(self) -> None:
        self._socket.close()

    def stop(self, grace_s: float = GRACE_S) -> None:
        self.ask_to_stop()
        if not self.wait(grace_s):
            self.kill()
            self.wait(GRACE_S)  # even SIGKILL waits for a disk that hangs


@cache
def _parent() -> socket.socket:
    return socket.socket(fileno=os.dup(0))


def beat() -> None:
    """For a child's working loop to prove that it turns. It needs no disk, and never blocks."""
    with suppress(OSError):
        _parent().send(b".", socket.MSG_DONTWAIT)


def _watch_parent(stop: threading.Event) -> None:
    with suppress(ConnectionResetError):  # it left beats unread
        os.read(0, 1)
    stop.set()
    time.sleep(GRACE_S)
    os._exit(1)


def _main() -> None:
    if sys.platform == "linux":  # this also ends a child that is too stuck to notice its parent's end
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    start_logging()
    with stop_on_signals() as stop:
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:  # the parent was killed just as it started us
            sys.exit(1)
        threading.Thread(target=_watch_parent, args=[stop], daemon=True).start()
        try:
            function(stop, *arguments)
        except (UserError, OSError) as error:
            logger.error("The %s process cannot go on: %s", function.__name__, error)
            sys.exit(1)


if __name__ == "__main__":
    _main()
