"""The whole selection repeated on outcomes redrawn from the prices paid."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ..inputs import as_series, at_least, same_length
from ..results import Floats, Ints, Result, percent
from ..selection.reality import resampled_p
from .positions import as_flags, break_even

# Up to this many positions x resamples, every resample draws every window afresh.
EXACT_WORK = 2_000_000_000
_MIN_DRAWS = 32
_STRETCHES = 64
_POSITIONS_AT_ONCE = 1 << 14


@dataclass(frozen=True, kw_only=True, eq=False)
class Permutation(Result):
    """`statistic` is the profit of `variant`, the best, in standard deviations of a fair bet.

    `null_statistics` is that of the best variant in each redrawn history.
    """

    null = "Every position wins with a chance equal to its price plus fee, so that no variant has an edge."
    limits: ClassVar[str] = (
        "This applies to positions held to the payout of their own window. It says nothing of early exits, "
        "takes orders and sizes as they were although a strategy might have reacted to other outcomes, and "
        "treats entries at different moments of a window as bets on one draw."
    )
    p_value: float | None = None
    variant: int | None = None
    statistic: float | None = None
    null_statistics: Floats | None = None


def _stretch_edges(windows: Ints) -> list[int]:
    """Cuts of the sorted positions, never inside a window."""
    marks = np.linspace(0, len(windows), _STRETCHES, endpoint=False).astype(np.int64)
    return [*np.unique(np.searchsorted(windows, windows[marks])).tolist(), len(windows)]


def _redrawn_totals(
    windows: Ints, variants: Ints, chance_up: Floats, exposure: Floats, resamples: int, seed: int
) -> Floats:
    """Variants x resamples of profit under the null. Positions come sorted by window.

    One uniform number decides a window for all variants: a position sees Up if it is below the position's
    own chance of Up. So each is fair at its own price, and variants that bet alike win together.
    """
    rng = np.random.default_rng(seed)
    draws = min(resamples, max(_MIN_DRAWS, EXACT_WORK // len(windows)))
    width = int(variants.max()) + 1
    totals = np.zeros((width, resamples))
    for start, stop in pairwise(_stretch_edges(windows)):
        local = np.append(0, np.cumsum(windows[start + 1 : stop] != windows[start : stop - 1]))
        uniforms = rng.random((local[-1] + 1, draws), np.float32)
        stretch = np.zeros((width, draws))
        for first in range(start, stop, _POSITIONS_AT_ONCE):
            part = slice(first, min(first + _POSITIONS_AT_ONCE, stop))
            # Positions at one price in one window are the same bet, and are drawn once.
            bets, bet = np.unique(
                2 * local[first - start : part.stop - start] + chance_up[part], return_inverse=True
            )
            chances = (bets % 2).astype(np.float32)[:, None]
            surprise = (uniforms[(bets // 2).astype(np.int64)] < chances) - chances
            held = csr_array((exposure[part].astype(np.float32), (variants[part], bet)), (width, len(bets)))
            stretch += held @ surprise
        if draws < resamples:
            # Histories are put together from each stretch's pool of draws, rid of the pool's own luck.
            pool = (stretch - stretch.mean(axis=1, keepdims=True)) * np.sqrt(draws / (draws - 1))
            stretch = pool[:, rng.integers(draws, size=resamples)]
        totals += stretch
    return totals


def permutation_test(
    window: ArrayLike,
    variant: ArrayLike,
    up: ArrayLike,
    price: ArrayLike,
    shares: ArrayLike,
    won: ArrayLike,
    fee: ArrayLike = 0.0,
    resamples: int = 1000,
    seed: int = 0,
) -> Permutation:
    """How often the best variant would do this well if every position were a fair bet.

    There is one entry per position held to its payout: any identifier of its `window`, its `variant` as a
    column position, whether it is on Up, and whether it won. `price` and `fee` are dollars a share. Shuffling
    outcomes would make a 97-cent favourite a coin toss; here it still wins 97% of the time, so the test sees
    the losses that a lucky sample lacks. `Permutation.limits` says where it does not apply.
    """
    at_least(20, resamples=resamples)
    windows, variants = np.asarray(window), np.asarray(variant)
    is_up, has_won = as_flags(up, "up"), as_flags(won, "won")
    chance, sizes = break_even(price, fee), as_series(shares)
    same_length(window=windows, variant=variants, up=is_up, price=chance, shares=sizes, won=has_won)
    if not len(windows):
        return Permutation.unavailable("no position has been held to its payout")
    if variants.dtype.kind not in "iu" or variants.min() < 0:
        raise ValueError("variant must hold column positions: whole numbers from 0.")
    if not (sizes >= 0).all():
        raise ValueError("shares must be 0 or more. A sale before the payout is outside this test.")
    profit = np.bincount(variants, sizes * (has_won - chance))
    chance_up, exposure = np.where(is_up, chance, 1 - chance), np.where(is_up, sizes, -sizes)
    error = np.sqrt(np.bincount(variants, sizes * sizes * chance * (1 - chance)))
    tested = np.flatnonzero(error > 0)
    if not len(tested):
        return Permutation.unavailable("no position could have made a profit")

    order = slice(None) if (windows[1:] >= windows[:-1]).all() else np.argsort(windows, kind="stable")
    totals = _redrawn_totals(
        windows[order], variants[order], chance_up[order], exposure[order], resamples, seed
    )
    scores = profit[tested] / error[tested]
    null = (totals[tested] / error[tested, None]).max(axis=0)
    # The margin lets a redrawn history equal to the real one count, whatever the rounding.
    p_value = float(resampled_p(int(np.count_nonzero(null >= scores.max() - 1e-3)), resamples))
    return Permutation(
        summary=(
            "With outcomes redrawn so that each position wins as often as its price and fee imply, the best "
            f"of {len(tested):,} variants did as well as the real best in {percent(p_value)} of histories."
        ),
        p_value=p_value,
        variant=int(tested[scores.argmax()]),
        statistic=float(scores.max()),
        null_statistics=null,
    )
