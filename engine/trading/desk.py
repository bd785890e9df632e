"""Takes orders from strategies, and passes those that risk allows to the broker."""

from collections.abc import Callable, Iterable
from typing import Final

from ..agenda import Agenda
from ..broker import Accepted, Answer, Broker, Cancel, Request
from ..hangs import uninterrupted
from ..hooks import Hooks
from ..log import TAKING
from ..market.contract import Contract
from ..views import Order
from . import risk
from .account import Seat, Ticket
from .bookkeeper import Bookkeeper
from .changes import Changes

Delay = Callable[[str, int, int, int], int]  # variant, window, number (negative for its cancel), decided_ms
_RECANCEL_MS: Final = 1_000  # a cancel can fail, so it may be repeated, but not at every change of the book


class Desk:
    def __init__(self, broker: Broker, agenda: Agenda, changes: Changes, hooks: Hooks) -> None:
        self.broker = broker
        self.delay: Delay | None = None
        self.agenda = agenda
        self.hooks = hooks
        self.bookkeeper = Bookkeeper(changes, hooks)
        self.seats: dict[int, dict[str, Seat]] = {}  # by window and variant: those that have sent an order
        self.working: dict[int, int] = {}  # how many orders, by window
        # Sent once the hooks have returned, so that a broker's fault is never blamed on a strategy.
        self.outbox: list[tuple[Seat, Contract, Ticket, bool]] = []
        self._changes = changes

    def place(self, seat: Seat, contract: Contract, ticket: Ticket, objection: str) -> Order:
        if not seat.open or self.hooks.paused:
            objection = "closed"
        objection = objection or risk.objection(seat, ticket, contract.book.rules, self.agenda.now_ms)
        record = ticket.record
        # A strategy may retry at every tick. It gets the first refusal again, and the log gets nothing.
        earlier = seat.refusals.get((objection, record.action, record.side))
        if earlier is None:
            self._admit(seat, contract, ticket, objection)
        return Order((earlier or ticket).record)

    @uninterrupted
    def _admit(self, seat: Seat, contract: Contract, ticket: Ticket, objection: str) -> None:
        record, now_ms = ticket.record, self.agenda.now_ms
        seat.tickets.append(ticket)
        if objection:
            record.status, record.reason, record.closed_ms, ticket.left = "refused", objection, now_ms, 0
            seat.refusals[objection, record.action, record.side] = ticket
            self._changes.order(record)
            if "on_refusal" in seat.account.hooks:
                self.agenda.add(now_ms, self.hooks.call, seat, "on_refusal", Order(record))
            return
        seat.working[record.number] = ticket
        seat.account.unsettled[seat.window] = seat
        self.seats.setdefault(seat.window, {})[record.variant] = seat
        self.working[seat.window] = self.working.get(seat.window, 0) + 1
        if seat.view:
            seat.view.traded = True
        risk.count_order(seat.account, now_ms)
        self.bookkeeper.reserve(seat, contract, ticket)
        self.outbox.append((seat, contract, ticket, False))

    @uninterrupted
    def cancel(self, seat: Seat, ticket: Ticket, insist: bool = False) -> None:
        now_ms, sent_ms = self.agenda.now_ms, ticket.cancel_sent_ms
        due = insist or sent_ms is None or now_ms - sent_ms >= _RECANCEL_MS
        if due and seat.contract and ticket.record.order_type not in TAKING:
            ticket.cancel_sent_ms = now_ms
            self.outbox.append((seat, seat.contract, ticket, True))

    @uninterrupted
    def set_timer(self, seat: Seat, name: str, due_ms: int) -> None:
        if seat.open and seat.timers.get(name) != due_ms:
            seat.timers[name] = due_ms
            self.agenda.add(due_ms, self._ring, seat, name)

    def _ring(self, seat: Seat, name: str) -> None:
        if seat.open and seat.timers.get(name) == self.agenda.now_ms:
            del seat.timers[name]
            self.hooks.call(seat, "on_timer", name)

    def close(self, seat: Seat) -> None:
        """It sends no more orders, and leaves none resting."""
        seat.open = False
        for ticket in seat.working.values():
            self.cancel(seat, ticket)

    def flush(self) -> None:
        outbox, self.outbox = self.outbox, []
        for seat, contract, ticket, cancels in outbox:
            record, now_ms, latency_ms = ticket.record, self.agenda.now_ms, seat.account.latency_ms
            key = record.variant, record.window, record.number
            if cancels:
                if record.cancel_ms is None:
                    record.cancel_ms = now_ms
                    record.cancel_delay_ms = self._delay_ms(seat, -record.number)
                    self._changes.order(record)
                cancel = Cancel(key, now_ms + record.cancel_delay_ms, latency_ms)
                self.expect(self.broker.cancel(cancel, contract.book))
            else:
                record.delay_ms = self._delay_ms(seat, record.number)
                terms = record.action, record.side, record.order_type, record.post_only, record.limit
                request = Request(
                    key, *terms, ticket.amount, ticket.expires_ms, now_ms + record.delay_ms, latency_ms
                )
                self.expect(self.broker.submit(request, contract.book))

    def _delay_ms(self, seat: Seat, number: int) -> int:
        if self.delay is None:
            return 0
        return max(self.delay(seat.account.id, seat.window, number, self.agenda.now_ms), 0)

    def expect(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            self.agenda.add(answer.known_ms, self.receive, answer)

    def knows(self, answer: Answer) -> bool:
        variant, window, number = answer.key
        seat = self.seats.get(window, {}).get(variant)
        return seat is not None and 0 < number <= len(seat.tickets)

    def receive(self, answer: Answer) -> None:
        if not self.knows(answer):
            return
        variant, window, number = answer.key
        seat = self.seats[window][variant]
        ticket, was_working = seat.tickets[number - 1], number in seat.working
        assert seat.contract
        self.bookkeeper.apply(seat, seat.contract, ticket, answer, self.agenda.now_ms)
        if number not in seat.working:
            self.working[window] -= was_working
        elif isinstance(answer, Accepted) and not seat.open:
            self.cancel(seat, ticket, insist=True)  # the first cancel may have met the taker delay
