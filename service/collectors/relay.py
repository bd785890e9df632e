"""Several sockets on one window, made into one stream of rows.

One socket drives the recorded book. The others keep books of their own and a backlog, so that one of them can
take over with exactly the rows that the recording lacks. While the driver awaits a skipped change, its rows
wait in its backlog too: an order must not meet a book that may prove wrong.
"""

from collections import Counter, deque
from collections.abc import Callable
from typing import Final

from ...engine.events import EventBuffer, Kind, Row
from ...engine.notes import Gap, Rules
from ...storage.wire.levels import ASKS
from ...storage.wire.market import MarketParser
from ...storage.wire.sequence import Numbering
from ...storage.wire.unparsed import Frame, UnparsedLog

BACKLOG_ROWS: Final = 20_000  # 40 s at the venue's usual rate; a leading socket takes over long before
OVERLAP_MS: Final = 1_000  # how far back a change that the driver never delivered is looked for

_LEVEL: Final = int(Kind.LEVEL)
_Print = tuple[int, int, int, int]  # venue_ms, side, price, size


class Line:
    """One connection's own view of the window."""

    def __init__(self, parser: MarketParser) -> None:
        self.parser = parser
        self.fault = ""  # once set, the connection is of no more use
        self.backlog: deque[Row] = deque(maxlen=BACKLOG_ROWS)
        self.trades: Counter[_Print] = Counter()
        self.lead: tuple[int, int] | None = None  # a venue time that the driver lacks, and when it came here

    @property
    def is_whole(self) -> bool:
        return self.parser.known and not self.parser.is_awaiting


class Relay:
    def __init__(
        self,
        rules: Rules,
        out: EventBuffer,
        unparsed: UnparsedLog,
        *,
        on_gap: Callable[[str, int], None],
        max_lag_ms: int,
        numbering: Numbering,
    ) -> None:
        """`on_gap(reason, since_ms)` must write the GAP row."""
        self.driver: Line | None = None
        self.tick = rules.tick
        self.failovers = 0
        self._rules = rules
        self._out = out
        self._unparsed = unparsed
        self._on_gap = on_gap
        self._max_lag_ms = max_lag_ms
        self._numbering = numbering
        self._lines: list[Line] = []
        self._parsed = EventBuffer()
        self._recorded: dict[int, tuple[int, int]] = {}  # slot -> size, venue_ms
        self._trades: Counter[_Print] = Counter()
        self._cleared_ms = 0  # the venue's time of the latest CLEAR
        self._opened_ms = 0  # when the book last became known
        self._newest_ms = 0

    @property
    def complete_until_ms(self) -> int:
        told_ms = self.driver.parser.told_ms() if self.driver else self._newest_ms
        return max(min(self._newest_ms, told_ms), self._opened_ms)

    def open(self) -> Line:
        line = Line(MarketParser(self._rules, self._unparsed, self._numbering))
        self._lines.append(line)
        return line

    def feed(self, line: Line, frame: Frame, recv_ms: int) -> None:
        line.parser.feed(frame, recv_ms, self._parsed)
        self._route(line, recv_ms)

    def check(self, line: Line, recv_ms: int) -> None:
        line.parser.check_missing(recv_ms, self._parsed)
        self._route(line, recv_ms)

    def drop(self, line: Line, reason: str, recv_ms: int, since_ms: int) -> None:
        if line.fault:
            return
        line.fault = reason
        self._lines.remove(line)
        if line is not self.driver:
            return
        since_ms = min(self.complete_until_ms, since_ms)
        if ready := [other for other in self._lines if other.is_whole]:
            self._take_over(
                max(ready, key=lambda other: other.parser.levels.newest_ms), reason, since_ms, recv_ms
            )
        else:
            self.driver = None
            self._on_gap(reason, since_ms)

    def _route(self, line: Line, recv_ms: int) -> None:
        rows, is_driver = self._parsed.rows, line is self.driver
        is_direct = is_driver and line.is_whole and not line.backlog
        has_notes = has_gap = False
        for row in rows:
            kind = row[3]
            if kind == _LEVEL or kind == Kind.CLEAR:
                if not has_gap:
                    (self._record if is_direct else line.backlog.append)(row)
            elif kind == Kind.TRADE:
                trade = (row[1], row[4], row[6], row[7])
                line.trades[trade] += 1
                if is_driver and line.trades[trade] > self._trades[trade]:
                    self._record(row)
            elif kind == Kind.TICK and is_driver:
                self._record(row)
            elif kind == Kind.PAYOUT and recv_ms >= self._rules.end_s * 1000:
                self._out.rows.append(row)
            elif kind >= Kind.RULES:
                has_notes, has_gap = True, has_gap or kind == Kind.GAP
        notes = self._parsed.take().notes if has_notes else ()
        rows.clear()
        for note in notes:
            if isinstance(note, Gap):
                self.drop(line, note.reason, recv_ms, note.since_ms)
            else:
                self._out.add_note(note, recv_ms, self._rules.start_s)
        if has_gap or not line.is_whole:
            return
        if not is_driver:
            self._consider(line, recv_ms)
            return
        if line.backlog:
            for row in sorted(line.backlog, key=lambda row: row[1]):
                self._record((recv_ms, *row[1:]))
            line.backlog.clear()
        self._newest_ms = max(self._newest_ms, line.parser.levels.newest_ms)

    def _consider(self, line: Line, recv_ms: int) -> None:
        """Let a standby drive if nothing does, or if it has been ahead of the driver for too long."""
        newest_ms = line.parser.levels.newest_ms
        if self.driver is None:
            self._drive_afresh(line, recv_ms)
        elif line.lead is None or line.lead[0] <= self._newest_ms:
            line.lead = (newest_ms, recv_ms) if newest_ms > self._newest_ms else None
        elif recv_ms - line.lead[1] > self._max_lag_ms:
            self._take_over(line, "the socket fell behind", self.complete_until_ms, recv_ms)

    def _record(self, row: Row) -> None:
        _, venue_ms, _, kind, side, _, price, size = row
        if kind == _LEVEL:
            slot = side * ASKS + price
            held = self._recorded.get(slot)
            self._recorded[slot] = (size, held[1] if held and held[1] > venue_ms else venue_ms)
        elif kind == Kind.CLEAR:
            self._recorded.clear()
            self._cleared_ms = venue_ms
        elif kind == Kind.TRADE:
            self._trades[venue_ms, side, price, size] += 1
        elif price == self.tick:
            return
        else:
            self.tick = price
        self._out.rows.append(row)

    def _drive_afresh(self, line: Line, recv_ms: int) -> None:
        line.parser.write_book(recv_ms, self._parsed)
        for row in self._parsed.rows:
            self._record(row)
        self._parsed.rows.clear()
        self._opened_ms, self._newest_ms = recv_ms, 0
        self._drive(line, [], recv_ms)

    def _take_over(self, line: Line, reason: str, since_ms: int, recv_ms: int) -> None:
        overflowed = len(line.backlog) == BACKLOG_ROWS and line.backlog[0][1] > self._newest_ms
        whole_until_ms = min(self._newest_ms, since_ms)
        if line.parser.opened_ms > whole_until_ms or overflowed:  # neither socket has what lies between
            self._on_gap(reason, since_ms)
            self._drive_afresh(line, recv_ms)
            return
        self.failovers += 1
        if self._rules.sampled:
            lacking = [(recv_ms, *row[1:]) for row in line.backlog if row[1] > self._newest_ms]
            line.parser.levels.snapshot_ms = max(line.parser.levels.snapshot_ms, self._newest_ms + 1)
        else:
            lacking = self._lacking_levels(line, whole_until_ms - OVERLAP_MS, recv_ms)
        self._drive(line, lacking, recv_ms)

    def _lacking_levels(self, line: Line, from_ms: int, recv_ms: int) -> list[Row]:
        """The rows that bring the recorded book up to the line's. The line learns what it still lacks."""
        levels, book, absent = line.parser.levels, dict(self._recorded), (0, self._cleared_ms)
        recent = (row for row in line.backlog if row[1] >= from_ms and row[3] == _LEVEL)
        changes = [(row[1], row[4] * ASKS + row[6], row[7]) for row in recent]
        final = {(venue_ms, slot): size for venue_ms, slot, size in changes}
        lacking: list[tuple[int, int, int]] = []
        for venue_ms, slot, size in changes:
            held, held_ms = book.get(slot, absent)
            # Within a millisecond that the recording has begun, only the outcome is sure to be new.
            is_begun = venue_ms == self._recorded.get(slot, absent)[1]
            if venue_ms >= held_ms and size != held and (not is_begun or size == final[venue_ms, slot]):
                book[slot] = (size, venue_ms)
                lacking.append((venue_ms, slot, size))
        for slot in sorted(book.keys() | levels.sizes.keys()):
            held, held_ms = book.get(slot, absent)
            if held_ms > levels.as_of_ms(slot):
                levels.put(slot, held, held_ms)
            elif held != levels.sizes.get(slot, 0):
                lacking.append((levels.as_of_ms(slot), slot, levels.sizes.get(slot, 0)))
        levels.snapshot_ms = max(levels.snapshot_ms, self._cleared_ms)
        lacking.sort(key=lambda change: change[0])
        window, next_times = self._rules.start_s, [*(change[0] for change in lacking[1:]), 0]
        return [
            (recv_ms, venue_ms, window, _LEVEL, slot // ASKS, venue_ms != next_ms, slot % ASKS, size)
            for (venue_ms, slot, size), next_ms in zip(lacking, next_times, strict=False)
        ]

    def _drive(self, line: Line, lacking: list[Row], recv_ms: int) -> None:
        window = self._rules.start_s
        trades: list[Row] = [
            (recv_ms, venue_ms, window, Kind.TRADE, side, True, price, size)
            for venue_ms, side, price, size in (line.trades - self._trades).elements()
        ]
        for row in sorted(lacking + trades, key=lambda row: row[1]):
            self._record(row)
        if line.parser.tick < self.tick:
            self._record((recv_ms, recv_ms, window, Kind.TICK, 0, True, line.parser.tick, 0))
        self._newest_ms = max(self._newest_ms, line.parser.levels.newest_ms)
        self.driver, line.lead = line, None
        line.backlog.clear()
