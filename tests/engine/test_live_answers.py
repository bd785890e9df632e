"""A broker that answers between feeds, as one at a real venue does."""

import itertools

import pytest

from papergate.engine.broker import Accepted, Broker, Closed, Filled, Reversed, Unknown
from papergate.engine.core import Engine
from papergate.engine.log import merge_logs
from support.tapes import START, Tape, micro, variant

KEY = ("v", START, 1)
EVENTS = Tape().book(0, {0.4: 99}, {0.6: 99}).pulse(11).pulse(21).pays(1).events()
TERMS = {"key": KEY, "trade": "t", "time_ms": START * 1000 + 10_500, "price": 500, "shares": micro(20)}
MATCHED, CONFIRMED = Filled(**TERMS, maker=True), Filled(**TERMS, maker=True, confirmed=True)
FAILED, CLOSED = Reversed(key=KEY, trade="t"), Closed(key=KEY, status="filled", matched=micro(20))


class Silent(Broker):
    def __init__(self):
        self.sent = []

    def submit(self, request, book):
        self.sent.append(request)
        return ()

    cancel = submit


def rest(w):
    w.buy("up", shares=20, limit=0.5, post_only=True)


def sent_one():
    broker = Silent()
    engine = Engine([variant({10: rest, 20: rest}, max_loss_usd=11)], broker)
    engine.feed(EVENTS[:-2])
    return engine, broker


def outcome(answers):
    engine, _ = sent_one()
    assert engine.answer(answers) == []
    engine.feed(EVENTS[-2:])
    return engine.drain()


@pytest.mark.parametrize(
    ("answers", "pnl"),
    [
        ((Unknown(key=KEY), Accepted(key=KEY), MATCHED, CLOSED), 10),
        ((MATCHED, FAILED, CLOSED), 0),
        ((MATCHED, FAILED, CONFIRMED, CLOSED), 10),
    ],
)
def test_any_order_and_any_repetition_come_to_the_same(answers, pnl):
    expected = outcome(answers)
    assert (expected.positions[0].pnl, expected.positions[0].settled) == (micro(pnl), True)
    assert (expected.fills[0].reversed, expected.orders[0].filled) == (not pnl, micro(2 * pnl))
    for shuffled in itertools.permutations(answers):
        assert outcome(shuffled * 2) == expected


@pytest.mark.parametrize("answers", [[Unknown(key=KEY)], [CLOSED], [MATCHED, FAILED, CLOSED]])
def test_whatever_may_yet_be_a_fill_keeps_counting_against_the_limit(answers):
    assert outcome(answers).orders[1].reason == "max_loss"


@pytest.mark.parametrize(("confirmed", "reason"), [(False, "max_loss"), (True, "")])
def test_a_hedge_frees_the_limit_only_once_it_is_confirmed(confirmed, reason):
    def pair(w):
        rest(w)
        w.buy("down", shares=20, limit=0.5, post_only=True)

    engine = Engine([variant({10: pair, 20: rest}, max_loss_usd=11)], Silent())
    engine.feed(EVENTS[:-2])
    hedge = TERMS | {"key": ("v", START, 2), "maker": True}
    engine.answer([CONFIRMED, Filled(**hedge, pending=True), *[Filled(**hedge, confirmed=True)] * confirmed])
    engine.feed(EVENTS[-2:])
    assert engine.drain().orders[2].reason == reason


def test_a_closed_order_frees_the_limit():
    assert outcome([Closed(key=KEY, status="cancelled", matched=0)]).orders[1].status == "sent"


def test_a_reversal_after_the_payout_is_taken_back_out():
    engine, _ = sent_one()
    engine.answer([MATCHED, CLOSED])
    engine.feed(EVENTS[-2:])
    paid = engine.drain()
    engine.answer([FAILED])
    assert (paid.positions[0].pnl, merge_logs([paid, engine.drain()]).positions[0].pnl) == (micro(10), 0)


def test_answers_about_strange_orders_are_handed_back():
    strangers = [Accepted(key=("v", START, 7)), Accepted(key=("x", START, 1))]
    assert sent_one()[0].answer(strangers) == strangers


def test_a_halt_cancels_and_a_cancel_that_lost_the_race_is_a_fill():
    engine, broker = sent_one()
    engine.stop("v", "halted")
    engine.answer([MATCHED, CLOSED])
    engine.feed(EVENTS[-2:])
    log = engine.drain()
    assert [type(sent).__name__ for sent in broker.sent] == ["Request", "Cancel"]
    assert (log.stops[0].reason, log.positions[0].pnl, len(log.orders)) == ("halted", micro(10), 1)
