"""What a maker gains from not seeing a gap, against the same maker on a venue that goes on matching.

    python tests/benchmarks/gaps.py [--windows 400]    # a minute

Each synthetic window loses two seconds of its book, at random or from just before its largest move. Or it
loses 30 seconds from then, which are marked only at their end, as after a crash of the recorder. In the
reference the book is whole, and the `quoter` is only blind: it cancels, as it does when its feed is down.
Exits 1 if the gap flatters it by more than two standard errors.
"""

import argparse
import sys

import numpy as np
from scipy.special import ndtr

from papergate.engine.core import Engine
from papergate.engine.events import EventBuffer, Events, Kind
from papergate.engine.notes import Gap
from papergate.engine.simulation.broker import SimulatedBroker
from papergate.engine.strategies.quoter import Quoter
from papergate.engine.units import MICRO
from papergate.engine.variant import Variant
from papergate.service.sandbox.synthetic import SyntheticMarket

START, GAP_MS, CRASH_MS = 1_798_761_600, 2_000, 30_000


def largest_move_ms(market, window):
    """Of the fair price, while the quoter is at work."""
    path = market._path(window)
    times_ms, moves = (path.time_ms - path.lead_ms)[1:], np.abs(np.diff(ndtr(path.z)))
    at_work = (times_ms > window * 1000 + 5_000) & (times_ms < window * 1000 + 235_000)
    return int(times_ms[(moves * at_work).argmax()]) - 1


def with_gap(events, window, since_ms, gap_ms):
    rows, until_ms, levels, patch = events.rows, since_ms + gap_ms, {}, EventBuffer()
    of_book = np.isin(rows["kind"], (Kind.LEVEL, Kind.CLEAR, Kind.TRADE)) & (rows["recv_ms"] <= until_ms)
    for _, _, _, kind, side, _, price, size in rows[of_book].tolist():
        if kind == Kind.CLEAR:
            levels = {}
        elif kind == Kind.LEVEL:
            levels[side, price] = size
    patch.add_note(Gap("market", "cut", since_ms), until_ms if gap_ms == CRASH_MS else since_ms, window)
    patch.add(Kind.CLEAR, until_ms, window=window, last=False)
    for count, ((side, price), size) in enumerate(levels.items(), 1):
        patch.add(
            Kind.LEVEL, until_ms, window=window, side=side, price=price, size=size, last=count == len(levels)
        )
    return Events.merge([events[~(of_book & (rows["recv_ms"] >= since_ms))], patch.take()])


def blind_from(since_s, gap_ms):
    class Blind(Quoter):
        def on_tick(self, w):
            if 0 <= w.elapsed_s - since_s < gap_ms / 1000:
                w.cancel_all()
            else:
                super().on_tick(w)

    return Blind


def pnl_usd(strategy, events):
    engine = Engine([Variant("maker", strategy)], SimulatedBroker())
    engine.feed(events)
    engine.finish()
    return sum(position.pnl for position in engine.drain().positions) / MICRO


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=400)
    market, dice = SyntheticMarket(1, density=4_000), np.random.default_rng(0)
    gains = {"gap at random": [], "gap at the largest move": [], "crash at the largest move": []}
    for window in range(START, START + 300 * parser.parse_args().windows, 300):
        events = market.window(window)
        any_ms, move_ms = window * 1000 + int(dice.integers(5_000, 235_000)), largest_move_ms(market, window)
        gaps = (any_ms, GAP_MS), (move_ms, GAP_MS), (move_ms, CRASH_MS)
        for found, (since_ms, gap_ms) in zip(gains.values(), gaps, strict=True):
            real_usd = pnl_usd(blind_from(since_ms / 1000 - window, gap_ms), events)
            found.append(pnl_usd(Quoter, with_gap(events, window, since_ms, gap_ms)) - real_usd)
    is_flattered = False
    for name, found in gains.items():
        mean_usd, error_usd = np.mean(found), np.std(found) / len(found) ** 0.5
        print(f"A {name} adds {mean_usd:+.3f} ± {error_usd:.3f} dollars")
        is_flattered |= mean_usd > 2 * error_usd
    return int(is_flattered)


if __name__ == "__main__":
    sys.exit(main())
