import json
from pathlib import Path

import pytest

from papergate.engine.errors import UserError
from papergate.service.reports import archive
from papergate.service.reports.forward import forward_report
from papergate.service.reports.page import render
from support.reports import SERIES, register

HOUR_MS = 3_600_000


def test_a_year_of_hourly_reports_thins_to_the_stated_rule():
    kept = []
    for hour in range(365 * 24):
        kept.append((hour * HOUR_MS, "GO" if 1001 <= hour < 1003 else "NOT_YET"))
        for at in reversed(archive.surplus(kept, hour * HOUR_MS) if hour % 24 == 23 else []):
            del kept[at]
    hours = [time_ms // HOUR_MS for time_ms, _ in kept]
    newest, daily, weekly = range(363 * 24, 365 * 24), range(335 * 24, 365 * 24, 24), range(0, 365 * 24, 168)
    assert hours == sorted({*newest, *daily, *weekly, 1001, 1003})


@pytest.mark.parametrize("name", ["..", "../../up", "a/b", "späť <b>"])
def test_any_study_name_stays_inside_the_reports_folder(home, db, name):
    register(db, name)
    report = forward_report(home, db, name, series=SERIES, now_ms=0)
    assert Path(report.html).resolve().parent.parent == home.reports.resolve()
    assert archive.latest(home, name).study == name


@pytest.mark.parametrize(
    ("content", "cause"),
    [(json.dumps({"format": 2}), "newer"), ('{"format": 1', "damaged"), ("[]", "damaged")],
)
def test_an_unreadable_report_is_refused_by_name(tmp_path, content, cause):
    (path := tmp_path / "old.json").write_text(content)
    with pytest.raises(UserError, match=rf"old\.json .*{cause}"):
        archive.load(path)


def test_a_report_of_the_first_format_still_opens():
    report = archive.load(Path(__file__).with_name("format-1.json"))
    assert report.verdict == "NOT_YET"
    assert report.panel("plateau").charts[0].kind == "heatmap"
    assert report.headline[:8] in render(report)
