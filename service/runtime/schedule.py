"""Regenerates each study's report on its schedule, one at a time, each in a process of its own."""

# pyright: reportMissingTypeStubs=false, reportUnknownMemberType=false

import logging
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Final

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

from ..config import StudyConfig
from .child import Child

LEAST_INTERVAL_S: Final = 5.0  # of real time, however fast a sandbox runs
TIME_LIMIT_S: Final = 1800.0

logger = logging.getLogger("papergate.reports")


class ReportSchedule:
    """Runs that were missed, or that come due while the last is still going, become one."""

    def __init__(
        self,
        studies: Sequence[tuple[str, StudyConfig]],
        speed: float,
        start_report: Callable[[str], Child],
        on_report: Callable[[str], None],
    ) -> None:
        self._start_report, self._on_report = start_report, on_report
        self._stopping = threading.Event()
        self.failures = dict.fromkeys((name for name, _ in studies), 0)  # in a row
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(1)},
            job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None},
        )
        logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)  # a skipped run is no news
        for name, study in studies:
            if study.report_interval_s:
                seconds = max(study.report_interval_s / speed, LEAST_INTERVAL_S)
                trigger = IntervalTrigger(seconds=seconds, timezone=UTC)  # pyright: ignore[reportArgumentType]
            else:
                trigger = CronTrigger.from_crontab(study.report, UTC)
            self._scheduler.add_job(self._report, trigger, [name], next_run_time=datetime.now(UTC))

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._scheduler.running:
            self._scheduler.shutdown()

    def _report(self, study: str) -> None:
        if self._stopping.is_set():
            return
        child, deadline = self._start_report(study), time.monotonic() + TIME_LIMIT_S
        while not child.wait(0.1) and not self._stopping.is_set() and time.monotonic() < deadline:
            pass
        child.stop(grace_s=0)
        if child.exit_code == 0:
            self.failures[study] = 0
            self._on_report(study)
        elif not self._stopping.is_set():
            self.failures[study] += 1
            logger.error("The report on %s failed. It is tried again on schedule; recording goes on.", study)
