"""Disk, reading and writing of recordings, and the time that `check` takes to read a large log.

    PYTHONPATH=tests python tests/benchmarks/recordings.py ../shared/data

No whole window of the raw socket is on hand, only 11 seconds. Disk is measured on those, with the pulses and
prices that a recorder adds, and scaled to 300 s: repeating them would compress too well. Their times of
receipt are whole seconds, so each frame is given a random delay instead. Speed is measured on repeats.
"""

import gzip
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from papergate.engine.events import EventBuffer, Events, Feed, Kind
from papergate.engine.rules import dated_rules
from papergate.storage.home import Home
from papergate.storage.importers.importing import import_paths
from papergate.storage.importers.trade_logs import read_trade_logs
from papergate.storage.recordings import JournalWriter, Recordings, catalog, parquet, segments
from papergate.storage.wire.market import MarketParser
from support import real_data
from support.streams import SERIES, START_S, window_events


def cpu_ms(work, repeats=1):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return 1000 * min(times)


def show(what, figure, unit):
    print(f"{what:<64}{figure:>10,.2f} {unit}", flush=True)


def burst(source):
    """Its events, its frames gzipped, and how many frames there are."""
    market = json.loads((source / "markets.json").read_text())["current"]
    ids = {"up_id": market["upTokenId"], "down_id": market["downTokenId"]}
    parser, out = MarketParser(dated_rules(SERIES, market["startTs"], "venue", **ids)), EventBuffer()
    lines = gzip.decompress((source / "market-ws.jsonl.gz").read_bytes()).splitlines()
    frames = [json.loads(line)["payload"] for line in lines]
    frames = [frame for frame in frames if frame.get("market") == market["conditionId"]]
    draw = np.random.default_rng(0)
    stamps_ms = np.array([int(frame["timestamp"]) for frame in frames])
    received_ms = np.maximum.accumulate(stamps_ms + 20 + draw.exponential(3, len(frames)).astype(int))
    for frame, at_ms in zip(frames, received_ms.tolist(), strict=True):
        parser.feed(json.dumps(frame), at_ms, out)
    market_events = out.take()
    for tick, at_ms in enumerate(range(received_ms[0], received_ms[-1], 50)):
        at_ms += int(draw.integers(3))
        out.add(Kind.PULSE, at_ms, size=at_ms - 7)
        if tick % 2:  # ten prices a second, over all feeds
            price = 7 * 10**12 + int(draw.integers(10**9))
            out.add(Kind.SPOT, at_ms, venue_ms=at_ms - int(draw.integers(99)), side=Feed.BINANCE, price=price)
    zipped = gzip.compress("\n".join(map(json.dumps, frames)).encode())
    return Events.merge([market_events, out.take()]), len(zipped), len(frames)


def at_real_density(data, home):
    events, zipped, frames = burst(data / "raw-ws-burst")
    scale = 160_000 / frames
    show("A window of 160,000 frames, gzipped", zipped * scale / 1e6, "MB")
    show("The same as a recording (target 1.2)", len(parquet.encode(events)) * scale / 1e6, "MB")
    slot = Events.concat([events] * 40)[:160_000]
    lag_ms = slot.rows["recv_ms"] - slot.rows["venue_ms"]
    slot.rows["recv_ms"] = START_S * 1000 + np.sort(
        np.random.default_rng(0).integers(300_000, size=len(slot))
    )
    slot.rows["venue_ms"] = slot.rows["recv_ms"] - lag_ms
    recordings, batches = Recordings(home, SERIES), [slot[at : at + 27] for at in range(0, len(slot), 27)]
    tail, appending_ms, tailing_ms = recordings.tail(0), 0, 0
    with JournalWriter(home) as writer:
        for batch in batches:
            appending_ms += cpu_ms(lambda batch=batch: writer.append(batch))
            tailing_ms += cpu_ms(tail.read)
        show("Append 160,000 rows in 50 ms batches, each synced", appending_ms, "ms")
        show("Follow them batch by batch", tailing_ms, "ms")
        (listed,) = recordings.slots()
        show("Read them from the journal", cpu_ms(lambda: recordings.read(listed), 5), "ms")
        show("Turn them into Parquet", cpu_ms(writer.close), "ms")
    (listed,) = recordings.slots()
    show("Read them from Parquet", cpu_ms(lambda: recordings.read(listed), 20), "ms")


def april(data, home):
    folder, recordings = real_data.ticks_apr(data / "ticks-apr", home.root / "in"), Recordings(home, SERIES)
    show(
        "Import April: 1,852,449 rows, 2,826 windows",
        cpu_ms(lambda: import_paths(home, SERIES, [folder])),
        "ms",
    )
    show("Read all its slots", cpu_ms(lambda: sum(len(recordings.read(s)) for s in recordings.slots())), "ms")


def year(home):
    """A true index over empty files: the catalog reads only their names."""
    for day_s in range(START_S, START_S + 365 * 86_400, 86_400):
        folder, index, starts = segments.day_folder(home, day_s * 1000), catalog.Index(), range(288)
        folder.mkdir(parents=True)
        names = [
            f"{(day_s + 300 * n) * 1000}-{day_s - START_S + 300 * n}-300-00000000.parquet" for n in starts
        ]
        for n, name in zip(starts, names, strict=True):
            (folder / name).touch()
            index.add(catalog.summarise(window_events(day_s + 300 * n), True))
        index.names = "\n".join(sorted(names))
        catalog.save_index(home, folder, index)
    recordings = Recordings(home, SERIES)
    show(f"Catalog of a year ({len(recordings.catalog()):,} windows)", cpu_ms(recordings.catalog, 3), "ms")
    show("One window's entry in it", cpu_ms(lambda: recordings.info(START_S + 86_400 * 100), 3), "ms")
    show("List its slots", cpu_ms(recordings.slots), "ms")


def trade_log(folder, rows):
    draw, at = np.random.default_rng(0), np.arange(rows)
    starts, price, won = (
        START_S + at // 100 * 300,
        draw.integers(5, 95, rows) / 100,
        draw.integers(2, size=rows),
    )
    table = {
        "slug": [SERIES.slug(start_s) for start_s in starts.tolist()],
        "variant": [f"v{n % 100}" for n in range(rows)],
        "entry_time": np.datetime_as_string((starts + at % 290).astype("datetime64[s]"), timezone="UTC"),
        "side": "Up",
        "price": price,
        "shares": 10,
        "outcome": np.where(won, "Up", "Down"),
        "pnl": (10 * (won - price)).round(2),
    }
    pd.DataFrame(table).to_csv(path := folder / f"{rows}.csv", index=False)
    show(
        f"Read and audit a trade log of {rows:,} rows", cpu_ms(lambda: read_trade_logs([path], SERIES)), "ms"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch, data = Path(name), Path(sys.argv[1])
        at_real_density(data, Home(scratch / "dense"))
        trade_log(scratch, 100_000)
        trade_log(scratch, 1_000_000)
        april(data, Home(scratch / "april"))
        year(Home(scratch / "year"))
