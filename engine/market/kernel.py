"""The hot loop: applies rows to the books until something needs Python's attention."""

# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false, reportMissingTypeStubs=false
import numpy as np
from numba import njit

from ..events import Kind, Rows
from ..units import TICKS
from .layout import (
    ASK,
    ASK_SIZE,
    BID,
    BID_SIZE,
    BROKER_TRADES,
    CHANGED_MS,
    CHANGES,
    CLOCK_MS,
    COUNT,
    DIGEST,
    DIRTY,
    END,
    FEEDS,
    FRAME,
    HOOK_FRAMES,
    HOOK_TRADES,
    IN_SNAPSHOT,
    KNOWN_MS,
    LAST_DIGEST,
    LATE,
    LATE_MS,
    LOWS,
    NEVER,
    OWN_ASK,
    PASSING,
    PRICE,
    RARE,
    REOPENED,
    RING,
    RING_S,
    SAMPLED,
    SIZES,
    SNAPSHOT,
    SPOT,
    STAMP_MS,
    THROUGH,
    TICK,
    TIME,
    TRADE,
    WAKE_MS,
    WINDOW,
    Ints,
)

_LEVEL, _CLEAR, _TRADE, _TICK, _SPOT = map(int, (Kind.LEVEL, Kind.CLEAR, Kind.TRADE, Kind.TICK, Kind.SPOT))


@njit(cache=True)
def _note_spot(spots: Ints, feed: int, price: int, stamp_ms: int) -> bool:
    second = stamp_ms // 1000
    at = RING + second % RING_S
    if spots[feed, at + RING_S] < second:
        spots[feed, at] = price
        spots[feed, at + RING_S] = second
    spots[feed, COUNT] += 1
    if stamp_ms < spots[feed, STAMP_MS]:
        return False
    spots[feed, PRICE] = price
    spots[feed, STAMP_MS] = stamp_ms
    return True


@njit(cache=True)
def _end_snapshot(head: Ints, book: Ints, recv_ms: int) -> None:
    for side in range(2):
        # A snapshot says nothing of the levels behind the deepest one that it shows.
        step = 1 if side == 0 else -1
        deepest = 1 if side == 0 else TICKS - 1
        if 0 < head[side] < TICKS:
            while book[SIZES, side, deepest] == 0:
                deepest += step
        for price in range(deepest if side == 0 else 1, TICKS if side == 0 else deepest + 1):
            book[LOWS, side, price] = min(book[LOWS, side, price], book[SIZES, side, price])
    head[IN_SNAPSHOT] = 0
    if head[DIGEST] != head[LAST_DIGEST]:
        head[LAST_DIGEST] = head[DIGEST]
        head[CHANGES] += 1
        head[CHANGED_MS] = recv_ms


@njit(cache=True)
def advance(
    rows: Rows, start: int, until_ms: int, heads: Ints, books: Ints, spots: Ints, stop_at_spot: bool
) -> tuple[int, int, int, int]:
    """Gives the next row's position, why it stopped, the book's slot and the receipt of the row at issue."""
    slot, window, recv_ms = -1, -1, 0
    for at in range(start, len(rows)):
        row = rows[at]
        recv_ms, kind, side, price = row["recv_ms"], row["kind"], row["side"], row["price"]
        if recv_ms > until_ms:
            return at, TIME, -1, recv_ms
        venue_ms = min(row["venue_ms"], recv_ms)
        if kind > _SPOT:
            return at + 1, RARE, -1, recv_ms
        if kind == _SPOT:
            if side < FEEDS and price > 0 and _note_spot(spots, side, price, venue_ms) and stop_at_spot:
                return at + 1, SPOT, -1, recv_ms
            continue
        if row["window"] != window:
            window, slot = np.int64(row["window"]), -1
            for other in range(len(heads)):
                if heads[other, WINDOW] == window:
                    slot = other
                    break
        if slot < 0:
            continue

        why = END
        if kind in (_LEVEL, _CLEAR):
            if venue_ms > heads[slot, WAKE_MS] and not heads[slot, SAMPLED]:
                return at, PASSING, slot, recv_ms
            if venue_ms <= heads[slot, LATE_MS]:
                why = LATE
            heads[slot, CLOCK_MS] = max(heads[slot, CLOCK_MS], venue_ms)
        if kind == _LEVEL and side < 2 and 0 < price < TICKS:
            size = max(row["size"], 0)
            heads[slot, DIRTY] |= books[slot, SIZES, side, price] != size
            books[slot, SIZES, side, price] = size
            if heads[slot, IN_SNAPSHOT]:
                heads[slot, DIGEST] = heads[slot, DIGEST] * 1_000_003 + size * 2048 + price * 2 + side
            else:
                books[slot, LOWS, side, price] = min(books[slot, LOWS, side, price], size)
            if size and price % 10:  # tables do not announce the finer tick
                heads[slot, TICK] = 1
            best, outwards = heads[slot, side], 2 * np.int64(side) - 1
            if size and (price - heads[slot, OWN_ASK - side]) * outwards < 0:
                why |= THROUGH
            if (price - best) * outwards <= 0:
                if size:
                    best = price
                while 0 < best < TICKS and books[slot, SIZES, side, best] == 0:
                    best += outwards
                heads[slot, side] = best
                heads[slot, BID_SIZE + side] = books[slot, SIZES, side, best]
        elif kind == _CLEAR:
            books[slot, SIZES] = 0
            heads[slot, BID] = heads[slot, BID_SIZE] = heads[slot, ASK_SIZE] = heads[slot, DIGEST] = 0
            heads[slot, ASK] = TICKS
            heads[slot, IN_SNAPSHOT] = heads[slot, DIRTY] = 1
            if heads[slot, KNOWN_MS] == NEVER and heads[slot, BROKER_TRADES] and not heads[slot, SAMPLED]:
                why |= REOPENED
            heads[slot, KNOWN_MS] = min(heads[slot, KNOWN_MS], recv_ms)
            if heads[slot, SAMPLED]:
                heads[slot, CLOCK_MS] = venue_ms
        elif kind == _TRADE and (heads[slot, BROKER_TRADES] or heads[slot, HOOK_TRADES]):
            why = TRADE
        elif kind == _TICK and price > 0:
            heads[slot, TICK] = price

        if row["last"]:
            if heads[slot, IN_SNAPSHOT]:
                _end_snapshot(heads[slot], books[slot], recv_ms)
                if heads[slot, SAMPLED] and heads[slot, CLOCK_MS] >= heads[slot, WAKE_MS]:
                    why |= SNAPSHOT
            sound = heads[slot, BID] < heads[slot, ASK] and heads[slot, KNOWN_MS] != NEVER
            if heads[slot, HOOK_FRAMES] and heads[slot, DIRTY] and sound:
                why |= FRAME
            heads[slot, DIRTY] = 0
        if why:
            return at + 1, why, slot, recv_ms
    return len(rows), END, -1, recv_ms
