"""One window from its first tick to its last order: who runs in it, and when they are called."""

from typing import Final

from .hooks import Call
from .log import Outcome, WindowRecord
from .market import layout
from .market.contract import Contract
from .trading.account import Account, Seat
from .trading.bookkeeper import MARK_OUTS_S
from .trading.desk import Desk
from .window import Window

LONGEST_LEAD_S: Final = 300
AFTERMATH_MS: Final = (max(MARK_OUTS_S) + 10) * 1000  # a book outlives its window for the last mark-outs


class Round:
    def __init__(self, contract: Contract, desk: Desk, outcomes: dict[int, Outcome | None]) -> None:
        self.contract = contract
        self.window = contract.book.rules.start_s
        self.seats: list[Seat] = []
        self.ended = False
        self._interrupted = False
        self._had_book = False
        self.on_tick: list[Call] = []
        self.on_book: list[Call] = []
        self.on_trade: list[Call] = []
        self.on_spot: list[Call] = []
        self._desk = desk
        self._outcomes = outcomes
        self._waiting: list[Account] = []
        self._next_seating_ms = layout.NEVER

    def invite(self, account: Account) -> None:
        # Had its hooks been due before it joined, an earlier run might already have traded this window.
        first_ms = self.contract.start_ms - account.lead_ms
        if account.running and account.joined_ms < first_ms:
            self._waiting.append(account)
            self._next_seating_ms = min(self._next_seating_ms, first_ms)

    def on_second(self, now_ms: int) -> None:
        contract, desk = self.contract, self._desk
        if self.window in desk.seats:
            if now_ms < contract.end_ms + AFTERMATH_MS:
                contract.note_mid()
            if desk.working[self.window]:
                desk.expect(desk.broker.on_second(contract.book, now_ms))
        if self.ended:
            return
        if contract.auto_feed is None and now_ms >= contract.start_ms:
            contract.auto_feed = contract.spots.best_feed(now_ms)
        self._had_book = self._had_book or contract.book.known
        if desk.hooks.paused:
            self.interrupt(now_ms)
        elif now_ms >= self._next_seating_ms:
            self._seat(now_ms)
        if self.on_tick:
            desk.hooks.call_all(self.on_tick, contract)

    def interrupt(self, now_ms: int) -> None:
        self._interrupted = self._interrupted or self.contract.start_ms <= now_ms < self.contract.end_ms

    def record(self) -> WindowRecord:
        """Without a whole window to decide in, a variant that sent nothing was absent rather than idle."""
        whole, feed = self._had_book and not self._interrupted, self.contract.auto_feed
        senders = self._desk.seats.get(self.window, ())
        return WindowRecord(
            window=self.window,
            variants=tuple(seat.account.id for seat in self.seats if whole or seat.account.id in senders),
            price_source="" if feed is None else feed.name.lower(),
        )

    def _seat(self, now_ms: int) -> None:
        waiting, self._waiting, self._next_seating_ms = self._waiting, [], layout.NEVER
        for account in waiting:
            if now_ms < self.contract.start_ms - account.lead_ms:
                self.invite(account)
            elif account.running:
                seat = Seat(account, self.window, self.contract)
                seat.view, seat.open = Window(seat, self.contract, self._desk, self._outcomes), True
                self.seats.append(seat)
                if account.tick_ms != 1000 and "on_tick" in account.hooks:
                    self._plan_tick(seat, now_ms)
        self.gather_calls()

    def _plan_tick(self, seat: Seat, from_ms: int) -> None:
        due_ms = from_ms + (self.contract.start_ms - from_ms) % seat.account.tick_ms
        if due_ms < self.contract.end_ms:
            self._desk.agenda.add(due_ms, self._own_tick, seat)

    def _own_tick(self, seat: Seat) -> None:
        if seat.open:
            self._desk.hooks.call(seat, "on_tick")
            self._plan_tick(seat, self._desk.agenda.now_ms + 1)

    def gather_calls(self) -> None:
        def calls(name: str) -> list[Call]:
            hooked = ((seat, seat.account.hooks.get(name)) for seat in self.seats if seat.open)
            return [(seat.view, hook, seat.account) for seat, hook in hooked if hook and seat.view]

        self.on_tick = [call for call in calls("on_tick") if call[2].tick_ms == 1000]
        self.on_book, self.on_trade, self.on_spot = calls("on_book"), calls("on_trade"), calls("on_spot")
        self.contract.book[layout.HOOK_FRAMES] = bool(self.on_book)
        self.contract.book[layout.HOOK_TRADES] = bool(self.on_trade)

    def dismiss(self, account: Account) -> None:
        for seat in self.seats:
            if seat.account is account:
                self._desk.close(seat)
        self.on_tick, self.on_book, self.on_trade, self.on_spot = (
            [call for call in calls if call[2] is not account]
            for calls in (self.on_tick, self.on_book, self.on_trade, self.on_spot)
        )

    def end(self) -> None:
        self.ended = True
        for seat in self.seats:
            self._desk.close(seat)
        self.gather_calls()
