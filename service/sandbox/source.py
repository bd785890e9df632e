"""Where the sandbox gets its windows."""

from dataclasses import dataclass
from typing import Protocol

from ...engine.events import Events
from ...engine.notes import Rules
from ...engine.series import Series


@dataclass(frozen=True, slots=True)
class Summary:
    rules: Rules
    payout: tuple[int, int] | None  # Up and Down, in millionths; None if it was never recorded
    resolved_ms: int
    strike: int | None = None
    final: int | None = None


class Source(Protocol):
    @property
    def series(self) -> Series: ...

    @property
    def synthetic(self) -> bool: ...

    def summary(self, start_s: int) -> Summary | None:
        """None for a window that the source lacks."""

    def window(self, start_s: int) -> Events:
        """The window's rows, with the reference prices of its time."""
        ...
