"""From values to places on an axis, and the ticks that label it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from ..wording import Unit, power_of_ten, show
from .specs import Axis

_HOUR_S, _DAY_S = 3600, 86_400
_TIME_STEPS_S = [
    300,
    900,
    1800,
    *(h * _HOUR_S for h in (1, 2, 3, 6, 12)),
    *(d * _DAY_S for d in (1, 2, 4, 7)),
]
_MOST_TICKS = 5  # as many as fit on a phone


@dataclass(frozen=True, slots=True)
class Scale:
    low: float
    high: float
    ticks: list[tuple[float, str]]

    def percent(self, value: float) -> float:
        return round((value - self.low) / (self.high - self.low) * 100, 1)


def scale_for(axis: Axis, values: Sequence[float], margin: float) -> Scale:
    if axis.names:
        return Scale(-0.5, len(axis.names) - 0.5, [(float(at), name) for at, name in enumerate(axis.names)])
    reached = [*values, *axis.include] or [0.0]
    low, high = min(reached), max(reached)
    is_time = axis.unit in ("time", "date")
    if high - low <= abs(high) * 1e-12:
        spare = 300 if is_time else abs(high) / 2 or 1
        low, high = low - spare, high + spare
    step = _time_step_s(high - low, axis.unit) if is_time else _round_step(high - low, axis.unit)
    spare = (high - low) * margin
    low, high = (low if low == 0 else low - spare), high + spare
    places = [n * step for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    return Scale(low, high, [(at, _tick_text(at, step, axis.unit)) for at in places])


def _round_step(span: float, unit: Unit) -> float:
    least = span / _MOST_TICKS
    power = 10 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))
    return max(step, 1) if unit in ("count", "power") else step


def _time_step_s(span_s: float, unit: Unit) -> float:
    least_s = max(span_s / (_MOST_TICKS - 1), _DAY_S if unit == "date" else 0)
    week_s = _TIME_STEPS_S[-1]
    return next((step for step in _TIME_STEPS_S if step >= least_s), math.ceil(least_s / week_s) * week_s)


def _tick_text(value: float, step: float, unit: Unit) -> str:
    if unit in ("time", "date"):
        moment = datetime.fromtimestamp(value, UTC)
        return f"{moment:%H:%M}" if value % _DAY_S else f"{moment:%b} {moment.day}"
    if unit == "power" and -3 <= value < 5:
        return show(value, unit)
    if unit == "power":
        return power_of_ten(round(value))
    if unit == "share":
        value, step = value * 100, step * 100
    divisor, suffix = (1e6, "M") if step >= 1e6 else (1e3, "k") if step >= 1e3 else (1, "")
    digits = max(0, -math.floor(math.log10(step / divisor) + 1e-9))
    number = f"{abs(value) / divisor:,.{digits}f}{suffix}" if value else "0"
    form = {"usd": "${}", "cents": "{}¢", "share": "{}%"}.get(unit, "{}")
    return ("−" if value < 0 else "") + form.format(number)
