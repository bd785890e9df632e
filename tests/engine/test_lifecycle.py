"""Bad strategies, pauses, stops and restarts."""

import inspect
import math
import random
import signal
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from papergate import Strategy
from papergate.engine.core import Engine
from papergate.engine.errors import UserError
from papergate.engine.hangs import HangGuard
from papergate.engine.simulation.broker import SimulatedBroker
from papergate.engine.variant import Opening
from support.tapes import BID, START, Tape, micro, plain_tape, run_all, scripted, stream, variant


def buy(w):
    w.buy("up", usd=6, limit=0.6)


def rest(w):
    w.buy("up", shares=10, limit=0.5, post_only=True)


def until(events, time_ms):
    return int(events.rows["recv_ms"].searchsorted(time_ms))


def as_strategy(fault):
    class Faulty(Strategy):
        def on_tick(self, w):
            if w.elapsed_s == 10:
                buy(w)
                rest(w)
            elif w.elapsed_s >= 20:
                fault(w)

    return Faulty


def beside_a_good_one(fault):
    events = stream(plain_tape().trade(30, BID, 0.4, 50).pays(1), plain_tape(start=START + 300))
    log = run_all(events, [variant(as_strategy(fault), "bad"), variant({20: buy}, "good")])
    (stop,) = log.stops
    assert stop.variant == "bad"
    assert [(p.variant, p.pnl) for p in log.positions if p.settled] == [
        ("bad", micro(3.88)),
        ("good", micro(3.88)),
    ]
    assert [window.variants for window in log.windows] == [("bad", "good"), ("good",)]
    return stop


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda w: 1 / 0, "ZeroDivisionError"),
        (lambda w: sys.exit(), "SystemExit"),
        (lambda w: w.buy(w.up, usd=math.nan, limit=0.5), "usd must be a number"),
        (lambda w: w.buy(w.up, usd=-5, limit=0.5), "usd must be a number"),
        (lambda w: w.buy(w.up, usd=1e30, limit=0.5), "usd must be a number"),
        (lambda w: w.buy(w.up, usd=5, limit=60), "limit must be a number"),
        (lambda w: w.buy(w.up, usd=5, limit=None), "not None"),
        (lambda w: w.buy(w.up, limit=0.5), "either usd or shares"),
        (lambda w: w.buy("yes", usd=5, limit=0.5), "a token is"),
        (lambda w: w.buy("up", usd=5, limit=0.5, order_type="IOC"), "order_type must be"),
        (lambda w: w.buy("up", usd=5, limit=0.5, order_type="FAK", post_only=True), "cannot be post-only"),
        (lambda w: w.cancel(None), "cancel takes an order"),
        (lambda w: w.outcome(0), "ago must be"),
        (lambda w: [w.set_timer(1, str(at)) for at in range(999)], "timers"),
        (lambda w: setattr(w.up, "ask", 0.01), "AttributeError"),
    ],
)
def test_a_strategy_that_raises_or_sends_nonsense_is_stopped_at_its_line(fault, reason):
    stop = beside_a_good_one(fault)
    assert reason in stop.reason
    assert stop.place == f"test_lifecycle.py:{fault.__code__.co_firstlineno}"


def test_a_strategy_that_hangs_is_interrupted_even_if_it_catches_exceptions():
    guard = HangGuard(patience=2)

    def spin(w):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
        while True:
            try:
                w.buy("up", usd=999, limit=0.5)
            except Exception:
                continue

    def on_signal(number, frame):
        try:
            guard(number, frame)
        except BaseException:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise

    before = signal.signal(signal.SIGVTALRM, on_signal)
    try:
        stop = beside_a_good_one(spin)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert stop.reason.startswith("hung")
    assert stop.place.startswith("test_lifecycle.py:")


def test_many_short_calls_are_no_hang():
    guard = HangGuard()
    steps = dict.fromkeys(range(300), lambda w: guard(0, inspect.currentframe()))
    assert not run_all(plain_tape().events(), [variant(steps)]).stops


def test_a_fault_at_the_start_or_at_settlement_stops_only_that_variant():
    def fail(*arguments):
        raise KeyError("x")

    classes = {name: type("Bad", (Strategy,), {name: fail}) for name in ("__init__", "on_settle")}
    variants = [variant(cls, name) for name, cls in classes.items()]
    log = run_all(plain_tape().pays(1).events(), [*variants, variant({10: buy})])
    assert ([stop.variant for stop in log.stops], log.positions[0].settled) == ([*classes], True)


def test_what_one_variant_writes_no_other_sees():
    views = []

    class Scribbles(Strategy):
        marks = []  # noqa: RUF012

        def on_tick(self, w):
            if w.elapsed_s == 5:
                views.append((w.up.ask, w.traded, len(self.marks), dict(w.state), len(w.asks("up"))))
                w.asks("up").clear()
                w.up, w.elapsed_s, w.traded, w.state["x"] = w.down, 99, True, 1
                self.marks.append(1)

    run_all(plain_tape().events(), [variant(Scribbles, name) for name in "ab"])
    assert views == [(0.6, False, 0, {}, 2)] * 2


def test_any_object_in_a_field_is_the_variants_own():
    views = []

    class Scribbles(Strategy):
        _prices = np.zeros(3)
        _mean = SimpleNamespace(count=0)
        _dice = random.Random(1)
        _lock = threading.Lock()

        def on_tick(self, w):
            if w.elapsed_s == 5:
                with self._lock:
                    views.append((self._prices[0], self._mean.count, self._dice.random()))
                self._prices[0] = self._mean.count = 1

    run_all(plain_tape().events(), [variant(Scribbles, name) for name in "ab"])
    assert views == [(0, 0, random.Random(1).random())] * 2


def test_while_paused_nothing_is_decided_and_orders_run_their_course():
    tape = plain_tape().trade(30, BID, 0.4, 50).pays(1)
    events = tape.events()
    engine = Engine([variant({10: rest, 40: buy}), variant({40: buy}, "absent")], SimulatedBroker())
    engine.feed(events[: until(events, tape.ms(20))])
    engine.pause()
    engine.feed(events[until(events, tape.ms(20)) : until(events, tape.ms(50))])
    engine.resume()
    engine.feed(events[until(events, tape.ms(50)) :])
    log = engine.drain()
    assert (len(log.orders), log.positions[0].pnl, log.windows[0].variants) == (1, micro(5), ("v",))


def test_nobody_ran_in_a_window_that_had_no_book():
    assert run_all(Tape().pays(1).events(), [variant({})]).windows[0].variants == ()


class Counts(Strategy):
    def __init__(self):
        self.windows = 0

    def on_tick(self, w):
        if w.elapsed_s == 100:
            self.windows += 1
            w.buy("up", usd=self.windows, limit=0.6)


def test_a_restart_keeps_state_and_cash_and_joins_at_the_next_window():
    first = Engine([variant(Counts)], SimulatedBroker())
    first.feed(plain_tape().events())
    events = stream(*(plain_tape(start=START + 300 * at) for at in (1, 2, 3)))
    second, cut = Engine([], SimulatedBroker()), until(events, (START + 310) * 1000)
    second.feed(events[:cut])
    second.join(variant(Counts), Opening(cash=micro(4), state=first.save_state("v")))
    second.feed(events[cut:])
    orders = [(o.window - START, o.usd, o.reason) for o in second.drain().orders]
    assert orders == [(600, micro(2), ""), (900, micro(3), "cash")]


def test_a_restart_cannot_enter_a_window_before_its_open_a_second_time():
    events, engine = plain_tape().events(), Engine([], SimulatedBroker())
    cut = until(events, (START - 20) * 1000)
    engine.feed(events[:cut])
    engine.join(variant(scripted({-10: buy, 10: buy}, lead_s=30)))
    engine.feed(events[cut:])
    assert engine.drain().orders == []


def test_an_errors_text_cannot_harm_the_engine_or_the_log():
    class Mute(Exception):
        def __str__(self):
            raise RuntimeError

    def throw(error):
        raise error

    assert "Mute" in beside_a_good_one(lambda w: throw(Mute())).reason
    assert beside_a_good_one(lambda w: throw(ValueError("a\0b"))).reason == "ValueError: a b"


def test_settings_that_would_see_the_future_or_bound_nothing_are_refused():
    for settings in ({"latency_ms": -1}, {"max_loss_usd": math.nan}):
        with pytest.raises(UserError):
            variant({}, **settings)


def test_state_that_cannot_be_saved_is_a_clear_refusal():
    cls = type("Keeps", (Strategy,), {"__init__": lambda self: setattr(self, "f", lambda: 1)})
    with pytest.raises(UserError, match="Keeps: cannot save its state"):
        Engine([variant(cls)], SimulatedBroker()).save_state("v")
