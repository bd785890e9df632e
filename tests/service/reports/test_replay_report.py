from papergate.service.reports import archive
from papergate.service.reports.replay import replay_report
from papergate.storage.database import Holdouts, Verdicts
from papergate.storage.results import ReplayResults, ReplayShard
from support.logs import START_S, make_log, window_starts
from support.reports import SERIES, record, register, shadows_of

NOW_MS = (START_S + 30 * 86_400) * 1000


def replayed(folder, log):
    ReplayShard(folder).append(0, log)
    return ReplayResults([folder], SERIES)


def test_a_strong_replay_recommends_paper_and_never_goes(home, db, tmp_path):
    ids, asked = register(db, shape=(2, 1), forward=False), []
    record(home, 600, origin="imported")
    log = make_log(ids, 600, edge=0.28, trade_rate=0.8)

    def shadows(variant):
        asked.append(variant)
        return replayed(tmp_path / "shadows", shadows_of(log))

    results = replayed(tmp_path / "replay", log)
    report = replay_report(home, db, "late", results, series=SERIES, now_ms=NOW_MS, shadows=shadows)
    assert (report.verdict, report.recommend_paper, report.venue) == ("NOT_YET", True, None)
    assert asked == [report.variant]
    assert len(report.panel("latency").figures) == 4
    assert [label.name for label in report.labels] == ["replay", "imported"]
    assert Verdicts(db).gos() == []
    assert (archive.latest(home, "late", "replay"), archive.latest(home, "late")) == (report, None)


def test_a_losing_replay_is_rejected(home, db, tmp_path):
    ids = register(db, shape=(2, 1), forward=False)
    results = replayed(tmp_path, make_log(ids, 600, edge=-0.2, trade_rate=0.8))
    report = replay_report(home, db, "late", results, series=SERIES, now_ms=NOW_MS)
    assert report.verdict == "NO_GO"
    assert not report.panel("latency").available


def test_a_holdout_report_is_of_its_one_candidate_and_shows_the_touch(home, db, tmp_path):
    ids = register(db, forward=False, recorded=window_starts(200), holdout_share=0.25)
    holdout = Holdouts(db).open("late", ids[2], NOW_MS)
    Holdouts(db).note("late", ids[2], NOW_MS, "result", {})
    results = replayed(tmp_path, make_log(ids[2:3], list(holdout.windows)))
    report = replay_report(home, db, "late", results, series=SERIES, now_ms=NOW_MS, kind="holdout")
    assert (report.variant, report.variants, report.windows, report.trials) == (ids[2], 1, 50, 6)
    assert {"holdout", "holdout_touched"} <= {label.name for label in report.labels}
    assert "spent" in report.panel("trials").sentence
    assert report.variant_name == "after_s=190 min_cents=70"
    assert "touched once" in {label.name: label.text for label in report.labels}["holdout_touched"]
