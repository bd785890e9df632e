import numpy as np
import pytest
from scipy import stats

from papergate.validation import permutation_test, win_rate
from papergate.validation.prices import permutation


def test_a_streak_of_favourites():
    streaks = [win_rate([True] * wins, [0.97] * wins).p_value for wins in (60, 98, 99)]
    assert streaks[0] == pytest.approx(0.160807, abs=1e-6)
    assert streaks[1] > 0.05 > streaks[2]


@pytest.mark.parametrize("trades", [1, 2, 333])
def test_win_rate_matches_scipy(trades):
    rng = np.random.default_rng(0)
    price = rng.uniform(0.05, 0.95, trades)
    won, fee = rng.random(trades) < price + 0.03, 0.07 * price * (1 - price)
    result = win_rate(won, price, fee)
    assert result.p_value == pytest.approx(stats.poisson_binom(price + fee).sf(won.sum() - 1))
    assert (result.low, result.high) == pytest.approx(stats.binomtest(won.sum(), trades).proportion_ci())
    assert result.break_even == pytest.approx(np.mean(price + fee))


def test_wrong_units_and_unsettled_positions_are_refused():
    with pytest.raises(ValueError, match="dollars a share"):
        win_rate([True], [97])
    with pytest.raises(ValueError, match="not yet settled"):
        win_rate([np.nan], [0.97])
    assert win_rate([], []).reason
    assert permutation_test([], [], [], [], [], []).reason


def streak(variants, up=True):
    window, variant = np.divmod(np.arange(60 * variants), variants)
    each = np.ones(len(window))
    return window, variant, each * up, each * 0.97, each * 10, each


@pytest.mark.parametrize(("variants", "up"), [(1, True), (1, False), (50, True)])
def test_a_favourite_still_wins_97_percent_and_copies_win_together(variants, up):
    assert permutation_test(*streak(variants, up), resamples=10_000).p_value == pytest.approx(
        0.1608, abs=0.012
    )


def market(seed, edge=0.0, windows=300, variants=12):
    """Variants that take random sides of fairly priced windows. The first knows `edge` of the outcomes."""
    rng = np.random.default_rng(seed)
    chance_up = rng.choice([0.03, 0.3, 0.5, 0.8, 0.97], windows)
    went_up = rng.random(windows) < chance_up
    window, variant = np.nonzero(rng.random((windows, variants)) < 0.6)
    knows = (variant == 0) & (rng.random(len(window)) < edge)
    up = np.where(knows, went_up[window], rng.random(len(window)) < 0.5)
    price = np.where(up, chance_up[window], 1 - chance_up[window])
    return window, variant, up, price, 10 / price, up == went_up[window]


def test_p_values_are_uniform_in_a_fair_market():
    p_values = [
        permutation_test(*market(seed, windows=40), resamples=99, seed=seed).p_value for seed in range(100)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_an_edge_is_found_in_any_order_unless_fees_eat_it():
    positions = market(0, edge=0.5, windows=2000)
    result = permutation_test(*positions)
    assert (result.variant, result.p_value) == (0, 1 / 1001)
    backwards = permutation_test(*(array[::-1] for array in positions))
    np.testing.assert_allclose(backwards.null_statistics, result.null_statistics, atol=1e-3)
    assert permutation_test(*positions, fee=0.2).p_value > 0.5


def test_pooled_draws_for_large_logs_give_the_same_null(monkeypatch):
    positions = market(0, windows=5000)
    exact = permutation_test(*positions, resamples=3000).null_statistics
    monkeypatch.setattr(permutation, "EXACT_WORK", 0)
    pooled = permutation_test(*positions, resamples=3000).null_statistics
    assert not np.array_equal(exact, pooled)
    np.testing.assert_allclose(*np.quantile([exact, pooled], [0.05, 0.5, 0.95], axis=1).T, atol=0.12)
