import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from papergate.engine.errors import UserError
from papergate.engine.events import Authority
from papergate.engine.log import Log, StopRecord
from papergate.service.reports import archive, running
from papergate.service.reports.forward import forward_report
from papergate.service.reports.sections.redrawn import Redrawn
from papergate.service.reports.standings import read_standings
from papergate.storage.database import ForwardLog, Ledger, Verdicts
from papergate.storage.results import ForwardResults
from papergate.validation import cscv, deflated_sharpe
from support.logs import START_S, start_run
from support.reports import SERIES, record, register, trade


def report_of(home, db, now_ms, study="late"):
    return forward_report(home, db, study, series=SERIES, now_ms=now_ms)


def figure(report, panel, label):
    return {it.label: it.value for it in report.panel(panel).figures}[label]


def test_figures_agree_with_the_log_and_the_library(home, db):
    ids = register(db)
    Ledger(db).declare(40, "elsewhere", 0)
    record(home, 240)
    now_ms = trade(db, ids, 240, factors=(0, 2, 4))
    report = report_of(home, db, now_ms)

    log = ForwardLog(db)
    pnl = ForwardResults(db, home, SERIES, now_ms).matrix(ids).pnl
    assert (report.windows, report.variants, report.trials) == (240, 6, 46)
    assert report.shares == sum(fill.shares for fill in log.fills(ids)) / 1e6
    assert report.pnl_usd == sum(position.pnl for position in log.positions(ids)) / 1e6
    splits = cscv(pnl, 12)
    assert (report.pbo, report.fan.splits) == (splits.pbo, 924)
    assert report.fan.median == pytest.approx(np.median(splits.fan))
    assert report.dsr == pytest.approx(deflated_sharpe(pnl, 46, ids.index(report.variant)).textbook)
    checks = {check.name: check for check in report.checks}
    assert (checks["pbo"].figure, checks["dsr"].figure) == (report.pbo, pytest.approx(report.dsr_adjusted))

    orders = log.orders([report.variant])
    assert figure(report, "fills", "Fill rate") == pytest.approx(np.mean([o.filled > 0 for o in orders]))
    fills = log.fills([report.variant])
    assert figure(report, "win_rate", "Won") == pytest.approx(np.mean([fill.payout > 0 for fill in fills]))
    paid = np.mean([fill.price / 1000 for fill in fills])
    assert figure(report, "win_rate", "Price paid, with fee") == pytest.approx(paid)
    assert len(report.panel("latency").figures) == 4

    assert [p.name for s in report.sections for p in s.panels if not p.available] == ["history"]
    assert all(panel.charts for section in report.sections[:3] for panel in section.panels if panel.available)
    assert archive.latest(home, "late") == report
    assert "{" not in Path(report.html).read_text().split("</style>")[1]
    standings = read_standings(home, "late")
    assert standings.times_s[-1] == now_ms // 1000
    for column, variant in enumerate(standings.variants):
        assert (
            variant.curve_usd[-1]
            == pytest.approx(variant.pnl_usd)
            == pytest.approx(pnl[:, column].sum(), abs=1e-3)
        )
    assert Path(report.html).stat().st_size < 150_000


@pytest.mark.parametrize(
    ("windows", "shape"), [(0, (3, 2)), (1, (3, 2)), (5, (1, 1)), (30, (1, 1)), (30, (2, 1))]
)
@pytest.mark.parametrize("trade_rate", [0, 0.7])
def test_every_null_figure_has_its_reason(home, db, windows, shape, trade_rate):
    ids = register(db, shape=shape)
    now_ms = trade(db, ids, windows, trade_rate=trade_rate) if windows else START_S * 1000
    report = report_of(home, db, now_ms)
    fields = json.loads(report.model_dump_json())
    reasons = {check.name: check.reason for check in report.checks}
    assert (report.verdict, report.windows) == ("NOT_YET", windows)
    for name in ("variant", "pbo", "dsr", "dsr_adjusted", "fan", "evidence"):
        assert (fields[name] is None) == bool(reasons.get(f"{name}_figure"))
    page = Path(report.html).read_text().split("</style>")[1]
    assert not re.search(r"\b(None(?! left| of)|nan|inf)\b", page)


def test_a_study_that_was_only_replayed_has_an_empty_forward_report(home, db):
    register(db, forward=False)
    report = report_of(home, db, START_S * 1000)
    assert report.windows == 0 and "papergate run" in report.headline


def test_an_unknown_study_is_refused_with_the_known_ones(home, db):
    register(db)
    with pytest.raises(UserError, match=r"study typo: .*late"):
        report_of(home, db, 0, "typo")


def test_windows_before_registration_do_not_count(home, db):
    ids = register(db, now_ms=(START_S + 20 * 300) * 1000 + 1)
    assert report_of(home, db, trade(db, ids, 50)).windows == 29


@pytest.mark.parametrize(("entry_s", "purged"), [(1, False), (-60, True)])
def test_overlap_switches_purge_on(home, db, entry_s, purged):
    def enter(log):
        for position in log.positions:
            position.entry_ms = (position.window + entry_s) * 1000

    report = report_of(home, db, trade(db, register(db), 120, change=enter, trade_rate=1))
    assert (report.overlap.purged, report.overlap.count) == (purged, 120 * purged)
    assert ("skipped" in report.overlap.reason) != purged
    assert (figure(report, "overlap", "Windows purged in a split") > 0) == purged


def test_doubtful_evidence_is_labelled(home, db):
    def stand_in(log):
        for window in log.windows[:10]:
            window.price_source = "binance"

    ids = register(db)
    doubts = {"synthetic": True, "sampled": True, "has_trades": False, "assumed_depth": 25_000_000}
    record(home, 20, origin="sandbox", authority=Authority.CLAIMED, **doubts)
    now_ms = trade(db, ids, 24, change=stand_in)
    stop = StopRecord(variant=ids[1], time_ms=now_ms, reason="ZeroDivisionError", place="late.py:7")
    ForwardLog(db).commit(start_run(db, now_ms), 0, Log(stops=[stop]))
    report = report_of(home, db, now_ms)
    labels = {label.name: label.text for label in report.labels}
    expected = "synthetic sandbox stand_in assumed_depth sampled no_trades claimed deleted stopped"
    assert list(labels) == expected.split()
    assert report.synthetic
    assert "10 of 24" in labels["stand_in"]
    assert "25 shares" in labels["assumed_depth"]
    assert "late.py:7" in labels["stopped"]
    assert "only snapshots" in report.panel("latency").sentence
    assert "only snapshots" in {check.name: check.reason for check in report.checks}["latency"]


def test_a_window_without_a_book_is_a_gap_unless_it_was_traded(home, db):
    ids = register(db, shape=(1, 1))
    record(home, 40)
    record(home, 40, first=40, book=False)
    report = report_of(home, db, trade(db, ids, 80))
    traded_blind = len(ForwardLog(db).positions(ids, since_s=START_S + 40 * 300))
    assert 0 < traded_blind < 40
    assert report.windows == 80
    assert f"results for {40 + traded_blind} of the 80" in report.panel("coverage").sentence
    assert "40 of 80" in report.labels[0].text
    assert figure(report, "coverage", "Mostly without a book") == 40


def test_a_variant_that_sells_early_is_kept_out_of_the_tests_on_prices(home, db):
    def stop_out_losers(log):
        for position in log.positions:
            if position.pnl < 0:
                position.up = position.down = 0
                position.cash = position.pnl

    report = report_of(home, db, trade(db, register(db), 60, change=stop_out_losers))
    for name in ("win_rate", "permutation"):
        assert not report.panel(name).available
        assert "before the payout" in report.panel(name).sentence


def comparable(report):
    """All but what a later time, or a reused test, may change."""
    varying = {"reality", "permutation", "win_rate", "bootstrap", "pbo", "history"}
    panels = [p for section in report.sections for p in section.panels if p.name not in varying]
    return report.model_dump(exclude={"sections", "html", "created_ms"}), panels


def afresh(home, db, now_ms):
    shutil.rmtree(home.cache / "reports")
    return report_of(home, db, now_ms)


@pytest.mark.slow
@pytest.mark.parametrize("exact_windows", [20_000, 100])
def test_a_refresh_equals_starting_afresh(home, db, monkeypatch, exact_windows):
    monkeypatch.setattr(running, "_BLOCK_S", 3600)
    monkeypatch.setattr("papergate.service.reports.sample.EXACT_WINDOWS", exact_windows)
    ids = register(db, shape=(2, 1), criteria={})
    record(home, 1900)
    trade(db, ids, 500, edge=0.05)
    first = report_of(home, db, trade(db, ids, 828, first=900, edge=0.05))
    now_ms = trade(db, ids, 12, first=1728, edge=0.05)

    days_read, add_day = [], running.Running.add_day
    monkeypatch.setattr(running.Running, "add_day", lambda *args: (days_read.append(args[1]), add_day(*args)))
    refreshed = report_of(home, db, now_ms)
    assert len(days_read) == 3
    assert refreshed.windows == first.windows + 12
    assert refreshed.evidence != first.evidence
    for name in ("reality", "permutation", "win_rate", "bootstrap", "pbo"):
        assert "with 1,328 windows" in refreshed.panel(name).sentence

    cold = afresh(home, db, now_ms + 1)
    assert "As worked out" not in cold.model_dump_json()
    assert comparable(refreshed) == comparable(cold)


@pytest.mark.slow
def test_a_late_payout_or_a_damaged_cache_changes_nothing_but_the_time_taken(home, db):
    def unsettle(log):
        for position in log.positions:
            position.settled, position.pnl = False, position.cash

    ids = register(db, shape=(2, 1))
    trade(db, ids, 20, change=unsettle)
    now_ms = trade(db, ids, 20, first=4 * 288)
    worst = report_of(home, db, now_ms)
    trade(db, ids, 20)
    settled = report_of(home, db, now_ms + 1)
    assert settled.pnl_usd > worst.pnl_usd
    assert comparable(settled) == comparable(afresh(home, db, now_ms + 2))
    for path in sorted((home.cache / "reports" / "late").iterdir()):
        path.write_bytes(path.read_bytes()[:9])
        assert comparable(report_of(home, db, now_ms + 3)) == comparable(settled)


def test_redrawn_tests_are_not_reused_once_the_log_has_grown(home, db):
    ids = register(db, shape=(2, 1))
    report_of(home, db, trade(db, ids, 100))
    assert isinstance(running.recall(home.cache / "reports" / "late" / "redrawn"), Redrawn)
    assert "As worked out" not in report_of(home, db, trade(db, ids, 1, first=100)).model_dump_json()


def test_old_reports_thin_out_and_their_figures_stay(home, db):
    register(db)
    hour_ms = 3_600_000
    times_ms = [START_S * 1000 + hours * hour_ms for hours in (0, 1, 2, 25, 26, 24 * 5)]
    pages = [Path(report_of(home, db, time_ms).html) for time_ms in times_ms]
    assert [page.exists() for page in pages] == [True, False, False, True, False, True]
    assert len(archive.stored(home, "late")) == 3
    history = Verdicts(db).reports("late")
    assert [(it.path is not None, it.figures["trials"]) for it in history[::-1]] == [
        (p.exists(), 6) for p in pages
    ]


@pytest.mark.slow
def test_a_stand_in_at_start_up_is_no_change_of_terms(home, db):
    def stand_in(log):
        log.windows[0].price_source = "binance"

    record(home, 320)
    report = report_of(home, db, trade(db, register(db, shape=(1, 1)), 320, change=stand_in))
    assert [row[2] for row in report.panel("terms").table.rows] == ["chainlink"]


def test_refused_orders_are_explained_with_their_cure(home, db):
    def refuse(log):
        log.fills.clear()
        log.positions.clear()
        for order in log.orders:
            order.status, order.reason, order.filled = "refused", "max_loss", 0

    report = report_of(home, db, trade(db, register(db), 12, change=refuse))
    assert "more than max_loss_usd" in {label.name: label.text for label in report.labels}["refused"]
