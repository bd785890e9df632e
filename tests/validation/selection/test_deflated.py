import numpy as np
import pytest
from scipy import stats

from papergate.validation import BlockSums, deflated_sharpe, effective_trials, track_record


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, columns))


def test_textbook_figure_by_hand():
    pnl = 1.05 - np.random.default_rng(0).exponential(size=(900, 30))
    sharpes = pnl.mean(axis=0) / pnl.std(axis=0, ddof=1)
    s, best = sharpes.max(), pnl[:, sharpes.argmax()]
    shape = 1 - stats.skew(best) * s + (stats.kurtosis(best) + 2) * s**2 / 4
    expected = stats.norm.cdf((s - sharpes.std(ddof=1) * 2.5306028932) * np.sqrt(899 / shape))
    result = deflated_sharpe(pnl, trials=100)
    assert (result.variant, result.textbook) == (sharpes.argmax(), pytest.approx(expected))
    assert deflated_sharpe(BlockSums.of(pnl), 100, returns=best).textbook == pytest.approx(expected)


def test_every_further_trial_costs_and_none_can_be_hidden():
    pnl = normal(900, 30) + 0.05
    few, shown, many = (deflated_sharpe(pnl, trials) for trials in (1, 30, 3000))
    assert few.adjusted == shown.adjusted > many.adjusted
    assert few.textbook == shown.textbook > many.textbook


def test_one_trial_is_the_probabilistic_sharpe():
    series = normal(500, 1) + 0.05
    result, record = deflated_sharpe(series), track_record(series)
    assert (result.textbook, result.adjusted) == pytest.approx((record.probabilistic, record.adjusted))
    assert deflated_sharpe(series, trials=200).textbook < record.probabilistic / 2


@pytest.mark.parametrize("rows", [40, 3000])
@pytest.mark.parametrize("distinct", [1, 10, 200])
def test_effective_trials_count_copies_once(rows, distinct):
    pnl = np.c_[np.repeat(normal(rows, distinct), 200 // distinct, axis=1), np.zeros((rows, 5))]
    assert effective_trials(pnl) == pytest.approx(distinct, rel=0.25)


def test_real_differences_between_trials_lift_only_the_textbook_hurdle():
    pnl = normal(5000, 100)
    plain, spread = deflated_sharpe(pnl), deflated_sharpe(pnl - np.linspace(0, 0.2, 100), variant=0)
    assert spread.hurdle.per_window > 3 * plain.hurdle.per_window
    assert spread.adjusted_hurdle.per_window == pytest.approx(plain.adjusted_hurdle.per_window, rel=0.15)


@pytest.mark.parametrize("world", ["noise", "near copies", "serial"])
def test_noise_seldom_passes(world):
    passed = 0
    for seed in range(100):
        pnl = normal(1200, 40, seed)
        if world == "near copies":
            pnl = pnl[:, :1] + 0.2 * pnl
        if world == "serial":
            pnl = np.repeat(pnl[:240], 5, axis=0)
        passed += deflated_sharpe(pnl).adjusted > 0.95
    assert passed <= 8


def test_sixty_wins_at_97_cents_fool_only_the_textbook():
    pnl = 1 - np.random.default_rng(0).uniform(0.96, 0.98, (60, 200))
    result = deflated_sharpe(pnl)
    assert result.textbook > 0.99
    assert result.adjusted is None and "not lost yet" in result.reason
    assert deflated_sharpe(pnl, max_loss=0.98).adjusted < 0.5


def test_a_constant_winner_is_judged_only_with_a_loss_to_add():
    pnl = np.full((60, 1), 0.03)
    assert deflated_sharpe(pnl, variant=0).reason
    result = deflated_sharpe(pnl, variant=0, max_loss=0.97)
    assert result.textbook is None and result.adjusted < 0.8


def test_a_variant_a_few_windows_old_is_not_taken_for_the_best():
    pnl = normal(900, 5) + 0.1
    young = np.r_[np.full(897, np.nan), 1, 1.1, 1.05]
    result, without = deflated_sharpe(np.c_[pnl, young]), deflated_sharpe(pnl, trials=6)
    assert (result.variant, result.textbook) == (without.variant, pytest.approx(without.textbook))
