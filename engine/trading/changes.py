"""Collects what has changed, for the next log."""

from copy import copy

from ..log import FillRecord, Log, OrderRecord, PositionRecord, StopRecord, WindowRecord
from . import risk
from .account import Seat


class Changes:
    def __init__(self) -> None:
        self._orders: dict[tuple[str, int, int], OrderRecord] = {}
        self._fills: dict[tuple[str, int, int], FillRecord] = {}
        self._seats: dict[Seat, None] = {}
        self.windows: dict[int, WindowRecord] = {}
        self.stops: list[StopRecord] = []

    def order(self, record: OrderRecord) -> None:
        self._orders[record.variant, record.window, record.number] = record

    def fill(self, record: FillRecord) -> None:
        self._fills[record.variant, record.window, record.number] = record

    def position(self, seat: Seat) -> None:
        if seat.label:
            self._seats[seat] = None

    def drain(self) -> Log:
        log = Log(
            [copy(record) for record in self._orders.values()],
            [copy(record) for record in self._fills.values()],
            [_position(seat, *seat.label) for seat in self._seats if seat.label],
            list(self.windows.values()),
            self.stops,
        )
        self._orders, self._fills, self._seats, self.windows, self.stops = {}, {}, {}, {}, []
        return log


def _position(seat: Seat, entry_ms: int, exit_ms: int) -> PositionRecord:
    return PositionRecord(
        variant=seat.account.id,
        window=seat.window,
        entry_ms=entry_ms,
        exit_ms=exit_ms,
        up=seat.up,
        down=seat.down,
        cash=seat.cash,
        fees=seat.fees,
        settled=seat.pnl is not None,
        pnl=risk.worst_result(seat) if seat.pnl is None else seat.pnl,
    )
