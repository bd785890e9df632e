"""The one risk layer, for simulated and real orders alike."""

from math import ceil
from typing import Final

from ..amounts import HUNDREDTH, MIN_TAKING_BUY, ON_CHAIN_MS, cut, value_of
from ..log import OrderRecord, Outcome
from ..notes import Fee, Rules
from ..rules import highest_fee_per_dollar, taker_fee
from ..units import MICRO, TICKS
from .account import DAY_S, Account, Seat, Ticket, flows

_ROUNDING: Final = 1_000  # each fill of a sale may round its proceeds down by a millionth
# The venue allows 40 orders a second, in bursts of 60.
_ORDER_GAP_MS: Final = 25
_BURST_MS: Final = 60 * _ORDER_GAP_MS


def cash_needed(ticket: Ticket, fee: Fee) -> int:
    record = ticket.record
    if record.action == "buy" and ticket.left and not record.post_only and not fee.in_shares and fee.rate:
        return ticket.left + ceil((ticket.left + 1) * highest_fee_per_dollar(fee))
    return ticket.left if record.action in ("buy", "split") else 0


def _harm(ticket: Ticket, fee: Fee) -> tuple[int, int]:
    """The most that the rest of an order can cost if Up wins, and if Down wins."""
    record, left = ticket.record, ticket.left
    if record.action == "buy":
        harm = cash_needed(ticket, fee)
        return (0, harm) if record.side == "up" else (harm, 0)
    if record.action == "sell":
        harm = left - value_of(left, record.limit) + taker_fee(fee, record.limit, left) + _ROUNDING
        return (harm, 0) if record.side == "up" else (0, harm)
    return 0, 0


def worst_result(seat: Seat, now_ms: int | None = None, new: Ticket | None = None) -> int:
    """The least that a window can come to, whoever wins and whichever working orders fill.

    Given the time, it also allows for fills that are not mined yet to fail, and failed ones to come back.
    """
    if_up, if_down = seat.cash + seat.up, seat.cash + seat.down
    if seat.contract:
        fee = seat.contract.book.rules.fee
        for ticket in (*seat.working.values(), new) if new else seat.working.values():
            up_harm, down_harm = _harm(ticket, fee)
            if_up, if_down = if_up - up_harm, if_down - down_harm
    if now_ms is not None:
        for fill in seat.fills:
            if fill.reversed or fill.number in seat.pending or now_ms < fill.time_ms + ON_CHAIN_MS:
                cash, up, down = flows(fill)
                change = 1 if fill.reversed else -1
                if_up += min(change * (cash + up), 0)
                if_down += min(change * (cash + down), 0)
    return min(if_up, if_down)


def sellable(seat: Seat, side: Outcome, now_ms: int) -> int:
    shares = seat.held(side)
    for fill in seat.fills:
        if fill.side == side and fill.action == ("sell" if fill.reversed else "buy"):
            shares -= fill.shares if fill.reversed or now_ms < fill.time_ms + ON_CHAIN_MS else 0
    for ticket in seat.working.values():
        if ticket.record.action == "merge" or (ticket.record.action, ticket.record.side) == ("sell", side):
            shares -= ticket.left
    return max(shares, 0)


def fit_to_cap(seat: Seat, record: OrderRecord, rules: Rules) -> None:
    """Shrinks an entry to the size cap, and then any exit that counts on the shares that were asked for."""
    cap_usd = seat.account.limits.order_usd
    if cap_usd is not None and record.action in ("buy", "split"):
        asked = record.shares
        record.usd, record.shares = _capped(record, cap_usd, rules)
        seat.shrunk = seat.shrunk or record.shares < asked
    elif seat.shrunk and (held := cut(_for_exit(seat, record, record.decided_ms))):
        record.shares = min(record.shares, held)


def _for_exit(seat: Seat, record: OrderRecord, now_ms: int) -> int:
    """The shares that a sale or a merge can draw on."""
    if record.action == "sell":
        return sellable(seat, record.side, now_ms)
    return min(sellable(seat, side, now_ms) for side in ("up", "down"))


def _capped(record: OrderRecord, cap_usd: float, rules: Rules) -> tuple[int, int]:
    """Its dollars and shares. The cap never goes below the venue's minimum."""
    least = max(value_of(rules.min_shares, record.limit), MIN_TAKING_BUY)
    cap = max(round(cap_usd * MICRO), least)
    if record.usd:
        usd = min(record.usd, cut(cap + HUNDREDTH - 1) if cap == least else cut(cap))
        return usd, usd * TICKS // record.limit
    shares = cap * TICKS // record.limit
    return 0, min(record.shares, cut(shares + HUNDREDTH - 1) if cap == least else cut(shares))


def _worst_day(account: Account, seat: Seat, now_ms: int) -> int:
    """The day's result apart from this window."""
    day = seat.window // DAY_S
    others = (other for other in account.unsettled.values() if other is not seat)
    unsettled = sum(min(worst_result(other, now_ms), 0) for other in others if other.window // DAY_S == day)
    return account.day_pnl.get(day, 0) + unsettled


def objection(seat: Seat, ticket: Ticket, rules: Rules, now_ms: int) -> str:
    """Why the order may not be sent; empty if it may."""
    account, record = seat.account, ticket.record
    if record.action in ("sell", "merge") and ticket.left > _for_exit(seat, record, now_ms):
        return "shares"
    worst = worst_result(seat, now_ms, ticket)
    if worst < -account.max_loss:
        return "max_loss"
    needed = cash_needed(ticket, rules.fee)
    if needed and needed > account.cash - account.reserved:
        return "cash"
    daily_usd = account.limits.daily_loss_usd
    over_daily = daily_usd is not None and _worst_day(account, seat, now_ms) + worst < -daily_usd * MICRO
    if over_daily and worst < worst_result(seat, now_ms):  # an exit stays possible
        return "daily_loss"
    if now_ms < seat.backoff.get(backoff_key(record), (0, 0))[1]:
        return "backoff"
    return "rate_limit" if account.order_credit_ms + _ORDER_GAP_MS > now_ms + _BURST_MS else ""


def count_order(account: Account, now_ms: int) -> None:
    account.order_credit_ms = max(account.order_credit_ms, now_ms) + _ORDER_GAP_MS


def backoff_key(record: OrderRecord) -> tuple[object, ...]:
    return record.action, record.side, record.post_only


def back_off(seat: Seat, record: OrderRecord, now_ms: int) -> None:
    """The first refusal by the venue may be retried at once; then the wait doubles from a second to 32."""
    refusals = seat.backoff.get(backoff_key(record), (0, 0))[0]
    seat.backoff[backoff_key(record)] = refusals + 1, now_ms + (500 << min(refusals, 6) if refusals else 0)
