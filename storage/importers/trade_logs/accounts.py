"""Logs with one row for each movement of an account: buys, sells and redemptions."""

from collections.abc import Mapping
from typing import Final

import numpy as np
import pandas as pd

from ..cells import Flags, Floats
from .findings import Findings
from .roles import FLAGS, MAKERS, SIDES
from .sheet import Entries, Sheet, first_known, paid, ratio

_BUY, _SELL, _REDEEM, _SPLIT, _MERGE, _OTHER = range(6)
_VERBS: Final = {"buy": _BUY, "sell": _SELL, "redeem": _REDEEM, "split": _SPLIT, "merge": _MERGE}
_VERBS.update({"bought": _BUY, "sold": _SELL, "claim": _REDEEM, "redeemed": _REDEEM})
_VERBS.update(dict.fromkeys(("deposit", "withdraw", "withdrawal", "reward", "yield", "lost"), _OTHER))
_VERBS.update(dict.fromkeys(("maker_rebate", "maker rebate", "taker_rebate", "rebate"), _OTHER))
_DUST: Final = 0.02  # shares are sold in hundredths, so a little is always left


def is_account(sheet: Sheet) -> bool:
    moves = "cash" in sheet or sheet.says("action", lambda word: word not in ("", "buy")).any()
    return "action" in sheet and "pnl" not in sheet and bool(moves)


def read_account(sheet: Sheet, official: Mapping[int, float], findings: Findings) -> Entries:
    """One entry for each window of each variant."""
    verb, unnamed = sheet.choices("action", _VERBS).copy(), ~sheet.says("action", bool)
    verb[unnamed] = sheet.where(unnamed).choices("event", _VERBS)
    sheet.refuse(np.isnan(verb), "action", "does not say what was done. Write buy, sell or redeem.")
    sheet, verb = sheet.where(verb != _OTHER), verb[verb != _OTHER]
    buy, sell, redeem, split, merge = (verb == each for each in (_BUY, _SELL, _REDEEM, _SPLIT, _MERGE))
    up, shares, price = sheet.choices("side", SIDES), sheet.amounts("shares"), sheet.prices("price")
    usd = first_known(
        sheet.amounts("cash"), sheet.amounts("cost"), shares * np.where(split | merge, 1, price)
    )
    shares = first_known(shares, np.where(buy | sell, ratio(usd, price), usd))
    blank = "leaves the position unknown. Fill it in, or remove the row."
    for role, bad in (("side", np.isnan(up) & (buy | sell)), ("shares", np.isnan(shares))):
        sheet.refuse(bad, role, blank)
    for role in ("cash", "cost", "price", "action"):
        sheet.refuse(np.isnan(usd + shares) | (np.isnan(up) & (buy | sell)), role, blank)
    fee, unpaid = np.nan_to_num(np.abs(sheet.numbers("fee"))), np.zeros(len(sheet))
    if "cash" not in sheet and not fee.any():
        taken = (buy | sell) & (sheet.choices("maker", MAKERS | FLAGS) != 1)
        unpaid = np.where(taken, np.nan_to_num(sheet.taker_fees(ratio(usd, shares), shares)), 0)

    _, firsts, position = np.unique(sheet.positions(), return_index=True, return_inverse=True)

    def total(values: Floats | Flags, where: Flags) -> Floats:
        return np.bincount(position, np.where(where, values, 0), len(firsts)).astype(float)

    def extreme(values: Floats, where: Flags, pick: np.ufunc) -> Floats:
        found = np.full(len(firsts), np.nan)
        pick.at(found, position[where], values[where])
        return found

    def place(at: int) -> str:
        return sheet.place(firsts[at])

    everywhere = np.ones(len(sheet), bool)
    pairs = total(shares, split) - total(shares, merge)
    ups, downs = (pairs + total(shares, buy & (up == s)) - total(shares, sell & (up == s)) for s in (1, 0))
    fees, spent = total(fee, everywhere), total(usd, buy | split)
    cash = total(usd, sell | merge) - spent - (0 if "cash" in sheet else fees)
    redeemed, was_redeemed = total(usd, redeem), total(redeem, redeem) > 0
    up_payout = first_known(sheet.choices("outcome", SIDES | FLAGS), paid(up, sheet.prices("payout")))
    claimed = extreme(up_payout, everywhere, np.fmax)
    proceeds = np.where(was_redeemed, redeemed, ups * claimed + downs * (1 - claimed))
    logged = cash + np.nan_to_num(proceeds)

    traits = [position, usd, sheet.codes("id")]
    again = pd.DataFrame(dict(enumerate([*traits, verb]))).duplicated().to_numpy() & redeem
    repeated = np.where(redeemed > np.maximum(ups, downs) + _DUST, total(usd, again), 0)
    pnl = findings.correct("repeated_settlements", logged, repeated > 0, logged - repeated, place)
    proceeds -= repeated
    kept = (spent > 0) & (np.minimum(ups, downs) > -_DUST) & ~(proceeds > np.maximum(ups, downs) + _DUST)
    pnl = findings.correct("incomplete_positions", pnl, ~kept, 0.0, place)

    truth = sheet.official(official)[firsts]
    worth, held = ups * truth + downs * (1 - truth), kept & (np.maximum(ups, downs) > _DUST)
    wrong = held & (np.abs(worth - proceeds) > _DUST + np.maximum(ups, downs) / 20)
    pnl = findings.correct("wrong_outcomes", pnl, wrong, cash + worth, place)
    findings.note(
        "unchecked_outcomes", int(np.sum(held & ~was_redeemed & ~np.isnan(claimed) & np.isnan(truth)))
    )
    owed = total(unpaid, everywhere)
    pnl = findings.correct("fees_left_out", pnl, kept & (owed > 0), pnl - owed, place)
    settled = pnl + first_known(worth, np.minimum(ups, downs).clip(0))
    pnl = findings.correct("open_positions", pnl, held & np.isnan(proceeds), settled, place)

    bought, times_ms = total(shares, buy), sheet.times_ms("entry_time")
    side = ratio(total(shares, buy & (up == 1)), bought)
    side = np.where((side % 1 == 0) & (total(split, split) == 0), side, np.nan)
    won = first_known(paid(side, truth), np.round(ratio(proceeds, bought), 1) + 0 * side)
    end_ms = sheet.ends_ms()[firsts]
    return Entries(
        names=sheet.names,
        variant=sheet.variant[firsts],
        window=sheet.window[firsts],
        kept=kept,
        at_risk=spent + fees + owed,
        up=side,
        price=ratio(total(usd, buy), bought),
        shares=bought,
        fee=fees + owed,
        won=np.where(total(sell, sell) > 0, np.nan, won),
        logged_pnl=logged,
        pnl=pnl,
        entry_ms=extreme(times_ms, buy | split, np.fmin),
        exit_ms=np.where(held, end_ms, np.fmin(extreme(times_ms, sell | merge, np.fmax), end_ms)),
    )
