"""How fast the forward log is written, summarised and read back.

    python tests/benchmarks/results.py [--days 365] [--variants 1000] [--url postgresql://...]

Needs about 2 GB of temporary disk for a year of 1,000 variants. A URL must name an empty database.
The day files are read from the page cache, as they are by a report that runs every few hours.
"""

import argparse
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from papergate.engine.series import Series
from papergate.storage.database import Database, ForwardLog
from papergate.storage.home import Home
from papergate.storage.results import ForwardResults, ReplayResults, ReplayShard
from support.logs import START_S, fill_forward, fill_results, make_log, start_run, variant_ids, window_starts


@contextmanager
def timed(work):
    cpu_s, wall_s = time.process_time(), time.perf_counter()
    yield
    cpu_s, wall_s = time.process_time() - cpu_s, time.perf_counter() - wall_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{work:<62}{cpu_s:>8.3f}{wall_s:>8.3f}{peak_mb:>9.0f}", flush=True)


def main(days, count, url, home):
    print(f"{'':<62}{'CPU s':>8}{'wall s':>8}{'peak MB':>9}")
    db, variants = Database(home, url), variant_ids(count)
    forward = ForwardLog(db)
    now_ms = fill_results(db, home, variants, days)

    def results():
        return ForwardResults(db, home, Series(), now_ms)

    with timed(f"day tokens, {days} days"):
        results().days()
    with timed(f"matrix, {days} days x {count}"):
        matrix = results().matrix(variants)
    print(f"  (the matrix itself takes {matrix.pnl.nbytes / 2**20:.0f} MB)")
    del matrix
    with timed(f"matrix, {days} days x 1"):
        results().matrix(variants[:1])
    with timed(f"execution sums, {days} days x {count}"):
        results().execution(variants)

    now_ms = fill_forward(db, variants, 0.5, now_ms // 1000)
    with timed(f"summarising half a day x {count} from SQL"):
        results().refresh()
    now_ms = fill_forward(db, variants, 12 / 288, now_ms // 1000)
    with timed("refreshing after 12 new windows"):
        results().refresh()
    with timed("the newest 50 fills of one variant"):
        forward.fills(variants[:1], newest_first=True, limit=50)
    with timed("counts and accounts"):
        forward.counts(), forward.accounts()
    log, run = make_log(variant_ids(2000), window_starts(1, now_ms // 1000), trade_rate=1), start_run(db)
    with timed("committing a window in which 2,000 variants trade"):
        forward.commit(run, 0, log)

    log, shard = make_log(variants[:200], window_starts(288, START_S)), ReplayShard(home.cache / "shard")
    with timed("appending a replayed day x 200"):
        shard.append(0, log)
    with timed("summarising it"):
        ReplayResults([shard.folder], Series()).refresh()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--variants", type=int, default=1000)
    parser.add_argument("--url")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(given.days, given.variants, given.url, Home(Path(folder)))
