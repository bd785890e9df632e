"""Enters the studies in the ledger as soon as the database answers. Recording does not wait for that."""

import logging
import threading
from collections.abc import Sequence
from typing import Final

from ...engine.errors import UserError
from ...storage.database import DatabaseUnavailable
from ..clock import Clock
from ..studies.plan import Plan
from ..workspace import Workspace
from .roles import DATABASE_RETRY_S
from .supervisor import enrol, refuse_other_venue

FIRST_ANSWER_S: Final = 5.0

logger = logging.getLogger("papergate")


class Enrolment:
    def __init__(self, space: Workspace, plans: Sequence[Plan], clock: Clock, stop: threading.Event) -> None:
        """Raises what the recordings, or a database that answers in time, have against the config."""
        self._space, self._plans, self._clock, self._stop = space, plans, clock, stop
        self._tried, self._done = threading.Event(), False
        self._refusal: Exception | None = None
        _check_recordings(space)
        threading.Thread(target=self._keep_trying, name="enrolment", daemon=True).start()
        self._tried.wait(FIRST_ANSWER_S)
        self.is_done()

    def is_done(self) -> bool:
        if self._refusal:
            raise self._refusal
        return self._done

    def _keep_trying(self) -> None:
        while not (self._done or self._refusal or self._stop.is_set()):
            try:
                enrol(self._space, self._plans, self._space.config.endpoints.origin, self._clock.now_ms())
                self._done = True
            except (DatabaseUnavailable, OSError) as error:
                if not self._tried.is_set():
                    logger.error("Recording starts, but paper trading waits for the database: %s", error)
            except Exception as error:
                self._refusal = error
            self._tried.set()
            self._stop.wait(DATABASE_RETRY_S)


def _check_recordings(space: Workspace) -> None:
    """The ledger knows the home's series and venue, but may be out of reach. The recordings know them too."""
    newest = space.recordings.newest()
    if newest is None:
        return
    if newest.rules.slug != space.series.slug(newest.start_s):
        raise UserError(
            f"{space.home.config} asks for {space.series.asset} {space.series.duration}, but this home holds "
            f"{newest.rules.slug}. Give each series a home of its own."
        )
    refuse_other_venue(space.home, newest.rules.origin, space.config.endpoints.origin)
