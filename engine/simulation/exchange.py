"""The venue's handling of our orders in one window. Its methods are called in order of the venue's time."""

from typing import Any

from ..amounts import MIN_TAKING_BUY, walk
from ..broker import Accepted, Answer, Closed, Filled, OrderKey
from ..events import Side
from ..log import TAKING
from ..market import layout
from ..market.book import STALE_MS, Book
from ..units import TICKS
from .matching import Liquidity, Moment, SimulatedOrder


class Exchange:
    def __init__(self, book: Book) -> None:
        self.book = book
        self.orders: dict[OrderKey, SimulatedOrder] = {}
        self.resting: dict[str, list[SimulatedOrder]] = {}  # by variant, best price first
        self.liquidity = Liquidity()
        self.answers: list[Answer] = []
        self.unseen: dict[SimulatedOrder, int] = {}  # since when, until a price shows what each has met
        self.is_silent = False  # the stream has said nothing about the time of the steps now running
        self.paid_price: int | None = None  # Up's payout

    def arrive(self, time_ms: int, order: SimulatedOrder, moment: Moment) -> None:
        """An order that may rest reaches the venue."""
        request = order.request
        if moment.fault:
            self.close(time_ms, order, "missed", moment.fault)
        elif not self.liquidity.offered(order, moment) and not self._own_in_reach(order):
            self._rest(time_ms, order, moment, request.amount)
        elif request.post_only:
            self.close(time_ms, order, "refused", "post_only")
        elif request.action == "buy" and request.amount < MIN_TAKING_BUY:
            self.close(time_ms, order, "refused", "minimum")
        else:
            order.held = True

    def take(self, time_ms: int, order: SimulatedOrder, moment: Moment) -> None:
        """The taker delay is over."""
        if not order.held:
            return
        order.held = False
        if moment.fault:
            self.close(time_ms, order, "missed", moment.fault)
            return
        levels = self.liquidity.offered(order, moment)
        if own := self._own_in_reach(order):
            levels = [(price, shares) for price, shares in levels if _better(own.side, price, own.price)]
        matches, left = self.liquidity.take(order, levels)
        for price, shares in matches:
            self._fill(time_ms, order, price, shares, maker=False)
        if not left:
            self.close(time_ms, order, "filled")
        elif own or order.request.order_type in TAKING:
            self.close(time_ms, order, "partial" if matches else "missed", "own_order" if own else "price")
        else:
            self._rest(time_ms, order, moment, left)

    def trade(self, time_ms: int, side: int, price: int, shares: int) -> None:
        for orders in self.resting.values():
            unclaimed = shares  # one variant's orders share a trade
            for order in [order for order in orders if order.side == side and order.rests_ms < time_ms]:
                if not order.withdrawn and (got := order.meet_trade(price, unclaimed)):
                    unclaimed -= got
                    self._make(time_ms, order, got)

    def overrun(self, time_ms: int, order: SimulatedOrder, moment: Moment) -> None:
        """Whoever offers below our bid would have hit it. Waiting for a print would let a cancel escape."""
        if order.done or moment.fault or not 0 < order.rests_ms < time_ms:
            return
        levels = [level for level in self.liquidity.offered(order, moment) if order.passes(level[0])]
        for price, shares in walk(levels, order.left, in_usd=False)[0]:
            self.liquidity.use(order, price, shares)
            order.ahead = 0
            self._make(time_ms, order, shares)

    def _make(self, time_ms: int, order: SimulatedOrder, shares: int) -> None:
        order.left -= shares
        self._fill(time_ms, order, order.request.limit, shares, maker=True)
        if not order.left:
            self.close(time_ms, order, "filled")

    def shorten_queue(self, time_ms: int, order: SimulatedOrder, level: int) -> None:
        order.ahead = min(order.ahead, level)

    def withdraw(self, time_ms: int, order: SimulatedOrder, status: str) -> None:
        if order.held or order.done or order.withdrawn:
            return
        book, rules = self.book, self.book.rules
        if rules.has_trades and not rules.sampled:
            if book[layout.KNOWN_MS] > time_ms:
                self._lose_sight(order, order.rests_ms)
            elif self.is_silent and book[layout.CLOCK_MS] < rules.end_s * 1000:
                self._lose_sight(order, book[layout.CLOCK_MS])  # a dead recorder marks its gap on its return
        if order in self.unseen:
            order.withdrawn = status
        else:
            self.close(time_ms, order, status, "" if rules.has_trades else "no_trades")

    def _lose_sight(self, order: SimulatedOrder, since_ms: int) -> None:
        self.unseen[order] = min(self.unseen.get(order, since_ms), since_ms)

    def reopen(self, time_ms: int, moment: Moment) -> None:
        """A gap is over."""
        for order in self.orders.values():
            if 0 < order.rests_ms < time_ms:
                self._lose_sight(order, order.rests_ms)
        self.review(time_ms, moment)

    def review(self, time_ms: int, moment: Moment) -> None:
        """An unseen order that the market has reached fills whole, which can only cost it."""
        if time_ms >= self.book.rules.end_s * 1000:  # an ended market's book may hold anything
            return
        for order in [order for order, since_ms in self.unseen.items() if since_ms < time_ms]:
            is_reached = bool(self.liquidity.offered(order, moment))
            if is_reached or moment.shows_price_for(order):
                self._end_gap(time_ms, order, is_reached=is_reached)

    def close_unseen(self, *, is_last_call: bool) -> None:
        """After the window's end, when the payout is the only price left."""
        end_ms = self.book.rules.end_s * 1000
        for order in [order for order in self.unseen if order.withdrawn]:
            time_ms = max(end_ms - 1, order.rests_ms)
            # The market only fell quiet at its end: no gap was marked, even on the way to the payout.
            if self.unseen[order] >= max(end_ms - STALE_MS, self.book[layout.KNOWN_MS]):
                self.close(time_ms, order, order.withdrawn)
            elif self.paid_price is not None:
                self._end_gap(time_ms, order, is_reached=order.reaches(self.paid_price))
            elif is_last_call:
                self._end_gap(time_ms, order, is_reached=False)

    def _end_gap(self, time_ms: int, order: SimulatedOrder, *, is_reached: bool) -> None:
        del self.unseen[order]
        if is_reached:
            self._make(time_ms, order, order.left)
        elif order.withdrawn:
            self.close(time_ms, order, order.withdrawn, "gap")

    def close(self, time_ms: int, order: SimulatedOrder, status: Any, reason: str = "") -> None:
        order.done = True
        del self.orders[order.request.key]
        self.unseen.pop(order, None)
        if order.rests_ms:
            self.resting[order.request.key[0]].remove(order)
        self._answer(Closed, time_ms, order, status=status, matched=order.matched, reason=reason)

    def _own_in_reach(self, order: SimulatedOrder) -> SimulatedOrder | None:
        own = self.resting.get(order.request.key[0], ())
        return next((other for other in own if other.side != order.side and order.reaches(other.price)), None)

    def _rest(self, time_ms: int, order: SimulatedOrder, moment: Moment, amount: int) -> None:
        request = order.request
        order.left = amount * TICKS // request.limit if request.action == "buy" else amount
        order.ahead = moment.sizes.item(order.side, order.price)
        order.rests_ms = time_ms
        own = self.resting.setdefault(request.key[0], [])
        own.append(order)
        own.sort(key=lambda other: -other.price if other.side == Side.BID else other.price)
        self._answer(Accepted, time_ms, order)

    def _fill(self, time_ms: int, order: SimulatedOrder, price: int, shares: int, maker: bool) -> None:
        order.matched += shares
        order.fills += 1
        match = {"trade": str(order.fills), "time_ms": time_ms, "price": price, "shares": shares}
        self._answer(Filled, time_ms, order, maker=maker, **match)

    def _answer(self, kind: type[Answer], at_ms: int, order: SimulatedOrder, **fields: Any) -> None:
        self.answers.append(kind(key=order.request.key, known_ms=at_ms + order.request.latency_ms, **fields))


def _better(side: int, price: int, than: int) -> bool:
    return price > than if side == Side.BID else price < than
