"""The recorder and paper trading beside a faulty sandbox, for days of virtual time.

    python tests/benchmarks/soak.py --days 30    # at 1% of real density; 100 minutes of CPU

Recorder and sandbox run in this process, over loopback sockets, on a loop that skips idle time, so their
memory is shown together. Batches are written once a second, without fsync. Every fault strikes at its usual
chance, and the recorder's system clock is stepped. After every five simulated minutes, a second process
trades what was recorded and commits it to SQLite.

Exits 1 unless both processes' memory is flat and under 500 MB, every window is settled or explained, each
audited window holds nothing that the sandbox did not send and lacks no trade, every position in a paid window
is settled, and `verify` agrees. A change counts as missing if a later one to its level overtook it.
"""

import argparse
import logging
import multiprocessing
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil

from papergate.service.clock import Clock
from papergate.service.paper.trader import PaperTrader
from papergate.service.runtime.supervisor import enrol
from papergate.service.sandbox.faults import Faults
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.service.studies.plan import forward_plans
from papergate.service.workspace import Workspace
from support.recorder import KEYS, START, play
from support.soak import conclude, judge_log, judge_memory, judge_recordings


def soak(folder, options):
    """The rig, and the memory of each process after each window."""
    windows, recorder_mb, paper_mb = round(options.days * 288), [], []
    context = multiprocessing.get_context("spawn")
    pipe, theirs = context.Pipe()
    context.Process(target=paper, args=(folder, theirs), daemon=True).start()
    theirs.close()

    def trade():
        pipe.send(True)
        return pipe.recv()

    async def script(rig):
        async with rig.recording(clock=rig.faults.stepped(rig.clock), keys=KEYS):
            for done in range(1, windows + 1):
                await rig.until(done * 300)
                paper_mb.append(trade())
                recorder_mb.append(psutil.Process().memory_info().rss / 1e6)
                if done % max(windows // 30, 1) == 0:
                    memory = f"{recorder_mb[-1]:5.0f} MB, paper {paper_mb[-1]:.0f} MB"
                    print(f"day {done / 288:6.2f} {memory} {time.process_time():6.0f} CPU s", flush=True)
            await rig.until(windows * 300 + 20)

    market = SyntheticMarket(options.seed, density=options.density)
    rig = play(folder, script, faults=Faults.usual(options.seed), source=market, health_s=60)
    trade()
    pipe.send(False)
    return rig, recorder_mb, paper_mb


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=30)
    parser.add_argument("--density", type=int, default=1_600, help="book changes a window")
    parser.add_argument("--strategy", default="late_favourite", help="a built-in, with its own grid")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    folder = tempfile.mkdtemp(prefix="papergate-soak-")
    print(f"The home is kept in {folder}", flush=True)
    Path(folder, "papergate.toml").write_text(f'[study.soak]\nstrategy = "{options.strategy}"\n')
    space = Workspace.open(folder)
    (plan,) = forward_plans(space.home, space.config)
    enrol(space, [plan], "sandbox", (START - 300) * 1000)
    empty_bytes = database_bytes(space)
    rig, recorder_mb, paper_mb = soak(Path(folder), options)
    variant_days = len(plan.specs) * options.days
    print(
        f"{(database_bytes(space) - empty_bytes) / 1000 / variant_days:.0f} kB of database a variant and day"
    )
    return conclude(
        [
            judge_recordings(rig, range(START, START + 300 * len(paper_mb), 300)),
            judge_log(space),
            judge_memory("recorder and sandbox", recorder_mb),
            judge_memory("paper", paper_mb),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
