"""Seeded live runs against the sandbox, through the official SDK, with kills, timeouts and failed trades.

Each run trades two windows in virtual time. It passes if no order reached the venue twice, no limit was
broken, and the log's fills, positions and cash equal the venue's.

    pip install -e ".[test]"
    PYTHONPATH=tests python tests/benchmarks/live_faults.py [RUNS=200] [FIRST_SEED=0]
"""

import logging
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from support.live_runs import play


def main(runs=200, first_seed=0):
    logging.disable(logging.WARNING)
    totals, failed = Counter(), []
    for seed in range(first_seed, first_seed + runs):
        with tempfile.TemporaryDirectory() as folder:
            try:
                totals += play(Path(folder), seed)
            except Exception:
                failed.append(seed)
                traceback.print_exc()
        print(f"seed {seed}: {len(failed)} failed so far", file=sys.stderr, flush=True)
    for name, count in sorted(totals.items()):
        print(f"{name:<40}{count:>8,}")
    print(
        f"{runs - len(failed)} of {runs} runs passed in {time.process_time():.0f} s of CPU. Failed: {failed}"
    )
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
