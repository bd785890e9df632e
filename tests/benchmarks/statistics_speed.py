"""CPU time of the statistics beside the fastest peers, and of every diagnostic on a year of 1,000 variants.

    python3.12 -m venv peers && peers/bin/pip install phacker==0.1.0 monte-neo==0.54.0 .
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 peers/bin/python tests/benchmarks/statistics_speed.py

Each figure is the least of several runs, in one process and on the same matrix. It needs 2 GB of memory.
"""

import time
import tracemalloc

import numpy as np
from monte_neo.verify.reality import reality_check as monte_neo_reality_check
from phacker.cscv import cscv as phacker_cscv

from papergate import validation

YEAR = 105_120


def timed(work, runs=5):
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def normal(windows, variants):
    return np.random.default_rng(20270102).standard_normal((windows, variants))


def row(name, peer_s, ours_s, answers):
    print(f"{name:36} {peer_s:8.3f} {ours_s:8.3f} {peer_s / ours_s:6.1f}  {answers}")


def compare_pbo(windows, variants, blocks):
    pnl = normal(windows, variants)
    peer_s, (pbo, logits) = timed(lambda: phacker_cscv(pnl, blocks))
    ours_s, ours = timed(lambda: validation.cscv(pnl, blocks))
    assert ours.pbo == pbo and np.allclose(np.sort(ours.logits), np.sort(logits))
    row(f"PBO {windows} x {variants}, {blocks} blocks", peer_s, ours_s, f"{pbo:.6f} {ours.pbo:.6f}")


def compare_reality_check():
    pnl = normal(YEAR, 200)
    by_variant = np.ascontiguousarray(pnl.T)
    peer_s, peer = timed(lambda: monte_neo_reality_check(by_variant, samples=1000), runs=1)
    ours_s, ours = timed(lambda: validation.reality_check(pnl, resamples=1000))
    # Different random draws: each p-value has a standard error of up to 0.016, each t-value of 2%.
    answers = f"p {peer['p_spa']:.3f} {ours.p_value:.3f}, t {peer['best_t']:.2f} {ours.statistic:.2f}"
    row(f"Reality check {YEAR} x 200", peer_s, ours_s, answers)


def whole_year():
    rng = np.random.default_rng(1)
    pnl = rng.standard_normal((YEAR, 1000), np.float32)
    pnl[rng.random(YEAR) < 0.02] = np.nan
    pnl[:20_000, 900:] = np.nan
    sums = validation.BlockSums.of(pnl)
    window, variant = np.divmod(np.arange(5_000_000), 1000)
    price = rng.integers(45, 55, len(window)) / 100
    positions = (
        window,
        variant,
        variant % 2 == 0,
        price,
        np.ones(len(window)),
        rng.random(len(window)) < price,
    )
    work = {
        "BlockSums.of": lambda: validation.BlockSums.of(pnl),
        "cscv": lambda: validation.cscv(sums),
        "pbo_noise": lambda: validation.pbo_noise(sums),
        "deflated_sharpe": lambda: validation.deflated_sharpe(sums, variant=0, returns=pnl[:, 0]),
        "reality_check": lambda: validation.reality_check(sums),
        "walk_forward": lambda: validation.walk_forward(sums),
        "serial_correlation": lambda: validation.serial_correlation(pnl[:, 0]),
        "bootstrap_interval": lambda: validation.bootstrap_interval(pnl[:, 0]),
        "win_rate": lambda: validation.win_rate(positions[5][:YEAR], price[:YEAR]),
        "permutation_test, 5M positions": lambda: validation.permutation_test(*positions),
    }
    print(f"\n{'A year x 1,000, float32 with gaps':36} {'CPU s':>8} {'peak MB':>8}")
    for name, job in work.items():
        seconds, _ = timed(job, runs=2)
        tracemalloc.start()
        job()
        print(f"{name:36} {seconds:8.3f} {tracemalloc.get_traced_memory()[1] / 1e6:8.0f}")
        tracemalloc.stop()


if __name__ == "__main__":
    print(f"{'Work':36} {'peer s':>8} {'ours s':>8} {'times':>6}  answers: peer, ours")
    compare_pbo(8640, 200, 12)
    compare_pbo(8640, 200, 16)
    compare_pbo(YEAR, 1000, 16)
    compare_reality_check()
    whole_year()
