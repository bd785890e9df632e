"""`papergate status` on a year of recordings, as a whole command.

    python tests/benchmarks/load_status.py

The year is a true index over empty files, which is all that `status` reads of them, and a count of fills for
each window in the database.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from recordings import year

from papergate.storage.database import Database, tables
from papergate.storage.home import Home
from support.cli import COMMAND


def status(label, home):
    before, began_s = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    found = json.loads(subprocess.check_output([COMMAND, "status", "--json", "--home", home.root]))
    after, wall_s = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - began_s
    cpu_s = sum(after[:2]) - sum(before[:2])
    print(f"{label:28}{found['windows']:>9,} windows{cpu_s:>7.2f} s of CPU{wall_s:>7.2f} s in all")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        with Database(home) as db:
            status("empty home", home)
            with db.write() as connection:
                tallies = [{"window": at, "orders": 200, "fills": 200} for at in range(365 * 288)]
                connection.execute(tables.tallies.insert(), tallies)
        year(home)
        for label in ("a year, never counted", "a year", "a year", "a year"):
            status(label, home)
