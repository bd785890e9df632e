"""The venue's terms by date, for sources that do not state them, and its fee arithmetic.

Read from Polymarket's changelog and fee pages up to January 2027. Where a date is uncertain, the terms
that cost more apply.
"""

from datetime import UTC, datetime
from fractions import Fraction
from functools import cache
from typing import Any, Final, TypeVar

from .notes import Fee, Origin, Rules
from .series import Series
from .units import TICKS

T = TypeVar("T")


def _utc_s(text: str) -> int:
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


_TIERED_FEES_S: Final = _utc_s("2026-11-20 23:59")
_FEES: Final = (
    (0, Fee(0.25, exponent=2, times_price=True, decimals=4, in_shares=True)),
    (_utc_s("2026-03-30"), Fee(0.072, in_shares=True)),
    (_utc_s("2026-04-28 11:00"), Fee(0.072)),
    (_utc_s("2026-05-08"), Fee(0.07)),
    (_TIERED_FEES_S, Fee(0.05)),
)
_TAKER_DELAYS_MS: Final = (
    (0, 500),
    (_utc_s("2026-02-18"), 250),  # known to be in force by June
    (_utc_s("2026-08-17 11:00"), 50),
    (_utc_s("2026-09-04 14:00"), 150),
)
_TWAPS_S: Final = ((0, 0), (_utc_s("2026-08-07"), 30), (_utc_s("2026-08-14"), 60))


def _in_force(table: tuple[tuple[int, T], ...], start_s: int) -> T:
    return next(value for since_s, value in reversed(table) if start_s >= since_s)


def dated_rules(series: Series, start_s: int, origin: Origin, **stated: Any) -> Rules:
    """The terms in force at a window's start. `stated` holds the fields that the source itself gives."""
    fee = _in_force(_FEES, start_s)
    if start_s >= _TIERED_FEES_S and (series.asset != "btc" or series.duration not in ("5m", "15m")):
        fee = Fee(0.01)
    dated: dict[str, Any] = {
        "slug": series.slug(start_s),
        "start_s": start_s,
        "end_s": start_s + series.duration_s,
        "fee": fee,
        "taker_delay_ms": _in_force(_TAKER_DELAYS_MS, start_s),
        "twap_s": _in_force(_TWAPS_S, start_s),
        "origin": origin,
    }
    return Rules(**(dated | stated))


@cache
def _fee_per_share(fee: Fee, price: int) -> tuple[int, int]:
    p = Fraction(price, TICKS)
    rate = Fraction(str(fee.rate))  # the decimal as published: 0.07 has no exact float
    return (rate * (p * (1 - p)) ** fee.exponent * (p if fee.times_price else 1)).as_integer_ratio()


def taker_fee(fee: Fee, price: int, shares: int) -> int:
    """The fee in millionths of a dollar on `shares` (millionths) at `price` (ticks), rounded down."""
    numerator, denominator = _fee_per_share(fee, price)
    step: int = 10 ** (6 - fee.decimals)
    return shares * numerator // (denominator * step) * step


@cache
def highest_fee_per_dollar(fee: Fee) -> float:
    """A buy can fill at any price under its limit, so its fee is bounded over all of them."""
    ratios = ((price, *_fee_per_share(fee, price)) for price in range(1, TICKS))
    return max(numerator * TICKS / (denominator * price) for price, numerator, denominator in ratios)
