"""Seeded logs of any size. Each variant may buy 10 shares of one token in a window, and holds them."""

import hashlib

import numpy as np

from papergate.engine.log import FillRecord, Log, OrderRecord, PositionRecord, WindowRecord
from papergate.engine.series import Series
from papergate.storage.database import ForwardLog
from papergate.storage.database.log_writing import touch_hours
from papergate.storage.results import SUMS, ForwardResults
from papergate.storage.results.blocks import DAY_S, NO_ENTRY, NO_EXIT, Block, save

START_S = 1_767_225_600  # 2026-01-01
SHARES = 10_000_000
PER_DAY = 288


def variant_ids(count):
    return [hashlib.sha256(str(number).encode()).hexdigest()[:16] for number in range(count)]


def window_starts(count, start_s=START_S):
    return list(range(start_s, start_s + count * 300, 300))


def _draw(variants, windows, seed, trade_rate, edge):
    """The price of Up and its outcome per window; per cell, whether it orders, fills, and buys Up."""
    rng = np.random.default_rng([seed, windows[0]])
    price = rng.integers(20, 81, len(windows)) * 10
    up_won = rng.random(len(windows)) < price / 1000
    chance, side = rng.random((2, variants, len(windows)), np.float32)
    # Backing the winner this much more often than a coin would earns `edge` dollars a share.
    tilt = edge / (4 * price / 1000 * (1 - price / 1000))
    buys_up = side < 0.5 + np.where(up_won, tilt, -tilt)
    return price, up_won, chance < trade_rate * 1.25, chance < trade_rate, buys_up


def make_log(variants, windows, seed=0, trade_rate=0.5, edge=0.0):
    """A settled log, in which one order in five misses. `windows`: starts, or a count from START_S."""
    windows = window_starts(windows) if isinstance(windows, int) else windows
    prices, up_won, orders, fills, buys_up = _draw(len(variants), windows, seed, trade_rate, edge)
    log, roster = Log(), tuple(variants)
    for at, window in enumerate(windows):
        paid_up, time_ms = int(up_won[at]) * 1_000_000, window * 1000 + 240_000
        log.windows.append(
            WindowRecord(
                window=window,
                variants=roster,
                price_source="chainlink",
                payout_up=paid_up,
                payout_down=1_000_000 - paid_up,
            )
        )
        for row in np.flatnonzero(orders[:, at]).tolist():
            up, filled = bool(buys_up[row, at]), bool(fills[row, at])
            price = int(prices[at] if up else 1000 - prices[at])
            payout, usd = paid_up if up else 1_000_000 - paid_up, price * SHARES // 1000
            key = {"variant": variants[row], "window": window}
            trade = {**key, "number": 1, "action": "buy", "side": "up" if up else "down"}
            trade |= {"usd": usd, "shares": SHARES}
            log.orders.append(
                OrderRecord(
                    **trade,
                    order_type="FAK",
                    limit=price,
                    seen=price,
                    decided_ms=time_ms - 300,
                    status="filled" if filled else "missed",
                    closed_ms=time_ms,
                    filled=SHARES * filled,
                    missed_pnl=None if filled else payout * 10 - usd,
                )
            )
            if filled:
                mids = dict.fromkeys(("mid_1s", "mid_5s", "mid_30s"), price - 5.0)
                log.fills.append(
                    FillRecord(
                        **trade,
                        **mids,
                        order=1,
                        time_ms=time_ms,
                        price=price,
                        fee=0,
                        maker=False,
                        payout=payout,
                    )
                )
                log.positions.append(
                    PositionRecord(
                        **key,
                        entry_ms=time_ms,
                        exit_ms=window * 1000 + 300_000,
                        up=SHARES * up,
                        down=SHARES * (not up),
                        cash=-usd,
                        fees=0,
                        settled=True,
                        pnl=payout * 10 - usd,
                    )
                )
    return log


def start_run(db, now_ms=START_S * 1000):
    return ForwardLog(db).start_run(now_ms=now_ms, fill_model="1", warm_seq=0, first_seq=0).id


def fill_forward(db, variants, days, start_s=START_S, **draw):
    """Commit so many days (or a fraction of one) of real rows. Returns the time at their end, in ms."""
    windows, run = window_starts(round(days * PER_DAY), start_s), start_run(db, start_s * 1000)
    for at in range(0, len(windows), 12):
        ForwardLog(db).commit(run, at, make_log(variants, windows[at : at + 12], **draw))
    return (windows[-1] + 300) * 1000


def fill_results(db, home, variants, days, start_s=START_S, seed=0, trade_rate=0.5, edge=0.0):
    """Whole days of results as the cache would hold them, with no rows behind them in SQL.

    Later days may be added with `fill_forward`. Returns the time at the end, in ms.
    """
    end_s = start_s + days * DAY_S
    with db.write() as connection:
        touch_hours(connection, range(start_s, end_s, 3600))
    for file in ForwardResults(db, home, Series(), end_s * 1000)._files:
        if start_s <= file.start_s < end_s:
            save(file.path, file.token, _day(variants, file.start_s, seed, trade_rate, edge))
    return end_s * 1000


def _day(variants, start_s, *draw):
    prices, up_won, orders, fills, buys_up = _draw(len(variants), window_starts(PER_DAY, start_s), *draw)
    exposure = np.where(buys_up, np.float32(10), np.float32(-10))
    would = exposure * (up_won - prices / 1000).astype(np.float32)
    block = Block.blank(start_s, PER_DAY, variants)
    pnl = block.cells["pnl"] = np.where(fills, would, np.float32(0))
    block.cells["exposure"] = exposure * fills
    block.cells["entry_ms"] = np.where(fills, np.int32(240_000), np.int32(NO_ENTRY))
    block.cells["exit_ms"] = np.where(fills, np.int32(300_000), np.int32(NO_EXIT))
    block.price_source[:], block.payout_up[:] = ["chainlink"] * PER_DAY, up_won.astype(float).tolist()

    sent, filled, wins, profit = orders.sum(1), fills.sum(1), (pnl > 0).sum(1), pnl.sum(1, float)
    marks = [f"markout_{after}" for after in ("1s", "5s", "30s")]
    per_share = [f"{name}_shares" for name in ("slippage", "filled_edge", "bought", *marks)]
    sums = {
        "windows": PER_DAY,
        "wins": wins,
        "missed": sent - filled,
        "missed_edge_shares": 10 * (sent - filled),
        "missed_edge_usd": (would * (orders & ~fills)).sum(1, float),
        "bought_payout_usd": 10 * wins,
        "bought_usd": 10 * wins - profit,
        **dict.fromkeys(("orders", "taker_orders"), sent),
        **dict.fromkeys(("traded", "filled", "taker_filled", "fills"), filled),
        **dict.fromkeys(("pnl_usd", "gross_usd", "filled_edge_usd"), profit),
        **dict.fromkeys(("shares", *per_share), 10 * filled),
        **dict.fromkeys((f"{name}_usd" for name in marks), -0.05 * filled),
    }
    for name, values in sums.items():
        block.sums[:, SUMS.index(name)] = values
    return block
