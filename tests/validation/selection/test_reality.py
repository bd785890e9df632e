import numpy as np
import pytest
from arch.bootstrap import SPA, StepM

from papergate.validation import BlockSums, reality_check


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, columns))


@pytest.mark.parametrize("edge", [0.0, 0.03])
def test_p_value_matches_arch(edge):
    pnl = normal(3000, 12, seed=4)
    pnl[:, 0] += edge
    ours = reality_check(pnl, resamples=4000)
    theirs = SPA(np.zeros(3000), -pnl, block_size=ours.block_windows, reps=1500, bootstrap="cbb", seed=0)
    theirs.compute()
    assert ours.p_value == pytest.approx(theirs.pvalues["consistent"], abs=0.06)


def test_step_down_finds_what_arch_finds():
    pnl = normal(2000, 12, seed=1)
    pnl[:, [2, 5, 9]] += [0.3, 0.15, 0.12]
    theirs = StepM(np.zeros(2000), -pnl, block_size=13, reps=300, bootstrap="cbb", seed=0)
    theirs.compute()
    ours = reality_check(pnl)
    assert list(ours.survivors) == theirs.superior_models == [2, 5, 9]
    assert (ours.variant, ours.p_value) == (2, ours.adjusted_p.min())


def test_step_down_frees_a_weak_edge_from_rivals_already_proven():
    weak = normal(2000, 1)
    weak += 0.052 - weak.mean()
    assert reality_check(np.c_[weak, normal(2000, 50, seed=1) + 0.3]).adjusted_p[0] < 0.05
    assert reality_check(np.c_[weak, normal(2000, 50, seed=1)]).adjusted_p[0] > 0.2


@pytest.mark.parametrize("world", ["noise", "short", "serial", "late starters"])
def test_false_alarms_stay_near_five_percent(world):
    p_values = []
    for seed in range(200):
        pnl = normal(60 if world == "short" else 1000, 20, seed)
        if world == "serial":
            pnl = pnl[1:] + 0.5 * pnl[:-1]
        if world == "late starters":
            pnl[:800, 10:] = np.nan
        p_values.append(reality_check(pnl, resamples=99, seed=seed).p_value)
    assert np.mean(np.less_equal(p_values, 0.05)) < 0.09
    assert 0.4 < np.median(p_values) < 0.6


def test_stakes_copies_and_idle_variants_do_not_matter():
    pnl = normal(1000, 8) + 0.03
    result = reality_check(np.c_[pnl * np.geomspace(0.01, 100, 8), pnl, np.zeros(1000), np.ones(1000)])
    assert result.p_value == reality_check(pnl).p_value
    assert result.excluded == {16: "never traded", 17: "had the same result in every window"}
    assert np.isnan(result.adjusted_p[16:]).all()


def test_a_variant_that_never_lost_is_not_called_profitable():
    favourite = np.random.default_rng(0).uniform(0.02, 0.04, 60)
    result = reality_check(np.c_[normal(60, 3), favourite])
    assert "not lost yet" in result.excluded[3]
    assert not result.survivors


def test_losers_only_and_seeds_and_sums():
    assert reality_check(normal(1000, 5) - 0.3).p_value == 1
    pnl = normal(8000, 8)
    assert reality_check(pnl).p_value == reality_check(BlockSums.of(pnl, rows=20)).p_value
    assert reality_check(pnl).p_value != reality_check(pnl, seed=1).p_value
