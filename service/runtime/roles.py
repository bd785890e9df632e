"""What each of the service's processes does. Each imports only what it needs."""

import asyncio
import os
import threading

from filelock import FileLock

from ...storage.home import Home
from ..clock import Clock
from ..config import Config


def recorder(stop: threading.Event, home: Home, config: Config, clock: Clock) -> None:
    from ..collectors.recorder import record

    async def main() -> None:
        stopping, loop = asyncio.Event(), asyncio.get_running_loop()

        def relay() -> None:
            stop.wait()
            loop.call_soon_threadsafe(stopping.set)

        threading.Thread(target=relay, daemon=True).start()
        await record(home, config.series, config.endpoints, clock, config.feeds, stopping)

    asyncio.run(main())


def paper(stop: threading.Event, home: Home, config: Config, clock: Clock) -> None:
    from ..paper.trader import PaperTrader
    from ..workspace import Workspace

    with FileLock(home.run / "paper.lock"):  # the engine of a killed service may still be on its way out
        PaperTrader(Workspace(home, config), clock, stop).follow()


def report(stop: threading.Event, home: Home, config: Config, study: str) -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # recording and trading come first
    from ..workspace import Workspace

    Workspace(home, config).report(study)


def dashboard(stop: threading.Event, home: Home, config: Config, clock: Clock) -> None:
    from ..web.server import serve

    serve(stop, home, config, clock)
