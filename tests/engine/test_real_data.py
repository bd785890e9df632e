"""The engine on recordings that others made."""

import gzip
import json

import pytest
from benchmarks.engine_fill_rate import endings, july_events
from msgspec.structs import replace

from papergate import Strategy
from papergate.engine.events import Events, Kind
from papergate.engine.notes import Fee, Rules
from papergate.engine.series import Series
from papergate.storage.home import Home
from papergate.storage.importers.importing import import_paths
from papergate.storage.recordings import Recordings
from support.needs import shared_path
from support.real_data import capture_line, market_object, ticks_apr
from support.tapes import run_all, variant

BURST_WINDOW = 1_776_808_200


class Sweeps(Strategy):
    at_ms: int

    def on_tick(self, w):
        if w.elapsed_s == 200:
            w.set_timer(self.at_ms / 1000 - w.start_s - 200)

    def on_timer(self, w, name):
        w.buy("up", usd=5000, limit=0.99)


def asks_at(messages, up_id, time_ms):
    """The slow and obvious way. A recording leaves out a change that a newer one of its level overtook."""
    asks, newest_ms = {}, {}
    for message in messages:
        stamp_ms, sizes = int(message["timestamp"]), {}
        if message["event_type"] == "book":
            up = message["asset_id"] == up_id
            sizes = dict.fromkeys(range(10, 1000, 10), "0")
            for level in message["asks" if up else "bids"]:
                sizes[ticks(level) if up else 1000 - ticks(level)] = level["size"]
        for change in message.get("price_changes", ()):
            if (change["asset_id"], change["side"]) == (up_id, "SELL"):
                sizes[ticks(change)] = change["size"]
        for price, size in sizes.items():
            if stamp_ms >= newest_ms.get(price, 0):
                newest_ms[price] = stamp_ms
                if stamp_ms <= time_ms:
                    asks[price] = round(float(size) * 1e6)
    return sorted(level for level in asks.items() if level[1])


def ticks(level):
    return round(float(level["price"]) * 1000)


def test_orders_meet_the_book_of_their_venue_time_in_a_disordered_real_burst(tmp_path):
    source = shared_path("data/raw-ws-burst")
    markets = json.loads((source / "markets.json").read_text()).values()
    (market,) = [market for market in markets if market["slug"].endswith(str(BURST_WINDOW))]
    ids = market["upTokenId"], market["downTokenId"]
    lines = gzip.decompress((source / "market-ws.jsonl.gz").read_bytes()).splitlines()
    messages = [json.loads(line)["payload"] for line in lines if any(i.encode() in line for i in ids)]
    received_ms, capture = (
        0,
        [capture_line(BURST_WINDOW * 1000, "gamma", market_object(market["slug"], *ids))],
    )
    for message in messages:
        received_ms = max(received_ms, int(message["timestamp"]) + 20)
        capture.append(capture_line(received_ms, "market", json.dumps(message)))
    (tmp_path / "burst.jsonl").write_text("".join(capture))
    import_paths(home := Home(tmp_path / "home"), Series(), [tmp_path / "burst.jsonl"])
    recordings = Recordings(home, Series())
    events = Events.concat([recordings.read(slot) for slot in recordings.slots()])
    free = [replace(note, fee=Fee(0)) if isinstance(note, Rules) else note for note in events.notes]
    events = Events(events.rows, free)  # that day's fee came out of the shares
    first_ms = int(events.rows["recv_ms"][events.rows["kind"] == Kind.CLEAR][0])
    times_ms = range(first_ms, received_ms - 1000, 167)
    log = run_all(events, [variant(Sweeps, str(ms), {"at_ms": ms}, max_loss_usd=9999) for ms in times_ms])
    compared = 0
    for order in log.orders:
        matches = [(fill.price, fill.shares) for fill in log.fills if fill.variant == order.variant][:-1]
        assert matches == asks_at(messages, ids[0], order.decided_ms + 550)[: len(matches)]
        compared += len(matches) > 3
    assert compared > 0.9 * len(times_ms)


@pytest.mark.slow
def test_late_orders_on_the_july_quotes_fill_about_as_often_as_real_ones(tmp_path):
    counts = endings(july_events(shared_path("data"), tmp_path), margin=0.02)
    assert counts["filled"] / counts.total() == pytest.approx(0.62, abs=0.1)


@pytest.mark.slow
def test_quotes_frozen_through_a_real_outage_sell_no_known_winner(tmp_path):
    """For 45 minutes of 16 April 2026 the quotes stood near 50 cents while the spot price moved on."""
    day = ticks_apr(shared_path("data/ticks-apr"), tmp_path / "day", days=["2026-04-16"])
    import_paths(home := Home(tmp_path / "home"), Series(), [day])
    recordings, outage = Recordings(home, Series()), range(1776353100, 1776355800, 300)
    slots = [slot for slot in recordings.slots() if outage.start - 3600 <= slot.start_s <= outage.stop]
    events = Events.concat([recordings.read(slot) for slot in slots])
    log = run_all(events, [variant({240: lambda w: w.buy("up", usd=5, limit=0.99)})])
    assert [order.reason for order in log.orders if order.window in outage] == ["stale"] * 9
    assert any(order.filled for order in log.orders)
