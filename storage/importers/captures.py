"""Captures: frames as they were received, one on a line, read by the recorder's own parsers."""

import heapq
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Final, NamedTuple, cast, get_args

import msgspec
import numpy as np
from msgspec.structs import replace

from ...engine.errors import UserError
from ...engine.events import EventBuffer, Events, Kind
from ...engine.notes import Rules
from ...engine.series import Series
from ..wire.frames import asset_ids
from ..wire.listings import Listing, read_listing, write_payout, write_strike
from ..wire.market import MarketParser
from ..wire.prices import TWAP_S, PriceParser, PriceSource
from ..wire.unparsed import UnparsedLog, WireError
from .files import form_of, numbered_lines
from .tally import Progress, Tally
from .timing import MAX_SILENCE_MS, OUTCOME_KNOWN_MS, STRIKE_KNOWN_MS, receipt_shift_ms

FIELDS: Final = ("received_ms", "source", "payload")
SOURCES: Final = ("gamma", "market", *get_args(PriceSource))
_PIECE_ROWS: Final = 100_000
_FORGET_AFTER_MS: Final = 600_000  # a window's parser is dropped this long after its end
# By the event's type, since a `book` message has a key last_trade_price too.
_CHANGE: Final = re.compile(rb'"event_type"\s*:\s*"price_change"')
_TRADE: Final = re.compile(rb'"event_type"\s*:\s*"last_trade_price"')


class _Line(NamedTuple):
    received_ms: int
    source: str
    frame: bytes
    path: Path
    number: int


def is_capture(path: Path, renames: Mapping[str, str]) -> bool:
    if form_of(path) != "json":
        return False
    with_payload = f'"{renames.get("payload", "payload")}"'
    return any(with_payload in line for _, line in islice(numbered_lines(path), 3))


def _lines(path: Path, renames: Mapping[str, str]) -> Iterator[_Line]:
    """In the file's order, which is the order of receipt even where its clock stepped back."""
    fields = list(zip(FIELDS, (float, str, msgspec.Raw), strict=True))
    shape: Any = msgspec.defstruct("Line", fields, rename=dict(renames), gc=False)
    decode, latest_ms = msgspec.json.Decoder(shape, strict=False).decode, 0
    for number, text in numbered_lines(path):
        try:
            line: Any = decode(text)
            frame = bytes(line.payload)
            if frame.startswith(b'"'):  # kept as the text that the socket gave
                frame = msgspec.json.decode(frame, type=str).encode()
        except (ValueError, RecursionError) as error:
            raise UserError(
                f"{path}, line {number}: {error}. Each line of a capture must be one JSON object with "
                "received_ms, source and payload; --map renames them."
            ) from None
        source = line.source.strip().lower()
        if source not in SOURCES:
            raise UserError(
                f"{path}, line {number}: unknown source {line.source[:40]!r}. "
                f"Use one of: {', '.join(SOURCES)}."
            )
        if not 1.5e12 < line.received_ms < 4.1e12:
            raise UserError(
                f"{path}, line {number}: received_ms {line.received_ms:g} is no likely time. "
                "Give Unix milliseconds."
            )
        if line.received_ms < latest_ms - 60_000 and source != "gamma":
            raise UserError(
                f"{path}, line {number}: received over a minute before a line above it. "
                "Sort the file by received_ms."
            )
        if source != "gamma":  # market objects are often fetched afterwards, and put first
            latest_ms = max(latest_ms, round(line.received_ms))
        yield _Line(round(line.received_ms) if source == "gamma" else latest_ms, source, frame, path, number)


def _merged(firsts_ms: Mapping[Path, int], renames: Mapping[str, str]) -> Iterator[_Line]:
    """The frames of all files by time of receipt. A file is opened only when its turn comes."""
    heap: list[tuple[int, int, _Line | None, Iterator[_Line]]] = [
        (first_ms, order, None, (line for line in _lines(path, renames) if line.source != "gamma"))
        for order, (path, first_ms) in enumerate(firsts_ms.items())
    ]
    heapq.heapify(heap)
    while heap:
        _, order, line, lines = heapq.heappop(heap)
        if line:
            yield line
        if line := next(lines, None):
            heapq.heappush(heap, (line.received_ms, order, line, lines))


class _Survey:
    """A first pass: which windows there are, on what terms, and what kind of frames they have."""

    def __init__(self, series: Series, tally: Tally) -> None:
        self.firsts_ms: dict[Path, int] = {}
        self.frames = 0
        self.results = EventBuffer()
        self._series, self._tally = series, tally
        self._rules: dict[int, tuple[Rules, int]] = {}
        self._told: set[tuple[object, ...]] = set()
        self._changed: set[str] = set()
        self._traded: set[str] = set()
        self._first_market: _Line | None = None

    def take(self, line: _Line) -> None:
        self._tally.rows += 1
        if line.source == "gamma":
            self._gamma(line)
            return
        self.frames += 1
        self.firsts_ms.setdefault(line.path, line.received_ms)
        if line.source == "market":
            self._first_market = self._first_market or line
            for event, tokens in ((_CHANGE, self._changed), (_TRADE, self._traded)):
                if event.search(line.frame):
                    tokens |= asset_ids(line.frame)

    def rules(self) -> list[Rules]:
        if (line := self._first_market) and not self._rules:
            raise UserError(
                f"{line.path}, line {line.number}: no line says which window these tokens belong to. "
                f'Add each {self._series.slug(0)[:-2]} market object as a line with source "gamma".'
            )
        found: list[Rules] = []
        for rules, _ in self._rules.values():
            tokens = (rules.up_id, rules.down_id)
            sampled, has_trades = self._changed.isdisjoint(tokens), not self._traded.isdisjoint(tokens)
            found.append(replace(rules, sampled=sampled, has_trades=has_trades))
        return found

    def _gamma(self, line: _Line) -> None:
        try:
            is_array = line.frame.lstrip().startswith(b"[")
            bodies = msgspec.json.decode(line.frame, type=list[msgspec.Raw]) if is_array else [line.frame]
            listings = [read_listing(bytes(body), self._series, "imported") for body in bodies]
        except (WireError, ValueError, RecursionError) as error:
            raise UserError(
                f"{line.path}, line {line.number}: not a Gamma market object ({error}). "
                "Give it as Gamma sent it, or remove the line."
            ) from None
        self._tally.skipped_rows["of other markets"] += not any(listings)
        for listing in filter(None, listings):
            self._note(listing, line.received_ms)

    def _note(self, listing: Listing, received_ms: int) -> None:
        rules, start_s = listing.rules, listing.rules.start_s
        if listing.payout or received_ms > start_s * 1000:  # it would show the window's own future
            rules = replace(rules, market_json="", tick=max(rules.tick, 10))
        _, held_ms = self._rules.get(start_s, (rules, 0))
        if abs(received_ms - start_s * 1000) <= abs(held_ms - start_s * 1000):  # terms change after listing
            self._rules[start_s] = (rules, received_ms)
        # An object dated before it could say so was fetched later, and its time was made up.
        if listing.strike and self._is_new(start_s, "strike", listing.strike):
            known_ms = max(received_ms, start_s * 1000 + STRIKE_KNOWN_MS)
            write_strike(rules, listing.strike, known_ms, self.results)
        if listing.payout and self._is_new(start_s, listing.payout):
            end_ms = rules.end_s * 1000
            known_ms = received_ms if received_ms > end_ms else end_ms + OUTCOME_KNOWN_MS
            write_payout(start_s, listing.payout, known_ms, self.results)

    def _is_new(self, *fact: object) -> bool:
        is_new = fact not in self._told
        self._told.add(fact)
        return is_new


class _Replay:
    """The second pass: frames to events."""

    def __init__(self, rules: Sequence[Rules], series: Series, tally: Tally) -> None:
        self.out = EventBuffer()
        self.unparsed = UnparsedLog()
        self.firsts_ms: dict[int, int] = {}  # by window
        self._tally = tally
        self._by_token = {token: each for each in rules for token in (each.up_id, each.down_id)}
        self._twaps_s = {each.start_s: each.twap_s for each in rules if each.twap_s}
        self._series = series
        self._prices: dict[int, PriceParser] = {}
        self._markets: dict[int, tuple[MarketParser, int]] = {}  # and when each was last heard
        self._swept_ms = self._floor_ms = 0

    def feed(self, line: _Line) -> None:
        received_ms = line.received_ms
        if received_ms > self._swept_ms + 1000:
            self.sweep(received_ms)
        if line.source != "market":
            twap_s = self._twaps_s.get(self._series.window_at(received_ms), TWAP_S)
            if twap_s not in self._prices:
                self._prices[twap_s] = PriceParser(self._series, self.unparsed, twap_s=twap_s)
            self._prices[twap_s].feed(cast(PriceSource, line.source), line.frame, received_ms, self.out)
            return
        tokens = asset_ids(line.frame)
        about = {rules.start_s: rules for rules in map(self._by_token.get, tokens) if rules}
        self._tally.skipped_rows["about tokens that no gamma line names"] += bool(tokens and not about)
        for start_s, rules in about.items():
            known = self._markets.get(start_s)
            parser = known[0] if known else MarketParser(rules, self.unparsed)
            self._markets[start_s] = (parser, received_ms)
            self.firsts_ms.setdefault(start_s, received_ms)
            parser.feed(line.frame, received_ms, self.out)
        if not tokens and line.frame.strip() != b"PONG":  # if it is a broken change, the running book is lost
            running = self._markets.get(self._series.window_at(received_ms))
            for parser, _ in [running] if running else list(self._markets.values())[-1:]:
                parser.feed(line.frame, received_ms, self.out)

    def sweep(self, now_ms: int) -> None:
        """A capture does not say when its socket was down, so a long silence counts as a gap."""
        self._swept_ms = now_ms
        for start_s, (parser, heard_ms) in list(self._markets.items()):
            end_ms = (start_s + self._series.duration_s) * 1000
            overdue_ms = max(heard_ms, start_s * 1000) + MAX_SILENCE_MS
            if parser.known and overdue_ms < min(now_ms, end_ms):
                parser.lose("the capture has no frames", overdue_ms, self.out)
            if now_ms > end_ms + _FORGET_AFTER_MS:
                del self._markets[start_s]

    def take(self) -> Events:
        """What has been parsed, put back in time so far that receipts follow the venue's stamps."""
        events = self.out.take()
        rows = events.rows
        stamped = np.isin(rows["kind"], (Kind.LEVEL, Kind.CLEAR, Kind.TRADE, Kind.SPOT))
        shift_ms = receipt_shift_ms((rows["venue_ms"] - rows["recv_ms"])[stamped])
        self._tally.shift_ms = max(self._tally.shift_ms, shift_ms)
        rows["recv_ms"] = np.maximum.accumulate(np.maximum(rows["recv_ms"] + shift_ms, self._floor_ms))
        self._floor_ms = int(rows["recv_ms"].max(initial=self._floor_ms))
        return events


def read_captures(
    files: Sequence[Path], series: Series, renames: Mapping[str, str], tally: Tally, progress: Progress
) -> Iterator[Events]:
    survey = _Survey(series, tally)
    for done, path in enumerate(files, 1):
        for line in _lines(path, renames):
            survey.take(line)
        progress("Checking captures", done, len(files))
    all_rules = survey.rules()
    replay, window = _Replay(all_rules, series, tally), 0
    for done, line in enumerate(_merged(survey.firsts_ms, renames)):
        if len(replay.out.rows) > _PIECE_ROWS or series.window_at(line.received_ms) != window:
            window = series.window_at(line.received_ms)
            yield replay.take()
            progress("Reading captures", done, survey.frames)
        replay.feed(line)
    replay.sweep(2**62)
    yield replay.take()
    tally.unparsed_rows += replay.unparsed.count
    for rules in all_rules:  # terms are public a day ahead, so they may be put before all else
        start_ms = rules.start_s * 1000
        first_ms = min(start_ms, replay.firsts_ms.get(rules.start_s, start_ms))
        survey.results.add_note(rules, first_ms - 1, rules.start_s)
    yield survey.results.take()
