import threading
import time

from papergate.service.config import StudyConfig
from papergate.service.runtime import schedule
from support.cli import wait_for


class Reporter:
    """Stands for a report's process: it ends with `exit_code` once `finished` is set."""

    def __init__(self, exit_code):
        self.finished, self.exit_code, self.stopped = threading.Event(), exit_code, False

    def wait(self, seconds):
        return self.finished.wait(seconds)

    def stop(self, grace_s):
        self.stopped = True


def scheduled(monkeypatch, exit_code, report="1s"):
    monkeypatch.setattr(schedule, "LEAST_INTERVAL_S", 0.01)
    started, reported = [], []

    def start(study):
        started.append(Reporter(exit_code))
        return started[-1]

    studies = [("a", StudyConfig(strategy="quoter", report=report))]
    reports = schedule.ReportSchedule(studies, 100, start, reported.append)
    reports.start()
    wait_for(lambda: started)
    return reports, started, reported


def test_runs_that_come_due_during_a_slow_report_do_not_pile_up(monkeypatch):
    reports, started, reported = scheduled(monkeypatch, 0)
    time.sleep(0.3)  # thirty intervals
    assert len(started) == 1
    started[0].finished.set()
    wait_for(lambda: len(started) == 2)
    assert reported == ["a"]
    reports.stop()
    assert [it.stopped for it in started] == [True, True]


def test_a_report_that_overruns_is_killed_and_tried_again(monkeypatch, caplog):
    monkeypatch.setattr(schedule, "TIME_LIMIT_S", 0.0)
    reports, started, reported = scheduled(monkeypatch, -9)
    wait_for(lambda: len(started) > 1)
    reports.stop()
    assert started[0].stopped
    assert reported == []
    assert "report on a failed" in caplog.text


def test_a_cron_study_gets_a_first_report_at_the_start(monkeypatch):
    reports, started, reported = scheduled(monkeypatch, 0, "0 0 29 2 *")
    started[0].finished.set()
    wait_for(lambda: reported)
    reports.stop()
    assert len(started) == 1
