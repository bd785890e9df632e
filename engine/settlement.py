"""Windows that are over, from their end until their payout is booked."""

from dataclasses import dataclass, field
from typing import Final

from .agenda import Agenda
from .events import Authority
from .log import Outcome, PositionRecord, WindowRecord
from .rounds import AFTERMATH_MS
from .trading.account import DAY_S, Account, Payout, Seat
from .trading.bookkeeper import winner_of
from .trading.changes import Changes
from .trading.desk import Desk

REMEMBERED: Final = 2016  # payouts: a week of 5-minute windows
_CORRECTIONS_MS: Final = 600_000  # a settled window still takes late answers, and an official payout, so long
_OVERDUE_MS: Final = 600_000
_OVERDUE_IN_DETAIL: Final = 2  # windows; the orders and fills of 200 variants can take 16 MB in each


@dataclass(slots=True, eq=False)
class _Closed:
    variants: tuple[str, ...] = ()
    price_source: str = ""
    seats: list[Seat] = field(default_factory=list[Seat])


class Settlement:
    def __init__(self, desk: Desk, agenda: Agenda, changes: Changes) -> None:
        self.outcomes: dict[int, Outcome | None] = {}
        self._payouts: dict[int, tuple[Payout, int]] = {}
        self._closed: dict[int, _Closed] = {}
        self._overdue_in_detail: set[int] = set()
        self._desk = desk
        self._agenda = agenda
        self._changes = changes

    def add(self, record: WindowRecord, seats: list[Seat]) -> None:
        """The window has just ended."""
        window = record.window
        closed = self._closed.setdefault(window, _Closed())
        closed.variants, closed.price_source = record.variants, record.price_source
        closed.seats += [seat for seat in seats if seat.tickets or "on_settle" in seat.account.hooks]
        if not self._desk.broker.corrects_itself:
            self._agenda.add(self._agenda.now_ms + _OVERDUE_MS, self._limit_detail, window)
        self._agenda.add(self._agenda.now_ms + DAY_S * 1000, self._stop_waiting, window)
        self._book(window)

    def restore(self, account: Account, position: PositionRecord, running: bool) -> None:
        seat = account.unsettled[position.window] = Seat(account, position.window, None)
        seat.up, seat.down, seat.cash, seat.fees = position.up, position.down, position.cash, position.fees
        seat.label = position.entry_ms, position.exit_ms
        self._closed.setdefault(position.window, _Closed()).seats.append(seat)
        if position.window in self._payouts and not running:
            self._book(position.window)

    def pay(self, window: int, payout: Payout, authority: int, running: bool) -> bool:
        """Whether it counts. Only an official payout replaces another, and only one that was claimed."""
        earlier = self._payouts.get(window)
        if earlier and not (earlier[1] == Authority.CLAIMED and authority == Authority.OFFICIAL):
            return False
        self._payouts[window], self.outcomes[window] = (payout, authority), winner_of(payout)
        self._overdue_in_detail.discard(window)
        if window in self._closed and not running:
            self._book(window)
        if len(self._payouts) > REMEMBERED:
            oldest = next(iter(self._payouts))
            del self._payouts[oldest], self.outcomes[oldest]
        return True

    def _book(self, window: int) -> None:
        closed = self._closed[window]
        record = WindowRecord(window=window, variants=closed.variants, price_source=closed.price_source)
        self._changes.windows[window] = record
        if window in self._payouts:
            payout, authority = self._payouts[window]
            record.payout_up, record.payout_down = payout
            for seat in closed.seats:
                seat.payout = payout
                self._desk.bookkeeper.settle(seat)
            may_change = authority != Authority.OFFICIAL or self._desk.broker.corrects_itself
            kept_ms = _CORRECTIONS_MS if may_change else AFTERMATH_MS
            self._agenda.add(self._agenda.now_ms + kept_ms, self._forget, window)

    def _limit_detail(self, window: int) -> None:
        """While the venue pays nothing, orders and fills would fill the memory. No result needs them."""
        if window in self._payouts or window not in self._closed:
            return
        if len(self._overdue_in_detail) < _OVERDUE_IN_DETAIL:
            self._overdue_in_detail.add(window)
            return
        for seat in self._closed[window].seats:
            if not seat.working:
                self._drop_detail(seat)

    def _drop_detail(self, seat: Seat) -> None:
        if seat.view and seat.contract:  # another variant's order has kept the window open
            self._desk.bookkeeper.mark(seat, seat.contract)
        seat.account.reserved -= sum(ticket.reserved for ticket in seat.tickets)
        seat.contract, seat.view, seat.tickets, seat.fills = None, None, [], []

    def _stop_waiting(self, window: int) -> None:
        """A recording may have no payouts at all. After a day only positions wait, without their detail."""
        self._overdue_in_detail.discard(window)
        closed = self._closed.get(window)
        if closed is None or self._desk.working.get(window):
            return
        for seat in closed.seats:
            self._drop_detail(seat)
            if seat.label is None:
                seat.account.unsettled.pop(window, None)
        closed.seats = [seat for seat in closed.seats if seat.label]
        self._desk.seats.pop(window, None)
        if not closed.seats:
            self._forget(window)

    def _forget(self, window: int) -> None:
        if self._desk.working.get(window):
            self._agenda.add(self._agenda.now_ms + _CORRECTIONS_MS, self._forget, window)
            return
        for seat in self._closed.pop(window, _Closed()).seats:
            seat.view = None  # breaks the cycle, so that memory is freed now
        self._desk.seats.pop(window, None)
        self._desk.working.pop(window, None)
