"""The real `papergate run` at ten times the venue's 540 frames a second, through two real sockets.

    python tests/benchmarks/load.py [--seconds 60] [--times 10]

200 variants trade (with 600 latency shadows), and a report is due every 5 s. The sandbox runs in real time on
the same machine, so leave that machine alone. It takes the given time and about 90 s more.
Exits 1 unless the recording holds every change and trade of the sandbox's own tape, has no gap, paper trading
never paused, and `papergate verify` agrees.
"""

import argparse
import multiprocessing
import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from papergate.engine.events import Kind
from papergate.service.clock import Clock
from papergate.service.collectors.health import read_health
from papergate.service.sandbox.server import run
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.storage.database import Database, ForwardLog, Verdicts
from support.recorder import START, audit
from support.service import TWO_HUNDRED_VARIANTS, Service

LEAD_IN_S = 60  # for the service to start, and its variants to join before the window does
FRAMES_A_WINDOW = 540 * 300


def venue(density, clock, urls):
    run(SyntheticMarket(density=density), clock, on_ready=urls.put)


def play(folder, density, seconds):
    """Gives the stopped service, and what it did in that time."""
    clock = Clock(1, (START - LEAD_IN_S) * 1000, int(time.time() * 1000))
    context = multiprocessing.get_context("spawn")
    urls = context.Queue()
    sandbox = context.Process(target=venue, args=(density, clock, urls), daemon=True)
    sandbox.start()

    def sample_at(second):
        time.sleep(max(START + second - clock.now_ms() / 1000, 0))
        health, children = read_health(service.home), service.children()
        cpu_s = [sum(children[name].cpu_times()[:2]) for name in ("recorder", "paper")]
        megabytes = [round(children[name].memory_info().rss / 1e6) for name in ("recorder", "paper")]
        return np.array([health.now_ms / 1000, health.feeds["market"].frames, *cpu_s]), megabytes

    with Service(
        folder / "home", urls.get(), folder / "log", TWO_HUNDRED_VARIANTS.format(report="5s")
    ) as service:
        (before, _), (after, megabytes) = sample_at(0), sample_at(seconds)
        tail = service.recordings.tail(service.recordings.end_seq())

        def has_all():
            rows = tail.read().rows
            return (rows["venue_ms"][rows["kind"] == Kind.LEVEL] > (START + seconds + 1) * 1000).any()

        service.until(has_all)  # what is still under way is not lost
    sandbox.terminate()
    spent = after - before
    return service, spent[1:] / spent[0], megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, choices=range(45, 301), metavar="45..300")
    parser.add_argument("--times", type=float, default=10, help="the venue's average rate")
    options = parser.parse_args()
    density, end_s = int(options.times * FRAMES_A_WINDOW), START + options.seconds
    with tempfile.TemporaryDirectory() as folder:
        service, (frames, recorder_cpu, paper_cpu), megabytes = play(Path(folder), density, options.seconds)
        truth = SyntheticMarket(density=density).window(START)
        truth = truth[truth.rows["venue_ms"] < (end_s + 10) * 1000]
        at_s = truth.rows["venue_ms"] // 1000
        sent = np.isin(truth.rows["kind"], (Kind.LEVEL, Kind.TRADE)) & (at_s >= START) & (at_s < end_s)
        found = audit(service.recordings.window(START), truth, START, end_s)
        with Database(service.home) as db:
            log, reports = ForwardLog(db), Verdicts(db).reports()
            runs, orders = log.runs(), log.orders()
            first_seq = service.recordings.seq_at(START * 1000)
            marks = [mark.kind for it in runs for mark in log.marks(it.id) if mark.seq >= first_seq]
        verified = service.command("verify")
        print(*re.findall(r".* (?:ERROR|WARNING (?!Daily)).*", service.log.read_text()), sep="\n")
    delays_ms = np.percentile([order.delay_ms for order in orders] or [np.nan], [50, 99, 100])
    traders = len({order.variant for order in orders})
    reported = sum(START * 1000 <= it.time_ms < end_s * 1000 for it in reports)
    table = {
        "book changes and trades sent a second": round(sent.sum() / options.seconds),
        "frames received a second, on both sockets": round(frames),
        "changes, trades lost; wrong levels; gaps": (
            found.lost_changes,
            found.lost_trades,
            found.wrong_levels,
            found.gaps,
        ),
        "variants that traded; orders; fills": (traders, verified["orders"], verified["fills"]),
        "paper: pauses; restarts": (marks.count("pause"), len(runs) - 1),
        "ms from receipt to order: median, 99%, most": delays_ms.round().tolist(),
        "reports made meanwhile": reported,
        "share of a core: recorder, paper": f"{recorder_cpu:.0%}, {paper_cpu:.0%}",
        "MB: recorder, paper": megabytes,
    }
    for name, value in table.items():
        print(f"{name:46} {value}")
    is_whole = found.is_faithful and not found.gaps and not found.unknown_ms
    return 0 if is_whole and traders == 200 and reported and "pause" not in marks and len(runs) == 1 else 1


if __name__ == "__main__":
    sys.exit(main())
