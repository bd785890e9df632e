"""How sure one variant's Sharpe is, before any charge for having been picked."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import as_series
from ..results import Floats, Result, percent
from .serial import unusable, variance_inflation
from .sharpe import Sharpe, min_track_record_windows, probabilistic_sharpe, sharpe_variance

NO_LOSS = "the variant has not lost yet, so its results cannot show what a loss costs"


@dataclass(frozen=True)
class Sample:
    """What the Sharpe formulas need of a series."""

    sharpe: Sharpe
    windows: int
    skewness: float
    kurtosis: float
    inflation: float

    @classmethod
    def of(cls, series: Floats) -> Self:
        seen = series[~np.isnan(series)]
        standard = (seen - seen.mean()) / seen.std()
        squared = standard * standard
        return cls(
            Sharpe(per_window=float(seen.mean() / seen.std(ddof=1))),
            len(seen),
            float(squared @ standard) / len(seen),
            float(squared @ squared) / len(seen),
            max(1.0, variance_inflation(series)),
        )

    def confidence(self, benchmark: Sharpe | None = None) -> float:
        return probabilistic_sharpe(self.sharpe, self.windows, self.skewness, self.kurtosis, benchmark)

    @property
    def noise_error(self) -> float:
        """Standard error of the Sharpe if there is no edge, serial correlation included."""
        return math.sqrt(self.inflation / (self.windows - 1))

    @property
    def cautious_error(self) -> float:
        """Standard error that skew and tails may widen but never narrow: a few lucky long shots would."""
        shape = sharpe_variance(self.sharpe, 1, self.skewness, self.kurtosis)
        return self.noise_error * math.sqrt(max(1.0, shape))

    def cautious_confidence(self, hurdle: float = 0.0) -> float:
        return NormalDist().cdf((self.sharpe.per_window - hurdle) / self.cautious_error)


def has_lost(series: Floats) -> bool:
    return bool((series < 0).any())


@dataclass(frozen=True, kw_only=True, eq=False)
class TrackRecord(Result):
    """Textbook figures, and adjusted ones that allow for serial correlation.

    The `min_windows` are what 95% confidence takes in all, and None unless the Sharpe is positive.
    """

    null = "The variant's true Sharpe is zero or less."
    sharpe: Sharpe | None = None
    windows: int | None = None
    skewness: float | None = None
    kurtosis: float | None = None
    standard_error: Sharpe | None = None
    probabilistic: float | None = None
    min_windows: int | None = None
    adjusted_standard_error: Sharpe | None = None
    adjusted: float | None = None
    adjusted_min_windows: int | None = None


def track_record(returns: ArrayLike) -> TrackRecord:
    """Sharpe, standard error, probabilistic Sharpe and minimum track record of one variant's results.

    `returns` is the net result per window, NaN in the gaps. Bailey and Lopez de Prado (2012).
    """
    series = as_series(returns)
    if reason := unusable(series):
        return TrackRecord.unavailable(reason)
    sample = Sample.of(series)
    sharpe, trusted = sample.sharpe, has_lost(series)
    min_windows = adjusted_min_windows = None
    summary = f"The Sharpe is {sharpe} over {sample.windows:,} windows"
    if sharpe.per_window > 1e-9:
        min_windows = math.ceil(min_track_record_windows(sharpe, sample.skewness, sample.kurtosis))
    if trusted:
        summary += (
            f", give or take {sample.cautious_error:.4f}. Had this been the only variant tried, confidence "
            f"that it makes money would be {percent(sample.cautious_confidence())}"
        )
        if min_windows:
            shortfall = NormalDist().inv_cdf(0.95) * sample.cautious_error / sharpe.per_window
            adjusted_min_windows = math.ceil(1 + (sample.windows - 1) * shortfall**2)
            summary += f"; at this pace 95% takes {adjusted_min_windows:,} windows in all"
    else:
        summary += f", but {NO_LOSS}"
    variance = sharpe_variance(sharpe, sample.windows - 1, sample.skewness, sample.kurtosis)
    return TrackRecord(
        summary=summary + ".",
        reason=None if trusted else NO_LOSS,
        sharpe=sharpe,
        windows=sample.windows,
        skewness=sample.skewness,
        kurtosis=sample.kurtosis,
        standard_error=Sharpe(per_window=math.sqrt(variance)),
        probabilistic=sample.confidence(),
        min_windows=min_windows,
        adjusted_standard_error=Sharpe(per_window=sample.cautious_error) if trusted else None,
        adjusted=sample.cautious_confidence() if trusted else None,
        adjusted_min_windows=adjusted_min_windows,
    )
