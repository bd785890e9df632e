"""Intervals from resampling runs of windows, which keeps their serial correlation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import as_series, at_least
from ..results import Floats, Result
from ..sums import Moments
from .serial import unusable
from .sharpe import Sharpe
from .track_record import NO_LOSS, has_lost


def block_length(windows: int) -> int:
    return max(1, round(windows ** (1 / 3)))


@dataclass(frozen=True, kw_only=True, eq=False)
class BootstrapInterval(Result):
    """95% percentile intervals. The mean is per window, in the unit of the results."""

    null = "The variant's mean result is zero; an interval that leaves zero out speaks against that."
    mean: float | None = None
    mean_low: float | None = None
    mean_high: float | None = None
    sharpe: Sharpe | None = None
    sharpe_low: Sharpe | None = None
    sharpe_high: Sharpe | None = None
    block_windows: int | None = None


def bootstrap_interval(returns: ArrayLike, resamples: int = 1000, seed: int = 0) -> BootstrapInterval:
    """Circular block bootstrap (Politis and Romano, 1992) of one variant's mean and Sharpe.

    Blocks are stretches of the clock, so windows on either side of a gap never become neighbours.
    """
    at_least(100, resamples=resamples)
    series = as_series(returns)
    if reason := unusable(series) or (None if has_lost(series) else NO_LOSS):
        return BootstrapInterval.unavailable(reason)
    present = np.flatnonzero(~np.isnan(series))
    seen, series = series[present], series[present[0] : present[-1] + 1]
    length = block_length(len(seen))

    def block_sums(values: Floats) -> Floats:
        running = np.cumsum(np.concatenate([[0.0], values, values[: length - 1]]))
        return running[length:] - running[:-length]

    filled = np.nan_to_num(series)
    count = block_sums((~np.isnan(series)).astype(np.float64))
    tables = [table[count > 0] for table in (count, block_sums(filled), block_sums(filled**2))]
    blocks = round(len(seen) / float(tables[0].mean()))
    rng = np.random.default_rng(seed)
    sums = np.empty((3, resamples))
    for resample in range(resamples):
        starts = rng.integers(len(tables[0]), size=blocks)
        sums[:, resample] = [table.take(starts).sum() for table in tables]
    drawn = Moments(*sums)
    mean_low, mean_high = np.quantile(drawn.mean, [0.025, 0.975]).tolist()
    # A resample of a rare trader may hold no trade, and so no spread of its own.
    sharpes = drawn.mean / np.where(drawn.sd > 0, drawn.sd, seen.std(ddof=1))
    sharpe_low, sharpe_high = np.quantile(sharpes, [0.025, 0.975]).tolist()
    finding = "a profit" if mean_low > 0 else "a loss" if mean_high < 0 else "which includes no profit at all"
    return BootstrapInterval(
        summary=(
            f"The mean result is {seen.mean():+.4f} a window. Redrawing runs of {length} windows puts it "
            f"between {mean_low:+.4f} and {mean_high:+.4f} with 95% confidence, {finding}."
        ),
        mean=float(seen.mean()),
        mean_low=mean_low,
        mean_high=mean_high,
        sharpe=Sharpe(per_window=float(seen.mean() / seen.std(ddof=1))),
        sharpe_low=Sharpe(per_window=sharpe_low),
        sharpe_high=Sharpe(per_window=sharpe_high),
        block_windows=length,
    )
