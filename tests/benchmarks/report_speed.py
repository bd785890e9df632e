"""The whole scheduled report on a year of 1,000 variants, from storage to HTML, and its hourly refresh.

    python tests/benchmarks/report_speed.py [--days 365] [--variants 1000]

It needs 8 GB in the temporary folder. Set-up writes the results' day files (three latency shadows for each
variant included) and the recordings' index, as a service that had run so long would hold them. "Cold" has no
report cache. Before each refresh, 12 more windows are committed to SQL. Each report runs in a new process,
with one thread; its imports and the loading of compiled code are timed apart.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))


def set_up(root, days, variants):
    from papergate.engine.events import Authority
    from papergate.engine.rules import dated_rules
    from papergate.storage.database import Database
    from papergate.storage.home import Home
    from papergate.storage.recordings import Payout, WindowInfo, catalog, segments
    from support.logs import START_S, fill_results, window_starts
    from support.reports import SERIES, register

    home = Home(root)
    with Database(home) as db:
        ids = register(db, shape=(variants // 20, 20), criteria={})
        fill_results(db, home, ids + [f"{it}@{n}x" for it in ids for n in (0, 2, 4)], days, edge=0.01)
    for day_s in range(START_S, START_S + (days + 1) * 86_400, 86_400):
        index, folder = catalog.Index(), segments.day_folder(home, day_s * 1000)
        for start_s in window_starts(288, day_s):
            start_ms, end_ms = start_s * 1000, start_s * 1000 + 300_000
            index.windows[start_s] = WindowInfo(
                start_s=start_s,
                rules=dated_rules(SERIES, start_s, "venue", up_id="1" * 77, down_id="2" * 77),
                payout=Payout(1_000_000, 0, Authority.OFFICIAL, end_ms),
                recorded=True,
                events=160_000,
                unparsed=0,
                first_ms=start_ms,
                last_ms=end_ms,
                heard_ms=end_ms,
                rules_ms=start_ms,
                clears_ms=(start_ms,),
                holes_ms=(),
            )
        folder.mkdir(parents=True, exist_ok=True)
        catalog.save_index(home, folder, index)
    return ids, (START_S + days * 86_400) * 1000


def add_hour(root, ids, first):
    from papergate.storage.database import Database
    from papergate.storage.home import Home
    from support.reports import trade

    with Database(Home(root)) as db:
        return trade(db, ids, 12, first, factors=(0, 2, 4), edge=0.01)


def report(root, now_ms):
    import pandas  # noqa: F401 (pyarrow imports it on first use)

    from papergate.engine.series import Series
    from papergate.service.reports import page  # noqa: F401 (timed with the imports)
    from papergate.service.reports.forward import forward_report
    from papergate.storage.database import Database
    from papergate.storage.home import Home
    from papergate.validation.gate import Evidence

    Evidence.start([1.0]).extend([[0.0]])
    loading_s, wall_s = time.process_time(), time.perf_counter()
    with Database(Home(root)) as db:
        made = forward_report(Home(root), db, "late", series=Series(), now_ms=now_ms)
    cpu_s, wall_s = time.process_time() - loading_s, time.perf_counter() - wall_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return made.windows, cpu_s, wall_s, loading_s, peak_mb, Path(made.html).stat().st_size / 1000


def apart(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--variants", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        ids, now_ms = apart(set_up, root, options.days, options.variants)
        runs = {"cold": apart(report, root, now_ms)}
        for hour in range(3):
            now_ms = apart(add_hour, root, ids, options.days * 288 + 12 * hour)
            runs[f"refresh {hour + 1}" if hour else "refresh, new day"] = apart(report, root, now_ms)
    print(f"{'':17} windows  CPU s  wall s  loading s  peak MB  page kB  quicker")
    for name, (windows, cpu_s, wall_s, loading_s, peak_mb, page_kb) in runs.items():
        times = f"{cpu_s:6.2f} {wall_s:7.2f} {loading_s:10.2f}"
        print(f"{name:17} {windows:7} {times} {peak_mb:8.0f} {page_kb:8.0f} {runs['cold'][1] / cpu_s:7.1f}x")


if __name__ == "__main__":
    main()
