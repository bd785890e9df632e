"""The venue's checks of a signed order, and its terms in the engine's units."""

from typing import Final

from ....engine.amounts import HUNDREDTH, MIN_TAKING_BUY
from ....engine.broker import Request
from ....engine.units import TICKS
from ..catalog import Listing
from . import signing
from .accounts import CASH, Account, Order
from .requests import Posted

_SHORTEST_GTD_MS: Final = 170_000  # 180 s when it was signed, less its time on the way
_DIES_EARLY_MS: Final = 60_000


class Refused(Exception):
    """The order never reached the book."""


def _authentic_id(account: Account, listing: Listing, posted: Posted) -> str:
    signed = posted.order
    if posted.owner != account.key:
        raise Refused("the order owner has to be the owner of the API KEY")
    if account.wallets.get(signed.maker.lower()) != signed.signature_type:
        raise Refused("maker address not allowed for this signature type")
    if signed.signer.lower() != (signed.maker.lower() if signed.signature_type == 3 else account.address):
        raise Refused("the order signer address has to be the address of the API KEY")
    order_id, signer = signing.order_id_and_signer(signed, listing.version)
    if signer != account.address:
        raise Refused("invalid signature")
    if order_id in account.orders:
        raise Refused(f"order {order_id} is invalid. Duplicated.")
    return order_id


def admit(account: Account, listing: Listing, posted: Posted, tick: int, now_ms: int) -> Order:
    order_id, signed = _authentic_id(account, listing, posted), posted.order
    buys, taking = signed.side == "BUY", posted.order_type in ("FAK", "FOK")
    amount = signed.maker_amount
    usd, shares = (amount, signed.taker_amount) if buys else (signed.taker_amount, amount)
    limit = usd * TICKS // shares if buys else -(-usd * TICKS // shares)
    if limit % tick or not tick <= limit <= TICKS - tick or not (taking or limit * shares == usd * TICKS):
        raise Refused(f"order {order_id} is invalid. Price breaks minimum tick size rule: {tick / TICKS}")
    if (usd if buys and taking else shares) % HUNDREDTH:
        raise Refused("invalid amounts: the size supports a max accuracy of 2 decimals")
    if buys and taking and usd < MIN_TAKING_BUY:
        raise Refused("invalid amount for a marketable BUY order, min size: $1")
    if not (buys and taking) and shares < listing.rules.min_shares:
        raise Refused(f"order {order_id} is invalid. Size lower than the minimum")
    if posted.post_only and taking:
        raise Refused("invalid post-only order: only GTC and GTD can be post-only")
    expires = posted.order_type == "GTD"
    if signed.expiration * 1000 < now_ms + _SHORTEST_GTD_MS if expires else signed.expiration:
        raise Refused("invalid expiration")
    if not account.approved:
        raise Refused("not enough balance / allowance: the allowance is not enough")
    if account.free(CASH if buys else signed.token_id) < amount:
        raise Refused("not enough balance / allowance: the balance is not enough")
    request = Request(
        key=(account.address, listing.start_s, len(account.orders)),
        action="buy" if buys else "sell",
        side="up" if signed.token_id == listing.tokens[0] else "down",
        order_type=posted.order_type,
        post_only=posted.post_only,
        limit=limit,
        amount=amount,
        expires_ms=min(signed.expiration, 2**40) * 1000 - _DIES_EARLY_MS if expires else None,
        sent_ms=now_ms,
        latency_ms=0,
    )
    return Order(order_id, account, listing, posted, request, left=amount)
