"""All that is known of our real orders. News may come in any order and any number of times."""

import logging
from collections.abc import Iterator
from typing import Final, Literal

import msgspec

from ...engine.amounts import HUNDREDTH, value_of
from ...engine.broker import Accepted, Answer, Closed, Filled, OrderKey, Request, Reversed, Unknown
from ...engine.log import OrderRecord
from ...engine.notes import Rules
from ...engine.units import MICRO, TICKS
from ...storage.database import Dispatch

LIVE: Final = "@live"
TWIN: Final = "@twin"
REVIVAL_MS: Final = 60_000  # a failed trade may still be confirmed, so a restart waits this long for it
_DUST: Final = 1_000

State = Literal["matched", "failed", "confirmed"]
_RANK: Final[dict[State, int]] = {"matched": 0, "failed": 1, "confirmed": 2}

logger = logging.getLogger("papergate.live")


def stake_of(order: OrderRecord) -> int:
    """The dollars that the size cap applies to."""
    return order.usd or value_of(order.shares, order.limit) if order.action in ("buy", "split") else 0


class Match(msgspec.Struct, kw_only=True):
    time_ms: int
    price: int
    shares: int
    maker: bool
    state: State
    changed_ms: int = 0  # when we learnt of that state


class Ending(msgspec.Struct, frozen=True):
    """The venue's word that no more will match. `status` holds unless the matches say more."""

    status: Literal["missed", "cancelled", "expired", "refused"]
    reason: str = ""
    matched: int = 0


class Order(msgspec.Struct):
    request: Request
    rules: Rules
    posted_ms: int = 0  # stored before it is sent, so 0 proves that it never left
    id: str = ""  # the venue's: the hash of what was signed
    unknown: bool = False
    rests: bool = False
    unwanted: Literal["", "cancelled", "expired"] = ""
    matches: dict[str, Match] = {}
    ending: Ending | None = None
    latency_ms: int | None = None
    redeemed: bool = False
    stuck: bool = False  # it caused a halt, by never becoming final
    written_off: bool = False  # and the user resumed all the same

    @property
    def converts(self) -> bool:
        return self.request.action in ("split", "merge")

    @property
    def takes(self) -> bool:
        return self.request.order_type in ("FAK", "FOK")

    @property
    def matched(self) -> int:
        return sum(match.shares for match in self.matches.values())

    @property
    def is_closed(self) -> bool:
        """It has ended, and we hold the matches of all that the venue says was matched."""
        if self.ending is None:
            return False
        return self.written_off or self.ending.matched - self.matched < (HUNDREDTH if self.matches else 1)

    @property
    def is_pending(self) -> bool:
        return not self.written_off and any(match.state == "matched" for match in self.matches.values())

    def is_final(self, now_ms: int) -> bool:
        failures_ms = (match.changed_ms for match in self.matches.values() if match.state == "failed")
        return self.is_closed and not self.is_pending and all(at + REVIVAL_MS < now_ms for at in failures_ms)

    def answers(self) -> Iterator[Answer]:
        """Everything that the engine should have heard of it."""
        key = self.request.key
        if self.unknown:
            yield Unknown(key=key)
        if self.rests:
            yield Accepted(key=key)
        for trade, match in self.matches.items():
            if match.state == "failed":  # first, so that a strategy is not told of a fill that is void
                yield Reversed(key=key, trade=trade)
            yield Filled(
                key=key,
                trade=trade,
                time_ms=match.time_ms,
                price=match.price,
                shares=match.shares,
                maker=match.maker,
                confirmed=match.state == "confirmed",
                pending=match.state != "confirmed",
            )
        if self.ending and self.is_closed:
            status, reason = self.ending.status, self.ending.reason
            if self._is_full():
                yield Closed(key=key, status="filled", matched=self.matched)
            elif self.matches and status in ("missed", "refused"):
                yield Closed(key=key, status="partial", matched=self.matched, reason=reason)
            else:
                yield Closed(key=key, status=status, matched=self.matched, reason=reason)

    def _is_full(self) -> bool:
        request = self.request
        if request.action != "buy":
            return self.matched >= request.amount - _DUST
        spent = sum(value_of(match.shares, match.price) for match in self.matches.values())
        return (spent if self.takes else value_of(self.matched, request.limit)) >= request.amount - _DUST


class Blotter:
    """The orders still watched, and which of them the engine and the database have yet to hear of."""

    def __init__(self, stored: list[Dispatch]) -> None:
        orders = [msgspec.convert(dispatch.detail, Order) for dispatch in stored]
        self.orders: dict[OrderKey, Order] = {order.request.key: order for order in orders}
        self.by_id: dict[str, Order] = {order.id: order for order in orders if order.id}
        self._untold = dict(self.orders)
        self._unstored: dict[OrderKey, Order] = {}

    def add(self, order: Order) -> None:
        self.orders[order.request.key] = self._unstored[order.request.key] = order

    def update(self, order: Order, **changes: object) -> None:
        if any(getattr(order, name) != value for name, value in changes.items()):
            told = list(order.answers())
            for name, value in changes.items():
                setattr(order, name, value)
            if order.id:
                self.by_id[order.id] = order
            self._unstored[order.request.key] = order
            if list(order.answers()) != told:  # any answer about an earlier engine's order ends this one
                self._untold[order.request.key] = order

    def note_match(self, order: Order, trade: str, match: Match, now_ms: int) -> None:
        known = order.matches.get(trade)
        if known is None or _RANK[match.state] > _RANK[known.state]:
            news = msgspec.structs.replace(known or match, state=match.state, changed_ms=now_ms)
            self.update(order, matches=order.matches | {trade: news}, redeemed=False)
            terms = order.request.action, news.shares / MICRO, order.request.side.title(), news.price / TICKS
            logger.info("%s: %s %.2f %s at %.3f, %s.", order.rules.slug, *terms, news.state)

    def note_conversion(self, order: Order, done: bool, now_ms: int) -> None:
        if done:
            price, shares = order.request.limit, order.request.amount
            match = Match(time_ms=now_ms, price=price, shares=shares, maker=True, state="confirmed")
            self.note_match(order, "chain", match, now_ms)
        self.update(order, ending=Ending("refused", "failed"))

    def forget(self, order: Order) -> None:
        self._unstored[order.request.key] = self.orders.pop(order.request.key)
        self.by_id.pop(order.id, None)

    def of_window(self, window: int) -> list[Order]:
        return [order for key, order in self.orders.items() if key[1] == window]

    def is_final(self, now_ms: int) -> bool:
        return all(order.is_final(now_ms) for order in self.orders.values())

    def take_answers(self) -> list[Answer]:
        untold, self._untold = self._untold, {}
        return [answer for order in untold.values() for answer in order.answers()]

    def take_dispatches(self) -> list[Dispatch]:
        unstored, self._unstored = self._unstored, {}
        return [
            Dispatch(
                variant=key[0],
                window=key[1],
                number=key[2],
                watched=key in self.orders,
                latency_ms=order.latency_ms,
                detail=msgspec.to_builtins(order),
            )
            for key, order in unstored.items()
        ]
