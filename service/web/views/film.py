"""Plays a window's events through the engine's own book, and keeps a picture of each second."""

from typing import Final, cast

import numpy as np

from ....engine.events import Events, Feed, Kind, Row, Side
from ....engine.market import layout
from ....engine.market.book import Shelf, ladder
from ....engine.market.contract import Contract
from ....engine.market.kernel import advance
from ....engine.market.spot import Spots
from ....engine.notes import Gap, Rules
from ....engine.units import MICRO, SPOT_SCALE, TICKS
from .moments import Depth, Hole, Level, Second

LEVELS: Final = 6
_MOST_HOLES: Final = 200


class Film:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.seconds: list[Second] = []
        self.ladders: list[list[list[tuple[int, int]]]] = []
        self.holes: list[Hole] = []
        self._shelf, self._spots = Shelf(), Spots()
        self._contract = Contract(self._shelf.open(rules), self._spots)

    @property
    def price_source(self) -> str | None:
        feed = self._contract.auto_feed
        return None if feed is None else feed.name.lower()

    def depth(self, at_s: int) -> Depth:
        bids, asks = (
            [Level(price=price / TICKS, shares=shares / MICRO) for price, shares in side]
            for side in self.ladders[at_s]
        )
        return Depth(bids=bids, asks=asks)

    def feed(self, events: Events) -> None:
        rows, at, shelf = np.ascontiguousarray(events.rows), 0, self._shelf
        while at < len(rows) and self._next_ms <= self._contract.end_ms:
            at, why, _, recv_ms = advance(
                rows, at, self._next_ms, shelf.heads, shelf.planes, self._spots.table, False
            )
            self._close_holes()
            if why == layout.TIME:
                self.run_before(recv_ms)
            elif why == layout.RARE:
                self._on_rare(cast(Row, rows.item(at - 1)), events)

    def run_before(self, time_ms: int) -> None:
        while self._next_ms < min(time_ms, self._contract.end_ms + 1):
            self._picture(self._next_ms)

    @property
    def _next_ms(self) -> int:
        return self._contract.start_ms + 1000 * len(self.seconds)

    def _picture(self, now_ms: int) -> None:
        contract, book = self._contract, self._contract.book
        if contract.auto_feed is None:
            contract.auto_feed = self._spots.best_feed(now_ms)
        up, reference = contract.tokens()[0], contract.reference(None, now_ms)
        sides = [ladder(book.sizes, side)[:LEVELS] if book.known else [] for side in Side]
        self.ladders.append(sides)
        self.seconds.append(
            Second(
                at_s=len(self.seconds),
                known=book.known,
                up_bid=up.bid,
                up_ask=up.ask,
                spot=reference and self._spots.latest(reference.feed, now_ms),
                price_to_beat=reference and reference.price_to_beat(),
            )
        )

    def _on_rare(self, row: Row, events: Events) -> None:
        _, _, window, kind, side, _, price, size = row
        if kind == Kind.STRIKE and window == self.rules.start_s:
            self._contract.strikes[Feed(side)] = price / SPOT_SCALE
        elif kind == Kind.GAP and window in (0, self.rules.start_s):
            gap = cast(Gap, events.notes[size])
            if in_book := gap.source in ("market", "recorder"):
                self._contract.book[layout.KNOWN_MS] = layout.NEVER
            if len(self.holes) < _MOST_HOLES and (in_book or self.seconds):
                self.holes.append(
                    Hole(source=gap.source, reason=gap.reason, since_ms=gap.since_ms, in_book=in_book)
                )

    def _close_holes(self) -> None:
        book = self._contract.book
        if self.holes and book.known:
            known_ms = book[layout.KNOWN_MS]
            self.holes = [
                hole.model_copy(update={"until_ms": known_ms}) if hole.in_book and not hole.until_ms else hole
                for hole in self.holes
                if not hole.in_book or known_ms > self._contract.start_ms
            ]
