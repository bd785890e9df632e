"""Values from Bailey and Lopez de Prado (2012, 2014), Lo (2002) and Lopez de Prado et al. (2025)."""

import math
from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

from papergate import validation as v
from papergate.validation import Sharpe

annual = Sharpe.from_annual


@pytest.mark.parametrize(
    ("trials", "skewness", "kurtosis", "expected"),
    [(100, -3, 10, 0.9003968344), (46, -3, 10, 0.950502), (88, 0, 3, 0.950491)],
)
def test_deflated_sharpe(trials, skewness, kurtosis, expected):
    hurdle = v.luck_hurdle(trials, annual(math.sqrt(0.5), 250))
    deflated = v.probabilistic_sharpe(annual(2.5, 250), 1250, skewness, kurtosis, hurdle)
    assert deflated == pytest.approx(expected, abs=1e-6)


def test_hurdle_and_expected_maximum():
    assert v.luck_hurdle(100, annual(math.sqrt(0.5), 250)).per_window == pytest.approx(0.113172, abs=1e-6)
    assert [v.expected_maximum(n) for n in (1, 10, 100)] == pytest.approx(
        [0, 1.574598, 2.5306028932], abs=1e-6
    )


def test_probabilistic_sharpe():
    assert v.probabilistic_sharpe(annual(1.585, 12), 24, -2.448, 10.164) == pytest.approx(
        0.9132343069, abs=1e-9
    )


@pytest.mark.parametrize(
    ("sharpe", "benchmark", "a_year", "skewness", "kurtosis", "years"),
    [
        (2, 1, 250, 0, 3, 2.731188),
        (2, 1, 52, 0, 3, 2.828834),
        (2, 1, 12, 0, 3, 3.239801),
        (2, 1, 12, -0.72, 5.78, 4.991258),
        (3, 2.5, 12, -0.72, 5.78, 27.352920),
        (1, 2, 12, 0, 3, math.inf),
    ],
)
def test_minimum_track_record(sharpe, benchmark, a_year, skewness, kurtosis, years):
    windows = v.min_track_record_windows(
        annual(sharpe, a_year), skewness, kurtosis, annual(benchmark, a_year)
    )
    assert windows / a_year == pytest.approx(years, abs=1e-6)


def test_minimum_backtest_length():
    assert [v.min_backtest_years(n, annual(1)) for n in (45, 7)] == pytest.approx(
        [4.998087, 1.923143], abs=1e-6
    )


@pytest.mark.parametrize(
    ("periods", "rho", "factor"),
    [(12, 0.2, 2.878849), (12, 0, 3.464102), (12, -0.2, 4.170848), (250, 0.5, 9.153150)],
)
def test_lo_factor(periods, rho, factor):
    assert v.lo_factor(periods, rho ** np.arange(1, 300)) == pytest.approx(factor, abs=1e-6)


@pytest.mark.parametrize(
    ("rho", "expected"),
    [(0, (0.328589, 0.987207, 0.939148, 13.028778)), (0.2, (0.379490, 0.965832, 0.900476, 19.543167))],
)
def test_variance_under_autocorrelation(rho, expected):
    def error(at, windows=24):
        return math.sqrt(v.sharpe_variance(Sharpe(per_window=at), windows, -2.448, 10.164, rho))

    s, normal = 0.036 / 0.079, NormalDist()
    above = [normal.cdf((s - benchmark) / error(benchmark)) for benchmark in (0, 0.1)]
    track_record = (error(0, 1) * normal.inv_cdf(0.95) / s) ** 2
    assert (error(s), *above, track_record) == pytest.approx(expected, abs=1e-6)


def test_units_cannot_be_mixed_up():
    with pytest.raises(TypeError):
        Sharpe(2.0)
    with pytest.raises(TypeError):
        float(annual(2))
    with pytest.raises(ValueError, match="windows_per_year"):
        v.probabilistic_sharpe(annual(2), 100, benchmark=annual(1, 250))
    with pytest.raises(ValueError, match="raw kurtosis"):
        v.probabilistic_sharpe(annual(2), 100, kurtosis=0)


def test_track_record_feeds_the_formulas_with_the_sample_moments():
    seen = 1.1 - np.random.default_rng(0).exponential(size=500)
    result = v.track_record(np.insert(seen, [10, 10, 200], np.nan))
    sharpe, shape = (
        Sharpe(per_window=seen.mean() / seen.std(ddof=1)),
        (stats.skew(seen), stats.kurtosis(seen) + 3),
    )
    assert result.windows == 500
    assert result.probabilistic == pytest.approx(v.probabilistic_sharpe(sharpe, 500, *shape))
    assert result.min_windows == math.ceil(v.min_track_record_windows(sharpe, *shape))
    assert result.standard_error.per_window**2 == pytest.approx(v.sharpe_variance(sharpe, 499, *shape))


def test_repeating_each_result_fools_only_the_textbook():
    once = np.random.default_rng(1).standard_normal(1000) + 0.1
    plain, repeated = v.track_record(once), v.track_record(np.repeat(once, 4))
    assert repeated.standard_error.per_window == pytest.approx(plain.standard_error.per_window / 2, rel=0.01)
    assert repeated.adjusted_standard_error.per_window == pytest.approx(
        plain.standard_error.per_window, rel=0.15
    )
    assert repeated.adjusted_min_windows > 3 * repeated.min_windows


def test_a_record_without_a_loss_gets_no_adjusted_confidence():
    result = v.track_record(np.linspace(0.02, 0.04, 60))
    assert result.adjusted is None
    assert "not lost yet" in result.reason
