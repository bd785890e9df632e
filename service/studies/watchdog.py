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
from types import FrameType
from typing import Any, Final

from ...engine.hangs import HangGuard, Hung
from .code import strategy_frames

LOOK_S: Final = 0.25
PATIENCE: Final = 8  # looks, so a hook may take two seconds
FATAL_AFTER_S: Final = 120.0

Look = Callable[[FrameType | None], None]


def interrupting_hangs(on_look: Look = lambda frame: None) -> AbstractContextManager[None]:
    """While this is entered, a hook that runs too long on this thread raises, which stops its variant."""
    guard = HangGuard(patience=PATIENCE)

    def look(frame: FrameType | None) -> None:
        on_look(frame)
        guard(0, frame)

    can_signal = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    return (_by_signal if can_signal else _by_thread)(look)


@contextmanager
def _by_signal(look: Look) -> Generator[None]:
    """This also wakes a hook that sleeps or waits on a socket."""

    def on_alarm(number: int, frame: FrameType | None) -> None:
        try:
            look(frame)
        except Hung:
            _raise_again_if_caught(list(strategy_frames(frame)))
            raise

    handler = signal.signal(signal.SIGALRM, on_alarm)
    timer = signal.setitimer(signal.ITIMER_REAL, LOOK_S, LOOK_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def _raise_again_if_caught(frames: list[FrameType]) -> None:
    """A retry loop with a bare `except:` swallows anything, so the next line that it runs raises too."""
    earlier = sys.gettrace()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            raise Hung  # which also ends the tracing
        if event == "return" and frame is frames[-1]:
            sys.settrace(earlier)
        return trace

    for frame in frames:
        frame.f_trace = trace
    if frames:
        sys.settrace(lambda frame, event, argument: None)


@contextmanager
def _by_thread(look: Look) -> Generator[None]:
    watched, done = threading.get_ident(), threading.Event()

    def watch() -> None:
        while not done.wait(LOOK_S):
            try:
                look(sys._current_frames().get(watched))  # pyright: ignore[reportPrivateUsage]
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
