"""Reference prices as they fall due, and what goes wrong with a price feed."""

from bisect import bisect_right
from collections import Counter
from collections.abc import AsyncIterator
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from ....engine.events import Feed, Kind
from ..catalog import Catalog
from ..faults import Fault
from ..sockets import Socket
from ..timing import sleep_until


class Point(NamedTuple):
    sent_ms: int
    stamp_ms: int
    price: int


_sent_ms = attrgetter("sent_ms")


class Prices:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.clock = catalog, catalog.clock
        self.connections: Counter[str] = Counter()
        self._points = lru_cache(maxsize=4)(self._read)

    def between(self, feed: Feed, after_ms: int, until_ms: int) -> list[Point]:
        series, found = self.catalog.source.series, list[Point]()
        # A point is sent some seconds after its stamp, which may lie in the window before.
        for start_s in range(
            series.window_at(after_ms - 30_000), series.window_at(until_ms) + 1, series.duration_s
        ):
            points = self._points(start_s)[feed]
            first, last = (bisect_right(points, time_ms, key=_sent_ms) for time_ms in (after_ms, until_ms))
            found += points[first:last]
        return found

    def _read(self, start_s: int) -> dict[int, list[Point]]:
        rows, listing = self.catalog.source.window(start_s).rows, self.catalog.listing(start_s)
        points = {int(feed): list[Point]() for feed in Feed}
        for recv_ms, venue_ms, _, _, feed, _, price, _ in rows[rows["kind"] == Kind.SPOT].tolist():
            withheld = listing and listing.strike_missing and feed <= Feed.CHAINLINK_TWAP
            if withheld and venue_ms < start_s * 1000 + 10_000:
                continue
            if self.catalog.source.series.window_at(venue_ms) == start_s:
                points[feed].append(Point(recv_ms, venue_ms, price))
        # A table's prices are of unknown source, so they are served as a stand-in and never as Chainlink's.
        points[Feed.BINANCE] = points[Feed.BINANCE] or points[Feed.IMPORTED]
        return points


class PriceClient:
    """One connection to the price feed `name`."""

    def __init__(self, prices: Prices, name: str, socket: Socket) -> None:
        self.prices, self.name, self.socket, self.clock = prices, name, socket, prices.clock
        self.asset = prices.catalog.source.series.asset
        self._faults = prices.catalog.faults
        prices.connections[name] += 1
        self.number = prices.connections[name]
        self._frozen = False

    def struck(self, fault: Fault, occasion: object) -> bool:
        at_risk = self.name in self._faults.feeds
        return at_risk and self._faults.strike(fault, self.clock.now_ms(), self.name, occasion) is not None

    def open(self, refusable: bool = True) -> bool:
        if self._vanished():
            self.socket.refuse(404, "Not Found")
        elif refusable and self.struck(Fault.FEED_REFUSED, self.number):
            self.socket.refuse(403, "Forbidden")
        else:
            self.socket.accept()
            self.socket.spawn(self._suffer())
            return True
        return False

    async def follow(self, feed: Feed, after_ms: int) -> AsyncIterator[Point]:
        while True:
            coming = self.prices.between(feed, after_ms, after_ms + 2_000)
            await sleep_until(self.clock, coming[0].sent_ms if coming else after_ms + 2_000, batched=True)
            now_ms = self.clock.now_ms()
            for point in self.prices.between(feed, after_ms, now_ms):
                if not self._frozen and not self.struck(Fault.FEED_SKIPS, point.stamp_ms):
                    yield point
            after_ms = now_ms

    def _vanished(self) -> bool:
        return self.struck(Fault.FEED_VANISHED, self.clock.now_ms() // 300_000)

    async def _suffer(self) -> None:
        """Every five minutes that a connection lasts is an occasion."""
        while not self._vanished():
            dice = self._faults.dice(self.name, self.number, period := self.clock.now_ms() // 300_000)
            await sleep_until(self.clock, dice.randint(self.clock.now_ms(), (period + 1) * 300_000))
            self._frozen = self._frozen or self.struck(Fault.FEED_FROZEN, (self.number, period))
            if self.struck(Fault.FEED_CLOSED, (self.number, period)):
                if self.name == "polybolt":
                    return self.socket.close(*dice.choice([(4002, "slow consumer"), (4003, "draining")]))
                break
            await sleep_until(self.clock, (period + 1) * 300_000)
        return self.socket.abort()
