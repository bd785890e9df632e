"""An open window's market, shared by every variant."""

from bisect import bisect_left
from typing import Final

from ..events import Feed
from ..units import MICRO, TICKS
from ..views import Token
from .book import Book
from .layout import CLOCK_MS
from .reference import Reference
from .spot import Spots

_MARK_WITHIN_MS: Final = 2_000


class Contract:
    def __init__(self, book: Book, spots: Spots) -> None:
        self.book = book
        self.spots = spots
        self.start_ms = book.rules.start_s * 1000
        self.end_ms = book.rules.end_s * 1000
        self.auto_feed: Feed | None = None  # fixed by the first price at hand once the window is open
        self.strikes: dict[Feed, float] = {}
        self._references: dict[tuple[Feed, int], Reference] = {}
        self._top: list[int] = []
        self._tokens: tuple[Token, Token, Token]
        self._mids: list[tuple[int, float]] = []

    def tokens(self) -> tuple[Token, Token, Token]:
        """Up, Down and the favourite."""
        top = self.book.top()
        if top != self._top:
            bid, ask, bid_size, ask_size, _ = self._top = top
            up_bid, down_ask = (bid / TICKS, (TICKS - bid) / TICKS) if bid_size else (None, None)
            up_ask, down_bid = (ask / TICKS, (TICKS - ask) / TICKS) if ask_size else (None, None)
            up = Token("up", up_bid, up_ask, bid_size / MICRO, ask_size / MICRO)
            down = Token("down", down_bid, down_ask, ask_size / MICRO, bid_size / MICRO)
            twice_mid = bid + ask if bool(bid_size) == bool(ask_size) else 2 * (bid if bid_size else ask)
            self._tokens = up, down, up if twice_mid >= TICKS else down
        return self._tokens

    def reference(self, wanted: Feed | None, now_ms: int) -> Reference | None:
        feed = self.auto_feed if wanted is None else wanted
        if feed is None and (feed := self.spots.best_feed(now_ms)) is None:
            return None
        key = feed, self.book.rules.twap_s
        if key not in self._references:
            self._references[key] = Reference(self.spots, feed, self.book.rules, self.strikes)
        return self._references[key]

    def note_mid(self) -> None:
        """Kept by the venue's time, so that a lagging feed does not shorten a mark-out."""
        bid, ask = self.book.top()[:2]
        if 0 < bid < ask < TICKS:
            clock_ms = self.book[CLOCK_MS]
            if not self._mids or clock_ms > self._mids[-1][0]:
                self._mids.append((clock_ms, (bid + ask) / 2))

    def mid_at(self, time_ms: int, up: bool) -> float | None:
        at = bisect_left(self._mids, (time_ms,))
        if at == len(self._mids) or self._mids[at][0] - time_ms > _MARK_WITHIN_MS:
            return None
        return self._mids[at][1] if up else TICKS - self._mids[at][1]
