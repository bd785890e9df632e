"""SIGKILLs at random moments of the real `papergate run`, beside a sandbox at 60 times real speed.

    python tests/benchmarks/crashes.py [--kills 200] [--postgres] [--faults]

Each kill takes one process, the supervisor, or all at once. It needs some seconds a kill.
Exits 1 unless every fill that was ever seen in the log is still there unchanged, `papergate verify` agrees,
every killed recorder lost at most a second and left a gap, and no recorded level or trade is untrue.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from papergate.service.sandbox.synthetic import SyntheticMarket
from support.recorder import audit
from support.service import Ordeal, Postgres, Service, sandbox


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", action="store_true", help="in a cluster of its own")
    parser.add_argument("--faults", action="store_true", help="the venue misbehaves too")
    options, began_s = parser.parse_args(), time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="papergate-crashes-"))
    print(f"The home and the log are kept in {folder}", flush=True)
    with ExitStack() as stack:
        server = options.postgres and stack.enter_context(Postgres())
        if server:
            server.start()
        with (
            sandbox(folder, "--speed", 60, *["--faults"] * options.faults) as url,
            Service(folder / "home", url, folder / "log", database_url=server and server.url) as service,
        ):
            ordeal = Ordeal(service)
            ordeal.at_random(options.kills, options.seed, lambda: print(".", end="", flush=True))
            service.until_a_new_fill()
        verified, changed, fills = service.command("verify"), ordeal.changed_fills(), service.fills()
    lost_ms, marked = zip(*ordeal.losses(), strict=True)
    market, recordings = SyntheticMarket(0), service.recordings
    audits = [
        audit(recordings.window(it.start_s), market.window(it.start_s), it.start_s, it.rules.end_s)
        for it in recordings.catalog()
        if it.has_book
    ]
    untrue = sum(it.wrong_levels + it.extra_trades for it in audits)
    tracebacks = service.log.read_text().count("Traceback")
    table = {
        "kills": dict(Counter(ordeal.struck)),
        "fills seen before a kill; lost or changed": (len(ordeal.fills), len(changed)),
        "fills in the log; confirmed by verify": (len(fills), verified["fills"]),
        "recorders killed at work; marked by a gap": (len(marked), sum(marked)),
        "ms of events lost: median, most": (median(lost_ms), max(lost_ms)),
        f"untrue levels and trades in {len(audits)} windows": untrue,
        "files set aside; tracebacks": (len(list(service.home.set_aside.glob("*"))), tracebacks),
        "seconds": round(time.monotonic() - began_s),
    }
    print()
    for name, value in table.items():
        print(f"{name:44} {value}")
    is_whole = not changed and len(fills) == verified["fills"] and not untrue and not tracebacks
    return 0 if is_whole and all(marked) and max(lost_ms) <= 1000 else 1


if __name__ == "__main__":
    sys.exit(main())
