"""Whether one window's result says anything about the next. A missing window is a gap throughout."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from ..inputs import as_series, at_least
from ..results import Floats, Result
from ..sums import CONSTANT_BELOW, MIN_WINDOWS
from .sharpe import WINDOWS_PER_YEAR, Sharpe


def unusable(series: Floats) -> str | None:
    """Why nothing can be inferred from a series, if so."""
    seen = series[~np.isnan(series)]
    if len(seen) < MIN_WINDOWS:
        return f"it takes {MIN_WINDOWS} windows and there are {len(seen)}"
    if not seen.any():
        return "the variant never traded"
    if seen.var() <= CONSTANT_BELOW * np.mean(seen**2):
        return "the variant had the same result in every window"
    return None


def _centred(series: Floats) -> Floats:
    """Deviations from the mean. A gap's zero adds nothing to any product, yet keeps its neighbours apart."""
    gaps = np.isnan(series)
    return np.where(gaps, 0.0, series - series[~gaps].mean())


def _lagged_products(values: Floats, lags: int) -> Floats:
    return np.array([values[lag:] @ values[: max(len(values) - lag, 0)] for lag in range(lags + 1)])


def _bandwidth(series: Floats) -> int:
    # Longer than the usual cube root: an edge that comes and goes shows as faint correlation over hours.
    return math.isqrt(np.count_nonzero(~np.isnan(series)))


def variance_inflation(returns: ArrayLike, lags: int | None = None) -> float:
    """Long-run variance over variance: how much serial correlation widens the variance of the mean.

    Newey and West (1987), by default over the square root of the number of windows. It is 1 for a series
    too short or too flat to tell.
    """
    series = as_series(returns)
    if unusable(series):
        return 1.0
    length = 1 + (_bandwidth(series) if lags is None else lags)
    at_least(0, lags=length - 1)
    centred = _centred(series)
    # Bartlett's weights are those of a squared moving sum, which costs one pass whatever the lags.
    running = np.cumsum(np.pad(centred, length))
    moving = running[length:] - running[:-length]
    return float(moving @ moving / (length * (centred @ centred)))


def lo_factor(periods: int, rho: ArrayLike) -> float:
    """What turns a one-period Sharpe into that of `periods`, given autocorrelations from lag 1 (Lo, 2002).

    >>> round(lo_factor(12, 0.2 ** np.arange(1, 12)), 3)
    2.879
    """
    correlations = as_series(rho)[: periods - 1]
    return periods / math.sqrt(periods + 2 * (periods - np.arange(1, len(correlations) + 1)) @ correlations)


@dataclass(frozen=True, kw_only=True, eq=False)
class Correlogram:
    """Autocorrelation from lag 1, and the 95% band of noise. Both are NaN at a lag that no pair spans."""

    rho: Floats
    band: Floats
    ljung_box: float
    p_value: float


def _correlogram(series: Floats, lags: int) -> Correlogram | None:
    pairs = _lagged_products((~np.isnan(series)).astype(np.float64), lags)
    if unusable(series) or not pairs[1:].any():
        return None
    products = _lagged_products(_centred(series), lags)
    windows, pairs = pairs[0], np.where(pairs[1:] > 0, pairs[1:], np.nan)
    per_pair = products[1:] / pairs / (products[0] / windows)
    # Counting the pairs that exist leaves the textbook figures unchanged when there is no gap.
    statistic = float((windows + 2) / windows * np.nansum(pairs * per_pair**2))
    return Correlogram(
        rho=np.clip(per_pair * (1 - np.arange(1, lags + 1) / windows), -1, 1),
        band=1.96 / np.sqrt(pairs),
        ljung_box=statistic,
        p_value=float(chdtrc(np.count_nonzero(~np.isnan(pairs)), statistic)),
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class SerialCorrelation(Result):
    """`sizes` is of absolute results, and None if those never vary. `effective_windows` <= `windows`."""

    null = "A window's result is uncorrelated with those before it."
    returns: Correlogram | None = None
    sizes: Correlogram | None = None
    long_run_variance: float | None = None
    inflation: float | None = None
    windows: int | None = None
    effective_windows: float | None = None
    annual_sharpe: float | None = None
    lo_annual_sharpe: float | None = None


def serial_correlation(returns: ArrayLike, lags: int = 20) -> SerialCorrelation:
    """Autocorrelation, Ljung-Box, long-run variance and Lo's annual Sharpe for one variant.

    `returns` has a row for every window of the clock, NaN where there is no result. At most a quarter as many
    lags as windows are tested.
    """
    at_least(1, lags=lags)
    series = as_series(returns)
    if reason := unusable(series):
        return SerialCorrelation.unavailable(reason)
    seen = series[~np.isnan(series)]
    lags = min(lags, len(seen) // 4)
    of_returns, of_sizes = _correlogram(series, lags), _correlogram(np.abs(series), lags)
    if of_returns is None:
        return SerialCorrelation.unavailable(f"no two results lie within {lags} windows of each other")
    inflation = variance_inflation(series)
    effective_windows = len(seen) / max(inflation, 1)
    sharpe = Sharpe(per_window=float(seen.mean() / seen.std(ddof=1)))
    bandwidth = _bandwidth(series)
    products = _lagged_products(_centred(series), bandwidth)
    tapered = products[1:] / products[0] * (1 - np.arange(1, bandwidth + 1) / (bandwidth + 1))
    finding = "depend on" if of_returns.p_value < 0.05 else "show no clear link to"
    clusters = " Large results come in clusters." if of_sizes and of_sizes.p_value < 0.05 else ""
    return SerialCorrelation(
        summary=(
            f"Results {finding} those just before them (Ljung-Box p = {of_returns.p_value:.3f}); the "
            f"{len(seen):,} windows are worth about {effective_windows:,.0f} independent ones.{clusters}"
        ),
        returns=of_returns,
        sizes=of_sizes,
        long_run_variance=float(seen.var() * inflation),
        inflation=inflation,
        windows=len(seen),
        effective_windows=effective_windows,
        annual_sharpe=sharpe.annual,
        lo_annual_sharpe=sharpe.per_window * lo_factor(WINDOWS_PER_YEAR, tapered),
    )
