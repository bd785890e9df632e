"""Live trading against its paper twin: order by order, and whether it falls significantly short."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from ...engine.log import FillRecord, OrderRecord, PositionRecord
from ...engine.units import MICRO
from ...storage.database import Database, Dispatches, ForwardLog, Ledger
from .blotter import LIVE, TWIN

SPAN_S: Final = 7 * 86_400
RESUMED: Final = "live resumed"  # the window from which a shortfall counts
ALARM_LOG10: Final = 5.0  # with nothing wrong, one false alarm in 100,000 traded windows at most
_TOLERATED: Final = 0.005  # of the money that a window moved
_BETS_PER_USD: Final = 4.0 ** np.arange(-5, 4)

Window = tuple[PositionRecord | None, PositionRecord | None]  # live, paper


@dataclass(frozen=True, slots=True)
class Execution:
    """What became of one order. Its price is the mean of its fills, in dollars."""

    order: OrderRecord
    price: float | None
    fees_usd: float


@dataclass(frozen=True, slots=True)
class Pairing:
    """The same decision on both sides. One side is None where only the other made it."""

    live: Execution | None
    paper: Execution | None
    latency_ms: int | None

    @property
    def order(self) -> OrderRecord:
        return next(side.order for side in (self.live, self.paper) if side)

    @property
    def worse_cents(self) -> float | None:
        """By how much a share cost more, or brought less, than on paper."""
        if not (self.live and self.live.price and self.paper and self.paper.price):
            return None
        return 100 * (self.live.price - self.paper.price) * (1 if self.order.action == "buy" else -1)


@dataclass(frozen=True, slots=True)
class Totals:
    orders: int  # that passed our own risk checks
    filled: int
    fees_usd: float
    pnl_usd: float  # of the windows that both sides have settled

    @property
    def fill_rate(self) -> float | None:
        return self.filled / self.orders if self.orders else None


@dataclass(frozen=True, slots=True)
class Gap:
    variant: str
    pairings: list[Pairing]  # oldest first
    live: Totals
    paper: Totals
    windows: dict[int, Window]
    worse_cents: float | None  # a share, over the orders that filled on both sides
    latency_ms: int | None  # the setting that would have matched: the median measured
    slow_latency_ms: int | None  # nine orders in ten were faster
    shortfall_log10: float


def shortfall(windows: Iterable[Window]) -> float:
    """The evidence that live trading has begun to do worse than paper, as a base-10 logarithm.

    If a difference is as likely one way as the other, 1 + tanh(bet * difference) has mean 1. The
    Shiryaev-Roberts sum of its products over every starting window then takes A windows on average
    to reach A.
    """
    sums = np.zeros(len(_BETS_PER_USD))
    for live, paper in windows:
        moved = max(abs(side.cash) for side in (live, paper) if side)
        short_usd = (pnl_of(paper) - pnl_of(live) - _TOLERATED * moved) / MICRO
        sums = np.minimum((sums + 1) * (1 + np.tanh(_BETS_PER_USD * short_usd)), 1e100)
    return math.log10(max(float(sums.mean()), 1))


def pnl_of(position: PositionRecord | None) -> int:
    return position.pnl if position else 0


def _settled_windows(log: ForwardLog, variant: str, since_s: int) -> dict[int, Window]:
    live, paper = (
        {it.window: it for it in log.positions([variant + side], since_s)} for side in (LIVE, TWIN)
    )
    both = {window: (live.get(window), paper.get(window)) for window in sorted(live.keys() | paper.keys())}
    return {window: sides for window, sides in both.items() if all(it.settled for it in sides if it)}


def _since_resumed(db: Database, windows: dict[int, Window]) -> list[Window]:
    resumed_s = int(Ledger(db).fact(RESUMED) or 0)
    return [sides for window, sides in windows.items() if window > resumed_s]


def falls_short(db: Database, variant: str, now_ms: int) -> str | None:
    windows = _since_resumed(db, _settled_windows(ForwardLog(db), variant, now_ms // 1000 - SPAN_S))
    if shortfall(windows) < ALARM_LOG10:
        return None
    live_usd, paper_usd = (sum(map(pnl_of, side)) / MICRO for side in zip(*windows, strict=True))
    return (
        f"live trading falls significantly short of paper: {live_usd:+,.2f} against {paper_usd:+,.2f} "
        f"dollars over {len(windows):,} windows"
    )


def _executions(
    orders: Sequence[OrderRecord], fills: Sequence[FillRecord]
) -> dict[tuple[object, ...], Execution]:
    """By decision: the same moment and terms, and which of several alike it was."""
    shares, usd, fees = (Counter[tuple[int, int]]() for _ in range(3))
    for fill in fills:
        if not fill.reversed:
            shares[fill.window, fill.order] += fill.shares
            usd[fill.window, fill.order] += fill.usd
            fees[fill.window, fill.order] += fill.fee
    alike, found = Counter[tuple[object, ...]](), dict[tuple[object, ...], Execution]()
    for order in orders:
        key = order.window, order.number
        decision = order.decided_ms, order.window, order.action, order.side, order.order_type, order.limit
        alike[decision] += 1
        price = usd[key] / shares[key] if shares[key] else None
        found[*decision, alike[decision]] = Execution(order, price, fees[key] / MICRO)
    return found


def _totals(executions: Iterable[Execution], positions: Iterable[PositionRecord | None]) -> Totals:
    sent = [it for it in executions if it.order.reason not in ("max_loss", "daily_loss", "cash", "shares")]
    filled = sum(it.price is not None for it in sent)
    return Totals(len(sent), filled, sum(it.fees_usd for it in sent), sum(map(pnl_of, positions)) / MICRO)


def measure_gap(db: Database, variants: Iterable[str]) -> Gap | None:
    """Of whichever of these went live last, over its last week of trading. None if none has."""
    dispatches, log = Dispatches(db), ForwardLog(db)
    if not (newest := dispatches.newest([variant + LIVE for variant in variants])):
        return None
    variant, since_s = newest[0].removesuffix(LIVE), newest[1] - SPAN_S
    live, paper = (
        _executions(log.orders([variant + side], since_s), log.fills([variant + side], since_s))
        for side in (LIVE, TWIN)
    )
    latencies_ms, pairings = dispatches.latencies_ms(variant + LIVE, since_s), list[Pairing]()
    for decision in sorted(live.keys() | paper.keys()):
        real = live.get(decision)
        latency_ms = latencies_ms.get((real.order.window, real.order.number)) if real else None
        pairings.append(Pairing(real, paper.get(decision), latency_ms))
    worse = [(it.worse_cents, it.order.filled) for it in pairings if it.worse_cents is not None]
    windows, measured_ms = _settled_windows(log, variant, since_s), sorted(latencies_ms.values())
    return Gap(
        variant=variant,
        pairings=pairings,
        live=_totals(live.values(), (sides[0] for sides in windows.values())),
        paper=_totals(paper.values(), (sides[1] for sides in windows.values())),
        windows=windows,
        worse_cents=statistics.fmean([it[0] for it in worse], [it[1] for it in worse]) if worse else None,
        latency_ms=statistics.median_high(measured_ms) if measured_ms else None,
        slow_latency_ms=measured_ms[len(measured_ms) * 9 // 10] if measured_ms else None,
        shortfall_log10=shortfall(_since_resumed(db, windows)),
    )
