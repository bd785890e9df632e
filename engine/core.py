"""The engine: one pass over the stream for all variants. Replay, paper and live differ only in the broker."""

import pickle
from collections.abc import Iterable
from heapq import heappop
from typing import Any, Final, cast

import numpy as np

from .agenda import Agenda
from .broker import Answer, Broker
from .errors import UserError
from .events import Events, Feed, Kind, Row, Side
from .hooks import Hooks, describe
from .log import Log, StopRecord
from .market import layout
from .market.book import Shelf
from .market.contract import Contract
from .market.kernel import advance
from .market.layout import NEVER
from .market.spot import Spots
from .notes import Gap, Rules
from .rounds import AFTERMATH_MS, LONGEST_LEAD_S, Round
from .settlement import Settlement
from .startup import start_strategy
from .trading.account import Account
from .trading.changes import Changes
from .trading.desk import Delay, Desk
from .units import MICRO, SPOT_SCALE, TICKS
from .variant import Limits, Opening, Variant
from .views import Trade

_FINISH_MS: Final = 3_600_000
_FRESH_START: Final = Opening()


class Engine:
    """A variant's log depends neither on how the stream is cut into batches nor on the other variants."""

    def __init__(self, variants: Iterable[Variant], broker: Broker, delay: Delay | None = None) -> None:
        self._agenda, self._changes = Agenda(), Changes()
        self._hooks = Hooks(self._agenda)
        self._desk = Desk(broker, self._agenda, self._changes, self._hooks)
        self._desk.delay = delay
        self._settlement = Settlement(self._desk, self._agenda, self._changes)
        self._shelf, self._spots = Shelf(), Spots()
        self._accounts: dict[str, Account] = {}
        self._rounds: dict[int, Round] = {}  # by window, while it has a book
        self._by_slot: dict[int, Round] = {}
        self._live: list[Round] = []  # near enough to be attended to every second
        self._second_ms = NEVER
        self._wants_spot = False
        for variant in variants:
            self.join(variant)

    @property
    def now_ms(self) -> int:
        return self._agenda.now_ms

    def join(self, variant: Variant, opening: Opening = _FRESH_START) -> None:
        """It trades from the first window that starts after now."""
        if variant.id in self._accounts:
            raise ValueError(f"variant {variant.id} has already joined")
        account = Account(variant, opening, self.now_ms)
        start_strategy(account, variant, opening.state, self._hooks)
        self._accounts[variant.id] = account
        self._follow_up()
        for position in opening.positions:
            self._settlement.restore(account, position, self._is_running(position.window))
        for round_ in self._rounds.values():
            round_.invite(account)
        self._follow_up()

    def pause(self) -> None:
        """No decisions are made, while orders and positions run their course."""
        self._hooks.paused = True
        for round_ in self._live:
            round_.interrupt(self.now_ms)

    def resume(self) -> None:
        self._hooks.paused = False

    def stop(self, variant_id: str, reason: str, place: str = "") -> None:
        """Its orders are cancelled and it decides no more. Its positions still settle."""
        self._stop(self._accounts[variant_id], reason, place)
        self._follow_up()

    def limit(self, variant_id: str, limits: Limits) -> None:
        self._accounts[variant_id].limits = limits

    def answer(self, answers: Iterable[Answer]) -> list[Answer]:
        """Take a real venue's answers. Gives back those about orders that this engine does not know."""
        strangers: list[Answer] = []
        for answer in answers:
            if not self._desk.knows(answer):
                strangers.append(answer)
            elif answer.known_ms > self.now_ms:
                self._desk.expect([answer])
            else:
                self._desk.receive(answer)
                self._follow_up()
        return strangers

    def save_state(self, variant_id: str) -> bytes:
        """What the strategy keeps on `self`, for an `Opening`."""
        strategy = self._accounts[variant_id].strategy
        try:
            return pickle.dumps(vars(strategy)) if strategy else b""
        except Exception as error:
            raise UserError(
                f"{type(strategy).__name__}: cannot save its state ({error}). Keep only plain data on self."
            ) from None

    def drain(self) -> Log:
        return self._changes.drain()

    def finish(self) -> None:
        """The stream is over: what is under way runs out, with no more decisions."""
        self.pause()
        last_ms = self.now_ms + _FINISH_MS
        while any(round_.seats for round_ in self._live) and self.now_ms < last_ms:
            self._run_before(self._second_ms + 1)

    def feed(self, events: Events) -> None:
        rows, at = np.ascontiguousarray(events.rows), 0
        agenda, shelf, due, spots = self._agenda, self._shelf, self._agenda.due, self._spots.table
        while at < len(rows):
            until_ms = due[0][0] if due and due[0][0] < self._second_ms else self._second_ms
            at, why, slot, recv_ms = advance(
                rows, at, until_ms, shelf.heads, shelf.planes, spots, self._wants_spot
            )
            if why == layout.TIME:
                self._run_before(recv_ms)
                continue
            if recv_ms > agenda.now_ms:
                agenda.now_ms = recv_ms
            if why == layout.FRAME:
                self._on_frame(self._by_slot[slot])
            elif why == layout.PASSING:
                self._on_market(self._by_slot[slot], why, cast(Row, rows.item(at)))
            elif why == layout.RARE:
                self._on_rare(cast(Row, rows.item(at - 1)), events)
            elif why == layout.SPOT:
                self._on_spot(cast(Row, rows.item(at - 1)))
            elif why:
                self._on_market(self._by_slot[slot], why, cast(Row, rows.item(at - 1)))
            self._follow_up()

    def _run_before(self, time_ms: int) -> None:
        agenda, due = self._agenda, self._agenda.due
        while True:
            if due and due[0][0] <= self._second_ms and due[0][0] < time_ms:
                agenda.now_ms, _, work, arguments = heappop(due)
                work(*arguments)
                self._follow_up()
            elif self._second_ms < time_ms:
                self._on_second()
            else:
                return

    def _on_second(self) -> None:
        now_ms = self._agenda.now_ms = self._second_ms
        wants_spot = False
        for round_ in self._live:
            round_.on_second(now_ms)
            self._follow_up()
            wants_spot = wants_spot or bool(round_.on_spot)
        self._wants_spot = wants_spot
        self._second_ms = now_ms + 1000 if self._live else NEVER

    def _follow_up(self) -> None:
        """After the user's code has run."""
        while self._hooks.failed:
            account, error = self._hooks.failed.pop(0)
            self._stop(account, *describe(error))
        if self._desk.outbox:
            self._desk.flush()

    def _stop(self, account: Account, reason: str, place: str) -> None:
        if account.running:
            account.running, account.hooks, account.strategy = False, {}, None
            stop = StopRecord(variant=account.id, time_ms=self.now_ms, reason=reason, place=place)
            self._changes.stops.append(stop)
            for round_ in self._live:
                round_.dismiss(account)

    def _on_frame(self, round_: Round) -> None:
        if self._agenda.now_ms < round_.contract.end_ms:
            self._hooks.call_all(round_.on_book, round_.contract)

    def _on_market(self, round_: Round, why: int, row: Row) -> None:
        self._desk.expect(self._desk.broker.on_row(round_.contract.book, why, row))
        if why & layout.TRADE and round_.on_trade and self.now_ms < round_.contract.end_ms:
            side, price, shares = row[4], row[6], row[7] / MICRO
            bought: tuple[Any, int] = ("up", price) if side == Side.ASK else ("down", TICKS - price)
            self._hooks.call_all(
                round_.on_trade, round_.contract, Trade(bought[0], bought[1] / TICKS, shares)
            )
            self._follow_up()
        if why & layout.FRAME:
            self._on_frame(round_)

    def _on_spot(self, row: Row) -> None:
        for round_ in self._live:
            contract = round_.contract
            if round_.on_spot and self.now_ms < contract.end_ms:
                auto = contract.reference(None, self.now_ms)
                feeds = (row[4], None) if auto and auto.feed == row[4] else (row[4],)
                self._hooks.call_all([call for call in round_.on_spot if call[2].feed in feeds], contract)
                self._follow_up()

    def _on_rare(self, row: Row, events: Events) -> None:
        _, _, window, kind, side, _, price, size = row
        if kind == Kind.PAYOUT:
            counts = self._settlement.pay(window, (price, size), side, self._is_running(window))
            if counts and window in self._rounds:
                self._desk.broker.on_payout(self._rounds[window].contract.book, price)
        elif kind == Kind.STRIKE and window in self._rounds:
            self._rounds[window].contract.strikes[Feed(side)] = price / SPOT_SCALE
        elif kind >= Kind.RULES:
            note = events.notes[size]
            if isinstance(note, Rules):
                self._on_rules(note)
            elif isinstance(note, Gap) and note.source in ("market", "recorder"):
                for round_ in self._rounds.values():
                    if window in (0, round_.window):
                        round_.contract.book[layout.KNOWN_MS] = NEVER

    def _is_running(self, window: int) -> bool:
        return window in self._rounds and not self._rounds[window].ended

    def _on_rules(self, rules: Rules) -> None:
        if round_ := self._rounds.get(rules.start_s):
            round_.contract.book.adopt(rules)
        elif self.now_ms < rules.end_s * 1000:
            contract = Contract(self._shelf.open(rules), self._spots)
            round_ = Round(contract, self._desk, self._settlement.outcomes)
            self._rounds[rules.start_s] = self._by_slot[contract.book.slot] = round_
            for account in self._accounts.values():
                round_.invite(account)
            self._agenda.add(contract.start_ms - LONGEST_LEAD_S * 1000, self._attend, round_)
            self._agenda.add(contract.end_ms, self._end, round_)

    def _attend(self, round_: Round) -> None:
        self._live = sorted([*self._live, round_], key=lambda other: other.window)
        self._second_ms = min(self._second_ms, -(-self.now_ms // 1000) * 1000)

    def _end(self, round_: Round) -> None:
        round_.end()
        self._settlement.add(round_.record(), round_.seats)
        self._agenda.add(self.now_ms + AFTERMATH_MS, self._release, round_)

    def _release(self, round_: Round) -> None:
        if self._desk.working.get(round_.window):
            self._agenda.add(self.now_ms + 1000, self._release, round_)
            return
        contract = round_.contract
        for seat in round_.seats:
            if seat.fills:
                self._desk.bookkeeper.mark(seat, contract)
            seat.view = None
        self._desk.broker.on_release(contract.book)
        contract.book.release()
        self._live.remove(round_)
        del self._rounds[round_.window], self._by_slot[contract.book.slot]
