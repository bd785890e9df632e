"""Starts the service's processes, keeps them alive, and stops them in order."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Final

from filelock import FileLock, Timeout

from ...engine.errors import UserError
from ...storage.home import Home
from ..clock import Clock
from ..studies.plan import Plan
from ..studies.watchdog import FATAL_AFTER_S
from ..workspace import Workspace
from . import roles, systemd
from .child import Child
from .kept_alive import KeptAlive
from .schedule import ReportSchedule

RECORDER_PATIENCE_S: Final = 30.0
PAPER_PATIENCE_S: Final = FATAL_AFTER_S + 30  # its own watchdog goes first, since that names the strategy


@contextmanager
def sole_instance(home: Home) -> Generator[None]:
    home.run.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(home.service_lock).acquire(timeout=1)
    except Timeout:
        raise UserError(
            f"papergate is already running on {home.root}. Stop it, or give another --home."
        ) from None
    with held:
        yield


def refuse_other_venue(home: Home, held: str, venue: str) -> None:
    """Real and sandbox windows never share a home."""
    if held != venue:
        names = {"venue": "the real venue", "sandbox": "a sandbox"}
        raise UserError(
            f"{home.root} holds windows from {names[held]}, and cannot take any from {names[venue]}. "
            "Give another --home."
        )


def enrol(space: Workspace, plans: Sequence[Plan], venue: str, now_ms: int) -> None:
    """Make these the home's forward studies."""
    refuse_other_venue(space.home, space.ledger.fix_fact("venue", venue), venue)
    for plan in plans:
        plan.register(space.ledger, space.recordings, now_ms, forward=True)
    space.ledger.retire_others([plan.name for plan in plans])


class Supervisor:
    """Its loop touches no disk, database or network, so that none of them can stop or stall it."""

    def __init__(
        self, space: Workspace, plans: Sequence[Plan], clock: Clock, on_report: Callable[[str], None]
    ) -> None:
        home, config = space.home, space.config
        self._recorder = KeptAlive(roles.recorder, home, config, clock, patience_s=RECORDER_PATIENCE_S)
        self._paper = KeptAlive(roles.paper, home, config, clock, patience_s=PAPER_PATIENCE_S)
        self._dashboard = KeptAlive(roles.dashboard, home, config, clock)
        self._schedule = ReportSchedule(
            [(plan.name, plan.config) for plan in plans],
            clock.speed,
            lambda study: Child(roles.report, home, config, study),
            on_report,
        )

    def serve(self, done: Callable[[], bool], enrolled: Callable[[], bool] = lambda: True) -> None:
        """Record until `done`. Paper-trade and report once the plans are `enrolled`."""
        working, watchdog = [self._recorder], systemd.Watchdog()
        with ExitStack() as leaving:
            # In reverse: the recorder stops before paper, so that paper reads the last event.
            for step in (self._dashboard.stop, self._paper.stop, self._recorder.stop, self._schedule.stop):
                leaving.callback(step)
            leaving.callback(self._dashboard.ask_to_stop)
            leaving.callback(systemd.notify, "STOPPING=1")
            while not done():
                if self._paper not in working and enrolled():
                    working.append(self._paper)
                    self._schedule.start()
                for process in (*working, self._dashboard):
                    process.tend()
                watchdog.feed(process.beat_at for process in working)
                time.sleep(0.1)

    def troubles(self) -> dict[str, str]:
        """By process, a sentence on each that keeps dying."""
        found = {
            process.name: process.trouble() for process in (self._recorder, self._paper, self._dashboard)
        }
        if failing := [study for study, count in self._schedule.failures.items() if count > 1]:
            found["report"] = f"The report on {', '.join(failing)} keeps failing. The log says why."
        return {name: sentence for name, sentence in found.items() if sentence}
