"""A sandbox venue in virtual time, and clients of it: plain ones and the official SDK."""

import asyncio
import functools
import json
import ssl
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from unittest.mock import patch

import httpx
from websockets.asyncio.client import connect

from papergate.engine.events import EventBuffer, Kind, Side
from papergate.engine.units import MICRO
from papergate.service.clock import Clock
from papergate.service.sandbox.faults import Faults
from papergate.service.sandbox.server import Venue, serve
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.service.sandbox.timing import sleep_until
from support.virtual_time import run, virtual_clock

START_S = 2_100_000_000  # in the future, since the SDK checks expiries against the system's clock

PRIVATE_KEY = "0x" + "11" * 32  # anyone can work it out: never give it funds
ADDRESS = "0x19e7e376e7c213b7e7e7e46cc70a5dd086daff2a"

# The SDK makes a dozen HTTP clients, and each would load every certificate again.
_one_tls_context = functools.cache(ssl.create_default_context)


async def sdk_client(url, private_key=PRIVATE_KEY, wallet=ADDRESS, **options):
    """The official SDK, with every URL on the sandbox. `wallet=None` acts for the key's deposit wallet."""
    from polymarket import AsyncSecureClient

    from papergate.service.live.client import sandbox_environment

    with patch("ssl.create_default_context", _one_tls_context):
        return await AsyncSecureClient.create(
            private_key=private_key, wallet=wallet, environment=sandbox_environment(url), **options
        )


class StillMarket(SyntheticMarket):
    """Up has 100 bid at 0.58, 30 offered at 0.60 and 100 at 0.61. At second 100, 150 trade at 0.58."""

    def window(self, start_s):
        out, start_ms = EventBuffer(), start_s * 1000
        out.add(Kind.CLEAR, start_ms - 60_000, window=start_s, last=False)
        for at_ms in range(start_ms - 60_000, self.summary(start_s).resolved_ms, 1000):
            for side, price, shares in ((Side.BID, 580, 100), (Side.ASK, 600, 30), (Side.ASK, 610, 100)):
                out.add(Kind.LEVEL, at_ms, window=start_s, side=side, price=price, size=shares * MICRO)
            if at_ms == start_ms + 100_000:
                out.add(Kind.TRADE, at_ms, window=start_s, side=Side.BID, price=580, size=150 * MICRO)
        return out.take()


def fast_clock(start_s, speed):
    return Clock(speed, start_s * 1000, int(time.time() * 1000))


def in_virtual_time(test):
    return functools.wraps(test)(lambda *args, **kwargs: run(test(*args, **kwargs)))


@dataclass
class Bench:
    """Seconds count from the start of the window `listing`."""

    venue: Venue
    http: httpx.AsyncClient
    start_s: int

    @property
    def listing(self):
        return self.venue.catalog.listing(self.start_s)

    @property
    def second(self):
        return self.venue.clock.now_ms() / 1000 - self.start_s

    @property
    def account(self):
        return self.venue.exchange.accounts[ADDRESS]

    async def until(self, second):
        await sleep_until(self.venue.clock, round((self.start_s + second) * 1000))

    def injected(self, fault):
        return [entry for entry in self.venue.faults.log if entry.fault == fault]

    async def get(self, path, **params):
        return (await self.http.get(path, params=params)).raise_for_status().json()

    @asynccontextmanager
    async def socket(self, path, *frames):
        url = self.venue.url.replace("http", "ws") + "/ws/" + path
        async with connect(url, proxy=None, max_queue=None, ping_interval=None) as socket:
            for frame in frames:
                await socket.send(frame if isinstance(frame, str) else json.dumps(frame))
            yield socket


@asynccontextmanager
async def bench(source=None, second=-30, start_s=START_S, seed=0, **chances):
    clock = virtual_clock(start_s + second)
    async with (
        serve(source or SyntheticMarket(), clock, faults=Faults(seed, chances)) as venue,
        httpx.AsyncClient(base_url=venue.url, trust_env=False, verify=False, timeout=None) as http,
    ):
        yield Bench(venue, http, start_s)


@asynccontextmanager
async def trading(source=None, second=10, wallet=ADDRESS, api_key=None, **options):
    """A bench, the SDK's client, and a list that gathers what its user socket says."""
    from polymarket.streams import UserSpec

    async with (
        bench(source or StillMarket(), second, **options) as venue,
        await sdk_client(venue.venue.url, wallet=wallet, api_key=api_key) as client,
    ):
        events, stream = [], await client.subscribe(UserSpec())

        async def gather():
            async for event in stream:
                events.append(event.payload)

        gathering = asyncio.create_task(gather())
        try:
            yield venue, client, events
        finally:
            gathering.cancel()
