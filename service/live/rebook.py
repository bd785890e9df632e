"""Books a window afresh from the venue's answers, when the engine that sent its orders is gone."""

from msgspec.structs import replace

from ...engine.agenda import Agenda
from ...engine.hooks import Hooks
from ...engine.log import Log
from ...engine.market.book import Shelf
from ...engine.market.contract import Contract
from ...engine.market.spot import Spots
from ...engine.trading.account import Account, Seat, Ticket
from ...engine.trading.bookkeeper import Bookkeeper
from ...engine.trading.changes import Changes
from ...engine.variant import Opening, Variant
from ...storage.database import ForwardLog
from ...storage.recordings import Recordings
from .blotter import Order


def rebook(orders: list[Order], log: ForwardLog, recordings: Recordings, now_ms: int) -> Log:
    """All of one variant's real orders in one window, through the engine's own bookkeeper."""
    (variant, window, _), changes = orders[0].request.key, Changes()
    records = {it.number: it for it in log.orders([variant], window, window + 1)}
    bookkeeper = Bookkeeper(changes, Hooks(Agenda()))
    contract = Contract(Shelf().open(orders[-1].rules), Spots())
    seat = Seat(Account(Variant(variant, None), Opening(), now_ms), window, contract)
    for order in orders:
        stored, amount = records[order.request.key[2]], order.request.amount
        record = replace(stored, status="sent", reason="", filled=0, closed_ms=None, missed_pnl=None)
        ticket = seat.working[record.number] = Ticket(record, amount, left=amount)
        seat.tickets.append(ticket)
        for answer in order.answers():
            bookkeeper.apply(seat, contract, ticket, answer, stored.closed_ms or now_ms)
    if (info := recordings.info(window)) and info.payout:
        seat.payout = info.payout.up, info.payout.down
        bookkeeper.settle(seat)
    marked = {(it.order, it.time_ms): it for it in log.fills([variant], window, window + 1)}
    for fill in seat.fills:
        if earlier := marked.get((fill.order, fill.time_ms)):
            fill.mid_1s, fill.mid_5s, fill.mid_30s = earlier.mid_1s, earlier.mid_5s, earlier.mid_30s
    return changes.drain()
