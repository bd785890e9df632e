"""The reality check: is the best variant's profit more than a search this wide finds by luck?"""

from dataclasses import dataclass, field

import numpy as np

from ..inputs import at_least
from ..results import Floats, Result, percent
from ..series.bootstrap import block_length
from ..sums import BlockSums, Pnl, as_steps, coarsen, recorded_windows
from .cscv import left_out

_MIN_BLOCKS = 10
_RESAMPLES_AT_ONCE = 250


@dataclass(frozen=True, kw_only=True, eq=False)
class RealityCheck(Result):
    """`statistic` is the highest t-value, that of `variant`; `null_statistics` is each resample's highest.

    `adjusted_p` has a p-value for each column, charged for the whole search, and NaN for those `excluded`.
    `survivors` are the columns where it is 0.05 or less.
    """

    null = "No variant has a positive expected profit."
    p_value: float | None = None
    variant: int | None = None
    statistic: float | None = None
    null_statistics: Floats | None = None
    adjusted_p: Floats | None = None
    survivors: tuple[int, ...] = ()
    block_windows: int | None = None
    excluded: dict[int, str] = field(default_factory=dict[int, str])


def resampled_p(at_least_as_high: Floats | int, resamples: int) -> Floats:
    """The sample counts as one draw, so that no p-value is 0."""
    return np.asarray((at_least_as_high + 1) / (resamples + 1))


def _untestable(sums: BlockSums, spread: Floats) -> dict[int, str]:
    brief = np.count_nonzero(sums.squares, axis=0) < _MIN_BLOCKS
    flat = spread <= 1e-12 * sums.moments.squares
    return (
        dict.fromkeys(np.flatnonzero(flat).tolist(), "had the same total in every block")
        | dict.fromkeys(np.flatnonzero(brief).tolist(), f"traded in fewer than {_MIN_BLOCKS} blocks")
        | dict.fromkeys(np.flatnonzero(~sums.losses.any(axis=0)).tolist(), "had not lost yet")
        | sums.moments.without_sharpe()
    )


def _null_t_values(deviations: Floats, resamples: int, seed: int) -> Floats:
    """Resamples x variants. Each resample is studentised by its own spread, as the sample was by its own."""
    blocks = len(deviations)
    values = deviations.astype(np.float32)
    squares = values * values
    rng = np.random.default_rng(seed)
    t_values = np.empty((resamples, values.shape[1]))
    for start in range(0, resamples, _RESAMPLES_AT_ONCE):
        picks = rng.integers(blocks, size=(min(_RESAMPLES_AT_ONCE, resamples - start), blocks))
        times_drawn = np.array([np.bincount(row, minlength=blocks) for row in picks], np.float32)
        total = times_drawn @ values
        spread = times_drawn @ squares - total * total / blocks
        # A resample that misses a variant's few large results has almost no spread, and would swamp all.
        t_values[start : start + len(picks)] = total / np.sqrt(np.maximum(spread, 1 / 16))
    return t_values


def reality_check(pnl: Pnl, resamples: int = 1000, seed: int = 0) -> RealityCheck:
    """Studentised reality check (White, 2000; Hansen, 2005) with step-down (Romano and Wolf, 2005).

    `pnl` is windows x variants, profit positive, NaN where a variant was not running; the benchmark is not
    trading. Whole blocks of about the cube root of the windows are resampled, the same for all variants,
    which keeps both serial and mutual correlation. As in Hansen's test, clear losers do not count against the
    rest.

    Resampling cannot draw a loss that the sample has not met, so a variant without one is excluded. For
    favourites, see `permutation_test`.
    """
    at_least(20, resamples=resamples)
    steps = as_steps(pnl)
    windows = int(recorded_windows(steps).sum())
    sums = coarsen(steps, max(1, windows // block_length(windows)))
    if len(sums) < _MIN_BLOCKS:
        return RealityCheck.unavailable(f"{windows:,} windows are too few to fill {_MIN_BLOCKS} blocks")
    deviations = sums.deviations()
    spread = np.einsum("ij,ij->j", deviations, deviations)
    excluded = _untestable(sums, spread)
    tested = np.delete(np.arange(len(spread)), list(excluded))
    if not len(tested):
        return RealityCheck.unavailable(f"every variant {' or '.join(sorted(set(excluded.values())))}")

    error = np.sqrt(spread[tested])
    t_values = sums.moments.total[tested] / error
    null = _null_t_values(deviations[:, tested] / error, resamples, seed)
    null += np.where(t_values < -np.sqrt(2 * np.log(np.log(windows))), t_values, 0)
    # Step down: each variant competes only with those that scored no higher.
    rising = np.argsort(t_values, kind="stable")
    rivals = np.maximum.accumulate(null[:, rising], axis=1)
    p_values = resampled_p((rivals >= t_values[rising]).sum(axis=0), resamples)
    p_values[t_values[rising] <= 0] = 1
    adjusted_p = np.full(len(spread), np.nan)
    adjusted_p[tested[rising]] = np.maximum.accumulate(p_values[::-1])[::-1]
    survivors = tuple(np.flatnonzero(adjusted_p <= 0.05).tolist())
    p_value = float(p_values[-1])
    summary = (
        f"If none of the {len(tested):,} variants had an edge, the best would look this good in "
        f"{percent(p_value)} of histories. Charged for that choice, {len(survivors):,} of them can be "
        "called profitable with 95% confidence."
    )
    return RealityCheck(
        summary=summary + left_out(excluded),
        p_value=p_value,
        variant=int(tested[t_values.argmax()]),
        statistic=float(t_values.max()),
        null_statistics=rivals[:, -1].copy(),
        adjusted_p=adjusted_p,
        survivors=survivors,
        block_windows=round(windows / len(sums)),
        excluded=excluded,
    )
