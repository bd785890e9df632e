"""What the engine reports. Money and shares are millionths, prices are ticks of the token named."""

from collections.abc import Sequence
from typing import Literal

import msgspec

Outcome = Literal["up", "down"]
Action = Literal["buy", "sell", "split", "merge"]
OrderType = Literal["FAK", "FOK", "GTC", "GTD"]
Status = Literal["sent", "open", "unknown", "filled", "partial", "missed", "cancelled", "expired", "refused"]
TAKING: frozenset[OrderType] = frozenset({"FAK", "FOK"})
WORKING: frozenset[Status] = frozenset({"sent", "open", "unknown"})


class OrderRecord(msgspec.Struct, kw_only=True, gc=False):
    """An order as it stands. A later record with the same variant, window and number replaces it."""

    variant: str
    window: int
    number: int
    action: Action
    side: Outcome
    order_type: OrderType
    post_only: bool = False
    limit: int
    usd: int  # what a taking buy may spend; 0 for an order in shares
    shares: int  # asked for; for a taking buy, what `usd` buys at the limit
    seen: int | None  # the best opposite price when it was decided
    decided_ms: int
    delay_ms: int = 0  # our own processing delay, on top of the variant's latency
    cancel_ms: int | None = None  # when it was first asked to be cancelled
    cancel_delay_ms: int = 0
    status: Status = "sent"
    reason: str = ""
    closed_ms: int | None = None
    filled: int = 0  # shares
    missed_pnl: int | None = None  # what its unfilled part would have earned at `seen`, before fees


class FillRecord(msgspec.Struct, kw_only=True, gc=False):
    """One match at one price. Replaced by a later record with the same variant, window and number."""

    variant: str
    window: int
    number: int
    order: int
    time_ms: int
    action: Action
    side: Outcome
    price: int
    shares: int
    usd: int  # paid or received, without the fee
    fee: int
    maker: bool
    reversed: bool = False  # matched, then failed: it no longer counts
    # The token's mid, in ticks, so long after the fill; None where the book could not say.
    mid_1s: float | None = None
    mid_5s: float | None = None
    mid_30s: float | None = None
    payout: int | None = None  # per share of this token


class PositionRecord(msgspec.Struct, kw_only=True, gc=False):
    """A variant's net holding and result in a window in which it had a fill. Later records replace it."""

    variant: str
    window: int
    entry_ms: int  # the label runs from the first fill ...
    exit_ms: int  # ... to the last exit or the window's end, whichever is first
    up: int
    down: int
    cash: int  # received less paid, fees included
    fees: int
    settled: bool
    pnl: int  # cash plus payout; until it is settled, the worst that it can come to


class WindowRecord(msgspec.Struct, kw_only=True):
    """A window as the engine saw it. Emitted when it ends, and again when it settles."""

    window: int
    variants: tuple[str, ...]  # those that were running in it: a result of 0, rather than none
    price_source: str  # the feed that strategies on "auto" saw; "" for none
    payout_up: int | None = None
    payout_down: int | None = None


class StopRecord(msgspec.Struct, kw_only=True):
    """A strategy raised, hung or sent nonsense, and makes no more decisions."""

    variant: str
    time_ms: int
    reason: str
    place: str  # "file.py:12" in the user's code


class Log(msgspec.Struct):
    """What is new or changed since the last one. Each key appears once, in its latest state."""

    orders: list[OrderRecord] = []
    fills: list[FillRecord] = []
    positions: list[PositionRecord] = []
    windows: list[WindowRecord] = []
    stops: list[StopRecord] = []


def merge_logs(logs: Sequence[Log]) -> Log:
    """One log from successive ones: the last record of each key, in order of the keys."""
    orders = {(r.variant, r.window, r.number): r for log in logs for r in log.orders}
    fills = {(r.variant, r.window, r.number): r for log in logs for r in log.fills}
    positions = {(r.variant, r.window): r for log in logs for r in log.positions}
    windows = {r.window: r for log in logs for r in log.windows}
    return Log(
        [orders[key] for key in sorted(orders)],
        [fills[key] for key in sorted(fills)],
        [positions[key] for key in sorted(positions)],
        [windows[key] for key in sorted(windows)],
        sorted((r for log in logs for r in log.stops), key=lambda r: (r.variant, r.time_ms)),
    )
