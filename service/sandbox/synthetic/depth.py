"""Order books, as rows, around a path of probabilities. The quoted probability always lies in the spread."""

from statistics import NormalDist
from typing import Final

import numpy as np
import numpy.typing as npt

from ....engine.events import ROW, Kind, Rows, Side
from ....engine.units import MICRO, TICKS
from .walk import Floats

Ints = npt.NDArray[np.int64]

_LADDER: Final = np.array([1, 3, 6, *range(10, 1000, 10), 994, 997, 999])
_LADDER_Z: Final = np.array([NormalDist().inv_cdf(price / TICKS) for price in _LADDER.tolist()])
_FINE: Final = _LADDER % 10 != 0
_FINE_TICK_Z: Final = NormalDist().inv_cdf(0.96)
_TRADED_SHARE: Final = 0.12  # of the decreases at the touch; gives about one print in 75 events


def make_rows(
    kind: Kind,
    time_ms: Ints,
    side: Ints | int = 0,
    price: Ints | int = 0,
    size: Ints | int = 0,
    last: bool = True,
) -> Rows:
    rows = np.zeros(len(time_ms), ROW)
    rows["recv_ms"] = rows["venue_ms"] = time_ms
    rows["kind"], rows["side"], rows["price"], rows["size"], rows["last"] = kind, side, price, size, last
    return rows


def _sizes(rng: np.random.Generator, count: int) -> Ints:
    """Shares at a level: 10th, 50th and 90th percentile near 27, 232 and 879, as measured in July 2026."""
    return (34_800 * rng.weibull(0.9, count)).clip(500).astype(np.int64) * (MICRO // 100)


def _tick_change(time_ms: Ints, z: Floats) -> tuple[int, Rows]:
    """The first step at which the price is near enough to 0 or 1 for the fine tick. The last always is."""
    step = int(np.argmax(np.abs(z) > _FINE_TICK_Z))
    return step, make_rows(Kind.TICK, time_ms[step : step + 1], price=1)


def sampled_book(rng: np.random.Generator, time_ms: Ints, z: Floats) -> list[Rows]:
    """The best bid and ask at each step, where `z` is the normal score of Up's quoted probability."""
    ask_at = np.searchsorted(_LADDER_Z, z)
    rows = make_rows(Kind.LEVEL, time_ms.repeat(3), last=False)
    clears, bids, asks = rows[0::3], rows[1::3], rows[2::3]
    has_bid, has_ask = ask_at > 0, ask_at < len(_LADDER)
    clears["kind"] = Kind.CLEAR
    bids["price"], bids["last"] = _LADDER[ask_at - 1] * has_bid, ~has_ask
    asks["price"], asks["last"], asks["side"] = _LADDER[ask_at % len(_LADDER)] * has_ask, True, Side.ASK
    bids["size"], asks["size"] = _sizes(rng, 2 * len(z)).reshape(2, -1)
    return [_tick_change(time_ms, z)[1], rows.compress((rows["kind"] == Kind.CLEAR) | (rows["price"] > 0))]


def _moves(rng: np.random.Generator, time_ms: Ints, ask_at: Ints, fine_step: int) -> Rows:
    """The opening book, then one frame for each step that moves the price: levels leave, others arrive."""
    sides = (np.arange(len(_LADDER)) >= ask_at[:, None]).astype(np.int8)
    quoted = np.stack([sides == Side.BID, sides == Side.ASK], axis=1)
    quoted[:fine_step, :, _FINE] = False
    change = np.diff(quoted.astype(np.int8), axis=0, prepend=np.int8(0))
    step, arrives, side, level = np.nonzero(np.stack([change < 0, change > 0], axis=1))
    rows = make_rows(Kind.LEVEL, time_ms[step], side, _LADDER[level], _sizes(rng, len(step)) * arrives)
    rows["last"] = np.diff(step, append=-1) != 0
    return rows


def _requotes(rng: np.random.Generator, at_ms: Ints, step: Ints, ask_at: Ints, fine_step: int) -> Rows:
    """New sizes for levels near the touch. The price stays where it is."""
    ask_at = ask_at[step]
    side = np.where(ask_at == 0, Side.ASK, rng.integers(0, 2, len(step)) * (ask_at < len(_LADDER)))
    away = rng.geometric(0.3, len(step)) - 1
    margin = np.where(step < fine_step, _FINE.sum() // 2, 0)
    level = np.where(side == Side.ASK, ask_at + away, ask_at - 1 - away).clip(
        margin, len(_LADDER) - 1 - margin
    )
    return make_rows(Kind.LEVEL, at_ms, side, _LADDER[level], _sizes(rng, len(step)))


def _prints(rng: np.random.Generator, levels: Rows, touch: npt.NDArray[np.bool_]) -> Rows:
    """Some of the decreases at the touch were trades."""
    order = np.argsort((levels["price"] * 2 + levels["side"]).astype(np.int16), kind="stable")
    before = np.empty(len(levels), np.int64)
    before[order] = np.roll(levels["size"][order], 1)
    taken = before - levels["size"]
    traded = levels.compress(chosen := touch & (taken > 0) & (rng.random(len(levels)) < _TRADED_SHARE))
    return make_rows(Kind.TRADE, traded["venue_ms"], traded["side"], traded["price"], taken[chosen])


def live_book(rng: np.random.Generator, time_ms: Ints, z: Floats, requote_ms: Ints) -> list[Rows]:
    """Every level on the ladder, kept up by changes. `requote_ms` lies after the first of `time_ms`."""
    ask_at = np.searchsorted(_LADDER_Z, z)
    fine_step, tick_change = _tick_change(time_ms, z)
    moves = _moves(rng, time_ms, ask_at, fine_step)
    requotes = _requotes(
        rng, requote_ms, np.searchsorted(time_ms, requote_ms, "right") - 1, ask_at, fine_step
    )
    levels = np.concatenate([moves, requotes], dtype=ROW)
    order = np.argsort(levels["recv_ms"], kind="stable")
    # A move empties the levels of the step before it; a requote changes those of its own step.
    step = np.concatenate(
        [np.searchsorted(time_ms, moves["recv_ms"]), np.searchsorted(time_ms, requote_ms, "right")]
    )
    levels, step = levels.take(order), step[order] - 1
    best = _LADDER[(ask_at[step] - (levels["side"] == Side.BID)).clip(0, len(_LADDER) - 1)]
    is_requote = order >= len(moves)
    touch = (levels["price"] == best) & (is_requote | (levels["size"] == 0))
    return [make_rows(Kind.CLEAR, time_ms[:1], last=False), tick_change, levels, _prints(rng, levels, touch)]
