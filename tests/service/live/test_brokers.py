"""One suite for both brokers: the same script runs live through the official SDK, and on paper as its twin.

Up has 100 bid at 0.58, 30 offered at 0.60 and 100 at 0.61. At second 100, 150 trade at 0.58.
"""

from unittest.mock import Mock

import pytest

from papergate.engine.core import Engine
from papergate.service.live.broker import Pair
from papergate.service.sandbox.synthetic import PLANTED_EDGE, SyntheticMarket
from support.live import rigged, scripted
from support.sandbox import START_S
from support.tapes import Tape, variant
from support.virtual_time import run

SCRIPT = {
    1: "w.buy('up', usd=24.10, limit=0.61)",
    3: "w.buy('up', usd=6, limit=0.55)",
    5: "w.buy('up', usd=500, limit=0.61, order_type='FOK')",
    7: "w.buy('down', usd=4.20, limit=0.42, order_type='FOK')",
    9: "w.buy('up', shares=10, limit=0.61, post_only=True)",
    11: "w.sell('up', shares=10, limit=0.50)",
    13: "self.order = w.buy('up', shares=10, limit=0.50, order_type='GTC')",
    15: "w.cancel(self.order)",
    17: "w.buy('up', shares=10, limit=0.40, expires_s=120)",
    19: "w.buy('up', shares=70, limit=0.58, post_only=True)",
    21: "w.buy('up', usd=100, limit=0.61)",
    23: "w.split(20)",
    29: "w.merge(5)",
    35: "w.sell('up', shares=5, limit=0.90, order_type='GTC')",
    37: "w.sell('up', shares=10, limit=0.59, order_type='FOK')",
}


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    async def main():
        study = scripted(SCRIPT)
        study["terms"] += "\nmax_loss_usd = 1000"
        async with rigged(tmp_path_factory.mktemp("home"), **study) as rig:
            rig.start(size_usd=1000)
            await rig.until(570)
            assert await rig.stop() is None
            return rig

    return run(main())


@pytest.fixture(params=["live", "twin"])
def at(request, rig):
    """The status, reason and fills (price, shares, maker) of the order decided at a second."""

    def outcome(second):
        [order] = [it for it in rig.orders(request.param) if it.decided_ms == (START_S + second) * 1000]
        fills = [fill for fill in rig.fills(request.param) if fill.order == order.number]
        return order.status, order.reason, [(it.price, it.shares / 1e6, it.maker) for it in fills]

    return outcome


def test_a_taking_buy_walks_the_book_at_the_makers_prices(at):
    assert at(1) == ("filled", "", [(600, 30, False), (610, 10, False)])


def test_a_limit_below_the_ask_misses(at):
    assert at(3) == ("missed", "price", [])


def test_fill_or_kill_takes_all_or_nothing(at):
    assert at(5) == at(37) == ("missed", "price", [])
    assert at(7) == ("filled", "", [(420, 10, False)])


def test_fill_and_kill_takes_what_is_left(at):
    assert at(21)[:2] == ("partial", "price")
    assert sum(shares for _, shares, _ in at(21)[2]) < 130


def test_post_only_that_would_cross_is_refused(at):
    assert at(9) == ("refused", "post_only", [])


def test_a_sale_gets_the_bid(at):
    assert at(11) == ("filled", "", [(580, 10, False)])


def test_a_resting_order_is_cancelled_when_asked_or_at_the_end_of_the_window(at):
    assert at(13) == at(35) == ("cancelled", "", [])


def test_good_till_date_expires(at):
    assert at(17) == ("expired", "", [])


def test_a_resting_order_waits_its_turn_and_keeps_its_fill_when_cancelled(at):
    assert at(19) == ("cancelled", "", [(580, 50, True)])


def test_split_and_merge(at):
    assert at(23) == ("filled", "", [(1000, 20, True)])
    assert at(29) == ("filled", "", [(1000, 5, True)])


def test_both_come_to_the_venues_money_and_the_winnings_are_redeemed(rig):
    rig.check_books()
    [live], [twin] = rig.positions("live"), rig.positions("twin")
    assert (live.up, live.down, live.fees, live.pnl) == (twin.up, twin.down, twin.fees, twin.pnl)
    assert live.fees > 0
    assert rig.account.chain_calls == ["splitPosition", "mergePositions", "redeemPositions"]
    assert not any(rig.account.shares.values())
    assert not rig.alerts


WANDERER = """
from papergate import Strategy

class Trial(Strategy):
    def on_tick(self, w):
        if w.elapsed_s % 6 or not w.book_ok:
            return
        dice = w.random
        token, kind = w.token(dice.choice(["up", "down"])), dice.randrange(6)
        if not (token.bid and token.ask):
            return
        if kind == 0:
            w.cancel_all()
        elif kind == 1:
            w.buy(token, shares=6, limit=token.bid, post_only=True)
        elif kind == 2 and w.sellable(token) >= 5:
            w.sell(token, shares=5, limit=token.bid)
        else:
            w.buy(token, usd=dice.choice([3, 40]), limit=token.ask, order_type=dice.choice(["FAK", "FOK"]))
"""


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_with_equal_latency_and_no_faults_paper_and_live_give_the_same_orders_and_fills(tmp_path, seed):
    async def main():
        market = SyntheticMarket(seed, edge=PLANTED_EDGE)
        async with rigged(tmp_path, market, code=WANDERER, terms="max_loss_usd = 5000") as rig:
            rig.start()
            await rig.until(299)
            await rig.stop()
            return rig

    def told(side):
        orders = [
            (o.decided_ms, o.action, o.side, o.order_type, o.limit, o.usd, o.shares, o.status, o.filled)
            for o in rig.orders(side)
        ]
        return orders, sorted((f.order, f.price, f.shares, f.usd, f.fee, f.maker) for f in rig.fills(side))

    rig = run(main())
    assert told("live")[0] == told("twin")[0]
    assert told("live")[1] == told("twin")[1]
    assert len(rig.fills()) >= 5
    assert len({order.status for order in rig.orders()}) > 1


def test_the_twin_is_spared_no_losing_order_by_a_gap_that_ends_the_window():
    tape = Tape().book(-60, {0.58: 100}, {0.60: 30}).alive(-60, 297).gap(297.5).pays(0)
    maker = variant({10: lambda w: w.buy("up", shares=10, limit=0.58, order_type="GTC")})
    engine = Engine([maker], Pair(Mock(on_second=lambda book, now_ms: ())))
    engine.feed(tape.events())
    engine.finish()
    assert [position.pnl for position in engine.drain().positions] == [-5_800_000]
