"""Recognising a trade log's columns, by their names and by what they hold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from ....engine.errors import UserError
from ..cells import Table
from ..columns import Names, key, match_columns
from ..tables import GROUP
from ..windows import SLUG, TITLE

# Our name: what it means, and its usual spellings. Earlier roles choose first.
ROLES: Final = {
    "slug": (
        "the window, by its slug",
        "market_slug event_slug window_slug market market_id window contract",
    ),
    "title": ("the window, by its title in US Eastern time", "market_name question market market_title"),
    "window_start": (
        "the window's start",
        "window_start_ts window_start_ms window_ts window t0 open_epoch start_ts start_time start",
    ),
    "window_end": (
        "the window's end",
        "window_end_ts end_dt end_date t1 close_epoch end_ts market_end expiry",
    ),
    "asset": ("the coin", "coin symbol"),
    "variant": ("the variant", f"strategy strategy_name strategy_id eng engine bot model {key(GROUP)}"),
    "action": ("buy, sell, redeem, split or merge", "side trade_type order_side"),
    "side": (
        "the side that was bought",
        "entry_side direction token token_name position bet pick prediction",
    ),
    "outcome": ("the side that won", "market_outcome winner winning_side resolution resolved settled result"),
    "won": ("whether the trade won", "win correct is_win result outcome status"),
    "payout": ("what a share of that side paid in the end", "payout_per_share"),
    "event": ("the kind of line; only kinds that carry a trade were read", "type event_type kind"),
    "status": ("whether the order filled, and is still open", "order_status state"),
    "filled": ("whether there was a trade", "entry_made traded actual_fill_rate"),
    "maker": ("whether the order rested, and so paid no fee", "is_maker liquidity role"),
    "price": (
        "dollars paid for a share",
        "fill_price avg_price average_price entry_price entry buy_price avg_fill_price order_price px",
    ),
    "exit_price": ("dollars received for a share that was sold early", "sell_price"),
    "shares": ("shares", "filled_size filled_shares entry_shares qty quantity token_amount contracts size"),
    "cash": ("dollars that moved in the account, fees included", "usdc_amount usdc_size"),
    "cost": ("dollars paid", "cost_usd total_cost stake stake_usd size_usd amount_usd usd notional bet_size"),
    "fee": ("the fee in dollars", "fees fee_usd fees_usd fee_entry entry_fee taker_fee commission"),
    "gas": ("other costs in dollars", "gas_usd gas_fee"),
    "pnl": (
        "the trade's profit in dollars",
        "net_pnl pnl_net pnl_usd pnl_usdc net_pnl_usd pnl_delta profit profit_usd net_profit profit_loss "
        "realized_pnl realised_pnl",
    ),
    "return": (
        "the profit as a part of the stake, which is one dollar unless stated",
        "actual_pnl_pct pnl_pct roi",
    ),
    "entry_time": (
        "when the trade was made",
        "entry_ms entry_ts entry_timestamp entered_at opened_at open_time fill_time filled_at timestamp "
        "timestamp_ms time_ms time ts ts_ms at datetime created_at date",
    ),
    "entry_s": ("seconds from the window's start to the trade", "entry_elapsed_sec entry_sec elapsed_s"),
    "exit_time": ("when it was closed", "exit_ms exit_ts exit_timestamp closed_at close_time resolve_time"),
    "id": ("what tells one trade from another", "trade_id fill_id order_id order transaction_hash hash"),
}
NAMES: Final[Names] = {role: spellings for role, (_, spellings) in ROLES.items()}

SIDES: Final = {"up": 1.0, "down": 0.0, "yes": 1.0, "no": 0.0, "long": 1.0, "short": 0.0}
SIDES.update({f"buy{gap}{word}": SIDES[word] for gap in " _" for word in ("up", "down", "yes", "no")})
FLAGS: Final = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}
WINS: Final = {"win": 1.0, "loss": 0.0, "won": 1.0, "lost": 0.0, "lose": 0.0, "w": 1.0, "l": 0.0}
MAKERS: Final = {"maker": 1.0, "taker": 0.0}
ASSETS: Final = {"btc", "eth", "sol", "xrp", "doge", "bnb", "hype", "zec", "bitcoin", "ethereum", "solana"}


def recognise(table: Table, renames: Mapping[str, str]) -> dict[str, str]:
    """Our name -> the file's."""
    found = _recognise(table, renames)
    if "event" in found and "pnl" in found and "action" not in found:
        # Each kind of line has fields of its own, and those of the results count.
        results = table.where(table.frame[found["pnl"]].notna().to_numpy())
        blank = [c for c in table.columns if results.frame[c].isna().all() and c not in renames.values()]
        if len(results):
            return _recognise(replace(results, frame=results.frame.drop(columns=blank)), renames)
    return found


def _recognise(table: Table, renames: Mapping[str, str]) -> dict[str, str]:
    def fits(role: str, column: str) -> bool:
        if role == "payout":  # in some logs it is the trade's total
            return not table.is_text(column) and not (table.numbers(column) > 1).any()
        if role not in ("slug", "title", "asset", "action", "side", "outcome", "won", "maker"):
            return True
        words = set(table.words(column)[1]) - {""}
        if role == "slug":
            return "slug" in key(column) or any(map(SLUG.search, words))
        if role == "title":
            return any(TITLE.search(word) or "up or down" in word for word in words)
        if role == "won":
            is_flag = key(column) not in ("outcome", "result", "status") and words <= {*FLAGS, "yes", "no"}
            return is_flag or not words.isdisjoint(WINS)
        expected = {"asset": ASSETS, "action": ("buy", "sell", "redeem"), "maker": MAKERS | FLAGS}
        return not words.isdisjoint(expected.get(role, SIDES))

    found = match_columns(table.path, table.columns, NAMES, renames, fits)
    if "action" in found and "side" not in found and "outcome" in found and "outcome" not in renames:
        found["side"] = found.pop("outcome")  # the venue's own word for the token
    for column in (c for c in table.columns if key(c) in ("outcome", "result") and c not in found.values()):
        if found.keys().isdisjoint({"outcome", "won", "pnl"}) and not FLAGS.keys().isdisjoint(
            table.words(column)[1]
        ):
            raise UserError(
                f"{table.path}, column {column!r}: 1 may mean that Up won or that the trade won. "
                f"Say which with --map outcome={column} or --map won={column}."
            )
    return found
