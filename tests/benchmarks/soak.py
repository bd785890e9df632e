"""The recorder and paper trading beside a faulty sandbox, for days of virtual time.

    python tests/benchmarks/soak.py --days 30                       # 1% of real density; two hours of CPU
    python tests/benchmarks/soak.py --days 0.25 --density 160000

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
from collections import Counter
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil

from papergate.engine.notes import Gap
from papergate.service.clock import Clock
from papergate.service.paper.trader import PaperTrader
from papergate.service.paper.verify import verify
from papergate.service.runtime.supervisor import enrol
from papergate.service.sandbox.faults import Faults
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.service.studies.plan import forward_plans
from papergate.service.workspace import Workspace
from papergate.storage.database import ForwardLog
from support.recorder import KEYS, START, play

MAX_MB = 500
MAX_GROWTH = 1.15  # of the last quarter's median over the second's
PAYOUT_GRACE_S = 1_200
AUDITED_WINDOWS = 24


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


def judge_memory(name, memory_mb):
    quarter = max(len(memory_mb) // 4, 1)
    early_mb, late_mb = median(memory_mb[quarter : 2 * quarter]), median(memory_mb[-quarter:])
    is_flat = late_mb <= early_mb * MAX_GROWTH and max(memory_mb) < MAX_MB
    figures = f"{early_mb:.0f}, {late_mb:.0f}, {max(memory_mb):.0f}"
    return is_flat, {f"{name}, MB: second quarter, last, peak": figures}


def judge_recordings(rig, windows):
    outcome, health = Counter(fates(rig, windows)), rig.health()
    infos = [info for info in rig.recordings.catalog() if windows[0] <= info.start_s <= windows[-1]]
    audits = [rig.audit(info.start_s) for info in infos[:: max(len(infos) // AUDITED_WINDOWS, 1)]]
    disk_mb = sum(file.stat().st_size for file in rig.home.recordings.rglob("*.parquet")) / 1e6
    known_ms = sum(300_000 - info.unknown_ms for info in infos)
    untrue = sum(each.wrong_levels + each.extra_trades for each in audits)
    lost = sum(each.lost_changes for each in audits), sum(each.lost_trades for each in audits)
    counts = health.frames, health.reconnects, health.failovers, health.gaps
    return not (untrue or lost[1] or any(fate.isupper() for fate in outcome)), {
        "windows": dict(outcome),
        "frames, reconnects, failovers, gaps": counts,
        "book known": f"{known_ms / (300_000 * len(windows)):.2%}",
        f"in {len(audits)} audited windows: changes shown": sum(each.changes for each in audits),
        "  changes, trades missing outside gaps": lost,
        "  wrong levels and doubled trades": untrue,
        "MB on disk a window": f"{disk_mb / len(windows):.3f}",
    }


def judge_log(space, variant_days, empty_bytes):
    verified = verify(space)
    paid = {info.start_s for info in space.recordings.catalog() if info.payout}
    accounts = ForwardLog(space.db).accounts().values()
    overdue = sum(it.window in paid for account in accounts for it in account.unsettled)
    grown = verified.orders, (database_bytes(space) - empty_bytes) / 1000
    return verified.agree and verified.fills and not overdue, {
        "orders, fills, verify agrees": (verified.orders, verified.fills, verified.agree),
        "unsettled positions in paid windows": overdue,
        "a variant and day: orders, kB of database": tuple(round(each / variant_days) for each in grown),
    }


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
    judged = [
        judge_recordings(rig, range(START, START + 300 * len(paper_mb), 300)),
        judge_log(space, len(plan.specs) * options.days, empty_bytes),
        judge_memory("recorder and sandbox", recorder_mb),
        judge_memory("paper", paper_mb),
    ]
    for _, table in judged:
        for name, value in table.items():
            print(f"{name:52} {value}")
    return 0 if all(passed for passed, _ in judged) else 1


if __name__ == "__main__":
    sys.exit(main())
