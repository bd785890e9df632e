"""The change detector: it notices within days an edge's end, which accumulated evidence outlives by weeks."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..results import Floats
from .criteria import Criteria

# A variant is picked for doing well, so its measured edge is too high.
_KELLY_SHARE = 0.75
_LOWEST_ALARM_LEVEL = math.log(20)


@dataclass(frozen=True, slots=True)
class Detector:
    """The drawdown, in logarithms, of a bettor who stakes `bet` on the variant.

    While the edge is at least the one for which `bet` is the Kelly stake, the inverse of that bettor's
    capital is a supermartingale, whatever the shape of the results. Its drawdown is then Page's CUSUM of
    "the edge is gone" against "the edge holds".
    """

    bet: float
    alarm_level: float

    @classmethod
    def fit(cls, returns: Floats, criteria: Criteria) -> Self:
        """Tune to results so far, given as shares of `max_loss` with NaN in the gaps."""
        running = returns[~np.isnan(returns)]
        traded = running[running != 0]
        # This bettor proves nothing, so it may size its stake by the losses seen and not by their bound.
        low, high = 0.0, 0.95 / (-traded.min(initial=0.0) or 1.0)
        for _ in range(16):
            middle = (low + high) / 2
            low, high = (middle, high) if np.sum(traded / (1 + middle * traded)) > 0 else (low, middle)
        bet = float(_KELLY_SHARE * low)
        daily_growth = np.log1p(bet * traded).sum() / max(len(running), 1) * criteria.windows_per_day
        # A CUSUM at level h raises a false alarm about once in exp(h) / growth.
        return cls(bet, max(_LOWEST_ALARM_LEVEL, math.log1p(criteria.false_revocation_days * daily_growth)))

    def levels(self, returns: Floats) -> Floats:
        """The drawdown before the first window, which is 0, and after each."""
        growth = np.log(np.maximum(1 + self.bet * np.nan_to_num(returns), 1e-9))
        capital = np.concatenate([[0.0], np.cumsum(growth)])
        return np.maximum.accumulate(capital) - capital
