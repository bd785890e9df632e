"""One window's frames from one market socket, as rows about the Up book."""

import re
from typing import Final

import msgspec

from ...engine.events import Authority, EventBuffer, Kind, Side
from ...engine.notes import Gap, Rules
from ...engine.units import MICRO, TICKS
from .frames import (
    TICKS_OF,
    UNREADABLE,
    Changes,
    Message,
    Price,
    Resolved,
    Snapshot,
    TickChange,
    Trade,
    decode,
)
from .levels import ASKS, Edit, Levels
from .sequence import Numbering, Sequence, SequenceBroken
from .unparsed import Frame, UnparsedLog, WireError, text_of

SOURCE: Final = "market"
MAX_OVERTAKEN_MS: Final = 5_000  # a change further out of turn than this means that a time was wrong
RECENT_TRADES: Final = 4_096
MAX_SALVAGED: Final = 1_000  # members of one array

_LEVEL: Final = int(Kind.LEVEL)
_split: Final = msgspec.json.Decoder(list[msgspec.Raw]).decode
_HARMLESS_TYPE: Final = re.compile(
    r'"event_type"\s*:\s*"(last_trade_price|market_resolved|new_market|best_bid_ask)"'
)
_BOOK_WORDS: Final = re.compile(r'"(book|bids|asks|\w*changes?|\w*size|levels|seq)"')


def _may_change_book(frame: Frame) -> bool:
    try:
        is_object = isinstance(msgspec.json.decode(frame), dict)
    except UNREADABLE:
        return True
    text = text_of(frame)
    return bool(_BOOK_WORDS.search(text)) and not (is_object and _HARMLESS_TYPE.search(text))


class _Token:
    __slots__ = ("heard_ms", "is_up", "sequence", "told_ms")

    def __init__(self, is_up: bool, numbering: Numbering) -> None:
        self.is_up = is_up
        self.heard_ms = self.told_ms = 0  # of its latest frame: our time, and the venue's
        self.sequence = Sequence(numbering)


class MarketParser:
    """Never raises on a frame. Messages about other tokens are passed over.

    No LEVEL row comes out while the book is unknown: until a snapshot, at first and after each gap.
    """

    def __init__(
        self, rules: Rules, unparsed: UnparsedLog | None = None, numbering: Numbering | None = None
    ) -> None:
        self.levels = Levels()
        self.known = False
        self.is_awaiting = False  # some sequence number is missing
        self.opened_ms = 0  # the venue's time of the snapshot that made the book known
        self.tick = rules.tick
        self._window = rules.start_s
        self._sampled = rules.sampled
        self._unparsed = unparsed or UnparsedLog()
        self._numbering = numbering = numbering or Numbering()
        self._check_sequence = numbering.is_read
        self._tokens = {rules.up_id: _Token(True, numbering), rules.down_id: _Token(False, numbering)}
        self._trades: dict[tuple[object, ...], None] = {}
        self._whole_until_ms = 0  # the venue's time of the last change before the missing one
        self._known_at_ms = 0

    def heard_ms(self) -> int:
        """When the quieter token's book was last spoken of."""
        return min(token.heard_ms for token in self._tokens.values())

    def told_ms(self) -> int:
        """The same on the venue's clock. Later trades may be missing, even if the book is right."""
        return min(token.told_ms for token in self._tokens.values())

    def feed(self, frame: Frame, recv_ms: int, out: EventBuffer) -> None:
        try:
            decoded = decode(frame)
        except UNREADABLE as error:
            self._salvage(frame, error, recv_ms, out)
            return
        for message in decoded if isinstance(decoded, list) else (decoded,):
            try:
                if type(message) is Changes:
                    self._change(message, recv_ms, out)
                else:
                    self._other(message, recv_ms, out)
            except SequenceBroken as broken:
                self.lose(str(broken), recv_ms, out)
                if isinstance(message, Snapshot):
                    self.feed(msgspec.json.encode(message), recv_ms, out)
            except ValueError as error:
                self._unparsed.keep(SOURCE, error, frame, recv_ms, out, self._window)
                if isinstance(message, Changes | Snapshot | TickChange):
                    self.lose("a frame could not be read", recv_ms, out)
        if self.is_awaiting:
            self.check_missing(recv_ms, out)

    def check_missing(self, now_ms: int, out: EventBuffer) -> None:
        """Mark a gap if a change that was skipped is overdue."""
        try:
            for token in self._tokens.values():
                token.sequence.check(now_ms)
        except SequenceBroken as broken:
            self.lose(str(broken), now_ms, out)
        self.is_awaiting = any(token.sequence.missing for token in self._tokens.values())

    def lose(self, reason: str, recv_ms: int, out: EventBuffer) -> None:
        """Mark a gap, and forget the book until the next snapshot."""
        if self.known:
            whole_until_ms = self._whole_until_ms if self.is_awaiting else self.levels.newest_ms
            since_ms = min(recv_ms, max(whole_until_ms, self._known_at_ms))
            out.add_note(Gap(SOURCE, reason, since_ms), recv_ms, self._window)
        self.known = self.is_awaiting = False
        lost, self.levels = self.levels, Levels()
        if lost.newest_ms <= recv_ms:  # an older snapshot, still on its way, must not end the gap
            self.levels.snapshot_ms = max(lost.newest_ms, lost.snapshot_ms)
        for token in self._tokens.values():
            token.sequence = Sequence(self._numbering)

    def write_book(self, recv_ms: int, out: EventBuffer) -> None:
        """CLEAR, and every level."""
        sizes, venue_ms = self.levels.sizes, self.levels.newest_ms
        out.add(Kind.CLEAR, recv_ms, venue_ms=venue_ms, window=self._window, last=not sizes)
        self.write_edits(sorted(sizes.items()), venue_ms, recv_ms, out)

    def write_edits(self, edits: list[Edit], venue_ms: int, recv_ms: int, out: EventBuffer) -> None:
        left = len(edits)
        for slot, size in edits:
            left -= 1
            out.rows.append(
                (recv_ms, venue_ms, self._window, _LEVEL, slot // ASKS, not left, slot % ASKS, size)
            )

    def _change(self, message: Changes, recv_ms: int, out: EventBuffer) -> None:
        levels, venue_ms = self.levels, message.timestamp
        edits: list[Edit] = []
        stated, stated_up, is_overtaken = None, False, False
        for change in message.price_changes:
            token = self._tokens.get(change.asset_id)
            if token is None:
                continue
            token.heard_ms, token.told_ms = recv_ms, venue_ms
            price = TICKS_OF[change.price] if token.is_up else TICKS - TICKS_OF[change.price]
            slot = price if (change.side == "BUY") is token.is_up else price + ASKS
            if change.epoch and self._check_sequence:
                in_turn = token.sequence.change(change.epoch, change.seq, slot, recv_ms)
                is_overtaken = token.sequence.was_overtaken  # then its best prices are out of date
                if token.sequence.missing and not self.is_awaiting:
                    self.is_awaiting, self._whole_until_ms = True, levels.newest_ms
                if not in_turn and venue_ms <= levels.newest_ms:
                    continue
            size = int(change.size * MICRO + 0.5)
            if levels.put(slot, size, venue_ms):  # false for the mirrored entry, and for a repeat
                edits.append((slot, size))
            stated, stated_up = change, token.is_up
        if stated is None:
            return
        if venue_ms > levels.newest_ms:
            levels.newest_ms = venue_ms
        elif venue_ms < levels.newest_ms - MAX_OVERTAKEN_MS:
            raise SequenceBroken("the venue's time ran backwards")
        best_bid = TICKS_OF[stated.best_bid] if stated.best_bid else 0 if stated.best_bid == "" else None
        best_ask = TICKS_OF[stated.best_ask] if stated.best_ask else TICKS if stated.best_ask == "" else None
        if best_bid is not None and best_ask is not None and not is_overtaken:
            if not stated_up:
                best_bid, best_ask = TICKS - best_ask, TICKS - best_bid
            if best_bid < levels.top_bid or best_ask > levels.top_ask:
                edits += levels.prune(best_bid, best_ask, venue_ms)
        if edits and self.known:
            self.write_edits(edits, venue_ms, recv_ms, out)

    def _other(self, message: Message, recv_ms: int, out: EventBuffer) -> None:
        if isinstance(message, Resolved):
            if winner := self._tokens.get(message.winning_asset_id):
                up_pays = MICRO * winner.is_up
                self._add(Kind.PAYOUT, message, Authority.OFFICIAL, up_pays, MICRO - up_pays, recv_ms, out)
        elif isinstance(message, Snapshot | Trade | TickChange) and message.asset_id in self._tokens:
            token = self._tokens[message.asset_id]
            if isinstance(message, Snapshot):
                self._snapshot(message, token, recv_ms, out)
            elif isinstance(message, Trade):
                self._trade(message, token, recv_ms, out)
            else:
                self._set_tick(message.new_tick_size, message, recv_ms, out)

    def _snapshot(self, message: Snapshot, token: _Token, recv_ms: int, out: EventBuffer) -> None:
        levels, venue_ms = self.levels, message.timestamp
        token.heard_ms, token.told_ms = recv_ms, venue_ms
        (bids_at, asks_at, sign) = (0, ASKS, 1) if token.is_up else (ASKS + TICKS, TICKS, -1)
        sizes = {
            base + sign * TICKS_OF[level.price]: int(level.size * MICRO + 0.5)
            for base, side in ((bids_at, message.bids), (asks_at, message.asks))
            for level in side
            if level.size >= 1 / MICRO
        }
        if message.epoch and self._check_sequence and not token.sequence.snapshot(message.epoch, message.seq):
            for slot in token.sequence.slots_after(message.seq):
                if levels.stamps_ms[slot] == venue_ms:  # changed again within the snapshot's millisecond
                    sizes.pop(slot, None)
                    sizes.update({slot: levels.sizes[slot]} if slot in levels.sizes else {})
        if venue_ms < levels.snapshot_ms:
            return
        is_new = venue_ms > levels.snapshot_ms
        edits = levels.replace(sizes, venue_ms)
        levels.newest_ms = max(levels.newest_ms, venue_ms)
        if message.tick_size:
            self._set_tick(message.tick_size, message, recv_ms, out)
        if not self.known:
            self.known, self.opened_ms, self._known_at_ms = True, venue_ms, recv_ms
            self.write_book(recv_ms, out)
        elif not self._sampled:
            # Restating a level tells the engine that the book is not stale.
            if is_new and not edits and venue_ms == levels.newest_ms:
                slot, size = next(iter(levels.sizes.items()), (1, 0))
                if levels.stamps_ms[slot] <= venue_ms:  # another socket may have told of a later size
                    edits = [(slot, size)]
            self.write_edits(edits, venue_ms, recv_ms, out)
        elif is_new or edits:
            self.write_book(recv_ms, out)

    def _trade(self, message: Trade, token: _Token, recv_ms: int, out: EventBuffer) -> None:
        price = TICKS_OF[message.price] if token.is_up else TICKS - TICKS_OF[message.price]
        identity = msgspec.structs.astuple(message)
        if identity in self._trades:
            return
        self._trades[identity] = None
        if len(self._trades) > RECENT_TRADES:
            del self._trades[next(iter(self._trades))]
        consumed = Side.ASK if (message.side == "BUY") is token.is_up else Side.BID
        self._add(Kind.TRADE, message, consumed, price, round(message.size * MICRO), recv_ms, out)

    def _set_tick(self, size: Price, message: Snapshot | TickChange, recv_ms: int, out: EventBuffer) -> None:
        tick = TICKS_OF[size]
        if not tick:
            raise WireError("the tick size is 0")
        if tick != self.tick:
            self.tick = tick
            self._add(Kind.TICK, message, 0, tick, 0, recv_ms, out)

    def _add(
        self,
        kind: Kind,
        message: Snapshot | Trade | TickChange | Resolved,
        side: int,
        price: int,
        size: int,
        recv_ms: int,
        out: EventBuffer,
    ) -> None:
        out.rows.append((recv_ms, message.timestamp, self._window, kind, side, True, price, size))

    def _salvage(self, frame: Frame, error: Exception, recv_ms: int, out: EventBuffer) -> None:
        """Read an array's good members one by one, and keep the rest as unparsed."""
        if text_of(frame).strip() in ("PONG", ""):
            return
        try:
            members = [bytes(member) for member in _split(frame)]
        except UNREADABLE:
            members = []
        if 0 < len(members) <= MAX_SALVAGED and all(member.startswith(b"{") for member in members):
            for member in members:
                self.feed(member, recv_ms, out)
            return
        self._unparsed.keep(SOURCE, error, frame, recv_ms, out, self._window)
        if _may_change_book(frame):
            self.lose("a frame could not be read", recv_ms, out)
