"""Runs the service against a sandbox that takes up where the home's recordings end."""

import logging
import os
import sys
import threading
import time
import webbrowser
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager

from ...engine.errors import UserError
from ...engine.series import Series
from ...storage.home import Home
from ..clock import Clock
from ..config import read_config
from ..progress import progress_bars
from ..reports.archive import latest
from ..reports.model import Report
from ..runtime import roles
from ..runtime.child import Child, stop_on_signals
from ..runtime.dashboard import place_dashboard
from ..runtime.supervisor import Supervisor, sole_instance
from ..studies.plan import Plan, forward_plans
from ..workspace import Workspace
from .history import SEED, claim, prepare

logger = logging.getLogger("papergate")


def run_demo(home: Home, *, speed: float, windows: int | None, leave: bool) -> list[Report]:
    """With `leave`, gives each study's last report. Otherwise it opens a browser and stays until stopped."""
    claim(home)
    with sole_instance(home):
        config, url = place_dashboard(read_config(home))
        space = Workspace(home, config)
        plans = forward_plans(home, config)
        announced: dict[str, str] = {}

        def on_report(study: str) -> None:
            report = latest(home, study)
            if report and announced.get(study) != report.verdict:
                logger.info("%s (synthetic): %s %s", study, report.headline, report.html)
                if not (leave or announced):
                    logger.info("The dashboard is at %s. Ctrl-C ends the demo.", url)
                    _show(f"{url}/studies/{study}")
                announced[study] = report.verdict

        logger.info("This demo is synthetic: no real market, no real money. Its home is %s", home.root)
        with progress_bars() as progress:
            prepare(space, plans, progress)
        with stop_on_signals() as stop:
            if windows != 0:
                _play(space, plans, speed=speed, windows=windows, stop=stop, on_report=on_report)
            reports = [] if stop.is_set() else [space.report(plan.name) for plan in plans]
            if reports and not leave:
                dashboard = Child(roles.dashboard, home, config, Clock(0, space.now_ms()))
                for plan in plans:
                    on_report(plan.name)
                logger.info("The synthetic market has ended. The dashboard stays at %s until Ctrl-C.", url)
                while not stop.is_set() and not dashboard.wait(0.2):
                    pass
                dashboard.stop()
            return reports if leave else []


def _show(url: str) -> None:
    """Only on a desktop: a text browser would take over the terminal."""
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def _venue(stop: threading.Event, home: Home, series: Series, clock: Clock) -> None:
    import asyncio

    from ..sandbox.server import serve
    from ..sandbox.synthetic import PLANTED_EDGE, SyntheticMarket

    async def main() -> None:
        async with serve(SyntheticMarket(SEED, series, edge=PLANTED_EDGE), clock) as venue:
            (home.run / "sandbox.url").write_text(venue.url + "\n")
            await asyncio.to_thread(stop.wait)

    asyncio.run(main())


@contextmanager
def _sandbox(space: Workspace, clock: Clock) -> Generator[str]:
    address = space.home.run / "sandbox.url"
    address.write_text("")
    child = Child(_venue, space.home, space.series, clock)
    try:
        while not address.read_text().endswith("\n"):
            if child.wait(0.05):
                raise UserError("the sandbox venue did not start. The lines above say why.")
        yield address.read_text().strip()
    finally:
        child.stop()


def _play(
    space: Workspace,
    plans: Sequence[Plan],
    *,
    speed: float,
    windows: int | None,
    stop: threading.Event,
    on_report: Callable[[str], None],
) -> None:
    """Until `windows` new ones have been recorded and paid out, or until stopped."""
    origin_ms = space.now_ms()
    clock = Clock(speed, origin_ms, time.time_ns() // 1_000_000)
    seen, look_at = 0, 0.0

    def done() -> bool:
        nonlocal seen, look_at
        if time.monotonic() >= look_at:
            look_at = time.monotonic() + 0.5
            new = space.recordings.catalog(since_s=origin_ms // 1000)
            whole = [it for it in new if it.payout and it.has_book and it.first_ms < it.start_s * 1000]
            for info in whole[seen:]:
                logger.info("Synthetic window %s recorded and paid out.", info.rules.slug)
            seen = len(whole)
        return stop.is_set() or (windows is not None and seen >= windows)

    with _sandbox(space, clock) as url:
        market = space.config.market.model_copy(update={"sandbox": url})
        beside = Workspace(space.home, space.config.model_copy(update={"market": market}))
        Supervisor(beside, plans, clock, on_report).serve(done)
