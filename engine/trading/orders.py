"""Turns what a strategy asks for into an order in the venue's units, and checks it by the venue's rules.

What no strategy can have meant raises `Nonsense`, which stops it. What the venue would refuse is refused.
"""

from math import isfinite
from numbers import Real
from typing import Any, Final, get_args

from ..amounts import MIN_TAKING_BUY, cut, value_of
from ..log import TAKING, Action, OrderRecord, OrderType, Outcome
from ..market.book import Book
from ..market.layout import TICK
from ..units import MICRO, TICKS
from ..views import Token
from . import risk
from .account import Seat, Ticket

_ORDER_TYPES: Final = get_args(OrderType)
_SHORTEST_GTD_S: Final = 120  # an expiry must be 180 s ahead, and the order dies 60 s before it
_LARGEST: Final = 1e9


class Nonsense(ValueError):
    pass


def number(name: str, value: Any, least: float = 0, most: float = _LARGEST) -> float:
    real = type(value) in (float, int) or (type(value) is not bool and isinstance(value, Real))
    if not (real and isfinite(value) and least <= float(value) <= most):
        raise Nonsense(f"{name} must be a number from {least:g} to {most:g}, not {value!r:.40}")
    return float(value)


def side_of(token: object) -> Outcome:
    side = token.side if isinstance(token, Token) else token
    if isinstance(side, str) and side in ("up", "down"):
        return "up" if side == "up" else "down"
    raise Nonsense(f'a token is w.up, w.down, "up" or "down", not {token!r:.40}')


def _size(name: str, value: object) -> int:
    return cut(round(number(name, value) * MICRO))


def draft_trade(
    seat: Seat,
    book: Book,
    now_ms: int,
    action: Action,
    token: object,
    usd: object,
    shares: object,
    limit: object,
    order_type: OrderType | None,
    post_only: bool,
    expires_s: object,
) -> tuple[Ticket, str]:
    """A buy or a sale, and the venue's objection to it if there is one."""
    side, rules = side_of(token), book.rules
    if order_type is None:
        order_type = "GTD" if expires_s is not None else "GTC" if post_only else "FAK"
    if order_type not in _ORDER_TYPES:
        raise Nonsense(f"order_type must be one of {', '.join(_ORDER_TYPES)}, not {order_type!r:.40}")
    taking = order_type in TAKING
    if post_only and taking:
        raise Nonsense(f"a {order_type} order cannot be post-only")
    if (order_type == "GTD") != (expires_s is not None):
        raise Nonsense("expires_s goes with GTD orders, and only with them")
    if (usd is None) == (shares is None):
        raise Nonsense("give an order either usd or shares")
    # The ask plus two cents may well come to 1.01: a mistake for the venue to refuse, but no nonsense.
    exact = number("limit", limit, -0.1, 1.1) * TICKS
    price, tick = round(exact), book[TICK]
    on_tick = abs(exact - price) < 1e-4 and price % tick == 0 and tick <= price <= TICKS - tick
    price = min(max(price, 1), TICKS - 1)

    size = _size("shares", shares) if usd is None else _size("usd", usd) * TICKS // price
    spend = 0
    if action == "buy" and taking:
        spend = cut(value_of(size, price)) if usd is None else _size("usd", usd)
    record = _record(seat, now_ms, action, side, str(order_type), price, spend, size if spend else cut(size))
    record.post_only = bool(post_only)
    risk.fit_to_cap(seat, record, rules)
    bid, ask = book.top()[:2]
    best = ask if (side == "up") == (action == "buy") else bid
    record.seen = None if best in (0, TICKS) else best if side == "up" else TICKS - best

    amount = record.usd or value_of(record.shares, price) if action == "buy" else record.shares
    ticket = Ticket(record, amount, left=amount)
    lasts_s = _SHORTEST_GTD_S
    if expires_s is not None:
        lasts_s = number("expires_s", expires_s)
        ticket.expires_ms = now_ms + round(lasts_s * 1000)
    if not on_tick:
        return ticket, "tick"
    # Real taking buys of two shares have filled, so for them only the dollar minimum holds.
    if amount < MIN_TAKING_BUY if action == "buy" and taking else record.shares < rules.min_shares:
        return ticket, "minimum"
    return ticket, "expiry" if lasts_s < _SHORTEST_GTD_S else ""


def draft_conversion(
    seat: Seat, book: Book, now_ms: int, action: Action, pairs: object
) -> tuple[Ticket, str]:
    record = _record(seat, now_ms, action, "up", "FOK", TICKS, 0, _size("shares", pairs))
    risk.fit_to_cap(seat, record, book.rules)
    return Ticket(record, record.shares, left=record.shares), "" if record.shares else "minimum"


def _record(
    seat: Seat, now_ms: int, action: Action, side: Outcome, order_type: Any, limit: int, usd: int, shares: int
) -> OrderRecord:
    return OrderRecord(
        variant=seat.account.id,
        window=seat.window,
        number=len(seat.tickets) + 1,
        action=action,
        side=side,
        order_type=order_type,
        limit=limit,
        usd=usd,
        shares=shares,
        seen=None,
        decided_ms=now_ms,
    )
