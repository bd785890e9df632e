"""Takes control back from a strategy that hangs."""

import ctypes
import faulthandler
import re
import signal
import sys
import threading
from collections.abc import Callable, Collection, Generator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Final

from ...engine.hangs import HangGuard

LOOK_S: Final = 0.25
PATIENCE: Final = 8  # looks, so a hook may take two seconds
FATAL_AFTER_S: Final = 120.0


def interrupting_hangs() -> AbstractContextManager[None]:
    """While this is entered, a hook that runs too long on this thread raises, which stops its variant."""
    can_signal = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    return (_by_signal if can_signal else _by_thread)(HangGuard(patience=PATIENCE))


@contextmanager
def _by_signal(guard: HangGuard) -> Generator[None]:
    """This also wakes a hook that sleeps or waits on a socket."""
    handler = signal.signal(signal.SIGALRM, guard)
    timer = signal.setitimer(signal.ITIMER_REAL, LOOK_S, LOOK_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


@contextmanager
def _by_thread(guard: HangGuard) -> Generator[None]:
    watched, done = threading.get_ident(), threading.Event()

    def watch() -> None:
        while not done.wait(LOOK_S):
            try:
                guard(0, sys._current_frames().get(watched))  # pyright: ignore[reportPrivateUsage]
            except BaseException as hang:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(watched), ctypes.py_object(type(hang))
                )

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def tracing_fatal_faults(trace: Path) -> Generator[Callable[[], None]]:
    """A crash or hang in native code cannot be interrupted: the process ends, leaving its stack in `trace`.

    Gives a function to call while all is well.
    """
    with trace.open("w") as file:
        faulthandler.enable(file)
        try:
            yield lambda: faulthandler.dump_traceback_later(FATAL_AFTER_S, exit=True, file=file)
        finally:
            faulthandler.cancel_dump_traceback_later()
            faulthandler.disable()


def fatal_place(trace: Path, files: Collection[str]) -> tuple[str, int] | None:
    """The innermost line of one of these files on the stack of the process that left this trace."""
    text = trace.read_text(errors="replace") if trace.exists() else ""
    frames = re.findall(r'File "(.+)", line (\d+)', text)
    return next(((file, int(line)) for file, line in frames if file in files), None)
