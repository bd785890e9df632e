"""What `papergate live` and `papergate halt` do once the lock has opened."""

import asyncio
import importlib.util
import logging
import os
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

import msgspec
from filelock import FileLock, Timeout

from ...engine.errors import UserError
from ...storage.database import ForwardLog
from ...storage.home import Home
from .. import alerts
from ..clock import Clock
from ..collectors.venue import Http, Unreachable
from ..runtime.child import stop_on_signals
from ..sandbox.remote import sandbox_clock
from ..studies.watchdog import interrupting_hangs
from ..workspace import Workspace
from .blotter import LIVE
from .halts import read_halt
from .keys import Keys, read_keys
from .lock import Permit, sandbox_of

HALT_WAIT_S: Final = 15

logger = logging.getLogger("papergate.live")


class Halted(msgspec.Struct, frozen=True):
    reason: str
    was_running: bool
    cancelled: int | None  # by this command; None if it did not reach the venue
    working: int  # real orders that the log does not yet know to have ended


class _Region(msgspec.Struct):
    blocked: bool
    country: str = ""


@contextmanager
def _sole_trader(home: Home) -> Generator[None]:
    try:
        held = FileLock(home.live_lock).acquire(timeout=1)
    except Timeout:
        raise UserError(f"`papergate live` is already running on {home.root}. Stop it first.") from None
    with held:
        yield


def _prepare_sdk(sandbox: str | None) -> None:
    if not importlib.util.find_spec("polymarket"):
        raise UserError('live trading needs the official SDK. In the clone: pip install ".[live]"')
    if sandbox:  # it would follow the environment's proxy
        os.environ["no_proxy"] = f"{os.environ.get('no_proxy', '')},{urlsplit(sandbox).hostname}".lstrip(",")


async def check_region(permit: Permit, clock: Clock) -> None:
    try:
        async with Http(permit.endpoints, clock) as http:
            region = msgspec.json.decode(await http.get("site", "/api/geoblock") or b"", type=_Region)
    except (Unreachable, msgspec.DecodeError) as error:
        raise UserError(f"cannot learn whether this region may trade ({error}). Try again.") from None
    if region.blocked:
        raise UserError(
            f"Polymarket does not allow trading from this region ({region.country[:40]}), and its terms "
            "forbid getting round that. Paper trading still works."
        )


async def trade(
    space: Workspace, permit: Permit, keys: Keys, clock: Clock, stop: threading.Event
) -> str | None:
    """Gives the reason if it ended in a halt."""
    from .client import connect
    from .trader import LiveTrader

    async with connect(keys, permit.sandbox) as client:
        trader = LiveTrader(space, permit, client, clock)
        await trader.check_wallet()
        trader.resume()
        logger.info("%s Its wallet is %s. It begins with the next window.", permit.describe(), client.wallet)
        space.home.live_mark.touch()
        halt = await trader.run(stop)
        space.home.live_mark.unlink(missing_ok=True)
        return halt


def go_live(space: Workspace, permit: Permit, key_file: Path | None) -> str | None:
    if key_file and key_file.resolve().is_relative_to(space.home.root.resolve()):
        raise UserError("--key-file: that file lies in the home, so every backup would hold it. Move it out.")
    _prepare_sdk(permit.sandbox)
    alerts.check_urls(space.home)
    with _sole_trader(space.home):
        clock = sandbox_clock(permit.sandbox) if permit.sandbox else Clock()
        asyncio.run(check_region(permit, clock))
        if not (keys := read_keys(key_file)):
            raise UserError("there is no key to sign with. Set PAPERGATE_PRIVATE_KEY, or give --key-file.")
        with stop_on_signals() as stop, interrupting_hangs():
            return asyncio.run(trade(space, permit, keys, clock, stop))


async def cancel_everything(keys: Keys, sandbox: str | None) -> int:
    from .client import VenueError, connect

    async with connect(keys, sandbox) as client:
        try:
            return await client.cancel_all()
        except VenueError as error:
            raise UserError(f"the venue did not take the cancel: {error}") from None


def see_halt_through(space: Workspace, key_file: Path | None, *, was_running: bool) -> Halted:
    """The live process cancels its orders, and the venue those of a dead one. With a key, so does this."""
    cancelled, log = None, ForwardLog(space.db)
    if log.last_run("live") and (keys := read_keys(key_file)):
        sandbox = sandbox_of(space)
        if sandbox or space.ledger.fact("venue") == "venue":
            _prepare_sdk(sandbox)
            cancelled = asyncio.run(cancel_everything(keys, sandbox))
    until_s = time.monotonic() + HALT_WAIT_S
    while (working := sum(it.variant.endswith(LIVE) for it in log.working())) and time.monotonic() < until_s:
        time.sleep(0.2)
    return Halted(read_halt(space.home) or "", was_running, cancelled, working)
