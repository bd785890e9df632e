"""Whole commands as a user runs them, on a day, a month and a year of 200 variants.

    python tests/benchmarks/commands.py

Each figure is one run's wall time, start-up included, and the peak memory of its largest process. The logs
are day files as a service would hold them, and the first size also has a day of rows in SQL. Recordings are
quote tables with a row a second.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from report_speed import apart, set_up

COMMAND = str(Path(sys.executable).with_name("papergate"))
GRID = {"after_s": list(range(90, 290, 10)), "min_price": [cents / 100 for cents in range(50, 100, 5)]}
CONFIG = '[study.late]\nstrategy = "late_favourite"\nholdout = 0\n[study.late.grid]\n'


def timed(label, *command):
    started_s = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 3), command
    print(f"{label:<44}{time.perf_counter() - started_s:8.2f} s{usage.ru_maxrss / 1024:7.0f} MB", flush=True)


def write_inputs(folder, days, quotes):
    """A fairly priced market, as a trade log of five variants and perhaps as a quote table."""
    import numpy as np
    import pandas as pd
    from scipy.special import ndtr

    from support.logs import window_starts

    rng, starts = np.random.default_rng(days), np.array(window_starts(days * 288))
    folder.mkdir(exist_ok=True)
    won = rng.random(len(starts)) < 0.5
    trades = {"window_start": starts.repeat(5), "outcome": np.where(won, "up", "down").repeat(5)}
    trades |= {"variant": list("abcde") * len(starts), "side": rng.choice(["up", "down"], 5 * len(starts))}
    pd.DataFrame(trades | {"price": 0.5, "shares": 10}).to_csv(folder / "trades.csv", index=False)
    if quotes:
        walk = rng.standard_normal((len(starts), 301)).cumsum(axis=1)
        bids = ndtr(walk[:, :-1] / np.sqrt(np.arange(300, 0, -1))).clip(0.02, 0.98) * 100 // 1 / 100
        table = {
            "slug": np.repeat([f"btc-updown-5m-{start}" for start in starts], 300),
            "timestamp": (starts[:, None] + np.arange(300)).ravel(),
            "up_bid": bids.ravel(),
            "up_ask": (bids.ravel() + 0.01).round(2),
            "outcome": np.where(walk[:, -1] >= 0, "up", "down").repeat(300),
        }
        pd.DataFrame(table).to_csv(folder / "quotes.csv", index=False)


def add_day_of_rows(root, ids):
    from papergate.storage.database import Database
    from papergate.storage.home import Home
    from support.logs import START_S, fill_forward

    with Database(Home(root)) as db:
        fill_forward(db, ids, 1, START_S + 86_400)


def on_logs(folder, size, days):
    home = folder / size
    ids, _ = apart(set_up, home, days, 200)
    apart(write_inputs, home, days, False)
    for arguments in (["status"], ["trials"], ["report", "late"], ["gate", "late"]):
        timed(f"{size}: {arguments[0]}", COMMAND, *arguments, "--home", home)
    timed(f"{size}: check, {days * 1440:,} trades", COMMAND, "check", home / "trades.csv", "--home", home)
    if days == 1:
        apart(add_day_of_rows, home, ids)
        timed(f"{size}: export fills", COMMAND, "export", "fills", "--home", home)
        timed(f"{size}: backup", COMMAND, "backup", folder / "copy", "--home", home)


def on_recordings(folder, size, days):
    home = folder / f"recorded-{size}"
    apart(write_inputs, home, days, True)
    (home / "papergate.toml").write_text(CONFIG + "".join(f"{key} = {it}\n" for key, it in GRID.items()))
    timed(f"{size}: import", COMMAND, "import", home / "quotes.csv", "--home", home)
    for label in ("replay", "replay again"):
        timed(f"{size}: {label}", COMMAND, "replay", "late", "--home", home)
    script = f"import papergate; it = papergate.replay('late', home={str(home)!r}); it.pnl, it.fills"
    timed(f"{size}: papergate.replay() again", sys.executable, "-P", "-c", script)


def main():
    timed("--help", COMMAND, "--help")
    with tempfile.TemporaryDirectory() as folder:
        for size, days in {"day": 1, "month": 30, "year": 365}.items():
            on_logs(Path(folder), size, days)
        for size, days in {"day": 1, "week": 7}.items():
            on_recordings(Path(folder), size, days)


if __name__ == "__main__":
    main()
