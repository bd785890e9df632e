import itertools
import pickle
import tracemalloc

import numpy as np
import pytest

from papergate.validation.gate import Evidence, evidence_path
from papergate.validation.gate.kernel import BETS, BLOCK_ROWS, DECAYS, SQUARES
from support import gate_worlds as worlds


def of(pnl, max_loss=1.0):
    pnl = np.asarray(pnl)
    return Evidence.start(np.full(pnl.shape[1], max_loss)).extend(pnl)


def ragged(seed, rows=1000):
    rng = np.random.default_rng(seed)
    pnl = np.maximum(rng.normal(0.1, 2, (rows, 5)), -3)
    pnl[rng.random(pnl.shape) < 0.3] = 0
    pnl[:300, 1] = pnl[700:, 2] = pnl[400:450] = np.nan
    return pnl


def test_e_value_is_the_mean_of_the_products():
    pnl = ragged(0)
    products = np.prod(1 + BETS[:, None, None] * np.nan_to_num(pnl) / 3, axis=1)
    assert of(pnl, 3).raw_log_e == pytest.approx(np.log(products.mean(axis=0)))


def test_e_value_averages_one_over_every_path_of_a_fair_favourite():
    wins = np.array(list(itertools.product([True, False], repeat=10))).T
    chances = np.where(wins, 0.9, 0.1).prod(axis=0)
    evidence = of(wins / 0.9 - 1)
    assert chances @ np.exp(evidence.raw_log_e) == pytest.approx(1)
    assert np.all(evidence.log_e <= evidence.raw_log_e)


def test_sixty_straight_wins_at_97_cents_prove_nothing():
    assert np.exp(of(np.full((60, 1), 1 / 0.97 - 1)).log_e[0]) < 1 / 0.97**60


def test_capital_neither_overflows_nor_underflows():
    evidence = of(np.tile([[999.0, -1.0, 1e300]], (20_000, 1)))
    assert evidence.log_capital[:, 0] == pytest.approx(20_000 * np.log1p(999 * BETS))
    assert evidence.log_capital[:, 1] == pytest.approx(20_000 * np.log1p(-BETS))
    assert np.isfinite(evidence.log_e).all()


@pytest.mark.parametrize("seed", range(5))
def test_any_cuts_and_storage_give_the_same_bits_as_one_pass(seed):
    pnl = ragged(seed, 5000)
    evidence = Evidence.start(np.full(5, 3.0))
    for part in np.split(pnl, np.sort(np.random.default_rng(seed).integers(0, 5000, 12))):
        evidence = pickle.loads(pickle.dumps(evidence.extend(part)))
    assert np.array_equal(evidence.state, of(pnl, 3).state)
    assert evidence.rows == 5000


def test_a_fork_over_unsettled_rows_leaves_the_settled_state_alone():
    pnl = ragged(1)
    settled = of(pnl[:990], 3)
    at_worst = settled.extend(np.full((10, 5), -3.0))
    assert np.all(at_worst.raw_log_e < settled.raw_log_e)
    assert np.array_equal(settled.extend(pnl[990:]).state, of(pnl, 3).state)


def test_a_new_variant_equals_a_column_that_was_not_running():
    pnl = ragged(2)[:, :2]
    widened = of(pnl[:295, :1], 3).with_new_variants([3.0]).extend(pnl[295:])
    assert np.array_equal(widened.state, of(pnl, 3).state)


def test_temper_is_the_long_run_variance_of_block_sums():
    pnl = worlds.regimes(np.random.default_rng(0), 3005, 15, 12, signals=1, per_signal=1).pnl[:, 0]
    pnl = pnl.astype(float)
    pnl[::7] = 0
    centred = np.where(pnl != 0, pnl - pnl[pnl != 0].mean(), 0)
    blocks = np.add.reduceat(centred, np.arange(0, len(pnl), BLOCK_ROWS))
    lags = np.abs(np.subtract.outer(*[np.arange(len(blocks))] * 2))
    expected = max(blocks @ decay**lags @ blocks for decay in DECAYS) / (centred @ centred)
    assert expected > 3
    assert of(pnl[:, None]).temper[0] == pytest.approx(expected)


def test_trading_only_at_some_hours_is_not_a_streak():
    pnl = worlds.buy(np.random.default_rng(0), 20_000, edge=0.2, signals=1, per_signal=1)
    pnl[np.arange(20_000) % worlds.DAY > 72] = 0
    assert of(pnl).temper[0] < 1.3


@pytest.mark.parametrize(("price", "edge"), [(0.5, 0.01), (0.97, 0.005), (0.01, 0.005)])
def test_upper_bound_holds_at_every_look_and_closes_in(price, edge):
    pnl = worlds.buy(np.random.default_rng(0), 20_000, price, edge, follow=0)
    chance = price + edge
    evidence, ever_wrong = Evidence.start(np.ones(200)), np.zeros(200, bool)
    for part in np.split(pnl, 200):
        evidence = evidence.extend(part)
        swing = np.sqrt(evidence.state[SQUARES] / evidence.trades)
        ever_wrong |= evidence.edge_upper_bound(0.05) * swing < edge / price
    true_edge = edge / price / np.sqrt(chance * (1 / price - 1) ** 2 + 1 - chance)
    assert ever_wrong.mean() <= 0.05
    assert np.median(evidence.edge_upper_bound(0.05)) < true_edge + 0.035


def test_a_long_shot_that_has_yet_to_win_is_not_written_off():
    assert of(np.full((200, 1), -1.0)).edge_upper_bound(0.05)[0] > 0.03


def test_a_loss_beyond_the_limit_voids_the_evidence_but_float32_rounding_does_not():
    evidence = of(np.array([[5, 5], [-10.1, -10.11]], np.float32), 10.1)
    assert evidence.breached.tolist() == [False, True]
    assert np.isfinite(evidence.log_e[0])
    assert evidence.log_e[1] == -np.inf


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinite_results_are_refused(value):
    with pytest.raises(ValueError, match="infinite"):
        of([[value]])


@pytest.mark.parametrize("order", "CF")
def test_a_long_matrix_is_not_copied(order):
    pnl = np.zeros((100_000, 50), np.float32, order=order)
    of(pnl[:10])
    tracemalloc.start()
    of(pnl)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pnl.nbytes / 10


def test_path_ends_at_the_evidence():
    pnl = ragged(3)
    rows, path = evidence_path(pnl[:, 0], 3, points=11)
    assert rows == list(range(0, 1001, 100))
    assert path[0] == pytest.approx(0)
    assert path[-1] == pytest.approx(of(pnl, 3).log_e[0] / np.log(10))
