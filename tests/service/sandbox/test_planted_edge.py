"""The synthetic market through the real engine and the real gate."""

import numpy as np
import pytest

from papergate.engine.core import Engine
from papergate.engine.simulation.broker import SimulatedBroker
from papergate.engine.strategies import BUILT_IN
from papergate.engine.units import MICRO
from papergate.engine.variant import Variant
from papergate.service.sandbox.synthetic import PLANTED_EDGE, SyntheticMarket
from papergate.validation.gate import judge
from support.sandbox import START_S

WINDOWS = 2_500


def results(edge):
    """Net dollars by window for four late favourites and then two random controls."""
    late = [{"after_s": after_s, "min_price": price} for after_s in (180, 240) for price in (0.6, 0.8)]
    variants = [Variant(str(at), BUILT_IN["late_favourite"], params) for at, params in enumerate(late)]
    variants += [
        Variant(str(4 + draw), BUILT_IN["random_control"], {"draw": draw, "at_s": 200}) for draw in (0, 1)
    ]
    engine, pnl = Engine(variants, SimulatedBroker()), np.zeros((WINDOWS, len(variants)))
    for events in SyntheticMarket(density=0, edge=edge, spot_step_s=10).stream(START_S, WINDOWS):
        engine.feed(events)
    engine.finish()
    for position in engine.drain().positions:
        pnl[(position.window - START_S) // 300, int(position.variant)] = position.pnl / MICRO
    assert np.count_nonzero(pnl, axis=0).min() > 500
    return pnl


@pytest.mark.slow
def test_the_planted_edge_earns_go_and_the_control_does_not():
    pnl = results(PLANTED_EDGE)
    assert judge(pnl[:, :4], 11).go
    assert not judge(pnl[:, 4:], 11).go


@pytest.mark.slow
def test_fair_prices_earn_no_go():
    assert not judge(results(0), 11).go
