"""A bid of 10 shares at 0.58, decided at second 10, rests from 10.3 behind 100 others."""

import pytest

from papergate.engine.events import Authority
from support.tapes import ASK, BID, Tape, micro, plain_tape, run, run_all, variant


def bid(w, limit=0.58, **terms):
    return w.buy(w.up, shares=10, limit=limit, **(terms or {"post_only": True}))


def filled(tape, steps=None):
    return sum(fill.shares for fill in run(tape, steps or {10: bid}).fills) / 1e6


def test_it_joins_the_back_of_the_queue_and_pays_no_fee():
    assert filled(plain_tape().trade(11, BID, 0.58, 100)) == 0
    log = run(plain_tape().trade(11, BID, 0.58, 60).trade(12, BID, 0.58, 44), {10: bid})
    assert [(fill.shares, fill.price, fill.fee, fill.maker) for fill in log.fills] == [
        (micro(4), 580, 0, True)
    ]
    assert (log.orders[0].status, log.orders[0].filled) == ("cancelled", micro(4))


def test_a_buyer_of_down_fills_a_bid_for_up_and_a_buyer_of_up_one_for_down():
    seen = []
    steps = {10: lambda w: (bid(w), w.buy(w.down, shares=10, limit=0.40, post_only=True))}
    tape = plain_tape().trade(11, BID, 0.58, 103).trade(12, ASK, 0.60, 36)
    strategy = type("Hears", (variant(steps).strategy,), {"on_trade": lambda _, w, trade: seen.append(trade)})
    assert [(fill.side, fill.shares / 1e6) for fill in run(tape, strategy).fills] == [("up", 3), ("down", 6)]
    assert [(trade.side, trade.price, trade.shares) for trade in seen] == [
        ("down", 0.42, 103),
        ("up", 0.6, 36),
    ]


@pytest.mark.parametrize(("size", "expected"), [(50, 10), (3, 3)])
def test_a_trade_through_its_price_fills_it_up_to_that_size(size, expected):
    assert filled(plain_tape().trade(11, BID, 0.57, size)) == expected


def test_a_touch_cancellations_and_other_trades_never_fill_it():
    tape = plain_tape().level(11, BID, 0.58, 0).level(12, ASK, 0.58, 50)
    assert filled(tape.trade(14, ASK, 0.55, 500).trade(15, BID, 0.59, 500)) == 0


def test_offers_below_its_price_fill_it_once_and_a_later_cancel_is_too_late():
    steps = {10: bid, 20: lambda w: w.cancel_all()}
    tape = plain_tape().level(19, BID, 0.58, 0).level(20.2, ASK, 0.55, 4).level(20.25, ASK, 0.55, 7)
    log = run(tape.level(20.31, ASK, 0.55, 50), steps)
    assert [(fill.price, fill.shares / 1e6, fill.maker) for fill in log.fills] == [
        (580, 4, True),
        (580, 3, True),
    ]


def test_a_briefly_crossed_book_does_not_fill_it():
    assert filled(plain_tape().level(11, ASK, 0.55, 50).level(11.01, ASK, 0.55, 0)) == 0


def test_a_trade_from_before_it_arrived_does_not_fill_it_however_late_it_is_heard():
    assert filled(plain_tape().trade(10.29, BID, 0.50, 500, lag_s=1)) == 0


def test_the_queue_shrinks_with_its_level_but_a_trade_is_not_counted_twice():
    assert filled(plain_tape().level(11, BID, 0.58, 20).trade(15, BID, 0.58, 26)) == 6
    assert filled(plain_tape().level(10.99, BID, 0.58, 0).trade(11.05, BID, 0.58, 100)) == 0


def test_own_orders_share_a_trade_and_variants_do_not():
    steps = {10: lambda w: (bid(w), bid(w))}
    log = run_all(plain_tape().trade(11, BID, 0.58, 112).events(), [variant(steps, name) for name in "ab"])
    assert [order.filled / 1e6 for order in log.orders] == [10, 2, 10, 2]


@pytest.mark.parametrize(("trade_s", "lag_s", "expected"), [(20.2, 0, 10), (20.29, 0.08, 10), (20.34, 0, 0)])
def test_it_can_fill_while_its_cancel_travels(trade_s, lag_s, expected):
    tape = plain_tape().level(20.32, BID, 0.5, 5).trade(trade_s, BID, 0.57, 50, lag_s)
    assert filled(tape, {10: bid, 20: lambda w: w.cancel(w.orders[0])}) == expected


def test_a_cancels_own_delay_counts_and_is_logged():
    events, steps = plain_tape().trade(20.4, BID, 0.57, 50).events(), {10: bid, 20: lambda w: w.cancel_all()}
    (order,) = run_all(
        events, [variant(steps)], delay=lambda _, window, number, ms: 200 * (number < 0)
    ).orders
    assert (order.status, order.delay_ms, order.cancel_delay_ms) == ("filled", 0, 200)


def test_a_post_only_order_that_crosses_on_arrival_is_refused():
    log = run(plain_tape().level(10.2, ASK, 0.59, 5), {10: lambda w: bid(w, 0.59)})
    assert (log.orders[0].status, log.orders[0].reason, log.fills) == ("refused", "post_only", [])


def test_an_order_that_does_not_cross_rests_without_the_taker_delay():
    assert (
        filled(plain_tape().trade(10.35, BID, 0.59, 7), {10: lambda w: bid(w, 0.59, order_type="GTC")}) == 7
    )


def test_good_till_date_expires_and_needs_two_minutes():
    steps = {10: lambda w: bid(w, expires_s=120), 11: lambda w: bid(w, expires_s=119)}
    log = run(plain_tape().trade(129.9, BID, 0.5, 2).trade(130.1, BID, 0.5, 2), steps)
    assert [(o.status, o.reason, o.filled) for o in log.orders] == [
        ("expired", "", micro(2)),
        ("refused", "expiry", 0),
    ]


def test_no_fill_in_a_gap():
    assert filled(plain_tape().gap(11).trade(12, BID, 0.5, 50)) == 0


@pytest.mark.parametrize("lag_s", [0, 0.08])
@pytest.mark.parametrize("cancel_s", [20, 21, 22, 200])
@pytest.mark.parametrize(("ask", "expected"), [(0.55, 10), (0.58, 10), (0.59, 0)])
def test_a_cancel_does_not_escape_a_move_that_a_gap_hid(ask, expected, cancel_s, lag_s):
    tape = Tape(lag_s=lag_s).book(-60, {0.58: 100}, {0.60: 30}).alive(-60, 19.5).gap(19.6)
    tape.book(21.35, {0.50: 100}, {ask: 7}).alive(21.5)
    log = run(tape, {10: bid, cancel_s: lambda w: w.cancel_all()})
    assert log.orders[0].status == ("filled" if expected else "cancelled")
    assert log.orders[0].filled == micro(expected)


def test_an_order_cancelled_in_a_gap_gains_nothing_from_trades_after_it():
    tape = Tape(lag_s=0.2).book(-60, {0.58: 100}, {0.60: 30}).alive(-60, 19.5).gap(19.8)
    tape.book(25, {0.58: 100}, {0.60: 30}).trade(25.1, BID, 0.57, 500).alive(25.2)
    assert filled(tape, {10: bid, 20: lambda w: w.cancel_all()}) == 0


def test_a_gap_that_outlasts_the_window_still_lets_it_settle():
    tape = Tape().book(-60, {0.58: 100}, {0.60: 30}).alive(-60, 19.5).trade(11, BID, 0.57, 3).gap(19.6)
    log = run(tape.pays(1), {10: bid})
    assert (log.orders[0].status, log.orders[0].reason, log.positions[0].settled) == (
        "cancelled",
        "gap",
        True,
    )


@pytest.mark.parametrize("back_s", [None, 300.1, 305])
@pytest.mark.parametrize("paid_s", [302, 420, 9000])
@pytest.mark.parametrize(("up", "pnl_usd"), [(1, 0), (0.5, -0.8), (0, -5.8)])
def test_a_gap_that_outlasts_the_window_spares_no_losing_order(up, pnl_usd, paid_s, back_s):
    tape = Tape().book(-60, {0.58: 100}, {0.60: 30}).alive(-60, 297).gap(297.5)
    if back_s:
        tape.book(back_s, {0.001: 100}, {})
    log = run(tape.pays(up, paid_s), {10: bid})
    assert (log.orders[0].status, log.orders[0].reason) == (
        ("filled", "") if pnl_usd else ("cancelled", "gap")
    )
    assert sum(position.pnl for position in log.positions) == micro(pnl_usd)
    assert all(fill.time_ms < tape.ms(300) for fill in log.fills)


def until(last_s):
    return Tape().book(-60, {0.58: 100}, {0.60: 30}).alive(-60, last_s)


def fate(tape, cancel_s=None):
    log = run(tape, {10: bid, cancel_s: lambda w: w.cancel_all()})
    return log.orders[0].status, log.orders[0].reason


FILLED, SPARED = ("filled", ""), ("cancelled", "gap")


def test_such_an_order_ends_even_if_no_payout_comes():
    assert fate(until(19.5).gap(19.6).pulse(44_000)) == SPARED


@pytest.mark.parametrize("back_s", [104, 110, 131, 280])
@pytest.mark.parametrize(("ask", "expected"), [(0.22, FILLED), (0.60, SPARED)])
def test_a_gap_that_is_marked_on_the_recorders_return_spares_no_order(back_s, ask, expected):
    tape = until(100).gap(back_s, "recorder").book(back_s + 1, {0.2: 100}, {ask: 100}).alive(back_s + 1)
    assert fate(tape, cancel_s=101) == expected


@pytest.mark.parametrize("back_s", [310, 330, 1500])
@pytest.mark.parametrize("last_s", [200, 299])
@pytest.mark.parametrize(("up", "expected"), [(0, FILLED), (1, SPARED)])
def test_nor_does_one_that_is_marked_after_the_window(back_s, last_s, up, expected):
    assert fate(until(last_s).gap(back_s, "recorder").pays(up, back_s + 100)) == expected


@pytest.mark.parametrize("back_s", [110, 131])
@pytest.mark.parametrize(("ask", "expected"), [(0.58, FILLED), (0.60, SPARED)])
def test_nor_does_a_hole_that_nobody_marked(back_s, ask, expected):
    tape = until(100).book(back_s, {0.2: 100}, {ask: 100}).alive(back_s)
    assert fate(tape, cancel_s=101) == expected


@pytest.mark.parametrize(("last_s", "expected"), [(290, FILLED), (297, ("cancelled", ""))])
def test_a_market_that_falls_quiet_at_its_end_fills_nothing(last_s, expected):
    assert fate(until(last_s).pays(0)) == expected


@pytest.mark.parametrize(("bids", "expected"), [({}, FILLED), ({0.01: 5}, FILLED), ({0.99: 5}, SPARED)])
def test_an_emptied_book_after_a_gap_is_no_price(bids, expected):
    assert fate(until(290).gap(290.1).book(298, bids, {}).alive(298).pays(0), cancel_s=291) == expected


def test_a_book_between_two_gaps_counts():
    tape = until(100).gap(100.1).book(102, {0.2: 100}, {0.22: 100}).gap(102.05)
    assert fate(tape.book(104, {0.58: 100}, {0.60: 30}).alive(104)) == FILLED


def test_a_claim_after_the_official_payout_fills_nothing():
    assert fate(until(297).gap(297.5).pays(1, 302).pays(0, 303, Authority.CLAIMED)) == SPARED


def test_a_recording_without_prints_gives_no_maker_fill_and_says_so():
    log = run(plain_tape(has_trades=False).book(20, {0.30: 10}, {0.31: 10}), {10: bid})
    assert (log.fills, log.orders[0].reason) == ([], "no_trades")


def test_a_remainder_that_rests_after_the_close_is_cancelled_again():
    def late(w):
        w.set_timer(0.95)

    def on_timer(self, w, name):
        w.buy(w.up, shares=40, limit=0.60, order_type="GTC")

    strategy = type("Late", (variant({299: late}).strategy,), {"on_timer": on_timer})
    log = run(plain_tape().pays(1), strategy)
    assert (log.orders[0].status, log.positions[0].up, log.positions[0].settled) == (
        "cancelled",
        micro(30),
        True,
    )


@pytest.mark.parametrize(("stamped_s", "expected"), [(10.32, 0), (10.34, 10), (20.32, 10), (20.34, 0)])
def test_a_print_counts_from_its_match_and_not_from_its_later_stamp(stamped_s, expected):
    steps = {10: lambda w: w.buy("up", shares=10, limit=0.59, post_only=True), 20: lambda w: w.cancel_all()}
    log = run(plain_tape().trade(stamped_s, BID, 0.58, 50), steps)
    assert log.orders[0].filled == micro(expected)
