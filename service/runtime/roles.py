"""What each of the service's processes does. Each imports only what it needs."""

import asyncio
import logging
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Final

from filelock import FileLock

from ...storage.home import Home
from ..clock import Clock
from ..collectors.health import read_health
from ..config import Config
from ..vitals import disk_is_full
from .child import beat

JOURNAL_STILL_S: Final = 120.0
THREADS: Final = 32  # name look-ups that hang must leave some for the signs of life
DATABASE_RETRY_S: Final = 2.0

logger = logging.getLogger("papergate")


def recorder(stop: threading.Event, home: Home, config: Config, clock: Clock) -> None:
    from ..collectors.recorder import record

    async def main() -> None:
        stopping, loop = asyncio.Event(), asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(THREADS))

        def relay() -> None:
            stop.wait()
            loop.call_soon_threadsafe(stopping.set)

        threading.Thread(target=relay, daemon=True).start()
        beating = asyncio.create_task(_beat_while_recording(home, config))
        await record(home, config.series, config.endpoints, clock, config.feeds, stopping)
        beating.cancel()

    asyncio.run(main())


async def _beat_while_recording(home: Home, config: Config) -> None:
    """The event loop must turn and the journal grow, as pulses make it do even when every feed is down."""
    from ...storage.recordings import Recordings

    recordings, end_seq, grew_at = Recordings(home, config.series), -1, 0.0
    while True:
        await asyncio.sleep(1)
        before, end_seq = end_seq, await asyncio.to_thread(recordings.end_seq)
        if end_seq != before or await asyncio.to_thread(_is_held_up, home):
            grew_at = time.monotonic()
        if time.monotonic() - grew_at < JOURNAL_STILL_S:
            beat()


def _is_held_up(home: Home) -> bool:
    """By what no restart cures, such as a full disk or a venue out of reach."""
    health = read_health(home)
    return disk_is_full(home) or bool(
        health and health.write_error and not health.is_stale(Clock().system_ms())
    )


def paper(stop: threading.Event, home: Home, config: Config, clock: Clock) -> None:
    from ...storage.database import DatabaseUnavailable
    from ..paper.state import PaperState, write_paper_state
    from ..paper.trader import PaperTrader
    from ..workspace import Workspace

    space, told = Workspace(home, config), False
    with FileLock(home.run / "paper.lock"):  # the engine of a killed service may still be on its way out
        while not stop.is_set():
            try:
                PaperTrader(space, clock, stop, alive=beat).follow()
            except DatabaseUnavailable as error:
                if not told:
                    logger.error("Paper trading waits for the database: %s", error)
                told = True
                write_paper_state(home, PaperState(written_system_ms=clock.system_ms(), error=str(error)))
                beat()
                stop.wait(DATABASE_RETRY_S)


def report(stop: threading.Event, home: Home, config: Config, study: str) -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # recording and trading come first
    from ..workspace import Workspace

    Workspace(home, config).report(study)


def dashboard(stop: threading.Event, home: Home, config: Config, clock: Clock) -> None:
    from ..web.server import serve

    serve(stop, home, config, clock)
