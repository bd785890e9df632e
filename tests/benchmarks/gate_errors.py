"""How often the gate is wrong, and how long it takes, beside the textbook rule.

    python tests/benchmarks/gate_errors.py [--runs 200] [--seed 2027] [--only TEXT]

Each run is 60 days with a look every 6 hours. Finished runs are appended to a file under .benchmarks/, named
after the seed and the code, so that a stopped benchmark resumes and changed code starts afresh. The April
worlds need ../shared/data/ticks-apr. Tune on other seeds than the default, whose figures are in docs/gate.md.
"""

import argparse
import hashlib
import json
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from support import gate_worlds as worlds  # noqa: E402
from support.gate_runs import textbook_day, watch  # noqa: E402
from support.real_data import ticks_apr  # noqa: E402

DAYS, EDGE_ENDS_DAY, ENTRY_S = 60, 30, 240
APRIL = ROOT.parent / "shared" / "data" / "ticks-apr"


@cache
def april_quotes():
    """Each window's first quote in the two seconds from ENTRY_S, unless that is crossed or locked."""
    with tempfile.TemporaryDirectory() as folder:
        ticks = pd.read_parquet(
            ticks_apr(APRIL, Path(folder)), columns=["slug", "timestamp", "up_bid", "up_ask"]
        )
    ticks = ticks[(ticks.timestamp % 300).between(ENTRY_S, ENTRY_S + 2)].drop_duplicates("slug")
    quotes = ticks.query("0 < up_bid < up_ask < 1")[["up_bid", "up_ask"]].to_numpy()
    print(f"April: {len(quotes):,} windows have a sound quote at {ENTRY_S} s.", file=sys.stderr)
    return quotes


def april(rng, windows, pay_spread):
    return worlds.redrawn_quotes(rng, windows, april_quotes(), pay_spread)


def flips(cents, hours, **layout):
    return partial(worlds.regimes, cents=cents, hours=hours, **layout)


NO_EDGE = {
    "Noise": worlds.noise,
    "Near-identical variants": worlds.near_identical,
    "Favourites at 95 to 99 cents": worlds.favourites,
    "Long shots at 1 to 10 cents": worlds.long_shots,
    "Doubling after losses": worlds.doubling,
    "Volatility clusters": worlds.volatility_clusters,
    "New variants near the leader every week": worlds.weekly_tinkering,
    **{f"±{c} cents, flipping every {h} h": flips(c, h) for c in (4, 8, 15) for h in (3, 12, 24)},
    "April quotes, bought at the mid": partial(april, pay_spread=False),
    "April quotes, bought at the ask": partial(april, pay_spread=True),
    "Fees turn half a cent of edge into a loss": worlds.eaten_by_fees,
    "±4 cents, 24 h, one flipping edge shared by all": flips(4, 24, signals=1, per_signal=worlds.VARIANTS),
    "±4 cents, 24 h, loosely related variants": flips(4, 24, follow=0.7),
    "±4 cents, 24 h, ten such variants among 190 of noise": worlds.regimes_among_noise,
    "±4 cents, 24 h, a single variant": flips(4, 24, signals=1, per_signal=1),
    "±8 cents, 24 h, a single variant": flips(8, 24, signals=1, per_signal=1),
    "±4 cents, flipping every 72 h": flips(4, 72),
    "A single variant buying at 98.5 cents": partial(worlds.lone_variant, price=0.985),
}
EDGE = {
    "4 cents in one signal of ten": worlds.one_signal_in_ten,
    "4 cents shared by all variants": worlds.shared_edge,
    "4 cents in one of ten, loosely related variants": partial(worlds.one_signal_in_ten, follow=0.7),
    "4 cents in one of ten, volatility clusters": partial(worlds.volatility_clusters, cents=4),
    "2 cents on 95-cent favourites, one of ten": partial(worlds.one_signal_in_ten, price=0.95, cents=2),
    "2 cents on 5-cent long shots, one of ten": partial(worlds.one_signal_in_ten, price=0.05, cents=2),
    "8 cents, a fifth of the limit, one window in four": worlds.small_and_seldom,
}
ENDING = {
    "4 cents falls to 0": partial(worlds.edge_ends, day=EDGE_ENDS_DAY, cents_after=0),
    "4 cents falls to -4": partial(worlds.edge_ends, day=EDGE_ENDS_DAY, cents_after=-4),
}


def simulate(name, seed, index):
    started = time.process_time()
    rng = np.random.default_rng([seed, zlib.crc32(name.encode()), index])
    world = (NO_EDGE | EDGE | ENDING)[name](rng, DAYS * worlds.DAY)
    run = watch(world, until="go" if name in NO_EDGE else "revoked" if name in ENDING else None)
    if NO_EDGE.get(name) is worlds.eaten_by_fees:
        run.no_go = watch(world, until="no_go").no_go
    textbook = None if name in ENDING else textbook_day(world)
    return {"world": name, **asdict(run), "textbook": textbook, "cpu_s": time.process_time() - started}


def share(flags):
    """A percentage with its 95% Wilson interval."""
    flags = [bool(flag) for flag in flags]
    if not flags:
        return "-"
    low, high = binomtest(sum(flags), len(flags)).proportion_ci(method="wilson")
    return f"{100 * np.mean(flags):.1f}% ({100 * low:.1f}-{100 * high:.1f})"


def with_never(runs, key):
    return np.array([run[key] or np.inf for run in runs])


def median(days):
    """The median, counting runs that never got there, with its 95% bootstrap interval."""
    draws = np.median(np.random.default_rng(0).choice(days, (2000, len(days))), axis=1)
    low, high = np.quantile(draws, [0.025, 0.975], method="nearest")
    return f"{np.median(days):.1f} ({low:.1f}-{high:.1f})".replace("inf", "never")


def no_edge_row(runs):
    no_go = with_never(runs, "no_go")
    return {
        "Gate: GO": share(run["go"] for run in runs),
        "Textbook: GO": share(run["textbook"] for run in runs),
        "NO_GO": f"{np.isfinite(no_go).mean():.0%}"
        + (f", median day {np.median(no_go):.0f}" if np.isfinite(np.median(no_go)) else ""),
    }


def edge_row(runs):
    ours, theirs = with_never(runs, "go"), with_never(runs, "textbook")
    went = [run for run in runs if run["go"]]
    return {
        "Gate: GO": share(np.isfinite(ours)),
        "Median days": median(ours),
        "Textbook: GO": f"{np.isfinite(theirs).mean():.1%}",
        "Its median days": median(theirs),
        "Ratio": f"{np.median(ours) / np.median(theirs):.2f}" if np.isfinite(np.median(theirs)) else "-",
        "Named a real edge": f"{sum(run['named_an_edge'] for run in went)} of {len(went)}",
        "Falsely revoked": share(run["revoked"] for run in went),
        "Held on day 60": f"{np.mean([run['held_at_end'] for run in runs]):.1%}",
        "NO_GO": f"{np.mean([bool(run['no_go']) for run in runs]):.1%}",
    }


def ending_row(runs):
    held = [run for run in runs if (run["go"] or np.inf) <= EDGE_ENDS_DAY < (run["revoked"] or np.inf)]
    delays = with_never(held, "revoked") - EDGE_ENDS_DAY
    return {
        "Runs with a GO then": len(held),
        "Revoked by day 60": share(np.isfinite(delays)),
        "Median delay, days": median(delays),
        "90th percentile": f"{np.quantile(delays, 0.9, method='higher'):.1f}",
    }


def print_table(title, rows):
    if rows:
        heads = [title, *next(iter(rows.values()))]
        lines = [heads, ["---"] * len(heads), *([name, *row.values()] for name, row in rows.items())]
        print(*("| " + " | ".join(map(str, line)) + " |" for line in lines), "", sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--only", default="", help="only the worlds whose name holds this")
    options = parser.parse_args()
    names = [name for name in NO_EDGE | EDGE | ENDING if options.only in name]
    if not APRIL.exists():
        print(f"Leaving out the April worlds: {APRIL} is missing.", file=sys.stderr)
        names = [name for name in names if "April" not in name]

    sources = sorted(
        [*ROOT.glob("validation/**/*.py"), *ROOT.glob("tests/support/gate_*.py"), Path(__file__)]
    )
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    store = ROOT / ".benchmarks" / f"gate-{options.seed}-{digest}.jsonl"
    store.parent.mkdir(exist_ok=True)
    done = defaultdict(list)
    with store.open("a+", buffering=1) as file:
        file.seek(0)
        # A kill can leave half a line.
        whole = file.read().rpartition("\n")[0]
        file.truncate(len(whole) + bool(whole))
        for run in map(json.loads, whole.splitlines()):
            done[run["world"]].append(run)
        for name in names:
            for index in range(len(done[name]), options.runs):
                done[name].append(simulate(name, options.seed, index))
                print(json.dumps(done[name][-1]), file=file)
            print(f"{name}: {sum(run['cpu_s'] for run in done[name]):.0f} CPU s", file=sys.stderr)

    runs = {name: done[name][: options.runs] for name in names}
    for title, group, row in [
        ("No edge", NO_EDGE, no_edge_row),
        ("A real edge", EDGE, edge_row),
        (f"On day {EDGE_ENDS_DAY}", ENDING, ending_row),
    ]:
        print_table(title, {name: row(runs[name]) for name in names if name in group})
    cpu_s = sum(run["cpu_s"] for name in names for run in runs[name])
    print(f"{options.runs} runs a world, seed {options.seed}, {cpu_s / 60:.1f} CPU minutes.")


if __name__ == "__main__":
    main()
