"""What a home holds and how its service is doing. Quick: it reads counts and stored figures only."""

import time
from typing import Final

import msgspec

from ..storage.database import DatabaseUnavailable, ForwardLog, Verdicts
from .collectors.health import Health
from .live.halts import read_halt
from .locks import is_running, is_trading_live
from .paper.state import PaperState
from .vitals import database_problem, files_set_aside, live_problem, read_condition
from .workspace import Workspace

DAY_S: Final = 86_400


class StudyStatus(msgspec.Struct, frozen=True):
    name: str
    variants: int
    stopped: int
    verdict: str | None  # of its latest report on the forward log
    reported_ms: int | None
    html: str | None


class Status(msgspec.Struct, kw_only=True):
    home: str
    synthetic: bool = False
    running: bool = False
    windows: int = 0  # with a book, recorded or imported
    imported: int = 0
    unsettled: int = 0
    coverage: float | None = None  # share of the time with a known book, over the last day's recorded windows
    fills: int | None = 0  # this and the next two are None while the database does not answer
    reports: int | None = 0
    trials: int | None = 0
    studies: list[StudyStatus] = []
    set_aside: list[str] = []
    live: bool = False  # `papergate live` is running
    halt: str | None = None  # why live trading is halted
    problems: list[str] = []
    free_bytes: int | None = None  # this and the next two are only of a running service
    recorder: Health | None = None
    paper: PaperState | None = None


def read_status(space: Workspace) -> Status:
    home = space.home
    status = Status(home=str(home.root), synthetic=space.is_demo, running=is_running(home))
    status.live, status.halt = is_trading_live(home), read_halt(home)
    signs = home.database, home.postgres_mark, home.ledger_mark, home.journal, home.recordings
    if not any(path.exists() for path in signs):
        return status
    if status.running:
        now = read_condition(home, time.time_ns() // 1_000_000)
        status.recorder, status.paper, status.free_bytes = now.recorder, now.paper, now.free_bytes
        status.problems = list(now.problems.values())
    status.problems += filter(None, [live_problem(home)])
    status.set_aside = files_set_aside(home)
    try:
        _read_database(space, status)
    except DatabaseUnavailable as error:
        status.fills = status.reports = status.trials = None
        status.problems.append(database_problem(error))
    _count_windows(space, status)
    return status


def _read_database(space: Workspace, status: Status) -> None:
    ledger, verdicts = space.ledger, Verdicts(space.db)
    status.fills, status.trials = ForwardLog(space.db).counts().fills, ledger.trials()
    status.reports = verdicts.report_count()
    for study in ledger.studies():
        if not study.retired:
            current = [trial for trial in ledger.variants(study.name) if trial.current]
            last = next(iter(verdicts.reports(study.name, "forward", limit=1)), None)
            stopped = sum(trial.stop is not None for trial in current)
            told = (last.verdict, last.time_ms, last.path) if last else (None, None, None)
            status.studies.append(StudyStatus(study.name, len(current), stopped, *told))


def _count_windows(space: Workspace, status: Status) -> None:
    census, duration_s = space.recordings.census(), space.series.duration_s
    status.windows, status.imported = len(census.recorded) + len(census.imported), len(census.imported)
    if not len(census.recorded):
        return
    latest = space.recordings.catalog(int(census.recorded[-1]) - DAY_S - 3 * duration_s)
    recorded = [info for info in latest if info.has_book and info.recorded]
    # A sandbox's time stands still while nothing is recorded.
    sandbox_ms = [info.last_ms for info in recorded[-3:] if info.rules.origin == "sandbox"]
    running_s = space.series.window_at(max(sandbox_ms, default=time.time_ns() // 1_000_000))
    status.unsettled = int((census.unpaid < running_s).sum())
    since_s = max(int(census.recorded[0]), running_s - DAY_S)
    if since_s < running_s:
        ended = [info for info in recorded if since_s <= info.start_s < running_s]
        known_ms = sum(duration_s * 1000 - info.unknown_ms for info in ended)
        status.coverage = known_ms / 1000 / (running_s - since_s)
