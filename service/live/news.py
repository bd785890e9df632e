"""What the venue's replies, order states and trades mean for our orders."""

import re
from collections import Counter
from decimal import Decimal
from typing import Final

from polymarket.models.clob.account import ClobTrade, OpenOrder
from polymarket.models.clob.order_response import AcceptedOrder
from polymarket.models.clob.user_events import UserOrderPayload, UserTradePayload

from ...engine.units import MICRO, TICKS
from .blotter import Blotter, Ending, Match, Order, State
from .client import VenueError

_STATES: Final[dict[str, State]] = {"CONFIRMED": "confirmed", "FAILED": "failed"}
_ENDED: Final = "MATCHED", "UNMATCHED", "CANCEL", "INVALID"
_BY_STATUS: Final = {401: "credentials", 403: "blocked", 425: "restarting", 429: "rate_limit"}
# Only a refusal that we recognise proves that an order does not exist. The first pattern to fit decides.
_BY_MESSAGE: Final[dict[str, Ending | None]] = {
    "duplicate": None,
    "no orders found to match|couldn't be fully filled": Ending("missed", "price"),
    "crosses book": Ending("refused", "post_only"),
    "post-only mode": Ending("refused", "post_only_mode"),
    "same account": Ending("missed", "own_order"),
    "not enough balance": Ending("refused", "balance"),
    "closed only|banned": Ending("refused", "blocked"),
    "tick size": Ending("refused", "tick"),
    "min size|lower than the minimum": Ending("refused", "minimum"),
    "not yet ready|does not exist": Ending("refused", "market_closed"),
    "^invalid (expiration|signature|amount|nonce|order)": Ending("refused", "invalid"),
}


def refusal(error: VenueError) -> Ending | None:
    """None if the order may have reached the book all the same."""
    if reason := _BY_STATUS.get(error.status):
        return Ending("refused", reason)
    if error.restriction:
        return Ending("refused", f"{error.restriction}_mode")
    if error.status not in (200, 400):
        return None
    return next((it for text, it in _BY_MESSAGE.items() if re.search(text, str(error), re.IGNORECASE)), None)


def _micro(amount: Decimal) -> int:
    return round(amount * MICRO)


def note_reply(blotter: Blotter, order: Order, reply: AcceptedOrder) -> None:
    if reply.status == "live":
        blotter.update(order, rests=True)
    elif reply.status == "matched" and order.takes and not order.ending:
        shares = reply.taking_amount if order.request.action == "buy" else reply.making_amount
        if shares:
            blotter.update(order, ending=Ending("missed", "price", _micro(shares)))


def status_of(state: OpenOrder | UserOrderPayload) -> str:
    return str(state.status or "").upper().removeprefix("ORDER_STATUS_")


def note_state(blotter: Blotter, state: OpenOrder | UserOrderPayload) -> None:
    if not (order := blotter.by_id.get(state.id)):
        return
    status, matched = status_of(state), _micro(state.size_matched)
    in_part = status == "MATCHED" and not order.takes and state.size_matched < state.original_size
    if in_part and isinstance(state, UserOrderPayload):
        return  # an event may speak of the match alone; only asking shows whether the rest still rests
    if status in ("LIVE", "UNMATCHED") and not order.takes:
        blotter.update(order, rests=True)
    elif status.startswith(_ENDED) and not (order.ending and order.is_closed):
        if order.takes or status == "MATCHED":
            ending = Ending("missed", "price" if order.takes else "own_order", matched)
        else:
            expired = "EXPIRED" in status or order.unwanted == "expired"
            ending = Ending("expired" if expired else "cancelled", "", matched)
        blotter.update(order, ending=ending)


def note_trade(blotter: Blotter, trade: ClobTrade | UserTradePayload, now_ms: int) -> None:
    """Prices come from the makers: the top level gives one price for a sweep, and perhaps the other token."""
    state = _STATES.get(trade.status, "matched")
    exact = trade.timestamp if isinstance(trade, UserTradePayload) and trade.status == "MATCHED" else None
    matched_at = exact or trade.matched_at
    time_ms = round(matched_at.timestamp() * 1000) if matched_at else now_ms
    seen = Counter[str]()  # a trade can name one maker several times
    for maker in sorted(trade.maker_orders or (), key=lambda it: (it.price, it.matched_amount)):
        seen[maker.order_id] += 1
        name = f"{trade.id} {maker.order_id} {seen[maker.order_id]}"
        price, shares = round(maker.price * TICKS), _micro(maker.matched_amount)
        takers_price = price if maker.asset_id == trade.asset_id else TICKS - price
        for order_id, paid, made in (
            (maker.order_id, price, True),
            (trade.taker_order_id, takers_price, False),
        ):
            if order := blotter.by_id.get(order_id):
                match = Match(time_ms=time_ms, price=paid, shares=shares, maker=made, state=state)
                blotter.note_match(order, name, match, now_ms)
