"""Interrupts a hook that does not return. The timer is the caller's: the engine has no clock."""

from collections.abc import Callable
from types import CodeType, FrameType
from typing import TypeVar

F = TypeVar("F", bound=Callable[..., object])
_CALLERS: set[CodeType] = set()
_UNINTERRUPTED: set[CodeType] = set()


class Hung(BaseException):
    """No Exception, so that a strategy's own `except Exception` does not swallow it."""


def calls_hooks(function: F) -> F:
    """Marks a function that calls the user's code and nothing else."""
    _CALLERS.add(function.__code__)
    return function


def uninterrupted(function: F) -> F:
    """Marks a function that a hook calls and that must not be left halfway."""
    _UNINTERRUPTED.add(function.__code__)
    return function


class HangGuard:
    """A handler for a repeating timer signal. It raises in a call that has lasted `patience` intervals."""

    def __init__(self, patience: int = 1) -> None:
        self._patience = patience
        self._call: FrameType | None = None  # holding the frame keeps a later call from passing for it
        self._intervals = 0

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        safe = True
        while frame and not (frame.f_back and frame.f_back.f_code in _CALLERS):
            safe = safe and frame.f_code not in _UNINTERRUPTED
            frame = frame.f_back
        self._intervals = self._intervals + 1 if frame and frame is self._call else 0
        self._call = frame
        if frame and safe and self._intervals >= self._patience:
            raise Hung
