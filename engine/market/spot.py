"""Reference prices as received, and what can be worked out from them."""

from math import sqrt
from statistics import NormalDist
from typing import Final

import numpy as np
import numpy.typing as npt

from ..events import Feed
from ..units import SPOT_SCALE
from .layout import COUNT, FEEDS, PRICE, RING, RING_S, STAMP_MS, Ints

FRESH_S: Final = 15
HISTORY_S: Final = 3600
_RETURN_S: Final = 10  # an oracle's price is smoothed, so its one-second returns understate volatility
_LEAST_RETURNS: Final = 20
_NORMAL: Final = NormalDist()


class Spots:
    """Each feed's latest price and its last hour, in dollars."""

    def __init__(self) -> None:
        self.table: Ints = np.zeros((FEEDS, RING + 2 * RING_S), np.int64)

    def stamp_ms(self, feed: Feed) -> int:
        return self.table.item(feed, STAMP_MS)

    def count(self, feed: Feed) -> int:
        return self.table.item(feed, COUNT)

    def latest(self, feed: Feed, now_ms: int) -> float | None:
        fresh = now_ms - self.stamp_ms(feed) <= FRESH_S * 1000
        return self.table.item(feed, PRICE) / SPOT_SCALE if fresh else None

    def best_feed(self, now_ms: int) -> Feed | None:
        stamps_ms: list[int] = self.table[:, STAMP_MS].tolist()
        return next((Feed(at) for at, ms in enumerate(stamps_ms) if now_ms - ms <= FRESH_S * 1000), None)

    def first_from(self, feed: Feed, second: int, within_s: int) -> float | None:
        for candidate in range(second, second + within_s):
            at = RING + candidate % RING_S
            if self.table.item(feed, at + RING_S) == candidate:
                return self.table.item(feed, at) / SPOT_SCALE
        return None

    def history(self, feed: Feed, last_s: int, length_s: int) -> npt.NDArray[np.float64]:
        """A price for each second up to `last_s`. A short silence repeats the last; a long one is NaN."""
        seconds = np.arange(last_s - length_s - FRESH_S + 1, last_s + 1)
        at = RING + seconds % RING_S
        heard_s = np.maximum.accumulate(np.where(self.table[feed, at + RING_S] == seconds, seconds, 0))
        prices = self.table[feed, RING + heard_s % RING_S] / SPOT_SCALE
        return np.where(seconds - heard_s <= FRESH_S, prices, np.nan)[FRESH_S:]

    def mean(self, feed: Feed, last_s: int, length_s: int) -> float | None:
        mean = float(self.history(feed, last_s, length_s).mean())
        return None if np.isnan(mean) else mean

    def volatility(self, feed: Feed, length_s: int) -> float | None:
        logs = np.log(self.history(feed, self.stamp_ms(feed) // 1000, length_s))
        returns = logs[_RETURN_S:] - logs[:-_RETURN_S]
        returns = returns[~np.isnan(returns)]
        if len(returns) < _LEAST_RETURNS:
            return None
        return sqrt(float(np.square(returns).mean()) / _RETURN_S)


def chance_of_up(
    spot: float, to_beat: float, volatility: float, left_s: float, twap_s: int, locked: float | None
) -> float:
    """For a driftless random walk that settles on its mean over the last `twap_s` seconds.

    `locked` is the mean of the part of that stretch that has passed.
    """
    if locked is None:
        expected, variance_s = spot, max(left_s - 2 * twap_s / 3, 0)
    else:
        expected = locked + (spot - locked) * left_s / twap_s
        variance_s = left_s**3 / (3 * twap_s**2)
    deviation = spot * volatility * sqrt(variance_s)
    return _NORMAL.cdf((expected - to_beat) / deviation) if deviation else float(expected >= to_beat)
