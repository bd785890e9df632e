"""Strategies that give random orders, on random markets."""

import pickle
import random
from collections import Counter

import numpy as np
import pytest

from papergate.engine.core import Engine
from papergate.engine.events import Events, Kind
from papergate.engine.log import WORKING, merge_logs
from papergate.engine.notes import Fee
from papergate.engine.simulation.broker import SimulatedBroker
from papergate.engine.strategies import LateFavourite, Quoter, RandomControl
from papergate.engine.trading.account import flows
from papergate.engine.variant import Variant
from support.tapes import START, Monkey, Tape, micro, run_all, stream, variant, wild_tape

RULES = [
    {},
    {"sampled": True},
    {"fee": Fee(0.072, in_shares=True)},
    {"fee": Fee(0.25, 2), "taker_delay_ms": 50},
]
VARIANTS = [
    variant(
        Monkey, f"m{draw}", {"draw": draw}, max_loss_usd=11, latency_ms=latency_ms, bankroll_usd=bankroll_usd
    )
    for draw, (latency_ms, bankroll_usd) in enumerate([(300, 1000), (0, 1000), (1200, 30)])
]


@pytest.fixture(
    scope="module", params=[*range(2), *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 16))]
)
def world(request):
    seed = request.param
    events = stream(*(wild_tape(2 * seed + at, START + 300 * at, **RULES[seed % 4]) for at in range(2)))
    log = run_all(events, VARIANTS)
    assert not log.stops and len(log.fills) > 50
    return random.Random(seed), events, log


def test_the_books_balance_and_no_outcome_could_have_lost_more_than_the_limit(world):
    _, _, log = world
    assert not any(order.status in WORKING for order in log.orders)
    for position in log.positions:
        fills = [f for f in log.fills if (f.variant, f.window) == (position.variant, position.window)]
        cash, up, down = np.cumsum([flows(fill) for fill in sorted(fills, key=lambda f: f.time_ms)], axis=0).T
        assert (cash[-1], up[-1], down[-1]) == (position.cash, position.up, position.down)
        assert min(up.min(), down.min()) >= 0
        assert (cash + np.minimum(up, down)).min() >= -micro(11)
        (window,) = [window for window in log.windows if window.window == position.window]
        assert position.pnl == position.cash + (position.up if window.payout_up else position.down)


def test_no_order_fills_beyond_its_limit_or_its_size(world):
    _, _, log = world
    orders, spent = {(o.variant, o.window, o.number): o for o in log.orders}, Counter()
    for fill in log.fills:
        order = orders[key := (fill.variant, fill.window, fill.order)]
        assert fill.price <= order.limit if order.action == "buy" else fill.price >= order.limit
        spent[key] += fill.usd if order.action == "buy" else fill.shares
        size = order.usd or order.shares * order.limit // 1000 if order.action == "buy" else order.shares
        assert spent[key] <= size


def test_the_log_does_not_depend_on_batches_or_checkpoints(world):
    draw, events, log = world
    cuts = sorted(draw.sample(range(len(events)), 300))
    engine, logs = Engine(VARIANTS, SimulatedBroker()), []
    for count, (begin, end) in enumerate(zip((0, *cuts), (*cuts, len(events)), strict=True)):
        engine.feed(events[begin:end])
        logs.append(engine.drain())
        if count % 60 == 30:
            engine = pickle.loads(pickle.dumps(engine))
    engine.finish()
    assert merge_logs([*logs, engine.drain()]) == log


def test_a_variants_log_does_not_depend_on_the_others(world):
    _, events, log = world
    alone = merge_logs([run_all(events, [one]) for one in VARIANTS])
    assert (alone.orders, alone.fills, alone.positions) == (log.orders, log.fills, log.positions)


def test_changing_what_comes_after_changes_no_decision_before(world):
    draw, events, log = world
    time_ms = (START + draw.randint(20, 580)) * 1000 + draw.randint(0, 999)
    rows = events.rows.copy()
    later = (rows["recv_ms"] > time_ms) & (rows["kind"] < Kind.RULES)
    noise = np.random.default_rng(time_ms).integers(0, 3, later.sum())
    rows["price"][later] += 10 * noise
    rows["size"][later] *= noise
    rows["venue_ms"][later] -= 700 * noise
    changed = run_all(Events(rows, events.notes), VARIANTS)

    def decisions(log):
        return [
            (o.variant, o.decided_ms, o.action, o.side, o.limit, o.shares, o.seen)
            for o in log.orders
            if o.decided_ms <= time_ms
        ]

    assert decisions(changed) == decisions(log)
    assert changed.orders != log.orders


@pytest.mark.slow
@pytest.mark.parametrize("pays", [True, False])
def test_the_engine_does_not_grow_with_the_history(pays):
    classes = (LateFavourite, RandomControl, Quoter) if pays else (Quoter,)
    engine, sizes = Engine([Variant(cls.__name__, cls, {}) for cls in classes], SimulatedBroker()), []
    for at in range(3000 if pays else 700):
        tape = Tape(START + 300 * at, sampled=True, has_trades=False)
        for second in (150, 151, 239, 241):
            tape.book(second, {0.89: 99}, {0.9: 99})
        events = (tape.pays(at % 10 > 0, 300) if pays else tape).events()
        events.rows["recv_ms"][0] = tape.ms(0)
        engine.feed(events)
        assert engine.drain().orders
        if at % 100 == 99:
            sizes.append(len(pickle.dumps(engine)))
    assert sizes[-1] < 1.02 * sizes[-4]
