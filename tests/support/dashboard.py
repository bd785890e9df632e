"""A served dashboard whose time the test sets, and a home with something on every page."""

import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import msgspec

from papergate.engine.events import EventBuffer, Events
from papergate.engine.notes import Gap
from papergate.service.clock import Clock
from papergate.service.collectors.health import FeedHealth, Health, write_health
from papergate.service.config import Config, WebConfig
from papergate.service.paper.state import PaperState, write_paper_state
from papergate.service.reports.forward import forward_report
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.service.web.server import read_url, serve
from papergate.storage.database import Database, Ledger
from papergate.storage.recordings import JournalWriter
from support.logs import START_S, variant_ids
from support.reports import SERIES, register, trade

MARKET = SyntheticMarket(seed=3, density=2_000)
TRADED = 60  # windows in the log, of which the last three are recorded
PAST_S = START_S + (TRADED - 2) * 300
RUNNING_S = START_S + TRADED * 300
NOW_MS = RUNNING_S * 1000 + 250_000
HOSTILE = '=1+1</title><script>window.ran=1</script><img src=x onerror="window.ran=1">'
IDS = variant_ids(6)
PAGES = [
    "/",
    "/live",
    "/studies/late",
    "/studies/late/variants",
    f"/variants/{IDS[0]}",
    f"/windows/{PAST_S}",
    "/coverage",
    "/days/2026-01-01",
    "/ledger",
    "/reports",
]


@dataclass
class Served:
    url: str
    client: httpx.Client
    now_ms: int

    def json(self, path, **params):
        answer = self.client.get(path, params=params or None)
        assert answer.status_code == 200, answer.text
        return answer.json()


@contextmanager
def serving(home, now_ms=NOW_MS, **web):
    stop, client = threading.Event(), httpx.Client(trust_env=False, timeout=120)
    served = Served("", client, now_ms)
    clock = Clock(system_s=lambda: served.now_ms / 1000)
    thread = threading.Thread(target=serve, args=(stop, home, Config(web=WebConfig(port=0, **web)), clock))
    thread.start()
    try:
        while not (url := read_url(home)):
            assert thread.is_alive()
            time.sleep(0.01)
        served.url = client.base_url = url
        with client:
            yield served
    finally:
        stop.set()
        thread.join()


def stream(first_s, count):
    return Events.concat(list(MARKET.stream(first_s, count)))


def between(events, since_ms, until_ms):
    received_ms = events.rows["recv_ms"]
    return Events.concat([events[(received_ms >= since_ms) & (received_ms < until_ms)]])


def with_gap(events, window, at_s, reason="the socket closed", source="market"):
    note, time_ms = EventBuffer(), (window + at_s) * 1000
    note.add_note(Gap(source, reason, time_ms - 2_000), time_ms, window)
    return Events.merge([events, note.take()])


def append(home, events):
    with JournalWriter(home) as journal:
        journal.append(events)


def pretend_running(home, now_ms=NOW_MS, paper=None, **recorder):
    """Leave the files by which a healthy recorder and paper trader speak."""
    feeds = {name: FeedHealth("live", 200) for name in ("market", "gamma", "rtds")}
    health = {"written_system_ms": now_ms, "feeds": feeds, "price_source": "rtds", "stand_in": False}
    write_health(home, msgspec.json.encode(Health(**health | recorder)))
    state = {"written_system_ms": now_ms, "now_ms": now_ms, "variants": 6, "paused": False, "delay_ms": 40}
    write_paper_state(home, PaperState(**state | (paper or {})))


def furnish(home, database_url=None):
    """A study with a report, recordings up to `NOW_MS`, and `HOSTILE` wherever outside text can go."""
    append(home, between(with_gap(stream(PAST_S - 300, 4), PAST_S, 280, HOSTILE), 0, NOW_MS))
    with Database(home, database_url) as db:
        trade(db, register(db), TRADED + 1, trade_rate=0.7)
        Ledger(db).register(
            "odd",
            sources={},
            strategy=HOSTILE,
            grid={HOSTILE: [HOSTILE]},
            settings={},
            criteria={},
            variants=[("feed" * 4, {HOSTILE: HOSTILE})],
            now_ms=NOW_MS,
            forward=True,
        )
        Ledger(db).declare(5, HOSTILE, NOW_MS)
        forward_report(home, db, "late", series=SERIES, now_ms=NOW_MS)
    pretend_running(home, unparsed=1, latest_unparsed=HOSTILE)
