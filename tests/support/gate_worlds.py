"""Seeded worlds with a known edge, or none, for measuring the gate's errors.

A study is ten signals with twenty variants each. Every variant buys one contract in every window, for at
most one dollar. Variants of one signal share four fifths of their variance; signals are independent.
"""

from dataclasses import dataclass, field

import numpy as np

DAY = 288
SIGNALS, PER_SIGNAL = 10, 20
VARIANTS = SIGNALS * PER_SIGNAL


@dataclass
class World:
    pnl: np.ndarray
    has_edge: np.ndarray = field(default_factory=lambda: np.zeros(VARIANTS, bool))
    weights: np.ndarray | None = None
    # The number of variants registered by each row, where that changes.
    registered: np.ndarray | None = None


def draw_wins(rng, chance, per_signal=PER_SIGNAL, follow=0.9):
    """Each variant wins with `chance` (windows x signals), copying its signal with chance `follow`."""
    signal = rng.random(chance.shape) < chance
    given_signal = (chance + follow * (signal - chance)).astype(np.float32)
    draws = rng.random((*chance.shape, per_signal), dtype=np.float32)
    return draws < given_signal[:, :, None]


def buy(rng, windows, price=0.5, edge=0.0, fee=0.0, signals=SIGNALS, **sharing):
    """Profit per dollar spent, fee included, on a contract that wins with chance `price + edge`."""
    price = np.broadcast_to(price, (windows, signals))
    pnl = draw_wins(rng, price + edge, **sharing) / (price + fee).astype(np.float32)[:, :, None]
    pnl -= 1
    return pnl.reshape(windows, -1)


def noise(rng, windows):
    return World(buy(rng, windows, follow=0))


def near_identical(rng, windows):
    return World(buy(rng, windows, signals=1, per_signal=VARIANTS, follow=0.98))


def favourites(rng, windows):
    price = np.linspace(0.955, 0.985, SIGNALS) + rng.uniform(-0.005, 0.005, (windows, SIGNALS))
    return World(buy(rng, windows, price))


def long_shots(rng, windows):
    return World(buy(rng, windows, np.linspace(0.01, 0.10, SIGNALS)))


def doubling(rng, windows, doublings=7):
    """The stake doubles after each loss, and starts again after a win or after the largest stake."""
    pnl = buy(rng, windows)
    rows = np.arange(1, windows + 1, dtype=np.int32)[:, None]
    streak = (rows - np.maximum.accumulate(rows * (pnl > 0), axis=0))[:-1]
    pnl[1:] = np.ldexp(pnl[1:], streak % (doublings + 1))
    return World(pnl / 2**doublings)


def volatility_clusters(rng, windows, cents=0):
    """All stakes swell and shrink together, by a factor of ten or more, over about half a day."""
    memory = np.exp(-np.arange(3 * DAY) / (DAY / 2))
    level = np.convolve(
        rng.standard_normal(windows + len(memory) - 1), memory / np.linalg.norm(memory), "valid"
    )
    world = one_signal_in_ten(rng, windows, cents=cents) if cents else World(buy(rng, windows))
    world.pnl *= np.minimum(1, 0.25 * np.exp(0.7 * level)).astype(np.float32)[:, None]
    return world


def regimes(rng, windows, cents, hours, signals=SIGNALS, **sharing):
    """Each signal has an edge of its own, whose sign flips at random: ten chances of a lucky spell."""
    flips = rng.random((windows, signals)) < 1 / (hours * 12)
    sign = 1 - 2 * ((np.cumsum(flips, axis=0) + rng.integers(2, size=signals)) % 2)
    return World(buy(rng, windows, edge=sign * cents / 100, signals=signals, **sharing))


def regimes_among_noise(rng, windows):
    world = noise(rng, windows)
    world.pnl[:, :SIGNALS] = regimes(rng, windows, cents=4, hours=24, per_signal=1).pnl
    return world


def weekly_tinkering(rng, windows):
    """Forty variants at first, then each week twenty near copies of the one that has made the most."""
    pnl = np.full((windows, VARIANTS), np.nan, np.float32)
    pnl[:, :40] = buy(rng, windows, per_signal=4)
    weights, registered = np.zeros(VARIANTS), np.full(windows, 40)
    weights[:40] = 1 / 2 / 40
    starts = zip(range(7 * DAY, windows, 7 * DAY), range(40, VARIANTS, 20), strict=False)
    for registration, (row, first) in enumerate(starts, start=2):
        leader = np.nansum(pnl[:row, :first], axis=0).argmax()
        agrees = rng.random((windows - row, 20), dtype=np.float32) < 0.9
        pnl[row:, first : first + 20] = np.where(agrees, 1, -1) * pnl[row:, [leader]]
        weights[first : first + 20] = 1 / (registration * (registration + 1)) / 20
        registered[row:] = first + 20
    return World(pnl, weights=weights, registered=registered)


def one_signal_in_ten(rng, windows, price=0.5, cents=4.0, **sharing):
    has_edge = np.arange(SIGNALS) == rng.integers(SIGNALS)
    return World(buy(rng, windows, price, has_edge * cents / 100, **sharing), np.repeat(has_edge, PER_SIGNAL))


def small_and_seldom(rng, windows):
    """An 8-cent edge in one signal; each trades one window in four, for a fifth of `max_loss`."""
    world = one_signal_in_ten(rng, windows, cents=8)
    world.pnl *= np.repeat(rng.random((windows, SIGNALS)) < 0.25, PER_SIGNAL, axis=1) * np.float32(0.2)
    return world


def lone_variant(rng, windows, price):
    return World(buy(rng, windows, price, signals=1, per_signal=1))


def shared_edge(rng, windows):
    return World(buy(rng, windows, edge=0.04, signals=1, per_signal=VARIANTS), np.ones(VARIANTS, bool))


def eaten_by_fees(rng, windows):
    """Half a cent of edge, against a fee of 0.07 p (1 - p)."""
    return World(buy(rng, windows, edge=0.005, fee=0.07 * 0.25))


def edge_ends(rng, windows, day, cents_after):
    edge = np.where(np.arange(windows) < day * DAY, 0.04, cents_after / 100)[:, None]
    return World(buy(rng, windows, edge=edge, signals=1, per_signal=VARIANTS), np.ones(VARIANTS, bool))


def redrawn_quotes(rng, windows, quotes, pay_spread):
    """Real (bid, ask) quotes of Up, repeated to length, with each outcome drawn from the mid.

    Variants buy the favourite or the underdog when the favourite's mid lies in one of a hundred bands.
    """
    bid, ask = np.resize(np.roll(quotes, rng.integers(len(quotes)), axis=0), (windows, 2)).T
    favourite = np.maximum(bid + ask, 2 - bid - ask) / 2
    chance = np.stack([favourite, 1 - favourite], axis=1)
    wins = (rng.random(windows) < favourite)[:, None] == [True, False]
    profit = (wins / (chance + pay_spread * (ask - bid)[:, None] / 2) - 1).astype(np.float32)
    lowest = np.repeat(np.linspace(0.5, 0.95, 10), 10)
    highest = lowest + (1 - lowest) * np.tile(np.linspace(0.1, 1, 10), 10)
    in_band = (lowest <= favourite[:, None]) & (favourite[:, None] <= highest)
    return World((profit[:, :, None] * in_band[:, None, :]).reshape(windows, -1))


def variants_with(days, cents, seed=0):
    """Independent variants at even odds, each with its own edge in cents."""
    edge = np.asarray(cents) / 100
    return buy(np.random.default_rng(seed), round(days * DAY), edge=edge, signals=len(cents), per_signal=1)
