"""Hand-made and random event streams, and a strategy that follows a script."""

import random

from papergate import Strategy
from papergate.engine.core import Engine
from papergate.engine.events import Authority, EventBuffer, Events, Feed, Kind, Side
from papergate.engine.log import merge_logs
from papergate.engine.notes import Gap
from papergate.engine.rules import dated_rules
from papergate.engine.series import Series
from papergate.engine.simulation.broker import SimulatedBroker
from papergate.engine.units import MICRO, SPOT_SCALE, TICKS
from papergate.engine.variant import Settings, Variant

START = 1_798_761_600  # 2027-01-01: fee rate 0.05, taker delay 150 ms, 60 s average
BID, ASK = Side.BID, Side.ASK


def micro(amount):
    return round(amount * MICRO)


class Tape:
    """One window. Times are seconds from its start on the venue's clock; book rows arrive `lag_s` later."""

    def __init__(self, start=START, lag_s=0.0, **stated):
        self.start, self.lag_s, self._buffer = start, lag_s, EventBuffer()
        self._taken = self._buffer.take()
        self._buffer.add_note(dated_rules(Series(), start, "sandbox", **stated), self.ms(-120), start)

    def ms(self, at_s):
        return self.start * 1000 + round(at_s * 1000)

    def _row(self, kind, at_s, lag_s=None, price=0, shares=0, **fields):
        recv_ms = self.ms(at_s + (self.lag_s if lag_s is None else lag_s))
        amounts = {"price": round(price * TICKS), "size": micro(shares)}
        self._buffer.add(kind, recv_ms, venue_ms=self.ms(at_s), window=self.start, **amounts, **fields)
        return self

    def book(self, at_s, bids, asks, lag_s=None):
        levels = [(side, *level) for side, half in ((BID, bids), (ASK, asks)) for level in half.items()]
        self._row(Kind.CLEAR, at_s, lag_s, last=not levels)
        for count, (side, price, shares) in enumerate(levels, 1):
            self._row(Kind.LEVEL, at_s, lag_s, price, shares, side=side, last=count == len(levels))
        return self

    def level(self, at_s, side, price, shares, lag_s=None):
        return self._row(Kind.LEVEL, at_s, lag_s, price, shares, side=side)

    def trade(self, at_s, consumed, price, shares, lag_s=None):
        return self._row(Kind.TRADE, at_s, lag_s, price, shares, side=consumed)

    def tick(self, at_s, tick):
        return self._row(Kind.TICK, at_s, price=tick)

    def alive(self, from_s=0.0, to_s=340.0, every_s=0.25):
        """Rows that change nothing, so that the book stays fresh."""
        for step in range(round((to_s - from_s) / every_s)):
            self.level(from_s + step * every_s + 0.013, BID, 0.01, 0)
        return self

    def spot(self, at_s, price, feed=Feed.CHAINLINK, lag_s=0.0):
        scaled = round(price * SPOT_SCALE)
        self._buffer.add(Kind.SPOT, self.ms(at_s + lag_s), venue_ms=self.ms(at_s), side=feed, price=scaled)
        return self

    def strike(self, at_s, price, feed=Feed.CHAINLINK):
        scaled = round(price * SPOT_SCALE)
        self._buffer.add(Kind.STRIKE, self.ms(at_s), window=self.start, side=feed, price=scaled)
        return self

    def gap(self, at_s, source="market"):
        self._buffer.add_note(Gap(source, "test", self.ms(at_s)), self.ms(at_s), self.start)
        return self

    def pulse(self, at_s):
        self._buffer.add(Kind.PULSE, self.ms(at_s))
        return self

    def pays(self, up, at_s=420, authority=Authority.OFFICIAL):
        payout = {"price": micro(up), "size": micro(1 - up)}
        self._buffer.add(Kind.PAYOUT, self.ms(at_s), window=self.start, side=authority, **payout)
        return self

    def events(self):
        self._taken = Events.merge([self._taken, self._buffer.take()])
        return self._taken


def plain_tape(**options):
    """100 bid at 0.58; 30 offered at 0.60 and 100 at 0.61."""
    return Tape(**options).book(-60, {0.58: 100}, {0.60: 30, 0.61: 100}).alive(-60)


def scripted(steps, **attributes):
    """A strategy that calls steps[second](w)."""

    def on_tick(self, w):
        if w.elapsed_s in steps:
            steps[w.elapsed_s](w)

    return type("Scripted", (Strategy,), {"on_tick": on_tick, **attributes})


def variant(strategy, name="v", params=None, **settings):
    strategy = scripted(strategy) if isinstance(strategy, dict) else strategy
    return Variant(name, strategy, params or {}, settings=Settings(**{"max_loss_usd": 200, **settings}))


def stream(*tapes):
    return Events.merge([tape.events() for tape in tapes])


def run_all(events, variants, cuts=(), delay=None):
    engine, logs = Engine(variants, SimulatedBroker(), delay), []
    for begin, end in zip((0, *cuts), (*cuts, len(events)), strict=True):
        engine.feed(events[begin:end])
        logs.append(engine.drain())
    engine.finish()
    return merge_logs([*logs, engine.drain()])


def run(tape, strategy, **settings):
    """The log of one variant that must not be stopped."""
    log = run_all(tape.events(), [variant(strategy, **settings)])
    assert not log.stops
    return log


def wild_tape(seed, start=START, **stated):
    """A jumpy market with trades, disorder, crossed books, gaps and silences."""
    draw, tape = random.Random(seed), Tape(start, **stated)
    cents, spot, at_s, sampled = 50, 60_000.0, -30.0, stated.get("sampled")

    def snapshot():
        bids = {(cents - step) / 100: draw.randint(1, 30) for step in range(1, 5)}
        tape.book(at_s, bids, {(cents + step) / 100: draw.randint(1, 30) for step in range(4)}, 0.1)

    for second in range(-90, 300):
        spot += draw.gauss(0, 6)
        tape.spot(second, spot, lag_s=1.2)
    snapshot()
    while at_s < 330:
        at_s += draw.expovariate(2 if sampled else 8) + 0.001 + (7 if draw.random() < 0.001 else 0)
        dice, side = draw.random(), draw.choice((BID, ASK))
        price = (cents + draw.randint(-1, 3) if side == ASK else cents - draw.randint(1, 4)) / 100
        if dice < 0.002:
            tape.gap(at_s)
        elif dice < 0.12 or sampled:
            cents = min(max(cents + draw.randint(-3, 3), 6), 94)
            snapshot()
        elif dice < 0.35:
            tape.trade(at_s, side, price, draw.randint(1, 40), draw.uniform(0.02, 0.11))
        else:
            tape.level(at_s, side, price, draw.choice((0, 3, 10, 40)), draw.uniform(0.02, 0.11))
    return tape.pays(draw.choice((0, 1)))


class Monkey(Strategy):
    """Gives every kind of order at random, from every hook."""

    draw: int = 0
    lead_s = 20

    def act(self, w, chance):
        dice, token = w.random, w.random.choice((w.up, w.down))
        if dice.random() > chance:
            return
        limit = w.round_down((token.mid or 0.5) + dice.choice((-0.03, -0.01, 0, 0.02, 0.3)))
        kind = dice.choice(({}, {"order_type": "FOK"}, {"order_type": "GTC"}, {"post_only": True}))
        dice.choice(
            (
                lambda: w.buy(token, usd=dice.uniform(1, 8), limit=limit, **kind),
                lambda: w.buy(token, shares=dice.uniform(5, 9), limit=limit, expires_s=120),
                lambda: w.sell(token, limit=limit, **kind),
                lambda: w.sell(token, limit=w.tick),
                lambda: w.split(dice.randint(1, 12)),
                lambda: w.merge(dice.randint(1, 6)),
                lambda: w.set_timer(dice.random() * 3),
                w.cancel_all,
            )
        )()

    def on_tick(self, w):
        self.act(w, 0.4)

    def on_book(self, w):
        self.act(w, 0.02)

    def on_trade(self, w, trade):
        self.act(w, 0.02)

    def on_spot(self, w):
        self.act(w, 0.1 * (w.fair_value(w.up) or 0))

    def on_timer(self, w, name):
        self.act(w, 1)

    def on_fill(self, w, fill):
        self.act(w, 0.5)

    def on_refusal(self, w, order):
        self.act(w, 0.5)
