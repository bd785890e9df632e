"""One window's orders, matched by the engine's simulated broker against the source's events."""

from itertools import groupby
from typing import Final, cast

import numpy as np

from ....engine.broker import Answer, Cancel, OrderKey, Request
from ....engine.events import Events, Kind, Row
from ....engine.market import layout
from ....engine.market.book import Shelf
from ....engine.market.kernel import advance
from ....engine.market.spot import Spots
from ....engine.notes import Rules
from ....engine.simulation.broker import SimulatedBroker
from ....engine.simulation.timeline import REORDER_MS
from ..source import book_rows

_NO_SPOTS: Final = Spots().table


class Matcher:
    def __init__(self, rules: Rules, events: Events) -> None:
        self._rows = book_rows(events, rules.start_s)
        if not rules.sampled:  # the venue's own book does not lag as its feed does
            happened_ms = np.minimum(self._rows["venue_ms"], self._rows["recv_ms"])
            self._rows["recv_ms"] = np.maximum.accumulate(happened_ms)
        self._at, self._second_ms = 0, layout.NEVER
        self._shelf, self._broker = Shelf(), SimulatedBroker()
        self._book = self._shelf.open(rules)

    @property
    def tick(self) -> int:
        return self._book[layout.TICK]

    def has_passed(self, time_ms: int) -> bool:
        """Whether all that was asked for by then has been done."""
        return self._book[layout.WAKE_MS] > time_ms + REORDER_MS

    def submit(self, request: Request) -> None:
        self._second_ms = min(self._second_ms, -(-request.sent_ms // 1000) * 1000)
        self._broker.submit(request, self._book)

    def cancel(self, key: OrderKey, now_ms: int) -> None:
        self._broker.cancel(Cancel(key, now_ms, 0), self._book)

    def advance(self, now_ms: int) -> list[list[Answer]]:
        """The answers due by now. Those of one kind, order and instant come together."""
        answers: list[Answer] = []
        while self._second_ms < now_ms:
            answers += self._feed(self._second_ms)
            answers += self._broker.on_second(self._book, self._second_ms)
            self._second_ms += 1000
        answers += self._feed(now_ms)
        if (
            not self._book.rules.sampled
        ):  # a recorder must wait for the next row to know that none came between
            answers += self._broker.on_row(self._book, layout.PASSING, (now_ms, now_ms, 0, 0, 0, True, 0, 0))
        return [list(same) for _, same in groupby(answers, lambda one: (type(one), one.key, one.known_ms))]

    def _feed(self, until_ms: int) -> list[Answer]:
        answers: list[Answer] = []
        while True:
            shelf, rows = self._shelf, self._rows
            self._at, why, _, _ = advance(
                rows, self._at, until_ms, shelf.heads, shelf.planes, _NO_SPOTS, False
            )
            if why in (layout.END, layout.TIME):
                return answers
            row = cast(Row, rows.item(self._at if why == layout.PASSING else self._at - 1))
            if row[3] == Kind.GAP:
                self._book[layout.KNOWN_MS] = layout.NEVER
            else:
                answers += self._broker.on_row(self._book, why, row)
