"""What a home holds and how its service is doing. Quick: it reads counts and stored figures only."""

import time

import msgspec
from filelock import FileLock, Timeout

from ..storage.database import ForwardLog, Verdicts
from ..storage.home import Home
from .collectors.health import Health, read_health
from .paper.state import PaperState, read_paper_state
from .workspace import Workspace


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
    fills: int = 0
    reports: int = 0
    trials: int = 0
    studies: list[StudyStatus] = []
    set_aside: list[str] = []
    recorder: Health | None = None
    paper: PaperState | None = None


def is_running(home: Home) -> bool:
    if not home.service_lock.exists():
        return False
    try:
        with FileLock(home.service_lock).acquire(blocking=False):
            return False
    except Timeout:
        return True


def read_status(space: Workspace) -> Status:
    home = space.home
    status = Status(home=str(home.root), synthetic=space.is_demo, running=is_running(home))
    if not any(path.exists() for path in (home.database, home.journal, home.recordings)):
        return status
    if status.running:
        status.recorder, status.paper = read_health(home), read_paper_state(home)
    status.set_aside = sorted(path.name for path in home.set_aside.glob("*"))
    _count_windows(space, status)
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
    return status


def _count_windows(space: Workspace, status: Status) -> None:
    held = [info for info in space.recordings.catalog() if info.has_book]
    recorded = [info for info in held if info.recorded]
    status.windows, status.imported = len(held), len(held) - len(recorded)
    if not recorded:
        return
    sandbox = recorded[-1].rules.origin == "sandbox"
    now_ms = max(info.last_ms for info in recorded[-3:]) if sandbox else time.time_ns() // 1_000_000
    running_s, duration_s = space.series.window_at(now_ms), space.series.duration_s
    ended = [info for info in recorded if info.start_s < running_s]
    status.unsettled = sum(info.payout is None for info in ended)
    since_s = max(recorded[0].start_s, running_s - 86_400)
    if since_s < running_s:
        known_ms = sum(duration_s * 1000 - info.unknown_ms for info in ended if info.start_s >= since_s)
        status.coverage = known_ms / 1000 / (running_s - since_s)
