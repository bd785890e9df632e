"""A small version of tests/benchmarks/gate_errors.py."""

from functools import partial

import numpy as np
import pytest

from support import gate_worlds as worlds
from support.gate_runs import textbook_day, watch

NO_EDGE = [
    worlds.noise,
    worlds.near_identical,
    worlds.favourites,
    worlds.long_shots,
    worlds.doubling,
    worlds.volatility_clusters,
    worlds.weekly_tinkering,
    worlds.eaten_by_fees,
    partial(worlds.regimes, cents=4, hours=24),
    partial(worlds.regimes, cents=8, hours=24),
    partial(worlds.regimes, cents=8, hours=3),
]


def draw(make, runs, days=60):
    return (make(np.random.default_rng([7, index]), days * worlds.DAY) for index in range(runs))


@pytest.mark.parametrize("make", NO_EDGE[:6])
def test_worlds_without_an_edge_have_none(make):
    means = np.array([world.pnl.mean() for world in draw(make, 12, days=5)])
    assert abs(means.mean()) < 3.5 * means.std(ddof=1) / np.sqrt(len(means))


def test_favourites_fool_the_textbook_rule_and_not_the_gate():
    studies = list(draw(worlds.favourites, 8, days=10))
    assert sum(textbook_day(world) is not None for world in studies) >= 2
    assert not any(watch(world).go for world in studies)


@pytest.mark.slow
@pytest.mark.parametrize("make", NO_EDGE)
def test_false_go_is_rare(make):
    # A true rate of 5% stays within this 98% of the time.
    assert sum(bool(watch(world, until="go").go) for world in draw(make, 30)) <= 4


@pytest.mark.slow
def test_a_real_edge_is_found_sooner_than_by_the_textbook():
    pairs = [(watch(world, until="go"), textbook_day(world)) for world in draw(worlds.one_signal_in_ten, 30)]
    assert all(run.named_an_edge for run, _ in pairs)
    assert np.median([run.go for run, _ in pairs]) <= 0.7 * np.median([day or np.inf for _, day in pairs])


@pytest.mark.slow
def test_a_shared_edge_is_found_and_held():
    assert sum(watch(world).held_at_end for world in draw(worlds.shared_edge, 20)) >= 18


@pytest.mark.slow
def test_fees_bring_no_go():
    assert sum(bool(watch(world, until="no_go").no_go) for world in draw(worlds.eaten_by_fees, 20)) >= 17


@pytest.mark.slow
def test_a_dead_edge_loses_its_go():
    runs = [
        watch(world, until="revoked") for world in draw(partial(worlds.edge_ends, day=30, cents_after=0), 20)
    ]
    assert 30 < np.median([run.revoked or np.inf for run in runs]) < 42
