"""Books the broker's answers and the venue's payouts. Early, late and repeated ones come to the same."""

from typing import Final

from ..amounts import HUNDREDTH, shares_for, value_of
from ..broker import Accepted, Answer, Closed, Filled, Reversed, Unknown
from ..hooks import Hooks
from ..log import FillRecord, Outcome
from ..market.contract import Contract
from ..rules import taker_fee
from ..units import MICRO, TICKS
from ..views import Fill, Order, Result
from . import risk
from .account import Payout, Seat, Ticket
from .changes import Changes

MARK_OUTS_S: Final = (1, 5, 30)


def winner_of(payout: Payout) -> Outcome | None:
    return None if payout[0] == payout[1] else "up" if payout[0] > payout[1] else "down"


class Bookkeeper:
    def __init__(self, changes: Changes, hooks: Hooks) -> None:
        self._changes = changes
        self._hooks = hooks

    def apply(self, seat: Seat, contract: Contract, ticket: Ticket, answer: Answer, now_ms: int) -> None:
        record, new_fill = ticket.record, None
        match answer:
            case Accepted() if record.status in ("sent", "unknown"):
                record.status = "open"
                seat.backoff.pop(risk.backoff_key(record), None)
            case Unknown() if record.status == "sent":
                record.status = "unknown"
            case Filled():
                if answer.trade not in ticket.trades:
                    new_fill = self._add_fill(seat, contract, ticket, answer)
                    if answer.pending:
                        seat.pending.add(new_fill.number)
                if answer.confirmed:
                    ticket.verdicts[answer.trade] = True
                    seat.pending.discard(ticket.trades[answer.trade][0].number)
                self._follow_verdict(seat, contract, ticket, answer.trade)
            case Reversed():
                ticket.verdicts.setdefault(answer.trade, False)
                self._follow_verdict(seat, contract, ticket, answer.trade)
            case Closed() if ticket.closing is None or answer.matched > ticket.closing.matched:
                ticket.closing = answer
            case _:
                return
        closing = ticket.closing
        closes = False
        if closing and ticket.matched >= closing.matched:
            record.status, record.reason = closing.status, closing.reason
            if closes := seat.working.pop(record.number, None) is not None:
                record.closed_ms, ticket.left = now_ms, 0
        self.reserve(seat, contract, ticket)
        self.settle(seat)
        if closes and record.status == "refused":
            risk.back_off(seat, record, now_ms)
        if new_fill and not new_fill.reversed:
            self._hooks.call(seat, "on_fill", _shown(new_fill))
        if closes and record.status in ("refused", "missed"):
            self._hooks.call(seat, "on_refusal", Order(record))

    def reserve(self, seat: Seat, contract: Contract, ticket: Ticket) -> None:
        needed = risk.cash_needed(ticket, contract.book.rules.fee)
        needed += sum(
            fill.usd + fill.fee
            for fill, _ in ticket.trades.values()
            if fill.reversed and fill.action == "buy"
        )
        seat.account.reserved += needed - ticket.reserved
        ticket.reserved = needed
        self._changes.order(ticket.record)
        self._changes.position(seat)

    def _add_fill(self, seat: Seat, contract: Contract, ticket: Ticket, answer: Filled) -> FillRecord:
        record, schedule = ticket.record, contract.book.rules.fee
        shares, usd = answer.shares, value_of(answer.shares, answer.price)
        fee = 0 if answer.maker else taker_fee(schedule, answer.price, shares)
        ticket.matched += shares
        ticket.left = max(ticket.left - (usd if record.action == "buy" else shares), 0)
        if schedule.in_shares and record.action == "buy":
            shares, usd = shares - shares_for(fee, answer.price), usd - fee
        fill = FillRecord(
            variant=record.variant,
            window=record.window,
            number=len(seat.fills) + 1,
            order=record.number,
            time_ms=answer.time_ms,
            action=record.action,
            side=record.side,
            price=answer.price,
            shares=shares,
            usd=usd,
            fee=fee,
            maker=answer.maker,
            reversed=True,  # not booked yet
        )
        seat.fills.append(fill)
        ticket.trades[answer.trade] = fill, answer.shares
        self._changes.fill(fill)
        return fill

    def _follow_verdict(self, seat: Seat, contract: Contract, ticket: Ticket, trade: str) -> None:
        if trade not in ticket.trades:
            return
        fill, matched = ticket.trades[trade]
        stands = ticket.verdicts.get(trade, True)
        if fill.reversed == stands:
            fill.reversed = not stands
            seat.book(fill, 1 if stands else -1)
            ticket.record.filled += matched if stands else -matched
            self._changes.fill(fill)
        times_ms = [min(other.time_ms, contract.end_ms) for other in seat.fills]
        flat = max(seat.up, seat.down) < HUNDREDTH  # dust cannot be sold
        seat.label = min(times_ms), max(times_ms) if flat else contract.end_ms

    def mark(self, seat: Seat, contract: Contract) -> None:
        for fill in seat.fills:
            if fill.action in ("buy", "sell"):
                fill.mid_1s, fill.mid_5s, fill.mid_30s = (
                    contract.mid_at(fill.time_ms + 1000 * after_s, fill.side == "up")
                    for after_s in MARK_OUTS_S
                )
                self._changes.fill(fill)

    def settle(self, seat: Seat) -> None:
        """Once the payout is known and no order is working."""
        payout = seat.payout
        if payout is None or seat.working:
            return
        first = seat.pnl is None
        seat.settle(payout)
        self._changes.position(seat)
        for fill in seat.fills:
            fill.payout = payout[fill.side == "down"] if fill.action in ("buy", "sell") else sum(payout)
            self._changes.fill(fill)
        for ticket in seat.tickets:
            record = ticket.record
            seat.account.reserved -= ticket.reserved
            ticket.reserved = 0
            if record.status in ("missed", "partial") and record.seen is not None:
                record.missed_pnl = _forgone(ticket, record.seen, payout[record.side == "down"])
                self._changes.order(record)
        if first and "on_settle" in seat.account.hooks:
            result = Result(seat.window, winner_of(payout), (seat.pnl or 0) / MICRO, seat.label is not None)
            self._hooks.notify(seat.account, result)


def _forgone(ticket: Ticket, seen: int, payout: int) -> int:
    record = ticket.record
    if record.action == "sell":
        shares = record.shares - ticket.matched
        return value_of(shares, seen) - shares * payout // MICRO
    usd = ticket.amount - sum(value_of(matched, fill.price) for fill, matched in ticket.trades.values())
    return shares_for(usd, seen) * payout // MICRO - usd


def _shown(fill: FillRecord) -> Fill:
    price, shares, fee = fill.price / TICKS, fill.shares / MICRO, fill.fee / MICRO
    return Fill(fill.order, fill.action, fill.side, price, shares, fee, fill.maker)
