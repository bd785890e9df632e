"""Starts the service's processes, restarts any that ends, and stops them in order."""

import logging
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Final

from filelock import FileLock, Timeout

from ...engine.errors import UserError
from ...storage.home import Home
from ..clock import Clock
from ..studies.plan import Plan
from ..workspace import Workspace
from . import roles
from .child import Child
from .schedule import ReportSchedule

LONGEST_BACK_OFF_S: Final = 30.0

logger = logging.getLogger("papergate")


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


def enrol(space: Workspace, plans: Sequence[Plan], venue: str, now_ms: int) -> None:
    """Make these the home's forward studies. Real and sandbox windows never share a home."""
    held = space.ledger.fix_fact("venue", venue)
    if held != venue:
        names = {"venue": "the real venue", "sandbox": "a sandbox"}
        raise UserError(
            f"{space.home.root} holds windows from {names[held]}, and cannot take any from {names[venue]}. "
            "Give another --home."
        )
    for plan in plans:
        plan.register(space.ledger, space.recordings, now_ms, forward=True)
    space.ledger.retire_others([plan.name for plan in plans])


class KeptAlive:
    """A process that is started again whenever it ends: at once, or later if it keeps ending."""

    def __init__(self, role: Callable[..., None], *arguments: Any) -> None:
        self._role, self._arguments = role, arguments
        self._back_off_s = 0.0
        self._start()

    def _start(self) -> None:
        self._child = Child(self._role, *self._arguments)
        self._started_at, self._restart_at = time.monotonic(), None

    def tend(self) -> None:
        now = time.monotonic()
        if self._restart_at is not None:
            if now >= self._restart_at:
                self._start()
        elif self._child.exit_code is not None:
            self._child.stop()
            short_lived = now - self._started_at < LONGEST_BACK_OFF_S
            self._back_off_s = min(2 * self._back_off_s + 0.25, LONGEST_BACK_OFF_S) if short_lived else 0.0
            self._restart_at = now + self._back_off_s
            logger.error(
                "The %s process ended with code %s, and restarts.", self._role.__name__, self._child.exit_code
            )

    def stop(self) -> None:
        self._child.stop()


def serve(
    space: Workspace,
    plans: Sequence[Plan],
    clock: Clock,
    done: Callable[[], bool],
    on_report: Callable[[str], None],
) -> None:
    """Record, paper-trade and report until `done`. The caller holds the home and has enrolled the plans."""
    home, config = space.home, space.config
    with ExitStack() as running:
        processes: list[KeptAlive] = []
        # They stop in reverse, so that paper reads the last event.
        for role in (roles.dashboard, roles.paper, roles.recorder):
            processes.append(process := KeptAlive(role, home, config, clock))
            running.callback(process.stop)
        schedule = ReportSchedule(
            [(plan.name, plan.config) for plan in plans],
            clock.speed,
            lambda study: Child(roles.report, home, config, study),
            on_report,
        )
        schedule.start()
        running.callback(schedule.stop)
        while not done():
            for process in processes:
                process.tend()
            time.sleep(0.1)
