from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri
from scipy.stats import linregress, rankdata

from papergate.validation import BlockSums, cscv, label_overlap, pbo_noise


def normal(rows, columns, seed=20270102):
    return np.random.default_rng(seed).standard_normal((rows, columns))


def sharpe(rows):
    return np.nanmean(rows, axis=0) / np.nanstd(rows, axis=0, ddof=1)


def by_the_book(pnl, blocks, labels=None):
    """Each split's logit and test Sharpe, straight from the rows."""
    parts = np.split(np.arange(len(pnl) - len(pnl) % blocks), blocks)
    for chosen in combinations(range(blocks), blocks // 2):
        train = np.concatenate([parts[block] for block in chosen])
        tests = [part for block, part in enumerate(parts) if block not in chosen]
        for test in tests if labels else []:
            entries, exits = labels
            closes = exits[test].max() + label_overlap(*labels).embargo_ms
            train = train[(exits[train] <= entries[test].min()) | (entries[train] >= closes)]
        winner, tested = sharpe(pnl[train]).argmax(), sharpe(pnl[np.concatenate(tests)])
        share = rankdata(tested.round(12))[winner] / (pnl.shape[1] + 1)
        yield np.log(share / (1 - share)), tested[winner]


def test_small_case_in_full():
    columns = [(2, -2, -3, 2, 0, 2, 0, 2), (1, -1, -3, 1, 1, 1, 3, 1), (0, -3, -2, 3, 3, 0, -2, -3)]
    result = cscv(np.transpose(columns), blocks=4)
    assert result.winners.tolist() == [0, 1, 1, 2, 1, 1]
    np.testing.assert_allclose(4 / (1 + np.exp(-result.logits)), [2, 3, 1, 1, 3, 1])
    assert result.pbo == 4 / 6


def test_benchmark_matrix_agrees_with_other_implementations():
    pnl = normal(8640, 200)
    result = cscv(pd.DataFrame(pnl), blocks=12)
    assert result.pbo == 231 / 924
    fan = [result.spread.p05.per_window, result.spread.median.per_window, result.spread.p95.per_window]
    assert fan == pytest.approx([-0.022321, 0.010476, 0.025418], abs=1e-6)
    assert result.loss_probability == 238 / 924 == pytest.approx(1 - result.spread.positive)
    assert cscv(pnl).pbo == 2908 / 12870


@pytest.mark.slow
def test_a_year_of_a_thousand_variants():
    assert cscv(normal(105_120, 1000)).pbo == 8881 / 12870


def r_normals(seed, count):
    """R's set.seed and rnorm: a Mersenne Twister filled by a congruential generator, then inversion."""
    words = []
    for _ in range(51 + 624):
        seed = (69069 * seed + 1) % 2**32
        words.append(seed)
    twister = np.random.MT19937()
    twister.state = {
        "bit_generator": "MT19937",
        "state": {"key": np.array(words[51:], np.uint32), "pos": 624},
    }
    high, low = (twister.random_raw(2 * count) / 2**32).reshape(-1, 2).T
    return ndtri((np.floor(high * 2**27) + low) / 2**27)


def test_vignette_of_r_pbo():
    pnl = r_normals(765, 2400 * 100).reshape(100, 2400).T
    pnl = (pnl - pnl.mean(axis=0)) / pnl.std(axis=0, ddof=1) / np.sqrt(252)
    result = cscv(pnl - 0.03 / 252, blocks=8)
    assert (result.pbo, result.loss_probability) == (1, 1)
    assert result.slope == pytest.approx(-0.998014, abs=1e-6)
    reverse = linregress(result.fan, result.train)
    assert reverse.intercept == pytest.approx(-0.003046, abs=1e-6)
    assert 1 - (1 - reverse.rvalue**2) * 69 / 68 == pytest.approx(0.97, abs=0.005)


@pytest.mark.parametrize("kind", ["plain", "duplicates", "scattered gaps", "purged"])
def test_matches_the_slow_version(kind):
    rng, pnl, labels = np.random.default_rng(1), normal(245, 9), None
    if kind == "duplicates":
        pnl[:, 5:] = pnl[:, :4] * [1, 1, 3, 0.1]
    if kind == "scattered gaps":
        pnl[1:-1, 1:][rng.random((243, 8)) < 0.3] = np.nan
    if kind == "purged":
        labels = (
            np.arange(245) - rng.integers(0, 5, 245),
            np.arange(245) + rng.choice([1, 4, 45], 245, p=[0.6, 0.39, 0.01]),
        )
    result = cscv(pnl, 6, labels)
    np.testing.assert_allclose(
        np.c_[result.logits, result.fan], list(by_the_book(pnl, 6, labels)), atol=1e-12
    )
    assert (result.purged_windows > 0) == (kind == "purged")


def test_block_sums_give_the_same_answer_when_cuts_agree():
    pnl = normal(48 * 24, 30)
    np.testing.assert_allclose(cscv(BlockSums.of(pnl), 12).fan, cscv(pnl, 12).fan)


def test_unrecorded_windows_change_nothing():
    pnl = normal(600, 20)
    broken = np.insert(pnl, [0] * 9 + [130] * 700 + [600] * 3, np.nan, axis=0)
    np.testing.assert_allclose(cscv(broken, 8).fan, cscv(pnl, 8).fan)


def test_idle_constant_and_late_variants_are_left_out_by_name():
    losers = normal(600, 20) - 0.2
    late = np.r_[np.full(550, np.nan), normal(50, 1)[:, 0] + 1]
    result = cscv(np.c_[np.zeros(600), np.full(600, 0.03), late, losers], 8)
    assert result.pbo == cscv(losers, 8).pbo
    assert result.excluded == {
        0: "never traded",
        1: "had the same result in every window",
        2: "ran for only part of the time",
    }
    assert result.winners.min() >= 3
    assert "1 that never traded" in result.summary


def test_when_most_variants_start_late_the_shared_time_is_used():
    pnl = normal(600, 20)
    pnl[:200, 2:] = np.nan
    result = cscv(pnl, 8)
    assert (result.windows, result.variants) == (400, 20)
    np.testing.assert_allclose(result.fan, cscv(pnl[200:], 8).fan)


def test_idle_variants_do_not_decide_the_shared_time():
    pnl = np.c_[normal(600, 3), np.zeros((600, 50))]
    pnl[:200, :3] = np.nan
    np.testing.assert_allclose(cscv(pnl, 8).fan, cscv(pnl[200:, :3], 8).fan)


def test_nothing_to_choose_between():
    assert "two variants" in cscv(normal(600, 1)).reason
    assert "same results" in cscv(np.repeat(normal(600, 1), 5, axis=1)).reason
    assert "same results" in cscv(normal(600, 1) * [1, 2, 5]).reason
    with pytest.raises(ValueError, match="even number"):
        cscv(normal(600, 3), blocks=7)


def test_a_real_edge_is_not_called_overfit():
    pnl = normal(2000, 30)
    pnl[:, 7] += 0.3
    result = cscv(pnl, 8)
    assert (result.pbo, result.spread.positive, set(result.winners)) == (0, 1, {7})


def test_the_wider_fan_never_narrows():
    result = cscv(normal(600, 20), 8)
    widths = [fan.p95.per_window - fan.p05.per_window for fan in map(result.wider_fan, (0.5, 1, 4))]
    plain = result.spread.p95.per_window - result.spread.p05.per_window
    assert widths == pytest.approx([plain, plain, 2 * plain])


def test_noise_range_matches_that_of_1000_real_noise_matrices():
    result = pbo_noise(normal(960, 200), blocks=12, draws=1000)
    assert (result.low, result.median, result.high) == pytest.approx((0.28, 0.505, 0.73), abs=0.04)


def test_noise_range_is_wider_for_a_few_families_of_variants():
    families = np.repeat(normal(960, 3), 30, axis=1) + 0.05 * normal(960, 90, seed=1)
    few, many = pbo_noise(families, 12), pbo_noise(normal(960, 90), 12)
    assert few.high - few.low > many.high - many.low + 0.1
