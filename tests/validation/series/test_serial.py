import numpy as np
import pytest
from arch.bootstrap import CircularBlockBootstrap
from arch.covariance.kernel import Bartlett
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.stattools import acf

from papergate.validation import bootstrap_interval, serial_correlation, variance_inflation


def ar1(rho, rows, seed=0):
    return lfilter([1], [1, -rho], np.random.default_rng(seed).standard_normal(rows))


def test_correlograms_match_statsmodels():
    series = ar1(0.1, 700)
    result = serial_correlation(series, lags=12)
    for ours, values in ((result.returns, series), (result.sizes, np.abs(series))):
        np.testing.assert_allclose(ours.rho, acf(values, nlags=12)[1:])
        assert [ours.ljung_box, ours.p_value] == pytest.approx(acorr_ljungbox(values, [12]).iloc[0].tolist())


def test_long_run_variance_matches_arch():
    series = ar1(0.4, 900)
    assert serial_correlation(series).long_run_variance == pytest.approx(
        Bartlett(series, 30).cov.long_run.item()
    )
    assert variance_inflation(series, lags=3) * series.var() == pytest.approx(
        Bartlett(series, 3).cov.long_run.item()
    )


def test_effective_windows_and_lo_recover_an_ar1():
    result = serial_correlation(ar1(0.5, 100_000) + 0.1)
    assert result.effective_windows == pytest.approx(100_000 / 3, rel=0.15)
    assert result.lo_annual_sharpe == pytest.approx(
        result.annual_sharpe / np.sqrt(result.inflation), rel=1e-3
    )


def test_gaps_are_not_neighbours():
    series = ar1(0.6, 20_000)
    series[1::2] = np.nan
    rho = serial_correlation(series).returns.rho
    assert np.isnan(rho[0])
    assert rho[1] == pytest.approx(0.36, abs=0.03)


def test_gaps_are_not_zeros_and_ljung_box_keeps_its_size():
    p_values = []
    for seed in range(300):
        series = ar1(0, 600, seed) + 5
        series[np.repeat(np.random.default_rng(seed).random(60) < 0.4, 10)] = np.nan
        p_values.append(serial_correlation(series).returns.p_value)
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.09


def test_volatility_clusters_show_in_sizes_alone():
    result = serial_correlation(ar1(0, 4000) * np.tile(np.repeat([1, 2], 100), 20))
    assert result.sizes.p_value < 1e-6 < 0.01 < result.returns.p_value
    assert "clusters" in result.summary


def test_bootstrap_interval_matches_arch():
    series = ar1(0.5, 2000) + 0.1
    ours = bootstrap_interval(series, resamples=2000)
    theirs = CircularBlockBootstrap(ours.block_windows, series, seed=0).conf_int(
        lambda x: np.array([x.mean(), x.mean() / x.std(ddof=1)]), 2000, method="percentile"
    )
    bounds = [[ours.mean_low, ours.sharpe_low.per_window], [ours.mean_high, ours.sharpe_high.per_window]]
    np.testing.assert_allclose(bounds, theirs, atol=0.01)


def test_a_long_outage_leaves_the_interval_as_it_was():
    series = ar1(0, 2000) + 1
    plain, broken = bootstrap_interval(series), bootstrap_interval(np.insert(series, [900] * 5000, np.nan))
    assert (broken.mean_low, broken.mean_high) == pytest.approx((plain.mean_low, plain.mean_high), abs=0.01)
