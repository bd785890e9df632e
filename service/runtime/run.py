"""`papergate run`."""

import logging
from contextlib import suppress
from typing import Final

from ...engine.errors import UserError
from ...storage.home import Home
from .. import alerts
from ..reports.archive import latest
from ..studies.plan import forward_plans
from ..workspace import Workspace
from .child import stop_on_signals
from .dashboard import place_dashboard
from .enrolment import Enrolment
from .lookout import Lookout
from .outbox import Outbox
from .supervisor import Supervisor, sole_instance

_REFUSAL: Final = "refusal"

logger = logging.getLogger("papergate")


def run(home: Home) -> None:
    try:
        _run(Workspace.open(home.root))
    except (UserError, OSError) as error:
        with suppress(UserError, OSError):  # the first error is the one to show
            _tell_refusal(home, str(error))
        raise


def _tell_refusal(home: Home, cause: str) -> None:
    """After a reboot nobody reads the message. A second instance says nothing, since the first is well."""
    if channels := alerts.channels(home):
        with sole_instance(home):
            outbox = Outbox(home, channels)
            if outbox.told(_REFUSAL) != cause:
                outbox.note({_REFUSAL: cause}, "papergate cannot start, so nothing is recorded", cause)
            for position in range(len(channels)):
                outbox.deliver(position)


def _run(space: Workspace) -> None:
    home, config = space.home, space.config
    plans = forward_plans(home, config)
    clock = space.clock()
    channels = alerts.channels(home)
    with sole_instance(home), stop_on_signals() as stop:
        config, url = place_dashboard(config)
        space = Workspace(home, config)
        outbox = Outbox(home, channels, "(sandbox) " if config.market.sandbox else "")
        enrolment = Enrolment(space, plans, clock, stop)
        outbox.note(
            {_REFUSAL: ""}, "papergate has started again" if outbox.told(_REFUSAL) else "", "It records."
        )
        logger.info("Recording into %s. The dashboard is at %s", home.root, url)
        for plan in plans:
            logger.info("Paper-trading %s: %d variants.", plan.name, len(plan.specs))
        if not home.config.exists():
            logger.info("These are the starter studies. `papergate init` sets up one of your own.")
        supervisor = Supervisor(space, plans, clock, lambda study: announce(space, study))
        # A workspace of its own, since the threads would race to open one database.
        with Lookout(Workspace(home, config), outbox, supervisor.troubles).watching():
            supervisor.serve(stop.is_set, enrolment.is_done)


def announce(space: Workspace, study: str) -> None:
    if report := latest(space.home, study):
        logger.info("%s: %s. %s %s", study, report.verdict, report.headline, report.html)
