"""The real `papergate run` for hours at the venue's full density, with every fault, and all its memory.

    python tests/benchmarks/soak_service.py [--hours 6] [--speed 8]    # 45 minutes; Linux only

200 variants trade (with 600 latency shadows), and reports come on their default schedule. After the first
hour, the dashboard's pages are fetched in every window. Memory is read every two seconds, and a window's
figure is its highest reading. A process's own memory is its anonymous pages. Those of mapped libraries,
which the processes share and the system can drop, are counted once.

Exits 1 unless the standing processes' own memory together is flat and under 500 MB, the libraries too fit
under that until a page is opened, no process was restarted, and the recordings and the log pass the checks
of `soak.py`. A report's process lives for seconds, and is shown apart.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import httpx
import psutil

from papergate.service.clock import Clock
from papergate.service.sandbox.faults import Faults
from papergate.service.sandbox.server import Venue, run
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.service.web.server import read_url
from papergate.service.workspace import Workspace
from support.recorder import START, Rig
from support.service import TWO_HUNDRED_VARIANTS, Service
from support.soak import MAX_MB, conclude, judge_log, judge_memory, judge_recordings

DENSITY = 160_000
LEAD_IN_S = 30  # of real time, for the service to start
STANDING = ("supervisor", "recorder", "paper", "dashboard")
PAGES = ("/", "/live", "/coverage", "/reports", "/studies/takers", "/studies/makers/variants", "/metrics")


def serve_venue(seed, clock, urls):
    run(SyntheticMarket(seed, density=DENSITY), clock, faults=Faults.usual(seed), on_ready=urls.put)


def read_megabytes(service):
    found, mapped = Counter(), Counter()
    for name, process in {"supervisor": psutil.Process(service.process.pid), **service.children()}.items():
        with suppress(psutil.Error):
            regions = process.memory_maps()
            found[name] = round(sum(it.anonymous for it in regions) / 1e6)
            if name in STANDING:
                mapped |= Counter({it.path: it.rss - it.anonymous for it in regions})
    found["together"] = sum(found[name] for name in STANDING)
    found["with libraries"] = found["together"] + round(mapped.total() / 1e6)
    return found


def watch(service, clock, windows):
    """By process, its memory in each window."""
    memory_mb, url = defaultdict(list), service.until(lambda: read_url(service.home))
    for window in windows:
        most = Counter()
        while clock.now_ms() < (window + 300) * 1000:
            most |= read_megabytes(service)
            time.sleep(2)
        for page in PAGES * (window >= START + 3600):
            httpx.get(url + page, timeout=60, trust_env=False).raise_for_status()
        for name in (*STANDING, "together", "with libraries", "report"):
            memory_mb[name].append(most[name])
        print(f"hour {(window + 300 - START) / 3600:5.2f}", dict(most), flush=True)
    return memory_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=6)
    parser.add_argument("--speed", type=float, default=8, help="times real speed")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="papergate-soak-"))
    print(f"The home and the log are kept in {folder}", flush=True)
    windows = range(START, START + round(options.hours * 3600), 300)
    clock = Clock(options.speed, round((START - LEAD_IN_S * options.speed) * 1000), int(time.time() * 1000))
    context = multiprocessing.get_context("spawn")
    urls = context.Queue()
    sandbox = context.Process(target=serve_venue, args=(options.seed, clock, urls), daemon=True)
    sandbox.start()
    url = urls.get()
    with Service(folder / "home", url, folder / "log", TWO_HUNDRED_VARIANTS.format(report="1h")) as service:
        memory_mb = watch(service, clock, windows)
        time.sleep(20 / options.speed)  # what is still under way is not lost
    sandbox.terminate()
    # The market and its faults follow from the seed, so this twin knows what the sandbox sent.
    twin = Venue(SyntheticMarket(options.seed, density=DENSITY), clock, Faults.usual(options.seed), url)
    whole_mb = max(memory_mb["with libraries"][:12]), max(memory_mb["with libraries"])
    mishaps = [service.log.read_text().count(words) for words in ("and restarts", "Traceback")]
    return conclude(
        [
            judge_recordings(Rig(service.home, twin), windows),
            judge_log(Workspace.open(service.home.root)),
            *(judge_memory(name, memory_mb[name]) for name in (*STANDING, "together")),
            (whole_mb[0] < MAX_MB, {"with libraries, MB at most: unopened, opened": whole_mb}),
            (any(memory_mb["report"]), {"a report, MB at its peak": max(memory_mb["report"])}),
            (not any(mishaps), {"restarts, tracebacks": mishaps}),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
