"""One window as one feed tells it: the price to beat, the settlement average so far, a fair value."""

from collections.abc import Callable
from typing import Any, Final

from ..events import Feed
from ..notes import Rules
from .spot import Spots, chance_of_up

_COMPARABLE: Final = (Feed.CHAINLINK_TWAP, Feed.CHAINLINK, Feed.IMPORTED)  # with the venue's own number
_OPENING_S: Final = 5  # the first report this soon after the start counts as the opening price
VOLATILITY_S: Final = 300


class Reference:
    """Each figure is worked out once per price, however many variants ask for it."""

    def __init__(self, spots: Spots, feed: Feed, rules: Rules, strikes: dict[Feed, float]) -> None:
        self.feed = feed
        self._spots = spots
        self._rules = rules
        self._strikes = strikes
        self._twap_s = 0 if feed == Feed.CHAINLINK_TWAP else rules.twap_s  # that feed is the average
        self._count = -1
        self._known: dict[tuple[object, ...], Any] = {}

    def _once(self, work: Callable[..., Any], *arguments: object) -> Any:
        count = self._spots.count(self.feed)
        if count != self._count:
            self._known, self._count = {}, count
        key = (work.__name__, *arguments)
        if key not in self._known:
            self._known[key] = work(*arguments)
        return self._known[key]

    def price_to_beat(self) -> float | None:
        """An exchange sits some way from the oracle, so it is only ever compared with itself."""
        for feed in _COMPARABLE if self.feed in _COMPARABLE else (self.feed,):
            if feed in self._strikes:
                return self._strikes[feed]
        if self.feed == Feed.CHAINLINK and self._twap_s:
            official = self._spots.first_from(Feed.CHAINLINK_TWAP, self._rules.start_s, _OPENING_S)
            if official is not None:
                return official
        return self._once(self._opening)

    def _opening(self) -> float | None:
        start_s = self._rules.start_s
        if not self._twap_s:
            return self._spots.first_from(self.feed, start_s, _OPENING_S)
        reached = self._spots.stamp_ms(self.feed) >= start_s * 1000
        return self._spots.mean(self.feed, start_s, self._twap_s) if reached else None

    def history(self, length_s: int) -> tuple[float, ...]:
        return self._once(self._history, length_s)

    def _history(self, length_s: int) -> tuple[float, ...]:
        last_s = self._spots.stamp_ms(self.feed) // 1000
        return tuple(self._spots.history(self.feed, last_s, length_s).tolist())

    def volatility(self, length_s: int) -> float | None:
        return self._once(self._spots.volatility, self.feed, length_s)

    def _left_s(self) -> float:
        return max(self._rules.end_s - self._spots.stamp_ms(self.feed) / 1000, 0)

    def locked(self) -> tuple[float, float | None]:
        """The share of the settlement average that is already fixed, and its mean."""
        return self._once(self._locked)

    def _locked(self) -> tuple[float, float | None]:
        passed_s = int(self._twap_s - self._left_s())
        if passed_s < 1:
            return 0.0, None
        last_s = self._rules.end_s - self._twap_s + passed_s
        return passed_s / self._twap_s, self._spots.mean(self.feed, last_s, passed_s)

    def fair_up(self, spot: float) -> float | None:
        return self._once(self._fair_up, spot, self.price_to_beat())

    def _fair_up(self, spot: float, to_beat: float | None) -> float | None:
        volatility = self.volatility(VOLATILITY_S)
        share, locked = self.locked()
        if to_beat is None or volatility is None or (share and locked is None):
            return None
        return chance_of_up(spot, to_beat, volatility, self._left_s(), self._twap_s, locked)
