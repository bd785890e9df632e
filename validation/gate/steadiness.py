"""Whether a profit is steady, or a lucky spell of an edge that comes and goes and averages zero."""

import math

import numpy as np

from ..results import Floats
from . import kernel
from .criteria import Criteria

_STEPS_PER_SPELL = 24
# The sizes of flipping edge to rule out, as multiples of the edge observed.
_SWINGS = np.array([0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 8.0])


def spell_days(criteria: Criteria) -> float:
    return min(1.0, criteria.min_days / 7)


def required_log_odds(criteria: Criteria, tempers: Floats) -> float:
    """More is asked in a study whose variants show streaks, as each is another chance of a lucky spell.

    The factors are set by simulation, so that even ten unrelated flipping edges get GO less often than alpha.
    """
    streaky = int(np.count_nonzero(tempers > 2))
    return math.log(10 / criteria.alpha * min(10, 1 + 3 * streaky))


def steady_log_odds(returns: Floats, criteria: Criteria) -> float:
    """The log likelihood ratio of a constant edge to the best-fitting edge that flips sign once a spell.

    Results are taken as normal in sums over a 24th of a spell. The ratio grows by at most 1 a spell, since a
    flipping edge may simply not have flipped yet: however large a profit is, only time shows that it lasts.
    """
    step_rows = max(1, round(spell_days(criteria) * criteria.windows_per_day / _STEPS_PER_SPELL))
    results = np.nan_to_num(returns)
    if results.sum() <= 0:
        return 0.0
    starts = np.arange(0, len(results), step_rows)
    trades = np.add.reduceat(results != 0, starts, dtype=np.float64)
    totals = np.add.reduceat(results, starts) / math.sqrt(results @ results / trades.sum())
    edge = totals.sum() / trades.sum()
    flipping = kernel.flipping_log_likelihood(totals, trades, edge * _SWINGS, 1 / _STEPS_PER_SPELL)
    return float(trades.sum() * edge**2 / 2 - flipping)
