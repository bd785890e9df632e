"""The comparison of live and paper, and the test for a shortfall."""

from unittest.mock import patch

import numpy as np
import pytest
from msgspec.structs import replace

from papergate.engine.log import Log, PositionRecord
from papergate.service.live.client import Client
from papergate.service.live.gap import ALARM_LOG10, RESUMED, falls_short, measure_gap, shortfall
from papergate.service.live.halts import write_halt
from papergate.service.reports.forward import forward_report
from papergate.storage.database import Database, Dispatch, ForwardLog, Ledger
from papergate.storage.home import Home
from support import logs, reports
from support.dashboard import serving
from support.live import rigged, scripted
from support.sandbox import in_virtual_time


def position(pnl_usd, window=0, variant="v"):
    fields = {"entry_ms": 0, "exit_ms": 0, "up": 0, "down": 0, "cash": -3_000_000, "fees": 0, "settled": True}
    return PositionRecord(variant=variant, window=window, pnl=round(pnl_usd * 1e6), **fields)


def first_alarm(live_usd, paper_usd, step=10):
    windows = [(position(live), position(paper)) for live, paper in zip(live_usd, paper_usd, strict=True)]
    return next(
        (n for n in range(step, len(windows) + 1, step) if shortfall(windows[:n]) >= ALARM_LOG10), None
    )


def outcomes(seed, count):
    dice = np.random.default_rng(seed)
    return dice, np.where(dice.random(count) < 0.68, 2.0, -3.0)


@pytest.mark.parametrize("seed", range(3))
def test_equal_luck_on_both_sides_raises_no_alarm(seed):
    dice, pnl = outcomes(seed, 1000)
    assert first_alarm(pnl * (dice.random(1000) < 0.8), pnl * (dice.random(1000) < 0.8), step=100) is None


def test_a_cent_a_share_of_slippage_is_found_but_rounding_is_not():
    _, pnl = outcomes(0, 200)
    assert first_alarm(pnl - 0.05, pnl) <= 30
    assert first_alarm(pnl - 0.001, pnl, step=200) is None
    assert first_alarm(pnl + 1, pnl, step=200) is None


def test_missing_the_winners_is_found_however_long_things_went_well():
    dice, pnl = outcomes(0, 700)
    missed = (np.arange(700) >= 500) & (pnl > 0) & (dice.random(700) < 0.3)
    assert 500 < first_alarm(pnl * ~missed, pnl, step=50) <= 650


def test_a_shortfall_counts_settled_windows_since_the_last_resume(tmp_path):
    with Database(Home(tmp_path)) as db:
        windows = logs.window_starts(40)
        paper = [position(2, window, "v@twin") for window in windows]
        run, now_ms = logs.start_run(db, 0), (windows[-1] + 600) * 1000
        ForwardLog(db).commit(run, 0, Log(positions=[replace(it, settled=False) for it in paper]))
        assert falls_short(db, "v", now_ms) is None
        ForwardLog(db).commit(run, 0, Log(positions=paper))
        assert "+0.00 against +80.00" in falls_short(db, "v", now_ms)
        Ledger(db).set_fact(RESUMED, str(windows[-5]))
        assert falls_short(db, "v", now_ms) is None


@in_virtual_time
async def test_it_measures_a_slow_line_and_a_failed_trade(tmp_path):
    post = Client.post

    async def slow(client, signed):
        await rig.clock.sleep(0.4)
        reply = await post(client, signed)
        await rig.clock.sleep(0.4)
        return reply

    buy = "w.buy('up', usd=3, limit=0.60)"
    async with rigged(tmp_path, **scripted({1: buy, 8: buy})) as rig:
        with patch.object(Client, "post", slow):
            rig.start()
            await rig.until(7)
            rig.venue.faults.chances["trade_failed"] = 1
            await rig.until(15)
        gap = measure_gap(rig.space.db, [rig.variant])
    assert 400 <= gap.latency_ms < 500
    assert (gap.live.fill_rate, gap.paper.fill_rate, gap.worse_cents) == (0.5, 1, 0)
    assert (gap.live.fees_usd, gap.paper.fees_usd) == (0.06, 0.12)
    assert [(it.live.price, it.paper.price) for it in gap.pairings] == [(0.6, 0.6), (None, 0.6)]


@pytest.mark.slow
def test_the_report_gives_the_gap_and_what_the_gate_says_at_the_measured_latency(tmp_path):
    home = Home(tmp_path)
    with Database(home) as db:
        [variant] = reports.register(db, shape=(1, 1), criteria={"min_days": 0.5})
        reports.record(home, 300)
        now_ms = reports.trade(db, [variant], 300, factors=(2, 4), edge=0.3)
        assert not forward_report(home, db, "late", series=reports.SERIES, now_ms=now_ms).panel("live_profit")
        sides = [logs.make_log([f"{variant}@{side}"], 20, trade_rate=1) for side in ("live", "twin")]
        for fill in sides[0].fills:
            fill.usd += fill.shares // 100
        log = Log(
            *(getattr(sides[0], part) + getattr(sides[1], part) for part in ("orders", "fills", "positions"))
        )
        write_halt(home, "by hand")
        run, first = logs.start_run(db, 0), sides[0].orders[0]
        for latency_ms, words in {
            250: "the gate’s GO covers it",
            500: "At 600 ms the gate says GO",
            900: "At 1,200 ms the gate says NOT_YET",  # no run at twice that vouches for it
            2000: "no evidence there",
        }.items():
            key = {"window": first.window, "variant": first.variant, "number": first.number}
            sent = Dispatch(**key, watched=False, latency_ms=latency_ms, detail={})
            ForwardLog(db).commit(run, 0, log, dispatches=[sent])
            report = forward_report(home, db, "late", series=reports.SERIES, now_ms=now_ms)
            assert words in report.panel("live_latency").sentence
    with serving(home, now_ms) as site:
        assert "Order by order" in site.client.get(f"{site.url}/studies/late").text
    assert report.verdict == "GO"
    assert report.sections[0].introduction.startswith("Live trading is halted. By hand.")
    assert "1.00¢ a share worse" in report.panel("live_fills").sentence
    assert report.panel("live_orders").table.left_out == 5
