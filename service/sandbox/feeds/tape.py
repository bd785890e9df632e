"""One window's events played as the market socket's frames, once for all who listen."""

from collections import deque
from typing import Any, Final, NamedTuple

import numpy as np

from ....engine.events import Events, Kind, Row, Side
from ....engine.units import MICRO, TICKS
from ..catalog import OUTCOMES, Listing
from ..faults import Fault, Faults
from ..source import book_rows
from ..text import decimal, encode, hash_of, uuid_of

PRICES: Final = [decimal(price, TICKS) for price in range(TICKS + 1)]
BOTH: Final = -1
_SIDES: Final = ("BUY", "SELL")
_LEVEL, _CLEAR, _TRADE, _TICK = map(int, (Kind.LEVEL, Kind.CLEAR, Kind.TRADE, Kind.TICK))


class Message(NamedTuple):
    event_type: str  # or "gap", where the recording has one, or "end"; neither is sent
    outcome: int  # whose subscribers get it, or BOTH
    text: bytes


class Print(NamedTuple):
    time_ms: int
    outcome: int
    side: str
    price: int
    size: int
    transaction_hash: str


class Tape:
    def __init__(self, listing: Listing, events: Events, faults: Faults, started_ms: int) -> None:
        self.listing, self._faults = listing, faults
        self._rows = book_rows(events, listing.start_s)
        self._times_ms = np.ascontiguousarray(self._rows["recv_ms"])
        self._cursor = 0
        self.levels: tuple[dict[int, int], dict[int, int]] = ({}, {})
        self.known = self.ended = False
        self.tick = listing.rules.tick
        self.prints: deque[Print] = deque(maxlen=10_000)
        self._touch, self._changed_ms = (0, TICKS), 0
        self._epoch, self._seq = uuid_of(listing.start_s, started_ms), 0
        start_ms, length_ms = listing.start_s * 1000, (listing.rules.end_s - listing.start_s) * 1000
        self._crossed = faults.strike(Fault.CROSSED_BOOK, start_ms, window=listing.start_s) is not None
        dice = faults.draw(Fault.NEW_EPOCH, listing.start_s)
        self._new_epoch_ms = start_ms + dice.randrange(length_ms) if dice else None

    def next_ms(self) -> int | None:
        """When something next happens, if anything does."""
        due_ms = [int(time_ms) for time_ms in self._times_ms[self._cursor : self._cursor + 1]]
        if self.listing.payout:
            due_ms.append(self.listing.resolved_ms)
        return None if self.ended else min(due_ms, default=None)

    def play(self, now_ms: int, heard: bool = True) -> list[Message]:
        """Apply what has happened by now. Spelling it out is most of the work, so only if `heard`."""
        if self.ended:
            return []
        end = max(self._cursor, int(self._times_ms.searchsorted(now_ms, "right")))
        rows: list[Row] = self._rows[self._cursor : end].tolist()
        self._cursor = end
        out: list[Message] = []
        changes: list[tuple[int, int, int]] = []
        cleared = False
        for recv_ms, venue_ms, _, kind, side, last, price, size in rows:
            if kind == _LEVEL:
                changes.append((side, price, size))
            elif kind == _CLEAR:
                self.levels, changes, cleared = ({}, {}), [], True
            elif kind == _TRADE:
                self._trade(venue_ms, side, price, size, out if heard else None)
            elif kind == _TICK:
                out += self._tick_change(venue_ms, price)
            else:
                self.known = False
                out.append(Message("gap", BOTH, b""))
            if last and (changes or cleared):
                if self._new_epoch_ms and recv_ms >= self._new_epoch_ms:
                    self._faults.record(Fault.NEW_EPOCH, recv_ms, self.listing.start_s)
                    self._epoch, self._seq, self._new_epoch_ms = uuid_of(self._epoch), 0, None
                self._change(venue_ms, changes, cleared, out if heard else None)
                changes, cleared = [], False
        return out + self._resolve() if self.listing.resolved(now_ms) else out

    def book(self, outcome: int, opening: bool = False) -> dict[str, Any]:
        """Bids ascend and asks descend, so the best level is last."""

        def spelled(side: int) -> list[dict[str, str]]:
            levels = sorted(self.levels[side].items(), reverse=side == Side.ASK)
            return [
                {"price": PRICES[abs(outcome * TICKS - at)], "size": decimal(n, MICRO)} for at, n in levels
            ]

        book = self._event("book", self._changed_ms, outcome, hash="", epoch=self._epoch, seq=self._seq)
        book |= {"bids": spelled(outcome), "asks": spelled(1 - outcome)}
        if self.listing.version != "v1":
            book["version"] = self.listing.version
        if opening:
            last = self.prints[-1] if self.prints else None
            book["tick_size"] = PRICES[self.tick]
            book["last_trade_price"] = (
                PRICES[abs((last.outcome != outcome) * TICKS - last.price)] if last else ""
            )
        return book

    def _event(self, event_type: str, time_ms: int, outcome: int, **fields: object) -> dict[str, Any]:
        ids = {"market": self.listing.condition_id, "asset_id": self.listing.tokens[outcome]}
        return {**ids, **fields, "timestamp": str(time_ms), "event_type": event_type}

    def _message(self, event_type: str, time_ms: int, outcome: int, **fields: object) -> Message:
        return Message(event_type, outcome, encode(self._event(event_type, time_ms, outcome, **fields)))

    def _books(self) -> list[Message]:
        return [Message("book", outcome, encode(self.book(outcome))) for outcome in (0, 1)]

    def _change(
        self, time_ms: int, changes: list[tuple[int, int, int]], cleared: bool, out: list[Message] | None
    ) -> None:
        before, moved = self._touch, cleared
        for side, price, size in changes:
            if size:
                moved = moved or price not in self.levels[side]
                self.levels[side][price] = size
            else:
                moved = True
                self.levels[side].pop(price, None)
        if moved:
            self._touch = max(self.levels[Side.BID], default=0), min(self.levels[Side.ASK], default=TICKS)
        self._changed_ms, self.known = time_ms, self.known or cleared
        if out is None or not self.known:
            self._seq += 0 if cleared else len(changes)
        elif cleared:
            out += self._books()
        else:
            if self._crossed:  # the taker's resting remainder is shown before what it took is removed
                changes.sort(key=lambda change: change[2] == 0)
            for change in changes:
                out.append(self._price_change(time_ms, *change))
            if self._touch != before:
                bid, ask = self._touch
                for outcome, (low, high) in enumerate([(bid, ask), (TICKS - ask, TICKS - bid)]):
                    best = {
                        "best_bid": PRICES[low],
                        "best_ask": PRICES[high],
                        "spread": PRICES[max(0, ask - bid)],
                    }
                    out.append(self._message("best_bid_ask", time_ms, outcome, **best))

    def _price_change(self, time_ms: int, side: int, price: int, size: int) -> Message:
        self._seq += 1
        (up, down), (bid, ask) = self.listing.tokens, self._touch
        both = f'"size":"{decimal(size, MICRO)}","hash":"","epoch":"{self._epoch}","seq":{self._seq}'
        text = (
            f'{{"market":"{self.listing.condition_id}","price_changes":['
            f'{{"asset_id":"{up}","price":"{PRICES[price]}","side":"{_SIDES[side]}",{both},'
            f'"best_bid":"{PRICES[bid]}","best_ask":"{PRICES[ask]}"}},'
            f'{{"asset_id":"{down}","price":"{PRICES[TICKS - price]}","side":"{_SIDES[1 - side]}",{both},'
            f'"best_bid":"{PRICES[TICKS - ask]}","best_ask":"{PRICES[TICKS - bid]}"}}'
            f'],"timestamp":"{time_ms}","event_type":"price_change"}}'
        )
        return Message("price_change", BOTH, text.encode())

    def _trade(self, time_ms: int, consumed: int, price: int, size: int, out: list[Message] | None) -> None:
        """One print, on the taker's token only. Most takers buy, so Up's bids mostly fall to a "BUY Down"."""
        buys = time_ms % 5 > 0
        outcome = int((consumed == Side.BID) == buys)
        trade = Print(
            time_ms,
            outcome,
            _SIDES[not buys],
            abs(outcome * TICKS - price),
            size,
            hash_of(self.listing.start_s, time_ms, price, size),
        )
        self.prints.append(trade)
        if out is not None:
            fields = {"price": PRICES[trade.price], "size": decimal(size, MICRO), "side": trade.side}
            fields |= {"fee_rate_bps": "0", "transaction_hash": trade.transaction_hash}
            out.append(self._message("last_trade_price", time_ms, outcome, **fields))
            if self.known and not self.listing.rules.sampled:
                out += self._books()

    def _tick_change(self, time_ms: int, tick: int) -> list[Message]:
        sizes = {"old_tick_size": PRICES[self.tick], "new_tick_size": PRICES[tick]}
        self.tick = tick
        return [self._message("tick_size_change", time_ms, outcome, **sizes) for outcome in (0, 1)]

    def _resolve(self) -> list[Message]:
        listing, time_ms = self.listing, self.listing.resolved_ms
        self.levels, self._changed_ms, self.known, self.ended = ({}, {}), time_ms, False, True
        out = self._books()
        lost = self._faults.strike(Fault.LOST_RESOLUTION, time_ms, window=listing.start_s)
        if listing.payout and MICRO in listing.payout and not lost:  # a split has no winner to name
            winner = listing.payout.index(MICRO)
            event = {
                "id": str(listing.start_s),
                "market": listing.condition_id,
                "assets_ids": listing.tokens,
                "winning_asset_id": listing.tokens[winner],
                "winning_outcome": OUTCOMES[winner],
                "event_message": None,
                "tags": (),
                "timestamp": str(time_ms),
                "event_type": "market_resolved",
            }
            out.append(Message("market_resolved", BOTH, encode(event)))
        return [*out, Message("end", BOTH, b"")]
