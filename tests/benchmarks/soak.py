"""The recorder beside a faulty sandbox, for days of virtual time.

    python tests/benchmarks/soak.py --days 30                  # 1% of real density; hours of CPU
    python tests/benchmarks/soak.py --days 0.25 --density 160000

Both run in this process, over loopback sockets, on a loop that skips idle time. The memory shown therefore
includes the sandbox's. Batches are written once a second, without fsync.
Every fault strikes at its usual chance, and the recorder's system clock is stepped.
Exits 1 unless memory is flat and under 500 MB, every window is settled or explained, and each audited window
holds nothing that the sandbox did not send.
"""

import argparse
import logging
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil

from papergate.engine.notes import Gap
from papergate.service.sandbox.faults import Faults
from papergate.service.sandbox.synthetic import SyntheticMarket
from support.recorder import KEYS, START, play

MAX_MB = 500
MAX_GROWTH = 1.15  # of the last quarter's median over the second's
PAYOUT_GRACE_S = 1_200
AUDITED_WINDOWS = 24


def soak(folder, days, density, seed, beside=None):
    """`await beside(rig)` runs after each simulated five minutes: the place to feed a paper engine."""
    windows, memory_mb = round(days * 288), []

    async def script(rig):
        async with rig.recording(clock=rig.faults.stepped(rig.clock), keys=KEYS):
            for done in range(1, windows + 1):
                await rig.until(done * 300)
                if beside:
                    await beside(rig)
                memory_mb.append(psutil.Process().memory_info().rss / 1e6)
                if done % max(windows // 20, 1) == 0:
                    print(
                        f"day {done / 288:6.2f} {memory_mb[-1]:5.0f} MB {time.process_time():6.0f} CPU s",
                        flush=True,
                    )
            await rig.until(windows * 300 + 20)

    rig = play(
        folder, script, faults=Faults.usual(seed), source=SyntheticMarket(seed, density=density), health_s=60
    )
    return rig, [START + 300 * number for number in range(windows)], memory_mb


def fates(rig, windows):
    """What became of each window. Those in capitals are failures."""
    held = {info.start_s: info for info in rig.recordings.catalog()}
    gaps = [
        (note.since_ms, int(events.rows["recv_ms"][at]))
        for events in map(rig.recordings.read, rig.recordings.slots())
        for at, note in events.noted()
        if isinstance(note, Gap) and note.source in ("gamma", "recorder")
    ]
    for window in windows:
        info, truth = held.get(window), rig.venue.catalog.listing(window)
        if info is None:
            is_marked = any(since <= (window + 300) * 1000 and at >= window * 1000 for since, at in gaps)
            yield "not recorded, marked by a gap" if is_marked else "MISSING"
        elif info.payout:
            yield "settled" if (info.payout.up, info.payout.down) == truth.payout else "WRONG PAYOUT"
        else:
            is_due = truth.resolved(rig.clock.now_ms() - PAYOUT_GRACE_S * 1000)
            yield "UNSETTLED" if is_due else "payout not out yet, or only just"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=30)
    parser.add_argument("--density", type=int, default=1_600, help="book changes a window")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        rig, windows, memory_mb = soak(Path(folder), options.days, options.density, options.seed)
        outcome, health = Counter(fates(rig, windows)), rig.health()
        infos = [info for info in rig.recordings.catalog() if info.start_s in windows]
        audits = [rig.audit(info.start_s) for info in infos[:: max(len(infos) // AUDITED_WINDOWS, 1)]]
        disk_mb = sum(file.stat().st_size for file in rig.home.recordings.rglob("*.parquet")) / 1e6
    quarter = max(len(memory_mb) // 4, 1)
    early_mb, late_mb = median(memory_mb[quarter : 2 * quarter]), median(memory_mb[-quarter:])
    known_ms = sum(300_000 - info.unknown_ms for info in infos)
    untrue = sum(each.wrong_levels + each.extra_trades for each in audits)
    table = {
        "windows": dict(outcome),
        "faults": len(rig.faults.log),
        "frames, reconnects, failovers, gaps": (
            health.frames,
            health.reconnects,
            health.failovers,
            health.gaps,
        ),
        "book known": f"{known_ms / (300_000 * len(windows)):.2%}",
        f"in {len(audits)} audited windows: changes shown": sum(each.changes for each in audits),
        "  changes, trades missing outside gaps": (
            sum(each.lost_changes for each in audits),
            sum(each.lost_trades for each in audits),
        ),
        "  wrong levels and doubled trades": untrue,
        "MB: second quarter, last, peak": f"{early_mb:.0f}, {late_mb:.0f}, {max(memory_mb):.0f}",
        "MB on disk a window": f"{disk_mb / len(windows):.3f}",
    }
    for name, value in table.items():
        print(f"{name:44} {value}")
    is_flat = late_mb <= early_mb * MAX_GROWTH and max(memory_mb) < MAX_MB
    return 0 if is_flat and not untrue and not any(fate.isupper() for fate in outcome) else 1


if __name__ == "__main__":
    sys.exit(main())
