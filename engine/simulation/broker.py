"""The broker for replay and paper trading. docs/fills.md says what it assumes."""

from collections.abc import Sequence
from typing import Final

from ..amounts import ON_CHAIN_MS
from ..broker import Answer, Broker, Cancel, Closed, Filled, Request
from ..events import Row, Side
from ..log import TAKING
from ..market import layout
from ..market.book import Book
from ..units import MICRO, TICKS
from .matching import SimulatedOrder
from .timeline import LAG_MS, Timeline

# A level can shrink before the print of the trade that shrank it arrives. Counting both would skip the queue.
_PRINT_LAG_MS: Final = 1_000
# A print is stamped after its match: by 17 to 28 ms on the real socket of 21 April 2026.
_PRINT_STAMP_MS: Final = 30
_QUIET_WAIT_MS: Final = 1_800_000  # for a gap to be marked, if no payout comes
_PAYOUT_WAIT_MS: Final = 43_200_000


class SimulatedBroker(Broker):
    corrects_itself = False

    def __init__(self) -> None:
        self._timelines: dict[Book, Timeline] = {}

    def submit(self, request: Request, book: Book) -> Sequence[Answer]:
        if request.action in ("split", "merge"):
            return _convert(request)
        if book not in self._timelines:
            self._timelines[book] = Timeline(book)
        timeline = self._timelines[book]
        exchange = timeline.exchange
        order = exchange.orders[request.key] = SimulatedOrder.of(request)
        if request.order_type in TAKING:
            order.held = True
        else:
            book[layout.BROKER_TRADES] = book.rules.has_trades
            if book.rules.has_trades and not book.rules.sampled:
                _watch(book, order.side, [order.price, book[layout.OWN_BID + order.side]])
            timeline.add(order.arrival_ms, exchange.arrive, order, needs_book=True)
        matches_ms = order.arrival_ms + book.rules.taker_delay_ms
        if not request.post_only:
            timeline.add(matches_ms, exchange.take, order, needs_book=True)
        if request.expires_ms is not None:
            timeline.add(max(request.expires_ms, matches_ms), exchange.withdraw, order, "expired")
        return ()

    def cancel(self, cancel: Cancel, book: Book) -> Sequence[Answer]:
        timeline = self._timelines[book]
        if order := timeline.exchange.orders.get(cancel.key):
            arrival_ms = max(cancel.sent_ms + cancel.latency_ms, order.arrival_ms)
            timeline.add(arrival_ms, timeline.exchange.withdraw, order, "cancelled")
        return ()

    def on_row(self, book: Book, why: int, row: Row) -> Sequence[Answer]:
        timeline = self._timelines.get(book)
        if timeline is None:
            return ()
        recv_ms, venue_ms, _, _, side, _, price, size = row
        venue_ms = min(venue_ms, recv_ms)
        if why & layout.PASSING:
            timeline.passing(venue_ms)
        if why & layout.LATE:
            timeline.late(row)
        if why & layout.TRADE and book[layout.BROKER_TRADES] and book.known and size > 0:
            # At the same instant a trade beats a cancel, and comes too early for a new order.
            timeline.add(venue_ms - _PRINT_STAMP_MS, timeline.exchange.trade, side, price, size, rank=0)
        if why & layout.THROUGH:
            _plan_overruns(timeline, 1 - side, price)
        if why & layout.REOPENED:
            timeline.add(recv_ms, timeline.exchange.reopen, needs_book=True)
        if why & layout.SNAPSHOT:
            timeline.snapshot(recv_ms)
        return _answers(timeline)

    def on_second(self, book: Book, now_ms: int) -> Sequence[Answer]:
        timeline = self._timelines.get(book)
        if timeline is None:
            return ()
        timeline.give_up(now_ms)
        if timeline.exchange.unseen:
            _attend_to_unseen(timeline, now_ms)
        if book[layout.BROKER_TRADES] and not book.rules.sampled and book.sound(now_ms):
            sizes, later_ms = book.sizes, book[layout.CLOCK_MS] + _PRINT_LAG_MS
            for orders in timeline.exchange.resting.values():
                for order in orders:
                    if (level := sizes.item(order.side, order.price)) < order.ahead:
                        timeline.add(later_ms, timeline.exchange.shorten_queue, order, level)
        return _answers(timeline)

    def on_payout(self, book: Book, up: int) -> None:
        if book in self._timelines:
            self._timelines[book].exchange.paid_price = up * TICKS // MICRO

    def on_release(self, book: Book) -> None:
        self._timelines.pop(book, None)


def _watch(book: Book, side: int, prices: list[int]) -> None:
    book[layout.OWN_BID + side] = max(prices, default=0) if side == Side.BID else min(prices, default=TICKS)


def _attend_to_unseen(timeline: Timeline, now_ms: int) -> None:
    book, exchange = timeline.book, timeline.exchange
    over_ms = now_ms - book.rules.end_s * 1000
    if over_ms < 0 and book.sound(now_ms):
        timeline.add(book[layout.CLOCK_MS], exchange.review, needs_book=True)
    elif over_ms > (_QUIET_WAIT_MS if exchange.paid_price is None else LAG_MS):
        exchange.close_unseen(is_last_call=over_ms > _PAYOUT_WAIT_MS)


def _plan_overruns(timeline: Timeline, side: int, price: int) -> None:
    """The other side of the book now has shares at `price`."""
    clock_ms = timeline.book[layout.CLOCK_MS]
    own = [
        o for o in timeline.exchange.orders.values() if o.side == side and o.request.order_type not in TAKING
    ]
    _watch(timeline.book, side, [order.price for order in own])
    for order in own:
        if order.passes(price) and max(order.arrival_ms, order.checked_ms) < clock_ms:
            order.checked_ms = clock_ms
            timeline.add(clock_ms, timeline.exchange.overrun, order, needs_book=True)


def _answers(timeline: Timeline) -> list[Answer]:
    answers, timeline.exchange.answers = timeline.exchange.answers, []
    return answers


def _convert(request: Request) -> list[Answer]:
    key, shares = request.key, request.amount
    done_ms = request.sent_ms + request.latency_ms + ON_CHAIN_MS
    known_ms = done_ms + request.latency_ms
    return [
        Filled(
            key=key,
            known_ms=known_ms,
            trade="1",
            time_ms=done_ms,
            price=request.limit,
            shares=shares,
            maker=True,
        ),
        Closed(key=key, known_ms=known_ms, status="filled", matched=shares),
    ]
