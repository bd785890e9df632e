import json

import numpy as np
import pytest

from papergate.engine.errors import UserError
from papergate.service.reports import archive
from papergate.service.reports.tradelog import log_report
from papergate.storage.importers.trade_logs import read_trade_logs
from support.logs import START_S
from support.needs import shared_path
from support.reports import SERIES


def report_on(path, tmp_path, **options):
    log = read_trade_logs([path], SERIES, {}, {})
    return log_report(log, now_ms=0, **{"out": tmp_path / "report.html"} | options)


def write_log(tmp_path, header, rows):
    lines = [",".join(map(str, (SERIES.slug(START_S + 300 * at), *row))) for at, row in enumerate(rows)]
    (path := tmp_path / "bot.csv").write_text("\n".join([f"slug,{header}", *lines]))
    return path


def test_a_real_log_is_reported_as_logged_and_judged_as_audited(tmp_path):
    report = report_on(shared_path("data/logs-paper-apr/v3_windows_rows.csv.gz"), tmp_path, trials=30)
    assert (report.windows, report.pnl_usd, report.shares, report.trials) == (1019, 54.6, 10_190, 31)
    assert report.audited_pnl_usd == report.variant_pnl_usd < 0
    assert "909 of 1,019" in report.panel("win_rate").sentence
    assert [label.name for label in report.labels] == ["imported", "audited", "claimed"]
    assert "entry_price" in [row[0] for row in report.panel("columns").table.rows]
    assert archive.load(tmp_path / "report.json") == report


def test_sixty_straight_wins_on_favourites_prove_nothing(tmp_path):
    rows = [("up", price, 10, "up", 0) for price in np.resize([0.96, 0.97, 0.98], 60)]
    report = report_on(write_log(tmp_path, "side,price,shares,outcome,fee", rows), tmp_path)
    assert report.dsr > 0.999
    assert report.dsr_adjusted < 0.95
    assert not report.recommend_paper
    assert report.panel("permutation").figures[0].value == pytest.approx(0.16, abs=0.06)
    assert "above that band" not in report.panel("equity").sentence


def test_a_glowing_log_earns_no_go_and_unknown_stakes_are_labelled(tmp_path):
    pnl = np.where(np.random.default_rng(0).random(2600) < 0.7, 5, -5)
    path = write_log(tmp_path, "pnl", pnl[:, None])
    report = report_on(path, tmp_path)
    assert (report.verdict, report.venue, report.recommend_paper, report.shares) == (
        "NOT_YET",
        None,
        True,
        None,
    )
    assert "unbounded" in [label.name for label in report.labels]
    states = {check.name: check.state for check in report.checks}
    assert states["shares_figure"] == states["latency"] == "unavailable" and "eligible" not in states
    assert not report_on(path, tmp_path, max_loss_usd=4).recommend_paper


def test_a_users_json_file_is_never_overwritten(tmp_path):
    (path := tmp_path / "bot.json").write_text(text := json.dumps([{"window_start": START_S, "pnl": 1}]))
    with pytest.raises(UserError, match=r"bot\.json would be overwritten"):
        report_on(path, tmp_path, out=tmp_path / "bot.html")
    assert path.read_text() == text


@pytest.mark.parametrize("options", [{"trials": -1}, {"max_loss_usd": 0}, {"max_loss_usd": float("nan")}])
def test_nonsense_options_are_refused(tmp_path, options):
    with pytest.raises(UserError):
        report_on(write_log(tmp_path, "pnl", [[1]]), tmp_path, **options)


def test_straight_wins_of_unknown_stake_prove_nothing_either(tmp_path):
    report = report_on(write_log(tmp_path, "pnl", np.resize([0.28, 0.3, 0.31], (60, 1))), tmp_path)
    assert report.evidence.log10 < 0.5 and report.dsr_adjusted < 0.8
    assert not report.panel("fees").available


def test_a_short_log_is_told_its_own_length(tmp_path):
    report = report_on(write_log(tmp_path, "pnl", [[1], [-1], [2]]), tmp_path)
    assert "there are 3" in report.panel("dsr").sentence
