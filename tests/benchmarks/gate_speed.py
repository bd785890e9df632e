"""CPU time of the gate on 1,000 variants in float32, one of which has an edge, with a day unrecorded.

    OMP_NUM_THREADS=1 python tests/benchmarks/gate_speed.py

A refresh has the evidence, the standing and the block sums of the last look, as the service does.
"""

import time

import numpy as np

from papergate.validation import BlockSums
from papergate.validation.gate import Evidence, Results, decide, judge

VARIANTS, NEW_WINDOWS = 1000, 12


def cpu_s(work):
    times = []
    for _ in range(3):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def measure(windows):
    pnl = np.random.default_rng(0).random((windows, VARIANTS), dtype=np.float32)
    pnl -= 0.5
    pnl[:, 7] += 0.04
    pnl[1000:1288] = np.nan
    start = Evidence.start(np.ones(VARIANTS))
    evidence, standing = start.extend(pnl[:-NEW_WINDOWS]), judge(pnl[:-NEW_WINDOWS], 1).standing
    assert standing.go.variant == 7
    results = Results(
        pnl=pnl, max_loss=1, source="forward", stressed=pnl.T.__getitem__, sums=BlockSums.of(pnl)
    )
    return (
        cpu_s(lambda: start.extend(pnl)),
        cpu_s(lambda: judge(pnl, 1)),
        cpu_s(lambda: decide(results, standing, evidence)),
        cpu_s(lambda: decide(results, standing, evidence, full=False)),
    )


if __name__ == "__main__":
    print("| Windows | Evidence, cold | judge, cold | Refresh, all checks | Refresh, bare verdict |")
    print("| --- " * 5 + "|")
    for windows in (10_512, 105_120):
        print(f"| {windows:,} |", *(f"{seconds:.3f} s |" for seconds in measure(windows)))
