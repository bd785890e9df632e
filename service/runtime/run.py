"""`papergate run`."""

import logging

from .. import alerts
from ..reports.archive import latest
from ..studies.plan import forward_plans
from ..workspace import Workspace
from .child import stop_on_signals
from .dashboard import place_dashboard
from .supervisor import enrol, serve, sole_instance

logger = logging.getLogger("papergate")


def run(space: Workspace) -> None:
    home, config = space.home, space.config
    plans = forward_plans(home, config)
    clock = space.clock()
    alerts.check_urls(home)
    with sole_instance(home), stop_on_signals() as stop:
        config, url = place_dashboard(config)
        space = Workspace(home, config)
        enrol(space, plans, config.endpoints.origin, clock.now_ms())
        logger.info("Recording into %s. The dashboard is at %s", home.root, url)
        for plan in plans:
            logger.info("Paper-trading %s: %d variants.", plan.name, len(plan.specs))
        if not home.config.exists():
            logger.info("These are the starter studies. `papergate init` sets up one of your own.")
        serve(space, plans, clock, stop.is_set, lambda study: announce(space, study))


def announce(space: Workspace, study: str) -> None:
    if report := latest(space.home, study):
        logger.info("%s: %s. %s %s", study, report.verdict, report.headline, report.html)
