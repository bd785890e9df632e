"""Logs with one row for each trade, from its entry to its result."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

import numpy as np
import pandas as pd

from ..cells import Flags, Floats
from .findings import Findings
from .roles import FLAGS, MAKERS, SIDES, WINS
from .sheet import Entries, Sheet, first_known, paid, ratio

_NO_TRADE: Final = re.compile(r"skip|unfilled|not.?filled|no.?(trade|fill)|fail|cancel|reject|miss|refus")
_OPEN: Final = ("open", "pending", "active", "unresolved", "unsettled", "unknown")
_SOLD: Final = ("stopped", "sold", "stop_loss", "take_profit", "exit", "exited", "sell")
_UNDECIDED: Final = dict.fromkeys((*_OPEN, *_SOLD), np.nan)
_ENOUGH_TO_COMPARE: Final = 5
_HALF_CENT: Final = 0.005  # logs round their dollars
_LARGEST_FEE: Final = 0.02  # for a share, under any of the venue's formulas


@dataclass(frozen=True, slots=True)
class _Stakes:
    price: Floats
    shares: Floats
    outlay: Floats  # all that the log says was paid
    fee: Floats  # the part of that which is the fee
    fee_due: Floats


def read_trade_rows(sheet: Sheet, official: Mapping[int, float], findings: Findings) -> Entries:
    sheet = sheet.where(_is_trade(sheet))
    stakes, up, end_ms = _stakes(sheet), sheet.choices("side", SIDES), sheet.ends_ms()
    shares, outlay = stakes.shares, stakes.outlay
    entry_ms = first_known(sheet.times_ms("entry_time"), (sheet.window + sheet.numbers("entry_s")) * 1000)
    entry_ms[entry_ms >= end_ms] = np.nan  # the time of a settlement, not of a trade
    exit_ms, stated = sheet.times_ms("exit_time"), _stated_profit(sheet, outlay)

    claimed = first_known(
        paid(up, sheet.choices("outcome", SIDES | FLAGS | _UNDECIDED)),
        sheet.choices("won", WINS | FLAGS | {"yes": 1, "no": 0} | _UNDECIDED),
        sheet.prices("payout"),
    )
    is_open = _says_any(sheet, _OPEN) | (np.isnan(claimed) & ("outcome" in sheet or "won" in sheet))
    stated[is_open & (stated == 0)] = np.nan
    exit_price = sheet.prices("exit_price")
    at_payout = np.isnan(exit_price) | (np.abs(exit_price - 0.5) >= 0.495)
    sold = _says_any(sheet, _SOLD) | (exit_ms < end_ms) | ~at_payout
    slack = _rounding(shares) + _LARGEST_FEE * shares
    implied = np.select([stated + outlay <= slack, stated + outlay >= shares - slack], [0.0, 1.0], np.nan)
    claimed = np.where(sold, np.nan, first_known(claimed, exit_price, implied))
    value = np.where(sold, exit_price, claimed)  # what a share brought in
    logged = first_known(stated, shares * value - outlay)
    _refuse_incomplete(sheet, np.isnan(logged), stakes, up)

    traits = [sheet.positions(), up, stakes.price, shares, logged, entry_ms, sheet.codes("id")]
    alike = pd.DataFrame(dict(enumerate(traits))).duplicated().to_numpy() & ~np.isnan(logged)
    doubtful = _doubtful_repeats(sheet, alike & np.isnan(entry_ms), logged)
    findings.note("possible_repeats", int(doubtful.sum()))
    kept = ~alike | doubtful
    pnl = findings.correct("repeated_settlements", logged, ~kept, 0.0, sheet.place)

    truth = paid(up, sheet.official(official))
    wrong = kept & (np.abs(truth - claimed) > 0.25) & ~np.isnan(shares * outlay)
    pnl = findings.correct("wrong_outcomes", pnl, wrong, shares * truth - outlay, sheet.place)
    value = np.where(wrong, truth, value)
    unchecked = kept & ~np.isnan(claimed) & np.isnan(truth)
    findings.note("unchecked_outcomes", int(unchecked.sum()))
    findings.correct("outsized_wins", pnl, unchecked & _outweighs_the_rest(pnl), pnl, sheet.place)

    expected = shares * value - outlay
    wrong = kept & ((pnl > expected + stakes.fee + _rounding(shares)) | (pnl < expected - slack))
    pnl = findings.correct("wrong_profit", pnl, wrong, np.minimum(pnl, expected), sheet.place)
    findings.note("unchecked_profit", int(np.sum(kept & np.isnan(outlay))))

    due = stakes.fee_due
    if not stakes.fee.any():
        due = due + np.where(sold & (due > 0), np.nan_to_num(sheet.taker_fees(exit_price, shares)), 0)
    unpaid = _unpaid(pnl - (expected + stakes.fee - due), due, stakes, kept)
    pnl = findings.correct("fees_left_out", pnl, (unpaid > 0) & ~np.isnan(pnl), pnl - unpaid, sheet.place)

    at_risk = outlay + np.maximum(due - stakes.fee, 0)
    settled = np.nan_to_num(np.nan_to_num(shares * truth) - at_risk)
    pnl = findings.correct("open_positions", pnl, np.isnan(logged), settled, sheet.place)
    won = np.where(sold, np.nan, first_known(truth, claimed))
    fee = np.where(np.isnan(outlay) & (due == 0), np.nan, due)
    return Entries(
        sheet.names, sheet.variant, sheet.window, kept, at_risk,
        up, stakes.price, shares, fee, won, logged, pnl, entry_ms, _label_ends(sheet, exit_ms),
    )  # fmt: skip


def _doubtful_repeats(sheet: Sheet, untimed: Flags, logged: Floats) -> Flags:
    """Equal rows may be one trade or several. A variant is read in whichever way gives it less."""
    untimed = untimed & ~sheet.says("id", bool) & ~sheet.says("event", lambda word: "settle" in word)
    net_usd = np.bincount(sheet.variant[untimed], logged[untimed], len(sheet.names))
    return untimed & (net_usd < 0)[sheet.variant]


def _outweighs_the_rest(pnl: Floats) -> Flags:
    sizes = np.abs(np.nan_to_num(pnl))
    return (pnl > sizes.sum() - sizes) & (np.count_nonzero(sizes) >= _ENOUGH_TO_COMPARE)


def _label_ends(sheet: Sheet, exit_ms: Floats) -> Floats:
    """An exit after the window is a wait for the payout, or else the expiry of a longer contract."""
    end_ms = sheet.ends_ms()
    length_unstated = sheet.found.keys().isdisjoint(("slug", "title", "window_end"))
    expires_later = length_unstated & (exit_ms > end_ms) & (exit_ms % (sheet.series.duration_s * 1000) == 0)
    return np.where(expires_later, exit_ms, np.fmin(exit_ms, end_ms))


def _rounding(shares: Floats) -> Floats:
    return 2.2 * _HALF_CENT + shares / 1000


def _says_any(sheet: Sheet, words: tuple[str, ...]) -> Flags:
    return np.any(
        [sheet.says(role, words.__contains__) for role in ("status", "won", "outcome", "action")], 0
    )


def _is_trade(sheet: Sheet) -> Flags:
    profit = first_known(sheet.numbers("pnl"), sheet.numbers("return"))
    has_profit = ~np.isnan(profit)
    idle = sheet.says("status", _NO_TRADE.search) | sheet.says("side", _NO_TRADE.search)
    idle |= sheet.says("filled", ("false", "0", "no").__contains__)
    if "shares" in sheet or "cost" in sheet:
        size = first_known(sheet.numbers("shares"), sheet.numbers("cost"))
        idle |= (size == 0) | (np.isnan(size) & ~(sheet.numbers("price") > 0))
    else:
        idle |= profit == 0
    if has_profit.any():  # in a log of events, the lines that lead up to a result are no trades of their own
        kinds, positions = sheet.codes("action" if "action" in sheet else "event"), sheet.positions()
        unanswered = sheet.says("action", "buy".__eq__) & ~np.isin(positions, positions[has_profit])
        idle |= ~np.isin(kinds, kinds[has_profit]) & ~unanswered
    return ~idle | (np.abs(profit) > 0)


def _stakes(sheet: Sheet) -> _Stakes:
    price, shares, cost = sheet.prices("price"), sheet.amounts("shares"), sheet.amounts("cost")
    closing = sheet.says("action", lambda word: word not in ("", "buy"))
    price = np.where(closing | (price == 0), np.nan, price)  # a sale's price says nothing of the stake
    cost = np.where(closing, np.nan, cost)
    if "return" in sheet and "pnl" not in sheet:
        cost = first_known(cost, shares * price, 1.0)
    shares, price = first_known(shares, ratio(cost, price)), first_known(price, ratio(cost, shares))
    stated_fee, base = np.abs(sheet.numbers("fee")), shares * price
    fee = np.nan_to_num(stated_fee)
    fee_in_cost = np.abs(cost - base - fee) < np.abs(cost - base)
    outlay = np.where(fee_in_cost, cost, first_known(cost, base) + fee)
    if "fee" not in sheet:  # a cost above shares times price holds the fee, unless it is only rounded
        fee = np.where(outlay - base > _HALF_CENT + 1e-6, outlay - base, 0.0)
    due = np.where(sheet.choices("maker", MAKERS | FLAGS) == 1, 0, sheet.taker_fees(price, shares))
    due = first_known(stated_fee, due) if (stated_fee > 0).any() else due
    return _Stakes(price, shares, outlay + np.nan_to_num(sheet.amounts("gas")), fee, np.nan_to_num(due))


def _stated_profit(sheet: Sheet, outlay: Floats) -> Floats:
    if "pnl" in sheet:
        return sheet.numbers("pnl").copy()
    returns = sheet.numbers("return")
    in_percent = (returns < -1.5).any()  # no trade loses more than its stake and fee
    return returns / (100 if in_percent else 1) * outlay


def _refuse_incomplete(sheet: Sheet, no_result: Flags, stakes: _Stakes, up: Floats) -> None:
    """A trade with no result is open only if we know what is held."""
    complaint = "leaves this trade's result unknown. Fill it in, or remove the row."
    for role in ("pnl", "return"):
        sheet.refuse(no_result & np.isnan(stakes.outlay), role, complaint)
    for role, values in (
        ("price", stakes.price),
        ("shares", stakes.shares),
        ("cost", stakes.outlay),
        ("side", up),
    ):
        sheet.refuse(no_result & np.isnan(values), role, complaint)


def _unpaid(excess: Floats, due: Floats, stakes: _Stakes, kept: Flags) -> Floats:
    """The fee that each profit leaves out. Where rounding hides the answer, the rest of the log gives it."""
    checked = kept & ~np.isnan(excess)
    as_a_rule = np.minimum(excess, due)[checked].sum() > due[checked].sum() / 2
    if not checked.any():
        as_a_rule = not stakes.fee.any()
    margin = -_HALF_CENT if as_a_rule else _HALF_CENT
    left_out = np.where(checked, excess > due / 2 + margin, as_a_rule) & kept
    return np.where(left_out, np.fmin(due, excess + _HALF_CENT), 0)
