"""Where the sandbox gets its windows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...engine.events import Events, Kind, Rows
from ...engine.notes import Gap, Rules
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


def book_rows(events: Events, start_s: int) -> Rows:
    """A copy of the rows that change a window's book, trade in it, or lose it."""
    kept = np.isin(events.rows["kind"], (Kind.LEVEL, Kind.CLEAR, Kind.TRADE, Kind.TICK))
    for at, note in events.noted():
        kept[at] = isinstance(note, Gap) and note.source in ("market", "recorder")
    return events.rows.compress(kept & np.isin(events.rows["window"], (0, start_s)))
