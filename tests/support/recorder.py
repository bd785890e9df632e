"""The recorder beside a sandbox on virtual time, and an audit of a recording against the sandbox's truth."""

import asyncio
from bisect import bisect_right
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass
from unittest.mock import patch

from papergate.engine.events import Events, Kind
from papergate.engine.notes import Gap
from papergate.engine.series import Series
from papergate.service.collectors.health import read_health
from papergate.service.collectors.recorder import record
from papergate.service.collectors.settings import Endpoints, FeedKeys, RecorderSettings
from papergate.service.sandbox.faults import Faults
from papergate.service.sandbox.server import serve
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.storage.home import Home
from papergate.storage.recordings import Recordings
from support.virtual_time import run, virtual_clock

START = 1_798_761_600  # 2027-01-01 00:00 UTC
NO_KEYS = FeedKeys(api_key="", api_secret="", api_passphrase="", chainlink_api_key="")
KEYS = FeedKeys(api_key="k-one", api_secret="k-two", api_passphrase="k-three", chainlink_api_key="k-four")
NO_PRICES = {"settlement_feeds": (), "exchange_feeds": ()}


class Rig:
    def __init__(self, home, venue):
        self.home, self.venue, self.clock, self.faults = home, venue, venue.clock, venue.faults
        self.series = venue.source.series
        self.recordings = Recordings(home, self.series)
        self.endpoints = Endpoints.sandbox(venue.url)

    @asynccontextmanager
    async def recording(self, clock=None, keys=NO_KEYS, **settings):
        stop = asyncio.Event()
        chosen = RecorderSettings(**{"flush_ms": 1000, **settings})
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(
                record(self.home, self.series, self.endpoints, clock or self.clock, chosen, stop, keys)
            )
            try:
                yield
            finally:
                stop.set()

    async def until(self, seconds_after_start):
        await self.clock.sleep(START + seconds_after_start - self.clock.now_ms() / 1000)

    def health(self):
        return read_health(self.home)

    def events(self):
        return Events.concat([self.recordings.read(slot) for slot in self.recordings.slots()])

    def notes(self, kind):
        return [note for _, note in self.events().noted() if isinstance(note, kind)]

    def struck(self, fault):
        return [each for each in self.faults.log if each.fault == fault]

    def audit(self, window=START, until_s=None):
        end_s = window + (until_s or self.series.duration_s)
        return audit(self.recordings.window(window), self.venue.source.window(window), window, end_s)


def play(folder, script, *, faults=None, source=None, from_s=-40, health_s=5):
    """Run `await script(rig)` on virtual time, and give the rig for inspection."""

    async def main():
        market = source or SyntheticMarket(seed=1, series=Series())
        async with serve(market, virtual_clock(START + from_s), faults=faults or Faults()) as venue:
            rig = Rig(Home(folder), venue)
            await script(rig)
            return rig

    # On virtual time these two would be nearly all of the work.
    with (
        patch("os.fsync", lambda _: None),
        patch("papergate.service.collectors.recorder.HEALTH_EVERY_S", health_s),
    ):
        return run(main())


@dataclass
class Audit:
    """What a gap covers counts as neither lost nor wrong."""

    changes: int  # true changes that the recording shows
    lost_changes: int
    wrong_levels: int
    trades: int
    lost_trades: int
    extra_trades: int
    gaps: int
    unknown_ms: int

    @property
    def is_faithful(self):
        return not (self.lost_changes or self.wrong_levels or self.lost_trades or self.extra_trades)


class _History:
    """Each level's size at the end of each millisecond of the venue's time."""

    def __init__(self, rows):
        sizes = defaultdict(dict)
        for _, venue_ms, _, kind, side, _, price, size in rows:
            if kind == Kind.CLEAR:
                for level in sizes.values():
                    level[venue_ms] = 0
            elif kind == Kind.LEVEL:
                sizes[side, price][venue_ms] = size
        self.levels = {level: sorted(by_time.items()) for level, by_time in sizes.items()}

    def size(self, level, venue_ms):
        steps = self.levels.get(level, [])
        at = bisect_right(steps, (venue_ms, float("inf")))
        return steps[at - 1][1] if at else 0

    def steps(self):
        return [(level, *step) for level, steps in self.levels.items() for step in steps]


def _unknown_spans(recorded, window):
    gaps = {at: note for at, note in recorded.noted() if isinstance(note, Gap)}
    spans, since_ms, count = [], 0, 0
    for at, (recv_ms, _, of, kind, *_) in enumerate(recorded.rows.tolist()):
        if at in gaps and gaps[at].source in ("market", "recorder") and of in (0, window):
            count += 1
            in_flight_ms = 100 * (gaps[at].source == "recorder")  # such a gap is dated by receipt
            since_ms = gaps[at].since_ms - in_flight_ms if since_ms is None else since_ms
        elif kind == Kind.CLEAR and of == window and since_ms is not None:
            spans.append((since_ms, recv_ms))
            since_ms = None
    return spans + ([] if since_ms is None else [(since_ms, 10**15)]), count


def audit(recorded, truth, window, end_s):
    spans, gaps = _unknown_spans(recorded, window)
    start_ms, end_ms = window * 1000, end_s * 1000

    def counts(venue_ms):
        return start_ms <= venue_ms < end_ms and not any(low <= venue_ms <= high for low, high in spans)

    ours, theirs = (each.rows[each.rows["window"] == window].tolist() for each in (recorded, truth))
    seen, true = _History(ours), _History(theirs)
    shown = [seen.size(level, ms) == size for level, ms, size in true.steps() if counts(ms)]
    # A size that held for only part of its millisecond is no invention; its successor counts as lost.
    sent = {((row[4], row[6]), row[1], row[7]) for row in theirs if row[3] == Kind.LEVEL}
    written = [step for step in seen.steps() if counts(step[1])]
    seen_trades, true_trades = (
        Counter((row[1], row[4], row[6], row[7]) for row in rows if row[3] == Kind.TRADE)
        for rows in (ours, theirs)
    )
    return Audit(
        changes=sum(shown),
        lost_changes=shown.count(False),
        wrong_levels=sum(step not in sent and true.size(*step[:2]) != step[2] for step in written),
        trades=seen_trades.total(),
        lost_trades=sum(n for trade, n in (true_trades - seen_trades).items() if counts(trade[0])),
        extra_trades=(seen_trades - true_trades).total(),
        gaps=gaps,
        unknown_ms=sum(max(0, min(high, end_ms) - max(low, start_ms)) for low, high in spans),
    )
