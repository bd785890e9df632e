"""The one stream that every part shares: events in order of receipt, as rows of an array.

Both times of a row are Unix milliseconds on the recorder's best estimate of the venue's clock, so they can
be compared directly. `recv_ms` never falls. Up and Down are one book, and every row is in terms of Up: a
Down bid at p is the Up ask at 1 - p.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Final, Self

import numpy as np
import numpy.typing as npt

from .notes import Note


class Kind(IntEnum):
    """Stored in recordings, so a number never changes its meaning."""

    PULSE = 0  # time has passed. size: the recorder's system clock at that moment, in ms
    LEVEL = 1  # side: Side. price: ticks. size: the level's new total, 0 to remove it
    CLEAR = 2  # the book is known and empty; the LEVEL rows of a snapshot follow
    TRADE = 3  # side: the Side that the taker consumed. price: ticks. size: shares
    TICK = 4  # price: the new tick size, in ticks
    SPOT = 5  # side: Feed. price: reference price. venue_ms: the feed's own stamp. For every window
    STRIKE = 6  # the price to beat, where a source states it. side: Feed. price: reference price
    PAYOUT = 7  # price and size: what an Up and a Down share pay, in millionths. side: Authority
    RULES = 16  # from here on, size is an index into `Events.notes`
    GAP = 17  # window 0: every window
    UNPARSED = 18


class Side(IntEnum):
    BID = 0
    ASK = 1


class Feed(IntEnum):
    """Where a reference price came from. Only the first two are what the venue settles on."""

    CHAINLINK = 0
    CHAINLINK_TWAP = 1
    BINANCE = 2
    COINBASE = 3
    PYTH = 4
    IMPORTED = 5  # a table's `spot` column, of unknown source


class Authority(IntEnum):
    OFFICIAL = 0
    CLAIMED = 1  # an imported table's `outcome` column


ROW: Final = np.dtype(
    [
        ("recv_ms", "i8"),
        ("venue_ms", "i8"),  # recv_ms where the source gives no time
        ("window", "u4"),  # its start in Unix seconds; 0 for an event of no window
        ("kind", "u1"),
        ("side", "u1"),
        ("last", "?"),  # ends a frame: the book may be looked at only after such a row
        ("price", "i8"),
        ("size", "i8"),
    ],
    align=True,
)
Row = tuple[int, int, int, int, int, bool, int, int]
Rows = npt.NDArray[np.void]


@dataclass(frozen=True, slots=True)
class Events:
    """A stretch of the stream. In a journal, an event's sequence number is its position."""

    rows: Rows
    notes: Sequence[Note] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | npt.NDArray[Any]) -> Self:
        return type(self)(self.rows[which], self.notes)

    def noted(self) -> list[tuple[int, Note]]:
        """Each note in these rows, with its row's position."""
        positions = np.flatnonzero(self.rows["kind"] >= Kind.RULES)
        indexes = self.rows["size"][positions].tolist()
        return [(at, self.notes[index]) for at, index in zip(positions.tolist(), indexes, strict=True)]

    @classmethod
    def concat(cls, parts: Sequence["Events"]) -> Self:
        """Join stretches end to end, keeping only the notes that their rows use."""
        rows = np.concatenate([part.rows for part in parts], dtype=ROW) if parts else np.empty(0, ROW)
        notes = [note for part in parts for _, note in part.noted()]
        rows["size"][rows["kind"] >= Kind.RULES] = np.arange(len(notes))
        return cls(rows, notes)

    @classmethod
    def merge(cls, parts: Sequence["Events"]) -> Self:
        """Interleave by time of receipt. Ties keep their order, so frames stay whole."""
        joined = cls.concat(parts)
        return joined[np.argsort(joined.rows["recv_ms"], kind="stable")]


class EventBuffer:
    """Collects rows one by one. Hot loops append to `rows` directly."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._notes: list[Note] = []

    def add(
        self,
        kind: Kind,
        recv_ms: int,
        *,
        venue_ms: int | None = None,
        window: int = 0,
        side: int = 0,
        price: int = 0,
        size: int = 0,
        last: bool = True,
    ) -> None:
        venue_ms = recv_ms if venue_ms is None else venue_ms
        self.rows.append((recv_ms, venue_ms, window, kind, side, last, price, size))

    def add_note(self, note: Note, recv_ms: int, window: int = 0) -> None:
        self.add(Kind[type(note).__name__.upper()], recv_ms, window=window, size=len(self._notes))
        self._notes.append(note)

    def take(self) -> Events:
        """Everything added so far. The buffer is left empty."""
        events = Events(np.array(self.rows, ROW), self._notes)
        self.rows.clear()
        self._notes = []
        return events
