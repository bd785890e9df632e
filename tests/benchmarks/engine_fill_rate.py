"""How often late orders fill on real quotes, beside how often a real bot's did.

    python tests/benchmarks/engine_fill_rate.py DATA_FOLDER

The bot in `logs-live-fak` bought 2 or 3 shares in a window's last 30 seconds, fill-and-kill, at asks from
0.55 to 0.94 with a limit two cents higher. The same orders are sent here on `quotes-1s-jul`, which was
recorded a day or two earlier. The bot also had a signal, which is not public, so this is only a rough check.
"""

import gzip
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from papergate import Strategy
from papergate.engine.events import Events
from papergate.engine.series import Series
from papergate.storage.home import Home
from papergate.storage.importers.importing import import_paths
from papergate.storage.recordings import Recordings
from support.real_data import quotes_1s_jul
from support.tapes import run_all, variant


class LateOrder(Strategy):
    at_s: int
    margin: float

    def on_tick(self, w):
        ask = w.favourite.ask
        if w.elapsed_s == self.at_s and ask and 0.55 <= ask <= 0.94 and w.book_ok:
            w.buy(w.favourite, shares=3, limit=w.round_down(ask + self.margin))


def july_events(data, folder, windows=None):
    home, table = Home(folder / "home"), quotes_1s_jul(data / "quotes-1s-jul", folder / "table", windows)
    import_paths(home, Series(), [table])
    recordings = Recordings(home, Series())
    return Events.concat([recordings.read(slot) for slot in recordings.slots()])


def endings(events, margin):
    """One order for each of the seconds in which the bot traded, each by a variant of its own."""
    variants = [variant(LateOrder, str(at_s), {"at_s": at_s, "margin": margin}) for at_s in range(270, 295)]
    return Counter("filled" if order.filled else order.reason for order in run_all(events, variants).orders)


def real_endings(data):
    texts = [path.read_bytes() for path in sorted((data / "logs-live-fak").iterdir())]
    lines = [json.loads(line) for text in texts for line in gzip.decompress(text).splitlines()]
    results = [line for line in lines if line["type"] == "order_terminal" and ":ENTER:" in line["intentId"]]
    return Counter("filled" if line["eventType"] in ("FILL", "PARTIAL") else "price" for line in results)


def show(title, counts):
    print(
        f"{title:52}{counts['filled'] / counts.total():5.0%} of {counts.total():5}  {dict(counts)}",
        flush=True,
    )


if __name__ == "__main__":
    data = Path(sys.argv[1])
    show("real bot, limit ask + 0.02", real_endings(data))
    with tempfile.TemporaryDirectory() as name:
        events = july_events(data, Path(name))
    for times in ("with quote times", "without quote times"):
        for margin in (0.02, 0):
            show(f"simulated {times}, limit ask + {margin}", endings(events, margin))
        events.rows["venue_ms"] = events.rows["recv_ms"]
