"""The Up book as a socket has told it, with the venue's time of each level.

Frames overtake one another by tens of milliseconds, and snapshots arrive after changes that they lack. On
real frames, the change with the latest venue time is the one that snapshots confirm, not the last to arrive.
"""

from typing import Final

from ...engine.units import TICKS

ASKS: Final = TICKS + 1  # a bid's slot is its price, and an ask's is its price plus this
SLOTS: Final = 2 * ASKS

Edit = tuple[int, int]  # slot, new size


class Levels:
    __slots__ = ("newest_ms", "sizes", "snapshot_ms", "stamps_ms", "top_ask", "top_bid")

    def __init__(self) -> None:
        self.sizes: dict[int, int] = {}  # by slot; never 0
        self.stamps_ms = [0] * SLOTS
        self.snapshot_ms = 0
        self.newest_ms = 0
        self.top_bid = 0  # no bid is above this price
        self.top_ask = TICKS  # no ask is below this one

    def as_of_ms(self, slot: int) -> int:
        return max(self.stamps_ms[slot], self.snapshot_ms)

    def put(self, slot: int, size: int, venue_ms: int) -> bool:
        """Set a level unless it is known as of a later time. True if its size changed."""
        if venue_ms < self.stamps_ms[slot] or venue_ms < self.snapshot_ms:
            return False
        self.stamps_ms[slot] = venue_ms
        if not size:
            return self.sizes.pop(slot, None) is not None
        if self.sizes.get(slot) == size:
            return False
        self.sizes[slot] = size
        if slot < ASKS:
            if slot > self.top_bid:
                self.top_bid = slot
        elif slot - ASKS < self.top_ask:
            self.top_ask = slot - ASKS
        return True

    def prune(self, best_bid: int, best_ask: int, venue_ms: int) -> list[Edit]:
        """Remove the levels inside the best prices that the venue states."""
        inside = [slot for slot in self.sizes if best_bid < slot < ASKS + best_ask]
        edits = [(slot, 0) for slot in inside if self.put(slot, 0, venue_ms)]
        self.top_bid, self.top_ask = best_bid, best_ask
        for slot in inside:
            if slot not in self.sizes:
                continue
            if slot < ASKS:
                self.top_bid = max(self.top_bid, slot)
            else:
                self.top_ask = min(self.top_ask, slot - ASKS)
        return edits

    def replace(self, sizes: dict[int, int], venue_ms: int) -> list[Edit]:
        """Take a snapshot's word for every level that has not changed since."""
        differing = sorted({slot for slot, _ in sizes.items() ^ self.sizes.items()})
        edits = [(slot, sizes.get(slot, 0)) for slot in differing]
        edits = [(slot, size) for slot, size in edits if self.put(slot, size, venue_ms)]
        self.snapshot_ms = max(self.snapshot_ms, venue_ms)
        return edits
