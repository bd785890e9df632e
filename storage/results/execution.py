"""How each variant's orders fared. Every figure is a sum, so that days and variants add up."""

from collections.abc import Iterator
from typing import Final

import numpy as np
import pyarrow as pa

from ...engine.log import WORKING
from ...engine.units import MICRO, TICKS
from .columns import Array, is_among, numbers

MARKOUTS: Final = ("1s", "5s", "30s")
# A figure a share, such as slippage, is its "_usd" sum over its "_shares" sum.
_PER_SHARE: Final = ("slippage", *(f"markout_{after}" for after in MARKOUTS), "filled_edge", "missed_edge")
SUMS: Final = (
    *("windows", "traded", "unsettled", "wins", "pnl_usd", "fees_usd", "gross_usd"),
    *("orders", "filled", "missed", "refused", "taker_orders", "taker_filled"),
    *("fills", "shares", "maker_shares"),
    *(f"{figure}_{unit}" for figure in _PER_SHARE for unit in ("usd", "shares")),
    *("bought_shares", "bought_usd", "bought_fees_usd", "bought_payout_usd"),
)
Terms = Iterator[tuple[str, Array]]  # a sum's name, and what each record adds to it


def position_terms(positions: pa.Table) -> Terms:
    settled, pnl, fees = (numbers(positions, name) for name in ("settled", "pnl", "fees"))
    yield "traded", np.ones(len(pnl))
    yield "unsettled", ~settled
    yield "wins", settled & (pnl > 0)
    yield "pnl_usd", pnl / MICRO
    yield "fees_usd", fees / MICRO
    yield "gross_usd", (pnl + fees) / MICRO


def order_terms(orders: pa.Table) -> Terms:
    trade = is_among(orders, "action", "buy", "sell")
    refused = trade & is_among(orders, "status", "refused")
    filled = trade & (numbers(orders, "filled") > 0)
    taker = trade & ~refused & is_among(orders, "order_type", "FAK", "FOK")
    yield "orders", trade
    yield "filled", filled
    yield "missed", trade & ~filled & ~is_among(orders, "status", "refused", *WORKING)
    yield "refused", refused
    yield "taker_orders", taker
    yield "taker_filled", taker & filled
    unfilled = np.maximum(numbers(orders, "shares") - numbers(orders, "filled"), 0) / MICRO
    missed_usd = numbers(orders, "missed_pnl") / MICRO
    known = trade & ~refused & ~np.isnan(missed_usd)
    yield "missed_edge_usd", np.where(known, missed_usd, 0)
    yield "missed_edge_shares", unfilled * known


def fill_terms(fills: pa.Table, seen: Array, payout: Array) -> Terms:
    """`seen` is the price at which each fill's order was decided, and `payout` what its token paid.

    Both are dollars a share, NaN if unknown.
    """
    stands = is_among(fills, "action", "buy", "sell") & ~numbers(fills, "reversed")
    buy, maker = is_among(fills, "action", "buy"), numbers(fills, "maker")
    shares = numbers(fills, "shares") / MICRO * stands
    price = numbers(fills, "price") / TICKS
    yield "fills", stands
    yield "shares", shares
    yield "maker_shares", shares * maker

    def per_share(figure: str, for_a_buyer: Array) -> Terms:
        known = ~np.isnan(for_a_buyer)
        yield f"{figure}_usd", np.where(known, np.where(buy, for_a_buyer, -for_a_buyer) * shares, 0)
        yield f"{figure}_shares", shares * known

    yield from per_share("slippage", np.where(maker, np.nan, price - seen))
    for after in MARKOUTS:
        yield from per_share(f"markout_{after}", numbers(fills, f"mid_{after}") / TICKS - price)
    yield from per_share("filled_edge", payout - price)

    bought = stands & buy & ~np.isnan(payout)
    yield "bought_shares", shares * bought
    yield "bought_usd", numbers(fills, "usd") / MICRO * bought
    yield "bought_fees_usd", numbers(fills, "fee") / MICRO * bought
    yield "bought_payout_usd", np.where(bought, payout * shares, 0)
