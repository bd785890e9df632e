"""Replays one window in the venue's order, a little behind the stream that tells of it."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any, Final

from ..events import Kind, Row
from ..market import layout
from ..market.book import STALE_MS, Book
from ..units import TICKS
from .exchange import Exchange
from .matching import Moment

REORDER_MS: Final = 100  # a fifth of real book changes arrive out of order, by up to 89 ms
LAG_MS: Final = 15_000  # the feed has been seen to lag by 12 s
SNAPSHOT_WITHIN_MS: Final = 2_000

Step = Callable[..., None]


class Timeline:
    """A step at time t runs once the stream has passed t, and sees the book as it stood at t."""

    def __init__(self, book: Book) -> None:
        self.book = book
        self.exchange = Exchange(book)
        self._steps: list[tuple[int, int, int, Step, tuple[Any, ...], bool]] = []
        self._count = 0
        self._unreached: list[int] = []  # times at which a step will need the book
        self._moments: dict[int, Moment] = {}  # reached, but rows may still arrive late; in order of time

    def add(self, time_ms: int, step: Step, *arguments: Any, needs_book: bool = False, rank: int = 1) -> None:
        self._count += 1
        heappush(self._steps, (time_ms, rank, self._count, step, arguments, needs_book))
        if needs_book:
            heappush(self._unreached, time_ms)
        self._arm()

    def passing(self, venue_ms: int) -> None:
        """The next row is the first with this venue time."""
        book = self.book
        while self._unreached and self._unreached[0] < venue_ms:
            time_ms = heappop(self._unreached)
            if time_ms not in self._moments:
                silent = max(time_ms - book[layout.CLOCK_MS], venue_ms - time_ms) > STALE_MS
                self._moments[time_ms] = Moment(
                    book.sizes.copy(), book.take_lows(), "stale" if silent else ""
                )
        self._run_before(venue_ms - REORDER_MS, is_silent=venue_ms - book[layout.CLOCK_MS] > STALE_MS)

    def late(self, row: Row) -> None:
        recv_ms, venue_ms, _, kind, side, _, price, size = row
        for time_ms, moment in self._moments.items():
            if min(venue_ms, recv_ms) > time_ms:
                continue
            if kind == Kind.CLEAR:
                moment.sizes.fill(0)
            elif side < 2 and 0 < price < TICKS:
                moment.sizes[side, price] = max(size, 0)

    def snapshot(self, now_ms: int) -> None:
        """A sampled book has been replaced. A quote dated before an order's arrival is no use to it."""
        book, taken_ms = self.book, self.book[layout.CLOCK_MS]
        frozen = taken_ms == now_ms and book.frozen(now_ms)
        while self._unreached and self._unreached[0] <= taken_ms:
            time_ms = heappop(self._unreached)
            if time_ms not in self._moments:
                stale = frozen or now_ms - time_ms > SNAPSHOT_WITHIN_MS
                self._moments[time_ms] = Moment(book.sizes, book.take_lows(), "stale" if stale else "")
        self._run_before(taken_ms + 1)

    def give_up(self, now_ms: int) -> None:
        """Run the steps that the stream should have passed long ago."""
        before_ms = now_ms - (SNAPSHOT_WITHIN_MS if self.book.rules.sampled else LAG_MS)
        if self._steps and self._steps[0][0] < before_ms:
            while self._unreached and self._unreached[0] < before_ms:
                time_ms = heappop(self._unreached)
                if time_ms not in self._moments:
                    self._moments[time_ms] = Moment(self.book.sizes, self.book.take_lows(), "stale")
            self._run_before(before_ms, is_silent=True)

    def _run_before(self, before_ms: int, *, is_silent: bool = False) -> None:
        self.exchange.is_silent = is_silent
        while self._steps and self._steps[0][0] < before_ms:
            time_ms, _, _, step, arguments, needs_book = heappop(self._steps)
            if needs_book:
                step(time_ms, *arguments, self._moment(time_ms))
            else:
                step(time_ms, *arguments)
        for time_ms in [time_ms for time_ms in self._moments if time_ms < before_ms]:
            del self._moments[time_ms]
        self._arm()

    def _moment(self, time_ms: int) -> Moment:
        moment = self._moments[time_ms]
        if not moment.ladders:
            book = self.book
            if not book.known or (book[layout.KNOWN_MS] > time_ms and not book.rules.sampled):
                moment.fault = "gap"
            moment.fix()
            self.exchange.liquidity.replenish(moment.lows)
        return moment

    def _arm(self) -> None:
        book = self.book
        wake_ms = layout.NEVER
        if self._steps:
            wake_ms = self._steps[0][0] + (0 if book.rules.sampled else REORDER_MS)
        book[layout.WAKE_MS] = min(wake_ms, self._unreached[0]) if self._unreached else wake_ms
        book[layout.LATE_MS] = max(self._moments, default=0)
