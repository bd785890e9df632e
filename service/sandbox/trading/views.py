"""Orders and trades as the venue shows them, over HTTP and on the user socket."""

from typing import Any, Final

from ....engine.units import MICRO, TICKS
from ..catalog import OUTCOMES
from ..text import decimal, hash_of, uuid_of
from .accounts import Order, Trade

CROSSES: Final = "invalid post-only order: order crosses book"
_UNFILLED: Final = {
    "FAK": "no orders found to match with FAK order. "
    "FAK orders are partially filled or killed if no match is found.",
    "FOK": "order couldn't be fully filled. FOK orders are fully filled or killed.",
}
_REFUSALS: Final = {
    "post_only": CROSSES,
    "minimum": "invalid amount for a marketable BUY order, min size: $1",
    "own_order": "order would match another order of the same account",
}
_STRANGER: Final = {"owner": uuid_of("stranger"), "maker_address": hash_of("stranger")[:42]}


def failure(order: Order) -> str:
    """Why an order neither matched nor came to rest; empty if it did."""
    if not order.closed or order.rested or order.trades:
        return ""
    unready = "the market is not yet ready to process new orders"
    return _UNFILLED.get(order.request.order_type) or _REFUSALS.get(order.closed.reason, unready)


def refusal(message: str) -> dict[str, Any]:
    return {
        "success": True,
        "errorMsg": message,
        "orderID": "",
        "status": "",
        "makingAmount": "",
        "takingAmount": "",
    }


def reply(order: Order) -> dict[str, Any]:
    if message := failure(order):
        return refusal(message) | {"orderID": order.id if order.request.order_type in _UNFILLED else ""}
    taken = [trade for trade in order.trades if not trade.fills[0].maker]
    usd, shares = (
        decimal(sum(amounts), MICRO) for amounts in ([t.usd for t in taken], [t.shares for t in taken])
    )
    fields = refusal("") | {"orderID": order.id, "status": "live"}
    if taken:
        fields |= (
            {"makingAmount": usd, "takingAmount": shares}
            if order.buys
            else {"makingAmount": shares, "takingAmount": usd}
        )
        fields |= {"status": "matched", "tradeIDs": [trade.id for trade in taken]}
    return fields


def _status(order: Order) -> str:
    if not order.closed:
        return "LIVE" if order.rested else "DELAYED"
    if order.closed.status in ("filled", "partial"):
        return "MATCHED"
    if order.closed.status == "expired":
        return "CANCELED_EXPIRED_ORDER"
    if order.listing.resolved(order.closed.known_ms):
        return "CANCELED_MARKET_RESOLVED"
    return f"CANCELED_{failure(order)}".rstrip("_")


def _owner(order: Order) -> dict[str, str]:
    return {"owner": order.account.key, "maker_address": order.posted.order.maker}


def order_view(order: Order) -> dict[str, Any]:
    signed, request = order.posted.order, order.request
    rests_to_buy = order.buys and request.order_type not in _UNFILLED  # a taking buy's size is in pUSD
    return {
        "id": order.id,
        **_owner(order),
        "market": order.listing.condition_id,
        "asset_id": order.token,
        "outcome": OUTCOMES[request.side == "down"],
        "side": signed.side,
        "price": decimal(request.limit, TICKS),
        "original_size": decimal(signed.taker_amount if rests_to_buy else signed.maker_amount, MICRO),
        "size_matched": decimal(order.matched, MICRO),
        "order_type": request.order_type,
        "status": _status(order),
        "associate_trades": [],
        "created_at": str(request.sent_ms // 1000),
        "expiration": str(signed.expiration),
    }


def trade_view(trade: Trade) -> dict[str, Any]:
    order, first = trade.order, trade.fills[0]
    mirrored = first.time_ms % 5 > 0  # most matches pair a buyer of Up with a buyer of Down

    def party(price: int, ours: bool) -> dict[str, str]:
        flips = mirrored and not ours
        outcome = (order.request.side == "down") != flips
        return {
            **(_owner(order) if ours else _STRANGER),
            "asset_id": order.listing.tokens[outcome],
            "outcome": OUTCOMES[outcome],
            "side": "BUY" if order.buys == (ours or mirrored) else "SELL",
            "price": decimal(TICKS - price if flips else price, TICKS),
            "fee_rate_bps": "0",
        }

    return {
        "id": trade.id,
        "market": order.listing.condition_id,
        "taker_order_id": hash_of(trade.id, "taker") if first.maker else order.id,
        "trader_side": "MAKER" if first.maker else "TAKER",
        **party(first.price, ours=not first.maker),
        "size": decimal(trade.shares, MICRO),
        "status": trade.status,
        "match_time": str(first.time_ms // 1000),
        "last_update": str(trade.updated_ms // 1000),
        "bucket_index": 0,
        "transaction_hash": hash_of(trade.id) if trade.status == "CONFIRMED" else "",
        "maker_orders": [
            {
                "order_id": order.id if fill.maker else hash_of(trade.id, fill.price),
                "matched_amount": decimal(fill.shares, MICRO),
                **party(fill.price, ours=fill.maker),
            }
            for fill in trade.fills
        ],
    }
