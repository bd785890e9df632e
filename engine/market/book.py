"""Order books, held side by side in the arrays that the kernel works on."""

from typing import Final

import numpy as np

from ..events import Side
from ..notes import Rules
from ..units import TICKS
from . import layout
from .layout import NEVER, Ints

STALE_MS: Final = 5_000  # a live book changes hundreds of times a second
# Without times of their own, frozen quotes show only as a lively source that has stopped changing.
_FROZEN_MS: Final = 15_000
_LIVELY_CHANGES: Final = 20  # within one window
_FREE: Final = -1


def ladder(sizes: Ints, side: int) -> list[tuple[int, int]]:
    """One side of a book as (Up price, shares), best first."""
    prices = sizes[side].nonzero()[0][:: -1 if side == Side.BID else 1]
    return list(zip(prices.tolist(), sizes[side][prices].tolist(), strict=True))


class Shelf:
    """A slot for each open window's book."""

    def __init__(self) -> None:
        self.heads: Ints = np.empty((0, layout.HEAD_SIZE), np.int64)
        self.planes: Ints = np.empty((0, 2, 2, TICKS + 1), np.int64)

    def open(self, rules: Rules) -> "Book":
        if _FREE not in self.heads[:, layout.WINDOW]:
            more = len(self.heads) + 2
            self.heads = np.pad(self.heads, ((0, more), (0, 0)), constant_values=_FREE)
            self.planes = np.pad(self.planes, ((0, more), (0, 0), (0, 0), (0, 0)))
        slot = self.heads[:, layout.WINDOW].tolist().index(_FREE)
        head = self.heads[slot]
        lively = self.heads[:, layout.CHANGES].max() >= _LIVELY_CHANGES
        head[:] = 0
        head[layout.CHANGES] = _LIVELY_CHANGES * lively  # an outage can freeze a window from its start
        head[layout.WINDOW], head[layout.TICK] = rules.start_s, rules.tick
        head[layout.ASK] = head[layout.OWN_ASK] = TICKS
        head[layout.KNOWN_MS] = head[layout.WAKE_MS] = NEVER
        self.planes[slot, layout.SIZES] = 0
        self.planes[slot, layout.LOWS] = NEVER
        book = Book(self, slot)
        book.adopt(rules)
        return book


class Book:
    """One window's book, in terms of Up, with every row received so far."""

    rules: Rules

    def __init__(self, shelf: Shelf, slot: int) -> None:
        self._shelf = shelf
        self.slot = slot

    def __getitem__(self, field: int) -> int:
        return self._shelf.heads.item(self.slot, field)

    def __setitem__(self, field: int, value: int) -> None:
        self._shelf.heads[self.slot, field] = value

    def adopt(self, rules: Rules) -> None:
        self.rules = rules
        self[layout.SAMPLED] = rules.sampled
        self[layout.TICK] = min(self[layout.TICK], rules.tick)  # a market object can lag the book

    def release(self) -> None:
        self[layout.WINDOW] = _FREE

    @property
    def known(self) -> bool:
        return self[layout.KNOWN_MS] != NEVER

    @property
    def sizes(self) -> Ints:
        return self._shelf.planes[self.slot, layout.SIZES]

    def top(self) -> list[int]:
        """Bid, ask, their sizes and since when the book is known. An unknown book is empty."""
        top: list[int] = self._shelf.heads[self.slot, : layout.CLOCK_MS].tolist()
        return top if top[layout.KNOWN_MS] != NEVER else [0, TICKS, 0, 0, NEVER]

    def sound(self, now_ms: int) -> bool:
        """Known, fresh and not crossed."""
        bid, ask, _, _, known_ms, clock_ms = self._shelf.heads[self.slot, : layout.TICK].tolist()
        return known_ms != NEVER and bid < ask and now_ms - clock_ms <= STALE_MS

    def frozen(self, now_ms: int) -> bool:
        return self[layout.CHANGES] >= _LIVELY_CHANGES and now_ms - self[layout.CHANGED_MS] > _FROZEN_MS

    def take_lows(self) -> Ints:
        """The least size to which each level was set since the last call."""
        lows = self._shelf.planes[self.slot, layout.LOWS]
        taken = lows.copy()
        lows.fill(NEVER)
        return taken
