"""What the sandbox costs: making windows, and serving ten times the venue's rate on two sockets.

    python tests/benchmarks/sandbox.py

The clients run in a child process and only count, so the CPU time is the server's own.
"""

import asyncio
import json
import multiprocessing
import time

from websockets.asyncio.client import connect

from papergate.service.clock import Clock
from papergate.service.sandbox.server import serve
from papergate.service.sandbox.synthetic import PLANTED_EDGE, REAL_DENSITY, SyntheticMarket

START_S = 1_798_000_200
SECONDS = 10


def count_frames(url, tokens, counts):
    async def listen(at):
        async with connect(url.replace("http", "ws") + "/ws/market", proxy=None, max_queue=None) as socket:
            await socket.send(
                json.dumps({"type": "market", "assets_ids": tokens, "custom_feature_enabled": True})
            )
            async for _ in socket:
                counts[at] += 1

    async def both():
        await asyncio.gather(listen(0), listen(1))

    asyncio.run(both())


async def serving():
    clock = Clock(1, (START_S + 5) * 1000, int(time.time() * 1000))
    context = multiprocessing.get_context("spawn")
    counts = context.RawArray("q", 2)
    async with serve(SyntheticMarket(density=10 * REAL_DENSITY), clock) as venue:
        child = context.Process(
            target=count_frames, args=(venue.url, venue.catalog.listing(START_S).tokens, counts)
        )
        child.start()
        while min(counts) < 20_000:
            await asyncio.sleep(0.1)
        before, cpu_s, wall_s = sum(counts), time.process_time(), time.monotonic()
        await asyncio.sleep(SECONDS)
        frames, cpu_s, wall_s = sum(counts) - before, time.process_time() - cpu_s, time.monotonic() - wall_s
        child.terminate()
    print(
        f"{frames / wall_s / 2:,.0f} frames a second on each of two sockets: {cpu_s / wall_s:.0%} of a core"
    )


def making():
    for label, market, count in (
        ("sampled history", SyntheticMarket(density=0, edge=PLANTED_EDGE, spot_step_s=10), 2_500),
        ("sparse live book", SyntheticMarket(), 250),
        ("real density", SyntheticMarket(density=REAL_DENSITY), 10),
        ("ten times that", SyntheticMarket(density=10 * REAL_DENSITY), 2),
    ):
        began_s = time.process_time()
        events = sum(map(len, market.stream(START_S, count)))
        each_ms = (time.process_time() - began_s) / count * 1000
        print(f"{label:18}{events // count:>10,} events a window{each_ms:>9.2f} ms of CPU each")


if __name__ == "__main__":
    making()
    asyncio.run(serving())
