"""Cash, risk, the venue's refusals and settlement."""

import pytest

from papergate import Strategy
from papergate.engine.core import Engine
from papergate.engine.events import Authority, Feed
from papergate.engine.notes import Fee
from papergate.engine.simulation.broker import SimulatedBroker
from papergate.engine.variant import Limits, Opening, Variant
from support.tapes import ASK, BID, START, Tape, micro, plain_tape, run, run_all, scripted, stream, variant


def buy(usd=6):
    return lambda w: w.buy(w.up, usd=usd, limit=0.61)


def reasons(log):
    return [order.reason or order.status for order in log.orders]


def limited(steps, limits, tapes, opening=None):
    engine = Engine([], SimulatedBroker())
    engine.join(variant(steps), opening or Opening())
    engine.limit("v", limits)
    engine.feed(stream(*tapes))
    return engine.drain()


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"usd": 10, "limit": 0.605}, "tick"),
        ({"usd": 10, "limit": 1.01}, "tick"),
        ({"usd": 10, "limit": 0}, "tick"),
        ({"usd": 0.99, "limit": 0.6}, "minimum"),
        ({"shares": 4.99, "limit": 0.5, "post_only": True}, "minimum"),
        ({"usd": 10, "limit": 0.58 + 0.02}, "filled"),
    ],
)
def test_the_venues_tick_and_minimums(terms, reason):
    assert reasons(run(plain_tape(), {10: lambda w: w.buy("up", **terms)})) == [reason]


def test_the_finer_tick_holds_once_announced_or_seen():
    steps = {10: lambda w: w.buy("up", usd=10, limit=0.605)}
    assert run(plain_tape().tick(5, 0.001), steps).fills
    assert run(plain_tape().level(5, ASK, 0.985, 5), steps).fills


def test_ten_dollars_fit_a_loss_of_eleven_once():
    log = run(plain_tape(fee=Fee(0.072)), {10: lambda w: (buy(10)(w), buy(1)(w))}, max_loss_usd=11)
    assert reasons(log) == ["filled", "max_loss"]


def test_opposite_orders_do_not_excuse_each_other_until_they_have_filled():
    def both(w):
        w.buy("up", shares=20, limit=0.5, post_only=True)
        w.buy("down", shares=20, limit=0.3, post_only=True)
        w.buy("up", shares=5, limit=0.5, post_only=True)

    assert reasons(run(plain_tape(), {10: both}, max_loss_usd=11)) == ["cancelled", "cancelled", "max_loss"]


def test_selling_one_half_of_a_pair_is_a_risk():
    steps = {1: lambda w: w.split(100), 10: lambda w: w.sell("up", limit=0.58)}
    assert reasons(run(plain_tape(), steps, max_loss_usd=11)) == ["filled", "max_loss"]


def test_split_and_merge_take_time_and_cost_nothing():
    cash = []
    steps = {1: lambda w: w.split(20), 2: lambda w: w.merge(20), 6: lambda w: w.merge(20)}
    steps |= dict.fromkeys((5, 7, 12), lambda w: cash.append((w.cash, w.position("down"))))
    log = run(plain_tape().pays(1), steps, bankroll_usd=100)
    assert (reasons(log), log.positions[0].pnl) == (["filled", "shares", "filled"], 0)
    assert cash == [(80, 20), (80, 20), (100, 0)]


def test_cash_is_reserved_by_working_orders_and_freed_by_a_cancel():
    def rest(w):
        w.buy("up", shares=12, limit=0.5, post_only=True)

    steps = {10: lambda w: (rest(w), rest(w)), 20: lambda w: w.cancel_all(), 22: rest}
    assert reasons(run(plain_tape(), steps, bankroll_usd=10)) == ["cancelled", "cash", "cancelled"]


def test_cash_returns_only_with_the_payout():
    events = stream(plain_tape().pays(1, at_s=420), plain_tape(start=START + 300))
    log = run_all(events, [variant({100: buy(), 130: buy()}, bankroll_usd=10)])
    assert reasons(log) == ["filled", "cash", "cash", "filled"]


def test_the_venues_payout_is_booked_whatever_the_exchange_says_and_only_once():
    cash = []
    tape = plain_tape().spot(0, 60_000, Feed.BINANCE).spot(299, 61_000, Feed.BINANCE).pays(0).pays(0, 430)
    later = plain_tape(start=START + 300)
    steps = {10: lambda w: w.start_s == START and w.buy("down", usd=4.2, limit=0.42)}
    log = run_all(
        stream(tape, later), [variant(steps | {200: lambda w: cash.append(w.cash)}, bankroll_usd=10)]
    )
    assert (log.positions[0].pnl, log.windows[0].payout_down) == (micro(5.6782), 1_000_000)
    assert cash == [5.6782, 15.6782]


def test_an_official_payout_replaces_a_claimed_one_and_never_the_other_way():
    tape = plain_tape().pays(1, 300, Authority.CLAIMED).pays(0, 400).pays(1, 410, Authority.CLAIMED)
    assert run(tape, {10: buy()}).positions[0].pnl == -micro(6.12)


def test_a_split_payout_and_a_payout_that_never_comes():
    assert run(plain_tape().pays(0.5), {10: buy()}).positions[0].pnl == micro(5 - 6.12)
    (position,) = run(plain_tape(), {10: buy()}).positions
    assert (position.settled, position.pnl) == (False, -micro(6.12))


def test_a_payout_days_late_is_booked():
    (position,) = run(plain_tape().pulse(200_000).pays(1, 300_000), {10: buy()}).positions
    assert (position.settled, position.pnl) == (True, micro(3.88))


def test_an_outage_of_payouts_holds_few_windows_fills_and_settles_every_position():
    heard = []
    strategy = type("Hears", (scripted({10: buy()}),), {"on_settle": lambda _, it: heard.append(it.pnl)})
    tapes = [plain_tape(start=START + 300 * at).pays(1, 9_000 - 300 * at) for at in range(8)]
    log = run_all(stream(*tapes), [variant(strategy)])
    assert [(it.settled, it.pnl) for it in log.positions] == [(True, micro(3.88))] * 8
    assert heard == [3.88] * 8
    assert [fill.payout for fill in log.fills] == [1_000_000] * 2 + [None] * 6
    assert all(fill.mid_30s for fill in log.fills)


def test_in_such_an_outage_another_variants_waiting_order_changes_nothing():
    tapes = [Tape(START + 300 * at).book(-60, {0.58: 100}, {0.60: 30}).alive(-60, 297) for at in range(4)]
    events = stream(*(tape.gap(297.5).pays(1, 9_000) for tape in tapes))
    taker = variant({10: buy()})
    maker = variant({10: lambda w: w.buy(w.up, shares=10, limit=0.58, post_only=True)}, "maker")
    assert run_all(events, [taker, maker]).fills == run_all(events, [taker]).fills != []


def test_a_payout_waits_for_an_order_still_in_flight():
    log = run(plain_tape().pays(1, 300), {299: buy()}, latency_ms=1200)
    assert (log.positions[0].settled, log.positions[0].pnl) == (True, micro(3.88))


def test_a_retired_variants_position_settles_without_its_windows_rules():
    (before,) = run(plain_tape(), {10: buy()}).positions
    engine = Engine([], SimulatedBroker())
    engine.join(Variant("v", None), Opening(positions=[before]))
    engine.feed(Tape().pays(1).events()[1:])
    (after,) = engine.drain().positions
    assert (after.settled, after.pnl, after.entry_ms) == (True, micro(3.88), before.entry_ms)


def test_a_position_whose_payout_came_during_the_warm_up_settles_on_joining():
    (before,) = run(plain_tape(), {10: buy()}).positions
    engine = Engine([], SimulatedBroker())
    engine.feed(plain_tape().pays(1).events())
    engine.join(variant({}), Opening(positions=[before]))
    assert engine.drain().positions[0].pnl == micro(3.88)


def test_retrying_a_refused_order_floods_neither_the_log_nor_the_venue():
    class Stubborn(Strategy):
        tick_s = 0.02

        def on_tick(self, w):
            w.buy("up", usd=500, limit=0.6)
            w.buy("up", shares=5, limit=0.6, post_only=True)

        def on_refusal(self, w, order):
            self.on_tick(w)

    log = run(plain_tape(), Stubborn, max_loss_usd=4)
    assert {"max_loss", "post_only", "backoff"} <= set(reasons(log))
    assert len(log.orders) < 20


def test_the_venues_rate_limit():
    def burst(w):
        for _ in range(500):
            w.buy("up", usd=1, limit=0.01)

    log = run(plain_tape(), {10: burst, 11: burst})
    assert (reasons(log).count("price"), reasons(log).count("rate_limit")) == (60 + 40, 1)


@pytest.mark.parametrize(("cap_usd", "usd", "shares"), [(0, 3.05, 5), (4, 4, 8), (50, 10, 20)])
def test_the_size_cap_shrinks_orders_but_not_below_the_minimum(cap_usd, usd, shares):
    steps = {10: buy(10), 11: lambda w: w.buy("up", shares=20, limit=0.5, post_only=True)}
    taking, resting = limited(steps, Limits(order_usd=cap_usd), [plain_tape()]).orders
    assert (taking.usd, taking.status, resting.shares) == (micro(usd), "filled", micro(shares))


@pytest.mark.parametrize(
    ("enter", "leave"),
    [
        (lambda w: w.buy("up", shares=10, limit=0.6), lambda w: w.sell("up", shares=10, limit=0.58)),
        (lambda w: w.split(10), lambda w: w.merge(10)),
    ],
)
def test_an_exit_shrinks_with_the_entry_that_the_size_cap_cut(enter, leave):
    log = limited({10: enter, 40: leave}, Limits(order_usd=0), [plain_tape()])
    assert [(order.status, order.filled) for order in log.orders] == [("filled", micro(5))] * 2


def test_a_sale_of_more_than_was_asked_for_stays_refused_under_a_cap():
    steps = {10: buy(6), 40: lambda w: w.sell("up", shares=50, limit=0.58)}
    assert reasons(limited(steps, Limits(order_usd=50), [plain_tape()])) == ["filled", "shares"]


def test_the_daily_limit_counts_earlier_runs_and_unsettled_windows_and_lets_a_position_leave():
    steps = {10: buy(), 20: lambda w: w.start_s == START and w.sell("up", shares=5, limit=0.58)}
    tapes = [plain_tape().level(15, BID, 0.58, 50), plain_tape(start=START + 300)]
    opening = Opening(day_pnl={START // 86_400: -micro(13)})
    assert reasons(limited(steps, Limits(daily_loss_usd=20), tapes, opening)) == [
        "filled",
        "filled",
        "daily_loss",
    ]


def test_an_entry_before_the_open_while_a_plain_strategy_sees_only_its_own_seconds():
    seconds = []
    early = scripted({-30: buy()}, lead_s=30)
    plain = type("Plain", (Strategy,), {"on_tick": lambda _, w: seconds.append(w.elapsed_s)})
    tapes = [plain_tape().pays(1), plain_tape(start=START + 300).pays(1)]
    log = run_all(stream(*tapes), [variant(early, "early"), variant(plain, "plain")])
    assert [position.entry_ms for position in log.positions] == [tape.ms(-29.55) for tape in tapes]
    assert seconds == [*range(300)] * 2
