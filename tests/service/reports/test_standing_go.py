import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from papergate.engine.notes import Fee
from papergate.service.reports import archive
from papergate.service.reports.forward import current_verdict, forward_report
from papergate.storage.database import Ledger, Verdicts
from support.reports import SERIES, record, register, report_apart, trade

WINDOWS = 560
EDGE = {"edge": 0.28, "trade_rate": 0.8}


def verdict(home, db, now_ms, study="late"):
    return current_verdict(home, db, study, series=SERIES, now_ms=now_ms)


@pytest.fixture
def ids(db):
    return register(db, shape=(2, 1))


@pytest.fixture
def go_ms(home, db, ids):
    record(home, WINDOWS)
    now_ms = trade(db, ids, WINDOWS, **EDGE)
    assert verdict(home, db, now_ms).verdict == "GO"
    return now_ms


def test_a_go_is_stored_once_and_the_report_agrees_with_the_bare_verdict(home, db, go_ms):
    bare, report = verdict(home, db, go_ms), forward_report(home, db, "late", series=SERIES, now_ms=go_ms)
    assert bare.model_dump() == report.model_dump(include=set(type(bare).model_fields))
    assert [(go.variant, go.venue) for go in Verdicts(db).gos()] == [(report.variant, "venue")]
    assert report.venue == "venue"


@pytest.mark.slow
def test_a_silent_day_revokes_it_and_old_evidence_does_not_bring_it_back(home, db, ids, go_ms):
    later = verdict(home, db, go_ms + 86_400_000)
    assert (later.verdict, later.venue) == ("NOT_YET", None)
    assert "a day passed" in Verdicts(db).gos()[0].reason
    now_ms = trade(db, ids, 24, first=WINDOWS + 288, **EDGE)
    report = forward_report(home, db, "late", series=SERIES, now_ms=now_ms)
    assert (report.verdict, Verdicts(db).standing()) == ("NOT_YET", [])
    assert "since it had to start again" in report.panel("evidence").sentence
    assert "a day passed" in report.panel("gos").table.rows[0][-1]


@pytest.mark.slow
def test_a_higher_fee_revokes_it(home, db, ids, go_ms):
    record(home, 3, first=WINDOWS, fee=Fee(0.5))
    assert "the fee rose" in verdict(home, db, trade(db, ids, 3, first=WINDOWS, **EDGE)).headline


@pytest.mark.slow
@pytest.mark.parametrize(("windows", "expected"), [(12, "GO"), (290, "NOT_YET")])
def test_only_a_lasting_change_of_price_feed_revokes_it(home, db, ids, go_ms, windows, expected):
    def stand_in(log):
        for window in log.windows:
            window.price_source = "binance"

    record(home, windows, first=WINDOWS)
    now_ms = trade(db, ids, windows, first=WINDOWS, change=stand_in, **EDGE)
    assert verdict(home, db, now_ms).verdict == expected


@pytest.mark.slow
def test_a_renamed_study_keeps_its_go_and_its_revocation(home, db, ids, go_ms):
    register(db, "renamed", shape=(2, 1), ids=ids, now_ms=go_ms)
    Ledger(db).retire_others(["renamed"])
    assert verdict(home, db, go_ms).verdict == "NOT_YET"
    assert verdict(home, db, go_ms, "renamed").verdict == "GO"
    Verdicts(db).revoke(Verdicts(db).standing()[0].variant, go_ms, "live fell short of paper")
    register(db, "again", shape=(2, 1), ids=ids, now_ms=go_ms)
    assert verdict(home, db, go_ms + 1, "again").verdict == "NOT_YET"


@pytest.mark.slow
def test_loosened_criteria_give_no_go_on_old_windows(home, db):
    ids = register(db, shape=(2, 1), criteria={"min_days": 30})
    now_ms = trade(db, ids, WINDOWS, **EDGE)
    register(db, shape=(2, 1), now_ms=now_ms)
    assert verdict(home, db, now_ms).verdict == "NOT_YET"


@pytest.mark.slow
def test_no_go_is_given_without_a_profit_at_double_latency(home, db, ids):
    def lose_when_slow(log):
        for position in log.positions:
            if position.variant.endswith("@2x"):
                position.pnl = -1

    now_ms = trade(db, ids, WINDOWS, factors=(0, 2, 4), change=lose_when_slow, **EDGE)
    assert "double latency" in verdict(home, db, now_ms).headline


@pytest.mark.slow
@pytest.mark.parametrize(("fact", "origin"), [("sandbox", "venue"), ("venue", "sandbox")])
def test_any_sign_of_the_sandbox_keeps_a_go_there(home, db, ids, fact, origin):
    Ledger(db).set_fact("venue", fact)
    record(home, 1, origin=origin)
    decision = verdict(home, db, trade(db, ids, WINDOWS, **EDGE))
    assert (decision.verdict, decision.venue) == ("GO", "sandbox")


@pytest.mark.slow
def test_reports_from_several_processes_at_once_give_one_go(home, db, ids):
    record(home, 4 * 288)
    now_ms = trade(db, ids, 4 * 288, **EDGE)
    with ProcessPoolExecutor(3, get_context("spawn")) as pool:
        reports = list(pool.map(report_apart, [home] * 6, range(now_ms, now_ms + 6)))
    assert {(report.verdict, report.evidence) for report in reports} == {("GO", reports[0].evidence)}
    assert len(Verdicts(db).gos()) == 1
    assert [archive.load(path) for path in archive.stored(home, "late")] == reports


def delete_oldest_recordings(home):
    shutil.rmtree(min(home.recordings.iterdir()))
    shutil.rmtree(home.cache)


@pytest.mark.parametrize(("was_reported", "words"), [(True, "the fee rose"), (False, "were deleted")])
def test_deleting_the_recordings_from_before_a_higher_fee_gives_no_go(home, db, ids, was_reported, words):
    record(home, WINDOWS - 60)
    record(home, 60, first=WINDOWS - 60, fee=Fee(0.5))
    now_ms = trade(db, ids, WINDOWS, **EDGE)
    if was_reported:
        assert verdict(home, db, now_ms).verdict == "NOT_YET"
    delete_oldest_recordings(home)
    for _ in range(2):
        later = forward_report(home, db, "late", series=SERIES, now_ms=now_ms)
        assert later.verdict == "NOT_YET" and words in str(later.checks)


@pytest.mark.slow
def test_a_go_outlasts_the_deletion_of_old_recordings(home, db, ids, go_ms):
    record(home, 3, first=WINDOWS)
    now_ms = trade(db, ids, 3, first=WINDOWS, **EDGE)
    delete_oldest_recordings(home)
    assert verdict(home, db, now_ms).verdict == "GO"
