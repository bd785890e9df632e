"""The Sharpe ratio, and the published formulas for its uncertainty.

Skewness is the third standardised moment, and kurtosis the raw fourth: 3 for a normal, not 0.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from ..inputs import at_least

WINDOWS_PER_YEAR = 105_120
_NORMAL = NormalDist()


@dataclass(frozen=True, kw_only=True)
class Sharpe:
    """Mean over standard deviation. It is no float, so whoever makes or reads one must name the unit.

    >>> round(Sharpe(per_window=0.01).annual, 2)
    3.24
    """

    per_window: float
    windows_per_year: float = WINDOWS_PER_YEAR

    @classmethod
    def from_annual(cls, annual: float, windows_per_year: float = WINDOWS_PER_YEAR) -> Self:
        return cls(per_window=annual / math.sqrt(windows_per_year), windows_per_year=windows_per_year)

    @property
    def annual(self) -> float:
        """Scaled by the square root of time, which assumes no serial correlation."""
        return self.per_window * math.sqrt(self.windows_per_year)

    def __str__(self) -> str:
        return f"{self.per_window:.4f} per window"


def _excess(sharpe: Sharpe, benchmark: Sharpe | None) -> float:
    if benchmark is None:
        return sharpe.per_window
    if benchmark.windows_per_year != sharpe.windows_per_year:
        raise ValueError("The Sharpe and its benchmark must have the same windows_per_year.")
    return sharpe.per_window - benchmark.per_window


def sharpe_variance(
    sharpe: Sharpe, windows: float, skewness: float = 0, kurtosis: float = 3, rho: float = 0
) -> float:
    """Variance of a per-window Sharpe estimate when returns are AR(1) with autocorrelation `rho`.

    Lopez de Prado, Lipton and Zoonekynd (2025). Their PSR and track record take it at the benchmark.
    """
    if not -1 < rho < 1:
        raise ValueError(f"rho must lie between -1 and 1, not {rho}.")
    if kurtosis < 1 + skewness**2 - 1e-6 * kurtosis:
        raise ValueError(f"No returns have skewness {skewness} and kurtosis {kurtosis}. Pass raw kurtosis.")
    s = sharpe.per_window
    of_mean = (1 + rho) / (1 - rho)
    of_skew = (1 + rho + rho**2) / (1 - rho**2) * skewness * s
    of_tails = (1 + rho**2) / (1 - rho**2) * (kurtosis - 1) * s**2 / 4
    # A series of two values can bring the sum to zero, and rounding below it.
    return max(of_mean - of_skew + of_tails, 1e-12) / windows


def probabilistic_sharpe(
    sharpe: Sharpe, windows: float, skewness: float = 0, kurtosis: float = 3, benchmark: Sharpe | None = None
) -> float:
    """Confidence that the true Sharpe is above the benchmark, by default 0 (Bailey and Lopez de Prado, 2012).

    >>> round(probabilistic_sharpe(Sharpe.from_annual(1.585, 12), 24, -2.448, 10.164), 4)
    0.9132
    """
    at_least(2, windows=windows)
    variance = sharpe_variance(sharpe, windows - 1, skewness, kurtosis)
    return _NORMAL.cdf(_excess(sharpe, benchmark) / math.sqrt(variance))


def min_track_record_windows(
    sharpe: Sharpe,
    skewness: float = 0,
    kurtosis: float = 3,
    benchmark: Sharpe | None = None,
    confidence: float = 0.95,
) -> float:
    """Windows until `probabilistic_sharpe` reaches `confidence`; infinite unless above the benchmark."""
    excess = _excess(sharpe, benchmark)
    if excess <= 0:
        return math.inf
    return 1 + sharpe_variance(sharpe, 1, skewness, kurtosis) * (_NORMAL.inv_cdf(confidence) / excess) ** 2


def expected_maximum(trials: float) -> float:
    """The best of so many standard normals, on average (Bailey and Lopez de Prado, 2014)."""
    at_least(1, trials=trials)
    if trials < 2:  # the approximation diverges towards one trial, where the answer is 0
        return (trials - 1) * expected_maximum(2)
    near, far = _NORMAL.inv_cdf(1 / trials), _NORMAL.inv_cdf(1 / (trials * math.e))
    return -(1 - np.euler_gamma) * near - np.euler_gamma * far


def luck_hurdle(trials: float, spread: Sharpe) -> Sharpe:
    """The best Sharpe expected among edgeless trials whose Sharpes have standard deviation `spread`.

    As the benchmark of `probabilistic_sharpe` it gives the deflated Sharpe.
    """
    per_window = spread.per_window * expected_maximum(trials)
    return Sharpe(per_window=per_window, windows_per_year=spread.windows_per_year)


def min_backtest_years(trials: float, sharpe: Sharpe) -> float:
    """Years of data below which the best of so many edgeless trials is expected to show this Sharpe."""
    return (expected_maximum(trials) / sharpe.annual) ** 2 if sharpe.per_window > 0 else math.inf
