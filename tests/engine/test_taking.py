"""Orders that take from the book. Decided at second 10, they match at 10.45 unless a test says otherwise."""

import pytest

from papergate import Strategy
from papergate.engine.events import Feed
from papergate.engine.notes import Fee
from papergate.engine.strategies import SpotLag
from support.tapes import ASK, BID, START, Tape, micro, plain_tape, run, run_all, stream, variant


def buy(usd=10, limit=0.60, **terms):
    return lambda w: w.buy(w.up, usd=usd, limit=limit, **terms)


def matches(log):
    return [(fill.price / 1000, fill.shares / 1e6) for fill in log.fills]


def endings(log):
    return [(order.status, order.reason) for order in log.orders]


def test_walks_the_depth_and_pays_the_fee():
    log = run(plain_tape().pays(1), {10: buy(30.20, 0.61)})
    assert matches(log) == [(0.60, 30), (0.61, 20)]
    fee = micro(0.05 * (30 * 0.60 * 0.40 + 20 * 0.61 * 0.39))
    (position,) = log.positions
    assert (position.cash, position.fees) == (-micro(30.20) - fee, fee)
    assert position.pnl == micro(50 - 30.20) - fee
    assert (log.fills[0].mid_1s, log.fills[0].mid_30s, log.fills[0].payout) == (590, 590, 1_000_000)


def test_a_better_price_gives_more_shares():
    tape = Tape().book(0, {}, {0.56: 100}).alive()
    assert matches(run(tape, {10: lambda w: w.buy("up", shares=9, limit=0.58)})) == [(0.56, 9.321429)]


def test_a_dollar_at_seven_cents_is_marketable():
    tape = Tape().book(0, {}, {0.07: 100}).alive()
    assert matches(run(tape, {10: buy(1, 0.07)})) == [(0.07, 14.285715)]


def test_a_fee_taken_in_shares_leaves_fewer_shares_and_costs_no_cash():
    log = run(plain_tape(fee=Fee(0.072, in_shares=True)).pays(1), {10: buy(6)})
    assert (log.positions[0].cash, log.positions[0].up) == (-micro(6), micro(10 - 10 * 0.072 * 0.4))


def test_taken_shares_are_gone_through_either_token_but_not_for_another_variant():
    steps = {1: lambda w: w.split(30), 10: buy(18), 12: buy(18), 14: lambda w: w.sell("down", limit=0.40)}
    log = run_all(plain_tape().events(), [variant(steps, "a"), variant({12: buy(18)}, "b")])
    assert [order.status for order in log.orders] == ["filled", "filled", "missed", "missed", "filled"]


@pytest.mark.parametrize(
    ("sizes", "again"), [((30,), 0), ((50,), 20), ((10,), 0), ((10, 30), 20), ((0, 30), 30), ((50, 30), 0)]
)
def test_only_real_replenishment_can_be_taken_again(sizes, again):
    tape = plain_tape()
    for step, size in enumerate(sizes):
        tape.level(11.1 + step / 100, ASK, 0.60, size)
    assert run(tape, {10: buy(18), 12: buy(60)}).orders[1].filled == micro(again)


def test_a_repeated_snapshot_or_a_level_out_of_sight_replenishes_nothing():
    tape = Tape(sampled=True)
    for second in range(20):
        tape.book(second, {0.50: 10}, {0.59: 5} if second == 13 else {0.60: 30})
    assert matches(run(tape, {10: buy(18), 15: buy(18)})) == [(0.60, 30)]


def test_a_level_that_empties_just_after_the_match_was_not_replenished_before_it():
    tape = plain_tape().level(12.46, ASK, 0.60, 0)
    assert matches(run(tape, {10: buy(18), 12: buy(18)})) == [(0.60, 30)]


@pytest.mark.parametrize("leaves_s", [10.1, 10.4, 10.45])
def test_an_ask_that_leaves_in_flight_or_in_the_delay_is_a_miss_with_its_forgone_profit(leaves_s):
    log = run(plain_tape().level(leaves_s, ASK, 0.60, 0).pays(1), {10: buy(6)})
    assert endings(log) == [("missed", "price")]
    assert (log.orders[0].seen, log.orders[0].missed_pnl, log.positions) == (600, micro(4), [])


def test_an_ask_that_leaves_after_the_match_was_had():
    assert matches(run(plain_tape().level(10.451, ASK, 0.60, 0), {10: buy(6)})) == [(0.60, 10)]


def test_a_removal_that_arrives_out_of_order_still_counts():
    tape = plain_tape().level(10.48, BID, 0.50, 5).level(10.44, ASK, 0.60, 0, lag_s=0.08)
    assert endings(run(tape, {10: buy()})) == [("missed", "price")]


def test_our_own_delay_is_added_and_logged():
    events = plain_tape().level(10.5, ASK, 0.60, 0).events()
    log = run_all(events, [variant({10: buy()})], delay=lambda *key: 60)
    assert (log.orders[0].status, log.orders[0].delay_ms) == ("missed", 60)


def test_a_cancel_during_the_delay_fails():
    class Regrets(Strategy):
        def on_tick(self, w):
            if w.elapsed_s == 10:
                w.buy(w.up, shares=40, limit=0.60, order_type="GTC")
                w.set_timer(0.05)

        def on_timer(self, w, name):
            w.cancel_all()

    log = run(plain_tape().trade(20, BID, 0.60, 4), Regrets)
    assert matches(log) == [(0.60, 30), (0.60, 4)]
    assert [fill.maker for fill in log.fills] == [False, True]


def test_fill_or_kill_is_whole_or_nothing_and_fill_and_kill_takes_a_part():
    log = run(plain_tape().pays(0), {10: buy(24, order_type="FOK"), 12: buy(24)})
    assert endings(log) == [("missed", "price"), ("partial", "price")]
    assert (matches(log), log.orders[1].missed_pnl) == ([(0.60, 30)], -micro(6))


def test_fresh_shares_cannot_be_sold_and_a_stop_can_miss():
    def stop(w):
        w.sell(w.up, shares=10, limit=0.58)

    log = run(plain_tape().level(14.2, BID, 0.58, 0).pays(0), {10: buy(6), 12: stop, 14: stop})
    assert endings(log) == [("filled", ""), ("refused", "shares"), ("missed", "price")]
    assert (log.positions[0].pnl, log.orders[2].missed_pnl) == (-micro(6.12), micro(5.8))


def test_an_exit_ends_the_label_and_a_holding_runs_to_the_window_end():
    tape = plain_tape().pays(1)
    held = run(tape, {10: buy(6)}).positions[0]
    left = run(tape, {10: buy(6), 20: lambda w: w.sell("up", limit=0.58)}).positions[0]
    assert (held.entry_ms, held.exit_ms, left.exit_ms) == (tape.ms(10.45), tape.ms(300), tape.ms(20.45))
    assert left.pnl == micro(5.8 - 6 - 0.12 - 0.1218)


def test_a_lagging_book_earns_a_spot_lag_strategy_nothing():
    def jump(book_follows_s, lag_s):
        tape = Tape(lag_s=lag_s).book(-10, {0.49: 99}, {0.50: 99}).alive(-10)
        for second in range(-5, 20):
            tape.spot(second, 60_000 if second < 10 else 60_100, Feed.BINANCE)
        return run(tape.book(book_follows_s, {0.79: 99}, {0.80: 99}).pays(1), SpotLag)

    lagging_feed, slow_market = jump(10.1, lag_s=3), jump(13.1, lag_s=0)
    assert (lagging_feed.orders[0].seen, lagging_feed.fills) == (500, [])
    assert matches(slow_market) == [(0.50, 20)]


@pytest.mark.parametrize("bid", [0.60, 0.62])
def test_a_locked_or_crossed_book_gives_no_fill(bid):
    tape = plain_tape().level(10.4, BID, bid, 5).level(10.5, BID, bid, 0)
    assert endings(run(tape, {10: buy()})) == [("missed", "crossed")]


def test_the_frames_of_one_match_are_met_whole():
    tape = plain_tape().level(10.45, BID, 0.60, 5).level(10.45, ASK, 0.60, 0, lag_s=0.02)
    assert matches(run(tape, {10: buy(6.1, 0.61)})) == [(0.61, 10)]


@pytest.mark.parametrize("silence_s", [(4, 11), (10.3, 17), (10.3, 340)])
def test_a_stale_book_gives_no_fill(silence_s):
    tape = Tape().book(0, {0.58: 100}, {0.60: 30}).alive(0, silence_s[0]).alive(silence_s[1]).pays(1)
    assert endings(run(tape, {10: buy()})) == [("missed", "stale")]


@pytest.mark.parametrize("source", ["market", "recorder"])
def test_a_gap_gives_no_fill_and_an_earlier_position_still_settles(source):
    tape = plain_tape().gap(10.2, source).book(10.3, {0.58: 100}, {0.60: 99}, lag_s=0.2).pays(1)
    log = run(tape, {5: buy(6), 10: buy(6), 12: buy(6)})
    assert endings(log) == [("filled", ""), ("missed", "gap"), ("filled", "")]
    assert (log.positions[0].settled, log.positions[0].pnl) == (True, micro(2 * (4 - 0.12)))


def test_a_gap_in_a_price_feed_leaves_the_book_alone():
    assert run(plain_tape().gap(10.2, "binance"), {10: buy()}).fills


def test_an_order_stops_at_its_own_resting_order():
    steps = {1: lambda w: w.buy("down", shares=5, limit=0.39, post_only=True), 10: buy(50, 0.61)}
    log = run(plain_tape(), steps)
    assert (matches(log), endings(log)[1]) == ([(0.60, 30)], ("partial", "own_order"))


def sampled(*snapshots):
    tape = Tape(sampled=True, has_trades=False).book(10, {0.5: 99}, {0.60: 99})
    for at_s, ask, age_s in snapshots:
        tape.book(at_s - age_s, {0.5: 99}, {ask: 99}, lag_s=age_s)
    return tape.pays(1)


@pytest.mark.parametrize(
    ("snapshots", "ending"),
    [
        ([(10.4, 0.60, 0), (11, 0.65, 0), (12, 0.60, 0)], ("missed", "price")),
        ([(10.4, 0.65, 0), (10.45, 0.60, 0), (11, 0.65, 0)], ("filled", "")),
        ([(12.45, 0.60, 0)], ("filled", "")),
        ([(12.46, 0.60, 0)], ("missed", "stale")),
        ([], ("missed", "stale")),
        ([(11, 0.50, 0)], ("missed", "crossed")),
        ([(11, 0.60, 0.9), (12, 0.65, 0.9)], ("missed", "price")),
        ([(11, 0.60, 30), (12, 0.60, 31)], ("missed", "stale")),
    ],
)
def test_sampled_data_is_met_at_the_first_snapshot_from_after_the_arrival(snapshots, ending):
    assert endings(run(sampled(*snapshots), {10: buy()})) == [ending]


def test_even_an_instant_order_never_meets_the_snapshot_it_was_decided_on():
    tape = Tape(sampled=True, taker_delay_ms=0).book(10, {}, {0.60: 99}).book(11, {}, {0.70: 99})
    assert endings(run(tape, {10: buy()}, latency_ms=0)) == [("missed", "price")]


def test_lively_quotes_that_freeze_are_stale():
    tape = Tape(sampled=True)
    for second in range(100):
        tape.book(second, {0.5: min(second, 40) + 1}, {0.60: 99})
    assert endings(run(tape, {50: buy(), 60: buy()})) == [("filled", ""), ("missed", "stale")]


@pytest.mark.parametrize(("changes", "ending"), [(40, ("missed", "stale")), (5, ("filled", ""))])
def test_after_a_lively_window_even_quotes_that_never_moved_are_stale(changes, ending):
    tapes = [Tape(START + 300 * at, sampled=True) for at in range(7)]
    for tape in tapes:
        for second in range(60):
            tape.book(second, {0.5: 1 + min(second, changes) * (tape is tapes[0])}, {0.60: 99})
    log = run_all(stream(*tapes), [variant({10: buy(), 20: buy()}, max_loss_usd=99)])
    assert endings(log)[3::2] == [ending] * 6
    assert [order.filled > 0 for order in log.orders[::2]] == [True] * 7
