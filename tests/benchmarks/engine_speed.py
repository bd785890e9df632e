"""The engine beside hftbacktest and nautilus-trader, on one stream of 160,000 events a window.

Each peer needs an environment of its own:

    uv venv -p 3.12 hft && uv pip install -p hft hftbacktest
    uv venv -p 3.12 nautilus && uv pip install -p nautilus --prerelease allow "nautilus-trader>2a0" numpy
    python tests/benchmarks/engine_speed.py --hftbacktest hft/bin/python --nautilus nautilus/bin/python

Figures are market events times variants per CPU second, the best of a few runs, with compilation left out.
Where the set-up differs it favours the peer: hftbacktest's strategy is compiled by numba, both peers always
have their data in memory, and only our stream also carries reference prices and the recorder's pulses.
nautilus-trader needs a run for each variant that is to have its own fills, so its rate is that of one run.
"""

import argparse
import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from papergate import Strategy
from papergate.engine.core import Engine
from papergate.engine.events import EventBuffer, Events, Kind, Side
from papergate.engine.rules import dated_rules
from papergate.engine.series import Series
from papergate.engine.simulation.broker import SimulatedBroker
from papergate.engine.strategies import LateFavourite, Quoter
from papergate.engine.units import MICRO, SPOT_SCALE
from papergate.engine.variant import Variant
from papergate.storage.home import Home
from papergate.storage.recordings import JournalWriter, Recordings

START, EVENTS, WINDOWS = 1_798_761_600, 160_000, 4
LATE_GRID = [
    {"after_s": after_s, "min_price": cents / 100}
    for after_s in range(180, 280, 5)
    for cents in range(52, 92, 4)
]
QUOTER_GRID = [
    {"half_spread": spread / 100, "requote": requote / 100, "until_s": until_s}
    for spread, requote, until_s in itertools.product((2, 1, 3, 4, 5), (2, 1, 3, 4), range(240, 290, 5))
]


class EveryChange(LateFavourite):
    on_book = LateFavourite.on_tick
    on_tick = Strategy.on_tick


def window_events(start):
    """As in a real burst: one level a frame, most of them near the top, and a trade in every 75 frames."""
    draw, buffer, start_ms = random.Random(start), EventBuffer(), start * 1000
    buffer.add_note(dated_rules(Series(), start, "sandbox", synthetic=True), start_ms, start)
    buffer.add(Kind.CLEAR, start_ms, venue_ms=start_ms - 20, window=start)
    frames, ask = [], 51

    def add(kind, side, cents, shares):
        frames.append((kind, side, cents * 10, shares * MICRO))

    for cents in range(1, 100):
        add(Kind.LEVEL, Side.ASK if cents >= ask else Side.BID, cents, 200)
    while len(frames) < EVENTS:
        dice, side = draw.random(), draw.choice((Side.BID, Side.ASK))
        best, outwards = (ask, 1) if side == Side.ASK else (ask - 1, -1)
        if dice < 0.004 and 3 < best < 97:
            add(Kind.TRADE, side, best, 300)
            add(Kind.LEVEL, side, best, 0)
            add(Kind.LEVEL, 1 - side, best, 100)
            ask += outwards
        elif dice < 0.0133:
            add(Kind.TRADE, side, best, draw.randint(5, 60))
        else:
            add(
                Kind.LEVEL,
                side,
                min(max(best + outwards * int(draw.expovariate(0.25)), 1), 99),
                draw.randint(20, 900),
            )
    for count, (kind, side, price, size) in enumerate(frames[:EVENTS]):
        at_ms = start_ms + count * 300_000 // EVENTS
        buffer.add(kind, at_ms, venue_ms=at_ms - 20, window=start, side=side, price=price, size=size)
    for at_ms in range(start_ms, start_ms + 300_000, 50):
        buffer.add(Kind.PULSE, at_ms)
        if at_ms % 1000 == 0:
            buffer.add(Kind.SPOT, at_ms, price=round(draw.gauss(60_000, 5) * SPOT_SCALE))
    up = MICRO * (ask > 50)
    buffer.add(Kind.PAYOUT, start_ms + 300_000, window=start, price=up, size=MICRO - up)
    return Events.merge([buffer.take()])


def run(cls, grid, batches):
    """CPU seconds and the number of orders that filled."""
    engine = Engine([Variant(str(at), cls, params) for at, params in enumerate(grid)], SimulatedBroker())
    began, filled = time.process_time(), set()
    for events in itertools.chain(batches, [None]):
        engine.finish() if events is None else engine.feed(events)
        log = engine.drain()
        assert not log.stops, log.stops
        filled.update((fill.variant, fill.window, fill.order) for fill in log.fills)
    return time.process_time() - began, len(filled)


def peer(python, job, folder, windows, grid):
    script = Path(__file__).with_name("engine_peers.py")
    command = [python, script, job, json.dumps(grid), *(folder / f"{at}.npy" for at in range(windows))]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--hftbacktest", required=True)
    parser.add_argument("--nautilus", required=True)
    options = parser.parse_args()
    windows = [window_events(START + 300 * at) for at in range(WINDOWS)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with JournalWriter(home := Home(folder / "home")) as writer:
            for at, events in enumerate(windows):
                writer.append(events)
                np.save(
                    folder / f"{at}.npy", events.rows[np.isin(events.rows["kind"], (Kind.LEVEL, Kind.TRADE))]
                )
        recordings = Recordings(home, Series())

        def disk():
            return (recordings.read(slot) for slot in recordings.slots())

        hft, nautilus, one = options.hftbacktest, options.nautilus, LATE_GRID[:1]
        jobs = [
            ("once a second, in memory", LateFavourite, one, lambda: windows, WINDOWS, hft, "hftbacktest", 9),
            ("once a second, from disk", LateFavourite, LATE_GRID, disk, WINDOWS, hft, "hftbacktest", 3),
            ("every book change", EveryChange, one, lambda: windows[:1], 1, nautilus, "nautilus-change", 3),
            (
                "every book change",
                EveryChange,
                LATE_GRID,
                lambda: windows[:1],
                1,
                nautilus,
                "nautilus-change",
                1,
            ),
            ("quoter", Quoter, QUOTER_GRID[:1], lambda: windows[:1], 1, nautilus, "nautilus-quoter", 3),
            ("quoter", Quoter, QUOTER_GRID, lambda: windows[:1], 1, nautilus, "nautilus-quoter", 1),
        ]
        run(LateFavourite, one, disk())
        print(f"{'work':26}{'variants':>9}{'ours, M/s':>11}{'peer, M/s':>11}{'times':>8}  fills")
        for title, cls, grid, batches, count, python, job, repeats in jobs:
            ours_s, ours_filled = min(run(cls, grid, batches()) for _ in range(repeats))
            peer_grid = grid if job == "hftbacktest" else grid[:1]
            peer_s, peer_filled = peer(python, job, folder, count, peer_grid)
            ours, theirs = (
                count * EVENTS * len(g) / s / 1e6 for g, s in ((grid, ours_s), (peer_grid, peer_s))
            )
            print(
                f"{title:26}{len(grid):9}{ours:11.2f}{theirs:11.2f}{ours / theirs:8.1f}"
                f"  {ours_filled / len(grid):.1f}, {job.split('-')[0]} {peer_filled / len(peer_grid):.1f}"
            )
            sys.stdout.flush()

    print("\nPaper mode: 2,000 variants, fed and drained every 50 ms. Share of one core at the venue's rate:")
    rows = windows[0].rows
    cuts = np.flatnonzero(rows["kind"] == Kind.PULSE) + 1
    batches = [windows[0][begin:end] for begin, end in itertools.pairwise((0, *cuts, len(rows)))]
    for cls, grid in ((LateFavourite, LATE_GRID), (Quoter, QUOTER_GRID), (EveryChange, LATE_GRID)):
        print(f"{cls.__name__:26}{run(cls, grid * 10, batches)[0] / 300:9.1%}", flush=True)


if __name__ == "__main__":
    main()
