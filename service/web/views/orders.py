"""Paper orders with their fills, in dollars and shares."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from ....engine.log import Action, FillRecord, OrderRecord, OrderType, Outcome, Status
from ....engine.units import MICRO, TICKS


class Fill(BaseModel):
    time_ms: int
    price: float
    shares: float
    fee_usd: float
    maker: bool


class Order(BaseModel):
    """Prices are those of the token named by `side`. Fills that were reversed are left out."""

    variant: str
    window: int
    number: int
    decided_ms: int
    action: Action
    side: Outcome
    order_type: OrderType
    limit: float
    shares: float
    status: Status
    reason: str
    filled_shares: float
    mean_price: float | None
    fee_usd: float
    missed_pnl_usd: float | None  # what the unfilled part would have earned, before fees
    fills: list[Fill]


def with_fills(orders: Sequence[OrderRecord], fills: Iterable[FillRecord]) -> list[Order]:
    of_order: defaultdict[tuple[str, int, int], list[FillRecord]] = defaultdict(list)
    for fill in fills:
        if not fill.reversed:
            of_order[fill.variant, fill.window, fill.order].append(fill)
    return [_order(it, of_order[it.variant, it.window, it.number]) for it in orders]


def _order(order: OrderRecord, fills: Sequence[FillRecord]) -> Order:
    shares = sum(fill.shares for fill in fills)
    return Order(
        variant=order.variant,
        window=order.window,
        number=order.number,
        decided_ms=order.decided_ms,
        action=order.action,
        side=order.side,
        order_type=order.order_type,
        limit=order.limit / TICKS,
        shares=order.shares / MICRO,
        status=order.status,
        reason=order.reason,
        filled_shares=shares / MICRO,
        mean_price=sum(fill.price * fill.shares for fill in fills) / shares / TICKS if shares else None,
        fee_usd=sum(fill.fee for fill in fills) / MICRO,
        missed_pnl_usd=None if order.missed_pnl is None else order.missed_pnl / MICRO,
        fills=[
            Fill(
                time_ms=f.time_ms,
                price=f.price / TICKS,
                shares=f.shares / MICRO,
                fee_usd=f.fee / MICRO,
                maker=f.maker,
            )
            for f in fills
        ],
    )
