"""A seeded market in which every price is fair, unless an edge is planted.

The book quotes the exact chance of Up given the walk so far, and moves before any price feed shows why.
So no rule can earn by taking, however fast it is.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final

import numpy as np

from ....engine.events import ROW, Authority, Events, Feed, Kind, Rows
from ....engine.notes import Fee, Rules
from ....engine.series import Series
from ....engine.units import MICRO, SPOT_SCALE
from ..source import Summary
from .depth import Ints, live_book, make_rows, sampled_book
from .walk import Floats, stretch

REAL_DENSITY: Final = 160_000
PLANTED_EDGE: Final = 0.45  # a favourite quoted at 0.75 then wins 89% of the time

_TWAP_S: Final = 60
_PRE_OPEN_S: Final = 120
_MOVE_ROWS_PER_S: Final = 4  # what following the walk takes, on average
_FEEDS: Final = np.array([Feed.BINANCE, Feed.COINBASE, Feed.CHAINLINK, Feed.CHAINLINK_TWAP])
_FEED_DELAYS_MS: Final = np.array([40, 60, 1400, 1500])
_USDT_PREMIUM: Final = 1.0008


@dataclass(frozen=True, slots=True)
class _Path:
    """One value for each second from the start of the window before to the end of this one."""

    time_ms: Ints
    lead_ms: Ints
    spot: Ints
    twap: Ints
    z: Floats  # the normal score of the chance that Up wins


@dataclass(frozen=True, slots=True)
class SyntheticMarket:
    """Each window is a pure function of the seed and its start, and the walk runs on across windows."""

    seed: int = 0
    series: Series = field(default_factory=Series)
    density: int = 2_000  # book changes a window, about. 0: only a sample of the touch each second
    edge: float = 0.0  # the share of the evidence that the book ignores late in a window
    edge_until_s: int | None = None
    spot_step_s: int = 1

    @property
    def synthetic(self) -> bool:
        return True

    def summary(self, start_s: int) -> Summary:
        return self._summary(start_s, self._path(start_s))

    def window(self, start_s: int) -> Events:
        path = self._path(start_s)
        summary = self._summary(start_s, path)
        book = self._book(summary, path)
        up, down = summary.payout or (0, 0)
        strike = make_rows(Kind.STRIKE, np.array([start_s * 1000]), Feed.CHAINLINK_TWAP, summary.strike or 0)
        strike["recv_ms"] += _FEED_DELAYS_MS[-1]
        rows = np.concatenate(
            [
                make_rows(Kind.RULES, np.array([(start_s - _PRE_OPEN_S - 1) * 1000])),
                *book,
                self._spot(path),
                strike,
                make_rows(Kind.PAYOUT, np.array([summary.resolved_ms]), Authority.OFFICIAL, up, down),
            ],
            dtype=ROW,
        )
        rows["window"] = start_s * (rows["kind"] != Kind.SPOT)
        return Events(rows.take(np.argsort(rows["recv_ms"], kind="stable")), [summary.rules])

    def stream(self, first_s: int, count: int) -> Iterator[Events]:
        """`count` windows merged in order of receipt, in batches of one window's length."""
        duration_s = self.series.duration_s
        unread: deque[Events] = deque(maxlen=3)  # a window's rows lie in its own span and those beside it
        for number in range(count + 2):
            start_s = first_s + number * duration_s
            if number < count:
                unread.append(self.window(start_s))
            due: list[Events] = []
            for at in range(len(unread)):
                cut = int(unread[at].rows["recv_ms"].searchsorted(start_s * 1000))
                due.append(unread[at][:cut])
                unread[at] = unread[at][cut:]
            yield Events.merge(due)

    def _path(self, start_s: int) -> _Path:
        duration_s = self.series.duration_s
        before, during = (stretch(self.seed, duration_s, start) for start in (start_s - duration_s, start_s))
        price_usd = np.concatenate([before.price_usd, during.price_usd])
        spot = np.rint(price_usd * SPOT_SCALE).astype(np.int64)
        total = spot.cumsum()
        twap = np.concatenate([spot[:_TWAP_S], (total[_TWAP_S:] - total[:-_TWAP_S]) // _TWAP_S])
        # Final price minus price to beat is a weighted sum of the walk's steps: part known, part to come.
        second = np.arange(1 - duration_s, duration_s + 1)
        weight = ((duration_s + 1 - second).clip(0, _TWAP_S) - (1 - second).clip(0, _TWAP_S)) / _TWAP_S
        known_usd = (weight * np.diff(price_usd, prepend=price_usd[0])).cumsum()
        variance = ((weight * np.concatenate([before.step_sd_usd, during.step_sd_usd])) ** 2).cumsum()
        z = known_usd / np.sqrt(variance[-1] - variance + 1e-12)
        z[-1] = np.inf if twap[-1] >= twap[duration_s - 1] else -np.inf
        return _Path(
            (start_s + second) * 1000, np.concatenate([before.lead_ms, during.lead_ms]), spot, twap, z
        )

    def _summary(self, start_s: int, path: _Path) -> Summary:
        end_s = start_s + self.series.duration_s
        rules = Rules(
            slug=self.series.slug(start_s),
            start_s=start_s,
            end_s=end_s,
            fee=Fee(0.05),
            taker_delay_ms=150,
            twap_s=_TWAP_S,
            origin="sandbox",
            synthetic=True,
            sampled=self.density == 0,
            has_trades=self.density > 0,
        )
        strike, final = int(path.twap[self.series.duration_s - 1]), int(path.twap[-1])
        payout = (MICRO, 0) if final >= strike else (0, MICRO)
        return Summary(rules, payout, (end_s + 120) * 1000 + 28 * int(path.lead_ms[-1]), strike, final)

    def _book(self, summary: Summary, path: _Path) -> list[Rows]:
        start_s, duration_s = summary.rules.start_s, self.series.duration_s
        rng = np.random.default_rng([self.seed, 3, start_s])
        z = path.z
        if self.edge and (self.edge_until_s is None or start_s < self.edge_until_s):
            progress = (path.time_ms / 1000 - start_s) / duration_s
            z = z * (1 - self.edge * np.interp(progress, [0.5, 0.6], [0, 1]))
        if self.density == 0:
            # Just before each whole second, so that a strategy deciding then sees a fresh quote.
            return sampled_book(rng, path.time_ms[duration_s - 1 :] - 100, z[duration_s - 1 :])
        first = duration_s - _PRE_OPEN_S
        pulse_ms = np.arange(int(path.time_ms[first]), summary.resolved_ms, 1000)
        extra = max(0, self.density - len(pulse_ms) - _MOVE_ROWS_PER_S * duration_s)
        busy_ms = start_s * 1000 + rng.integers(0, duration_s * 1000, extra)
        requote_ms = np.sort(np.concatenate([pulse_ms, busy_ms]))
        return live_book(rng, (path.time_ms - path.lead_ms)[first:], z[first:], requote_ms)

    def _spot(self, path: _Path) -> Rows:
        span = slice(self.series.duration_s - 1, -1, self.spot_step_s)
        spot, cent = path.spot[span], SPOT_SCALE // 100
        binance = (spot * _USDT_PREMIUM).astype(np.int64)
        prices = np.concatenate([binance // cent * cent, spot // cent * cent, spot, path.twap[span]])
        rows = make_rows(
            Kind.SPOT, np.tile(path.time_ms[span], len(_FEEDS)), _FEEDS.repeat(len(spot)), prices
        )
        rows["recv_ms"] += _FEED_DELAYS_MS.repeat(len(spot))
        return rows
