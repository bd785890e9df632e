"""The soak of soak.py, with the paper engine following the journal in a process of its own.

    python tests/benchmarks/load_soak.py --days 30                  # 1% of real density; hours of CPU
    python tests/benchmarks/load_soak.py --days 0.25 --density 160000

After every five simulated minutes, paper trades what was recorded and commits it to SQLite.
Exits 1 unless both processes' memory is flat and under 500 MB, every window is settled or explained, every
position in a paid window is settled, and `verify` agrees. It also shows how fast the database grows.
"""

import argparse
import logging
import multiprocessing
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
from soak import MAX_GROWTH, MAX_MB, fates, soak

from papergate.service.clock import Clock
from papergate.service.paper.trader import PaperTrader
from papergate.service.paper.verify import verify
from papergate.service.runtime.supervisor import enrol
from papergate.service.studies.plan import forward_plans
from papergate.service.workspace import Workspace
from papergate.storage.database import ForwardLog
from support.recorder import START


def paper(folder, pipe):
    space = Workspace.open(folder)
    trader = PaperTrader(space, Clock(), threading.Event(), from_start=True)
    while pipe.recv():
        trader.trade_history(lambda seq: None)
        pipe.send(psutil.Process().memory_info().rss / 1e6)


def database_bytes(space):
    with space.db.read() as connection:
        pages, size = (connection.exec_driver_sql(f"PRAGMA page_{it}").scalar() for it in ("count", "size"))
    return pages * size


def flatness(memory_mb):
    quarter = max(len(memory_mb) // 4, 1)
    early_mb, late_mb = median(memory_mb[quarter : 2 * quarter]), median(memory_mb[-quarter:])
    is_flat = late_mb <= early_mb * MAX_GROWTH and max(memory_mb) < MAX_MB
    return is_flat, f"{early_mb:.0f}, {late_mb:.0f}, {max(memory_mb):.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=30)
    parser.add_argument("--density", type=int, default=1_600, help="book changes a window")
    parser.add_argument("--strategy", default="late_favourite", help="a built-in, with its own grid")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "papergate.toml").write_text(f'[study.soak]\nstrategy = "{options.strategy}"\n')
        space, paper_mb = Workspace.open(folder), []
        (plan,) = forward_plans(space.home, space.config)
        enrol(space, [plan], "sandbox", (START - 300) * 1000)
        empty_bytes, context = database_bytes(space), multiprocessing.get_context("spawn")
        pipe, theirs = context.Pipe()
        context.Process(target=paper, args=(folder, theirs), daemon=True).start()
        theirs.close()

        async def beside(rig):
            pipe.send(True)
            paper_mb.append(pipe.recv())

        rig, windows, recorder_mb = soak(Path(folder), options.days, options.density, 0, beside)
        pipe.send(True)
        pipe.recv()
        pipe.send(False)
        outcome, verified = Counter(fates(rig, windows)), verify(space)
        paid = {info.start_s for info in rig.recordings.catalog() if info.payout}
        accounts = ForwardLog(space.db).accounts().values()
        overdue = sum(it.window in paid for account in accounts for it in account.unsettled)
        variant_days = len(plan.specs) * options.days
        grown_kb = (database_bytes(space) - empty_bytes) / 1000
    (recorder_is_flat, recorder_text), (paper_is_flat, paper_text) = flatness(recorder_mb), flatness(paper_mb)
    table = {
        "windows": dict(outcome),
        "faults": len(rig.faults.log),
        "recorder and sandbox, MB: early, late, peak": recorder_text,
        "paper, MB: early, late, peak": paper_text,
        "variants; orders; fills; verify agrees": (
            len(plan.specs),
            verified.orders,
            verified.fills,
            verified.agree,
        ),
        "unsettled positions in paid windows": overdue,
        "a variant and day: orders; kB of database": (
            round(verified.orders / variant_days),
            round(grown_kb / variant_days),
        ),
    }
    for name, value in table.items():
        print(f"{name:46} {value}")
    is_settled = not overdue and not any(fate.isupper() for fate in outcome)
    return 0 if recorder_is_flat and paper_is_flat and is_settled and verified.agree and verified.fills else 1


if __name__ == "__main__":
    sys.exit(main())
