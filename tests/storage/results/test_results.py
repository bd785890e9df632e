import random
import shutil
from contextlib import nullcontext
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import asdict, replace
from numpy.testing import assert_allclose, assert_array_equal

from papergate.engine.log import Log, StopRecord, WindowRecord
from papergate.engine.series import Series
from papergate.storage.database import Database, ForwardLog, backup, restore
from papergate.storage.home import Home
from papergate.storage.results import SUMS, ForwardResults, ReplayResults, ReplayShard, blocks, forward
from support.databases import empty_postgres
from support.logs import START_S, fill_forward, fill_results, make_log, start_run, variant_ids, window_starts

DAY_S, NAN, LATER_MS = 86_400, np.nan, (START_S + 10**7) * 1000
W = window_starts(8)


@pytest.fixture(params=["sqlite", "postgresql", "replay"])
def store(request, home):
    """Adds logs to one kind of store, and gives its results."""
    if request.param == "replay":
        shard = ReplayShard(home.cache / "shard")

        def append(*logs):
            for log in logs:
                shard.append(shard.chunks(), log)
            return ReplayResults([shard.folder], Series())

        yield append
        return
    with (
        empty_postgres() if request.param == "postgresql" else nullcontext() as url,
        Database(home, url) as db,
    ):

        def commit(*logs):
            for log in logs:  # each by a run of its own
                ForwardLog(db).commit(start_run(db, len(ForwardLog(db).runs())), 0, log)
            return ForwardResults(db, home, Series(), LATER_MS)

        yield commit


def trade(variant, window):
    log = make_log([variant], [window], trade_rate=1)
    return log.orders[0], log.fills[0], log.positions[0]


def position(variant, window, **fields):
    return replace(trade(variant, window)[2], **fields)


def ran(window, *variants, **fields):
    return WindowRecord(window=window, variants=variants, **{"price_source": "binance", **fields})


def test_an_empty_log(store):
    results = store()
    assert results.matrix(["a", "b"]).pnl.shape == (0, 2)
    assert results.execution(["a"])["orders"].tolist() == [0]
    assert (results.days(), results.stops(), list(results.stream("fills"))) == ([], [], [])
    assert "shares" in results.fills().columns
    assert store(Log(), make_log([], 2)).matrix(["a"]).pnl.shape == (0, 1)


def test_absent_idle_unsettled_and_crashed_windows(store):
    early = {"entry_ms": W[1] * 1000 - 5, "exit_ms": W[1] * 1000 + 9}
    results = store(
        Log(
            windows=[ran(W[0], "other"), ran(W[1], "a", payout_up=10**6, payout_down=0), ran(W[3], "a", "b")],
            positions=[
                position("a", W[1], pnl=4_000_000, up=10_000_000, down=3_000_000, **early),
                position("b", W[3], pnl=-6_000_000, settled=False, up=0, down=10_000_000),
                position("a", W[4], pnl=-2_500_000, settled=False, up=5_000_000, down=0),
            ],
        )
    )
    matrix = results.matrix(["b", "unknown", "a"])
    assert matrix.windows.tolist() == W[1:5]
    assert_array_equal(matrix.pnl, [[NAN, NAN, 4], [NAN, NAN, NAN], [-6, NAN, 0], [NAN, NAN, -2.5]])
    assert matrix.pnl.dtype == np.float32 and matrix.pnl.flags.c_contiguous
    assert matrix.settled.tolist() == [True, True, False, False]
    assert matrix.entry_ms[:2].tolist() == [early["entry_ms"], 0]
    assert matrix.exit_ms[:2].tolist() == [early["exit_ms"], 0]
    assert matrix.price_source.tolist() == ["binance", "", "binance", ""]
    assert_array_equal(matrix.payout_up, [1, NAN, NAN, NAN])
    assert results.exposure(["b", "a"], matrix.windows).tolist() == [[0, 7], [0, 0], [-10, 0], [0, 5]]
    assert results.matrix(["a"]).settled.tolist() == [True, True, True, False]
    assert results.matrix(["a"], W[1] + 1, W[4]).windows.tolist() == [W[3]]


def test_settling_after_a_restart_keeps_who_ran_and_what_they_saw(store):
    order, fill, held = trade("a", W[0])
    fill = replace(fill, side="down", price=400, payout=None)
    before = store(
        Log([order], [fill], [replace(held, settled=False, pnl=-4_000_000)], [ran(W[0], "a", "b")])
    )
    assert before.matrix(["a", "b"]).pnl.tolist() == [[-4, 0]]
    paid = ran(W[0], price_source="coinbase", payout_up=0, payout_down=10**6)
    after = store(Log(positions=[replace(held, pnl=6_000_000)], windows=[paid]))
    matrix = after.matrix(["a", "b"])
    assert (matrix.pnl.tolist(), matrix.settled[0], matrix.price_source[0]) == ([[6, 0]], True, "binance")
    assert after.execution(["a"])["filled_edge_usd"] == pytest.approx([6])
    assert after.days() != before.days()


def test_execution_sums_worked_by_hand(store):
    order, fill, held = trade("a", W[0])
    order = replace(order, side="up", seen=600, shares=50_000_000, filled=0)
    fill = replace(fill, side="up", mid_1s=None, mid_5s=None, mid_30s=None, payout=10**6)
    orders = [
        replace(order, number=1, status="partial", filled=40_000_000, missed_pnl=4_000_000),
        replace(order, number=2, status="missed", missed_pnl=20_000_000),
        replace(order, number=3, status="refused", seen=None),
        replace(order, number=4, action="sell", order_type="GTC", status="cancelled", filled=5_000_000),
        replace(order, number=5, action="sell", seen=700, status="filled", filled=10_000_000),
        replace(order, number=6, action="split", status="filled", filled=1),
        replace(order, number=7, status="sent"),
    ]
    sell = replace(fill, action="sell", usd=0)
    fills = [
        replace(fill, number=1, price=600, shares=30_000_000, usd=18_000_000, fee=300_000, mid_1s=590.0),
        replace(fill, number=2, price=610, shares=10_000_000, usd=6_100_000, fee=100_000, mid_30s=650.0),
        replace(fill, number=3, price=620, reversed=True),
        replace(sell, number=4, order=4, price=800, shares=5_000_000, maker=True, mid_1s=820.0),
        replace(sell, number=5, order=5, price=680, shares=10_000_000),
        replace(fill, number=6, order=6, action="split", price=1000),
    ]
    log = Log(orders, fills, [replace(held, pnl=11_300_000, fees=400_000)], [ran(W[0], "a"), ran(W[1], "a")])
    sums = {name: values[0] for name, values in store(log).execution(["a"]).items()}
    assert sums == pytest.approx(
        {"windows": 2, "traded": 1, "unsettled": 0, "wins": 1}
        | {"pnl_usd": 11.3, "fees_usd": 0.4, "gross_usd": 11.7}
        | {"orders": 6, "filled": 3, "missed": 1, "refused": 1, "taker_orders": 4, "taker_filled": 2}
        | {"fills": 4, "shares": 55, "maker_shares": 5, "slippage_usd": 0.1 + 0.2, "slippage_shares": 50}
        | {"markout_1s_usd": -0.3 - 0.1, "markout_1s_shares": 35, "markout_5s_usd": 0, "markout_5s_shares": 0}
        | {"markout_30s_usd": 0.4, "markout_30s_shares": 10}
        | {"filled_edge_usd": 12 + 3.9 - 1 - 3.2, "filled_edge_shares": 55}
        | {"missed_edge_usd": 24, "missed_edge_shares": 60}
        | {"bought_shares": 40, "bought_usd": 24.1, "bought_fees_usd": 0.4, "bought_payout_usd": 40}
    )


def test_a_log_that_grows_and_is_revised_equals_a_plain_recount(store):
    rng, variants, cells = random.Random(0), variant_ids(6), {}
    grid = window_starts(5 * 288, START_S - 600)
    pool = rng.sample(grid[:300] + grid[-200:], 20)  # with whole days missing between them
    for seed in range(6):
        some = rng.sample(variants, 4)
        log = make_log(some, rng.sample(pool, 6), seed)
        cells = {(record.window, variant): 0 for record in log.windows for variant in some} | cells
        cells |= {(it.window, it.variant): it.pnl / 1e6 for it in log.positions}
        results = store(log)
        matrix = results.matrix(variants)
        expected = [[cells.get((window, it), NAN) for it in variants] for window in matrix.windows.tolist()]
        assert_allclose(matrix.pnl, expected, rtol=1e-6)
        assert np.isfinite(matrix.pnl).sum() == len(cells)
        assert_allclose(results.execution(variants)["pnl_usd"], np.nansum(expected, axis=0), atol=1e-9)


def test_frames_pages_and_export(store):
    log = make_log(["a", "a@2x", "b"], window_starts(30, START_S - 4500))
    log.stops.append(StopRecord(variant="b", time_ms=1, reason="hung", place="late.py:2"))
    results = store(Log(fills=[replace(fill, payout=None) for fill in log.fills]), log)
    expected = pd.DataFrame([asdict(fill) for fill in log.fills if fill.variant != "a@2x"])
    pd.testing.assert_frame_equal(results.fills(), expected)
    pd.testing.assert_frame_equal(pd.concat(results.stream("fills"), ignore_index=True), expected)
    own = [order.window for order in log.orders if order.variant == "a@2x" and order.window < W[7]]
    page = results.orders(["a@2x"], until_s=W[7], newest_first=True, limit=8, offset=1)
    assert page["window"].tolist() == own[::-1][1:9]
    assert results.stops() == log.stops


def test_the_last_of_one_keys_records_wins_within_a_log(store):
    windows = window_starts(50)[::-1]
    positions = [position("a", window, pnl=usd * 10**6) for usd in (3, 9, 1) for window in windows]
    results = store(Log(positions=positions))
    assert results.matrix(["a"]).pnl.ravel().tolist() == [1] * 50
    assert results.execution(["a"])["traded"] == 50


def test_only_a_changed_day_gets_a_new_token(store):
    before = store(make_log(["a"], [START_S]), make_log(["a"], [START_S + DAY_S])).days()
    after = store(make_log(["a"], [START_S + DAY_S + 300])).days()
    assert [day.start_s for day in after] == [START_S, START_S + DAY_S]
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False]


def test_the_running_window_is_left_out_until_the_clock_passes_it(db, home):
    log = Log(positions=[position("a", W[1], pnl=-5_000_000, settled=False)], windows=[ran(W[0], "a")])
    ForwardLog(db).commit(start_run(db), 0, log)
    for now_ms, pnl in ((0, [0]), (W[2] * 1000 - 1, [0]), (W[2] * 1000, [0, -5])):
        results = ForwardResults(db, home, Series(), now_ms)
        assert results.matrix(["a"]).pnl.ravel().tolist() == pnl
        assert results.execution(["a"])["pnl_usd"] == sum(pnl)


def test_a_refresh_summarises_only_the_hour_that_changed(home, monkeypatch):
    built, summarise = [], forward.summarise
    monkeypatch.setattr(forward, "summarise", lambda *given: built.append(given[1]) or summarise(*given))
    with Database(home) as db:
        for start_s in (START_S, START_S + 5 * DAY_S, START_S + 5 * DAY_S + 3 * 3600):
            built.clear()
            ForwardResults(db, home, Series(), fill_forward(db, ["a"], 3 / 24, start_s)).refresh()
            assert built == [start_s, start_s + 3600, start_s + 7200]
    assert len(list(home.cache.rglob("hour-*"))) == 6


@pytest.mark.parametrize("harm", ["emptied", "torn", "of another format", "unwritable"])
def test_a_cache_that_cannot_be_used_costs_only_time(home, monkeypatch, harm):
    with Database(home) as db:
        now_ms = fill_forward(db, ["a", "b"], 0.1)
        expected = ForwardResults(db, home, Series(), now_ms).matrix(["a", "b"]).pnl
        if harm == "of another format":
            fill_results(db, home, ["a", "b"], 1, seed=1)
            monkeypatch.setattr(blocks, "FORMAT", blocks.FORMAT + 1)
        elif harm == "unwritable":
            shutil.rmtree(home.cache)
            home.cache.touch()
        else:
            for path in home.cache.rglob("*.arrow"):
                path.write_bytes(path.read_bytes()[: 900 if harm == "torn" else 0])
        assert_array_equal(ForwardResults(db, home, Series(), LATER_MS).matrix(["a", "b"]).pnl, expected)


def test_a_cache_is_not_trusted_for_a_log_restored_and_written_anew(home, tmp_path):
    def pnl(db, seed):
        log = make_log(["a"], 12, seed, trade_rate=1)
        ForwardLog(db).commit(1, 1, log)
        matrix = ForwardResults(db, home, Series(), LATER_MS).matrix(["a"])
        assert_allclose(matrix.pnl.ravel(), [it.pnl / 1e6 for it in log.positions], rtol=1e-6)

    with Database(home) as db, Database(Home(tmp_path / "restored")) as restored:
        start_run(db)
        backup(db, tmp_path / "backup.db")
        pnl(db, seed=1)
        restore(tmp_path / "backup.db", restored)
        pnl(restored, seed=2)


def test_a_replay_resumed_from_an_earlier_checkpoint_doubles_nothing(tmp_path):
    shard, logs = ReplayShard(tmp_path), [make_log(["a"], [window], trade_rate=1) for window in W[:4]]
    for chunk, log in enumerate([logs[0], make_log(["a"], W[1:3], seed=9), make_log(["a"], W[3:])]):
        shard.append(chunk, log)
    ReplayResults([tmp_path], Series()).refresh()
    (tmp_path / ".draft-of-a-killed-worker").mkdir()
    for chunk in (1, 2, 3):
        shard.append(chunk, logs[chunk])
    results = ReplayResults([tmp_path], Series())
    assert_allclose(
        results.matrix(["a"]).pnl.ravel(), [log.positions[0].pnl / 1e6 for log in logs], rtol=1e-6
    )
    assert (shard.chunks(), len(results.fills()), list(tmp_path.glob(".*"))) == (4, 4, [])
    shutil.rmtree(shard.list()[2].folder)
    assert shard.chunks() == 2


def test_shards_together_equal_the_forward_log_of_the_same_records(home):
    variants = variant_ids(6)
    log = make_log(variants, window_starts(40, START_S - 6000))
    for number, own in enumerate((variants[::2], variants[1::2])):
        parts = ([it for it in part if it.variant in own] for part in (log.orders, log.fills, log.positions))
        windows = [replace(record, variants=tuple(own)) for record in log.windows]
        ReplayShard(home.cache / str(number)).append(0, Log(*parts, windows))
    replayed = ReplayResults([home.cache / "0", home.cache / "1"], Series())
    with Database(home) as db:
        ForwardLog(db).commit(start_run(db), 0, log)
        paper = ForwardResults(db, home, Series(), LATER_MS)
        np.testing.assert_equal(astuple(replayed.matrix(variants)), astuple(paper.matrix(variants)))
        pd.testing.assert_frame_equal(*(pd.DataFrame(it.execution(variants)) for it in (replayed, paper)))
        pd.testing.assert_frame_equal(replayed.orders(), paper.orders())


def test_hourly_contracts(tmp_path):
    windows = [START_S - 3600, START_S + 3600]
    ReplayShard(tmp_path).append(0, make_log(["a"], windows, trade_rate=0))
    matrix = ReplayResults([tmp_path], Series(duration="1h")).matrix(["a"])
    assert_array_equal(matrix.pnl.ravel(), [0, NAN, 0])


def test_the_quick_generator_gives_what_the_real_path_would(home):
    variants = variant_ids(3)
    ReplayShard(home.cache / "shard").append(0, make_log(variants, 288, edge=0.04))
    real = ReplayResults([home.cache / "shard"], Series())
    with Database(home) as db:
        quick = ForwardResults(db, home, Series(), fill_results(db, home, variants, 1, edge=0.04))
        assert_allclose(quick.matrix(variants).pnl, real.matrix(variants).pnl, rtol=1e-6)
        sums = quick.execution(variants), real.execution(variants)
    assert_allclose(*([it[name] for name in SUMS] for it in sums), atol=1e-3)
