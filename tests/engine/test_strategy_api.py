import itertools
import math
import random
import subprocess
import sys
from typing import Literal

import numpy as np
import pytest
from pydantic import Field

from papergate import Strategy
from papergate.engine.errors import UserError
from papergate.engine.events import Feed
from papergate.engine.market.spot import chance_of_up
from papergate.engine.parameters import check_params
from papergate.engine.strategies import BUILT_IN, RandomControl
from papergate.engine.variant import Variant
from support.tapes import ASK, BID, START, Tape, plain_tape, run, run_all, stream, variant, wild_tape


def seen(tape, look, seconds, **settings):
    views = []
    run(tape, dict.fromkeys(seconds, lambda w: views.append(look(w))), **settings)
    return views


def test_down_mirrors_up():
    ((up, down, favourite, asks, bids),) = seen(
        plain_tape(), lambda w: (w.up, w.down, w.favourite, w.asks("up"), w.bids("down")), [0]
    )
    assert (up.bid, up.ask, up.ask_size, up.mid, up.spread) == (0.58, 0.60, 30, 0.59, 0.02)
    assert (down.bid, down.ask, down.bid_size, favourite) == (0.40, 0.42, 30, up)
    assert (asks, bids) == ([(0.60, 30), (0.61, 100)], [(0.40, 30), (0.39, 100)])


def test_empty_and_unknown_books_have_no_prices():
    tape = Tape().book(1, {}, {0.01: 9}).gap(2).pulse(9)
    assert seen(
        tape, lambda w: (w.favourite.side, w.favourite.bid, w.favourite.ask, w.book_ok), [0, 1, 2]
    ) == [
        ("up", None, None, False),
        ("down", 0.99, None, True),
        ("up", None, None, False),
    ]


def test_prices_and_the_price_to_beat_are_seen_only_from_their_receipt():
    tape = plain_tape(twap_s=0).spot(0, 100, lag_s=1.6).spot(1, 101, lag_s=1.6).strike(4.5, 99)
    tape.level(2, ASK, 0.59, 5, lag_s=2.5)
    assert seen(tape, lambda w: (w.spot, w.price_to_beat, w.up.ask), [1, 2, 3, 5, 20]) == [
        (None, None, 0.60),
        (100, 100, 0.60),
        (101, 100, 0.60),
        (101, 99, 0.59),
        (None, 99, 0.59),
    ]


def test_a_past_outcome_is_seen_only_from_its_receipt():
    views = []
    steps = dict.fromkeys((119, 120), lambda w: views.append(w.outcome()))
    run_all(stream(plain_tape().pays(0, 420), plain_tape(start=START + 300)), [variant(steps)])
    assert views == [None, None, None, "down"]


def test_a_stand_in_is_compared_with_its_own_average_and_the_oracle_with_the_official_one():
    tape = plain_tape().spot(0, 99.5, Feed.CHAINLINK_TWAP, lag_s=1)
    for second in range(-70, 10):
        tape.spot(second, 100).spot(second, 200 + second, Feed.BINANCE)

    def look(w):
        return w.price_source, w.spot, w.price_to_beat

    assert seen(tape, look, [5]) == [("chainlink", 100, 99.5)]
    assert seen(tape, look, [5], price_source="binance") == [("binance", 205, 170.5)]


def test_history_volatility_and_the_locked_average():
    tape, steps = plain_tape(), np.random.default_rng(1).normal(0, 1e-4, 1300)
    prices = dict(zip(range(-1000, 300), 60_000 * np.exp(steps.cumsum()), strict=True))
    for second, price in prices.items():
        if second != 268:
            tape.spot(second, price)
    prices[268] = prices[267]
    ((history, change, volatility, share, average),) = seen(
        tape,
        lambda w: (w.spot_history(3), w.spot_return(5), w.volatility(1200), w.locked_share, w.locked_average),
        [270],
    )
    assert history == pytest.approx([prices[268], prices[269], prices[270]])
    assert change == pytest.approx(prices[270] / prices[265] - 1)
    assert volatility == pytest.approx(1e-4, rel=0.15)
    assert (share, average) == (0.5, pytest.approx(np.mean([prices[s] for s in range(241, 271)])))


@pytest.mark.parametrize(("left_s", "twap_s", "locked"), [(100, 0, None), (100, 60, None), (40, 60, 99.98)])
def test_the_fair_value_agrees_with_simulated_walks(left_s, twap_s, locked):
    walks = 100.03 + np.random.default_rng(0).normal(0, 0.01, (20_000, left_s)).cumsum(axis=1)
    final = walks[:, -max(twap_s, 1) :].mean(axis=1)
    if locked:
        final = (final * left_s + locked * (twap_s - left_s)) / twap_s
    assert chance_of_up(100.03, 100, 1e-4, left_s, twap_s, locked) == pytest.approx(
        (final >= 100).mean(), abs=0.015
    )


def test_every_hook_and_a_fill_known_only_after_the_return_trip():
    calls = []

    class Listens(Strategy):
        def on_tick(self, w):
            if w.elapsed_s == 10:
                w.buy("up", usd=6, limit=0.6)
                w.buy("up", usd=6, limit=0.5)
                w.set_timer(0.7, "check")

        def on_timer(self, w, name):
            calls.append((w.elapsed_s, name, w.position("up"), len(w.orders)))

        def on_fill(self, w, fill):
            calls.append((w.elapsed_s, fill.shares, w.position("up"), w.entry_price("up")))

        def on_refusal(self, w, order):
            calls.append((w.elapsed_s, order.status))

        def on_book(self, w):
            calls.append((w.elapsed_s, w.up.bid))

        def on_spot(self, w):
            calls.append((w.elapsed_s, w.spot))

        def on_settle(self, result):
            calls.append((result.winner, result.pnl))

    tape = plain_tape().spot(0.5, 7).spot(0.6, 9, Feed.BINANCE).level(10.6, BID, 0.59, 5)
    run(tape.level(20, BID, 0.7, 5).level(21, BID, 0.7, 0).pays(1), Listens)
    assert calls == [
        (0.5, 7),
        (10.6, 0.59),
        (10.7, "check", 0, 2),
        (10.75, 10, 10, 0.6),
        (10.75, "missed"),
        (21, 0.59),
        ("up", 3.88),
    ]


def test_rounding_and_the_fee_per_share():
    assert seen(
        plain_tape(), lambda w: (w.round_down(0.57), w.round_up(0.561), w.round_up(7), w.fee(0.5)), [0]
    ) == [(0.57, 0.57, 0.99, 0.0125)]


class Knobs(Strategy):
    count: int = Field(3, gt=0)
    share: float = 1
    side: Literal["up", "down"] = "up"
    band: tuple[float, float] = (0.1, 0.2)
    _memory: int = 0


def test_parameters_are_completed_and_normalised():
    checked = check_params(Knobs, {"band": [0, 0.5], "count": np.int64(4)})
    assert repr(checked) == "{'count': 4, 'share': 1.0, 'side': 'up', 'band': (0.0, 0.5)}"
    assert check_params(Knobs, checked) == checked


@pytest.mark.parametrize(
    "params",
    [
        {"count": "3"},
        {"count": 2.5},
        {"count": True},
        {"count": 0},
        {"share": math.nan},
        {"side": "sideways"},
        {"cuont": 3},
        {"_memory": 1},
    ],
)
def test_a_wrong_parameter_is_refused_by_name(params):
    with pytest.raises(UserError, match=f"Knobs, parameter {next(iter(params))}"):
        check_params(Knobs, params)


def test_a_hook_that_could_never_run_is_refused():
    async def on_tick(self, w): ...

    with pytest.raises(UserError, match="perhaps to on_tick"):
        check_params(type("Typo", (Strategy,), {"on_tik": lambda self, w: None}), {})
    with pytest.raises(UserError, match="async"):
        check_params(type("Waits", (Strategy,), {"on_tick": on_tick}), {})


def test_draws_follow_seed_and_parameters_but_not_the_name():
    events = stream(*(Tape(START + 300 * at).book(149, {0.5: 99}, {0.51: 99}).pays(1) for at in range(12)))
    variants = [
        Variant("a", RandomControl),
        Variant("a@2x", RandomControl),
        Variant("b", RandomControl, seed=1),
        Variant("c", RandomControl, {"draw": 1}),
    ]
    state, orders = random.getstate(), run_all(events, variants).orders
    a, shadow, b, c = (tuple(o.side for o in orders if o.variant == v.id) for v in variants)
    assert (a == shadow, len({a, b, c}), random.getstate() == state) == (True, 3, True)


@pytest.fixture(scope="module")
def eight_windows():
    return stream(*(wild_tape(seed, START + 300 * seed) for seed in range(8)))


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_trades_within_the_default_limit_and_its_grid_matters(name, eight_windows):
    cls = BUILT_IN[name]
    grid = [dict(zip(cls.grid, values, strict=True)) for values in itertools.product(*cls.grid.values())]
    assert all(check_params(cls, params) for params in grid)
    log = run_all(eight_windows, [Variant(str(at), cls, grid[at]) for at in (0, -1)])
    first, last = ([p.pnl for p in log.positions if p.variant == str(at)] for at in (0, -1))
    assert not log.stops
    assert first and first != last


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, papergate.engine.variant; print({'numpy', 'pydantic'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
