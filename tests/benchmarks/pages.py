"""How long each page and endpoint takes on a year of 1,000 variants.

    PYTHONPATH=tests python tests/benchmarks/pages.py [--home DIR]

The home holds a year of day results with a report on them, 8,760 archive entries, a catalog of 105,120
windows, a holdout of 26,280, and a year of SQL rows for two variants, one busy and one that seldom trades.
The last three windows hold the orders of all 1,000 variants, and recordings at the venue's real density.
Making it takes a few minutes and 2 GB; `--home` keeps it for the next run.

The server is the real one, in a process of its own. CPU time is that process's, and wall time the client's.
"First" is the first request for an address, and the others are the median of five more.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import httpx
import psutil

from papergate.engine.events import EventBuffer, Kind
from papergate.engine.rules import dated_rules
from papergate.service.clock import Clock
from papergate.service.config import Config, WebConfig
from papergate.service.reports.filing import key_figures
from papergate.service.reports.forward import forward_report
from papergate.service.runtime.child import Child
from papergate.service.sandbox.synthetic import REAL_DENSITY, SyntheticMarket
from papergate.service.web.server import read_url, serve
from papergate.storage.database import Database, ForwardLog, Verdicts, tables
from papergate.storage.home import Home
from papergate.storage.recordings import JournalWriter, catalog, segments
from support.dashboard import between
from support.logs import START_S, fill_results, make_log, start_run, variant_ids, window_starts
from support.reports import SERIES, register

DAYS, DAY_S = 365, 86_400
END_S = START_S + DAYS * DAY_S
NOW_MS = (END_S + 890) * 1000
IDS = variant_ids(1000)


def catalog_a_year(home):
    """Each day's true index. Its files are empty, since only their names are read."""
    for day_s in range(START_S, END_S, DAY_S):
        folder, events = segments.day_folder(home, day_s * 1000), EventBuffer()
        folder.mkdir(parents=True)
        for window in window_starts(288, day_s):
            (folder / f"{window * 1000}-0-0-00000000.parquet").touch()
            events.add_note(dated_rules(SERIES, window, "venue"), window * 1000, window)
            events.add(Kind.CLEAR, window * 1000, window=window)
            events.add(Kind.PAYOUT, (window + 300) * 1000, window=window, price=1_000_000)
        index = catalog.summarise(events.take(), True)
        index.names = "\n".join(sorted(path.name for path in folder.iterdir()))
        catalog.save_index(home, folder, index)


def build(home):
    with JournalWriter(home) as journal:
        for events in SyntheticMarket(density=REAL_DENSITY).stream(END_S, 3):
            if len(events := between(events, END_S * 1000, NOW_MS)):
                journal.append(events)
    catalog_a_year(home)
    with Database(home) as db:
        register(
            db, shape=(40, 25), recorded=window_starts(DAYS * 288, START_S - DAYS * DAY_S), holdout_share=0.25
        )
        fill_results(db, home, IDS, DAYS)
        report = forward_report(home, db, "late", series=SERIES, now_ms=END_S * 1000)
        (filed,) = Verdicts(db).reports()
        row = {"study": "late", "kind": "forward", "verdict": "NOT_YET", "figures": key_figures(report)}
        hours = range(1, DAYS * 24)
        with db.write() as connection:
            rows = [row | {"id": filed.id + at, "time_ms": filed.time_ms - at * 3_600_000} for at in hours]
            connection.execute(tables.reports.insert(), rows)
        log, run = ForwardLog(db), start_run(db)
        for day_s in range(START_S, END_S, 5 * DAY_S):
            for variant, rate in ((IDS[0], 0.5), (IDS[1], 0.002)):
                log.commit(run, 0, make_log([variant], window_starts(5 * 288, day_s), trade_rate=rate))
        log.commit(run, 0, make_log(IDS, window_starts(3, END_S), trade_rate=0.8))
    (home.root / "built").touch()


def measure(home):
    (home.run / "web.url").unlink(missing_ok=True)
    child = Child(serve, home, Config(web=WebConfig(port=0)), Clock(0, NOW_MS), is_lasting=True)
    try:
        while not (url := read_url(home)):
            assert not child.wait(0.1)
        (server,) = psutil.Process().children()
        client = httpx.Client(base_url=url, trust_env=False, timeout=120)

        def cpu_ms():
            return sum(server.cpu_times()[:2]) * 1000

        def timed(path):
            before_ms, started_s = cpu_ms(), time.perf_counter()
            answer = client.get(path)
            assert answer.status_code == (503 if path == "/healthz" else 200), (path, answer.text)
            return cpu_ms() - before_ms, (time.perf_counter() - started_s) * 1000, len(answer.content)

        def row(path):
            first, *others = (timed(path) for _ in range(6))
            cpu, wall, size = (statistics.median(column) for column in zip(*others, strict=True))
            print(f"{path:<62}{first[0]:>10.0f}{cpu:>8.0f}{wall:>9.0f}{size / 1000:>7.0f}", flush=True)

        print(f"{'':<62}{'first CPU':>10}{'CPU ms':>8}{'wall ms':>9}{'kB':>7}")
        for path in ("/healthz", "/metrics", "/openapi.json", "/api/overview"):
            row(path)
        unwatched_mb = server.memory_info().rss / 1e6
        before_ms = cpu_ms()
        client.get("/ledger")
        while server.cpu_percent(0.5):
            pass
        loading_ms = cpu_ms() - before_ms
        name = client.get("/api/studies/late").json()["report_name"]
        pages = [
            "/live",
            "/studies/late",
            "/studies/late/variants?sort=pnl_usd&page=20",
            f"/variants/{IDS[0]}",
            f"/variants/{IDS[1]}",
            f"/windows/{END_S + 300}?at_s=150",
            "/coverage?month=2026-07",
            "/days/2026-07-15",
            "/ledger",
            "/reports",
            "/reports?study=late&page=175",
            f"/reports/late/{name}",
        ]
        others = [f"/reports/late/{name}/download", "/api/studies/late/variants.csv"]
        for path in ["/", *pages, *(f"/api{page}" for page in pages), *others]:
            row(path)
        print(f"The first page, and loading the engine behind it: {loading_ms:.0f} ms of CPU")
        print(f"Memory: {unwatched_mb:.0f} MB before any page, then {server.memory_info().rss / 1e6:.0f}")
    finally:
        child.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--home", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        chosen = Home(parser.parse_args().home or Path(scratch))
        if not (chosen.root / "built").exists():
            build(chosen)
        measure(chosen)
