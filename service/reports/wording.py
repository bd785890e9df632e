"""Numbers as a reader sees them, the same on the page, in a chart and in the terminal."""

import math
from datetime import UTC, datetime
from typing import Literal

# "share" is a fraction of 1, "sharpe" is per window, "time" is Unix seconds, "power" is a base-10 logarithm.
Unit = Literal[
    "usd", "cents", "share", "chance", "sharpe", "number", "count", "days", "ms", "time", "date", "power"
]
NO_VALUE = "–"


def show(value: float | None, unit: Unit) -> str:
    if value is None or not math.isfinite(value):
        return NO_VALUE
    return _spell(value, unit).replace("-", "−") if value < 0 else _spell(value, unit)


def _spell(value: float, unit: Unit) -> str:
    match unit:
        case "usd":
            digits = 0 if abs(value) >= 1000 else 3 if 0 < abs(value) < 0.1 else 2
            return f"{'-' if value < 0 else ''}${round(abs(value), 6):,.{digits}f}"
        case "cents":
            return f"{value:+.2f}¢" if value else "0¢"
        case "share":
            # Rounding must not turn "nearly all" into "all", or "a few" into "none".
            if 0 < value < 0.001 or 0.999 < value < 1:
                return "<0.1%" if value < 0.5 else ">99.9%"
            return f"{value:.1%}" if 0 < value < 0.1 or 0.9 < value < 1 else f"{value:.0%}"
        case "chance":
            return "<0.001" if value < 0.001 else ">0.999" if value > 0.999 else f"{value:.3f}"
        case "sharpe":
            return f"{value:+.3f}" if abs(value) >= 0.01 else f"{value:+.4f}" if round(value, 4) else "0"
        case "number":
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"
        case "count":
            return f"{value:,.0f}"
        case "days":
            return f"{value:,.0f} days" if value >= 10 else f"{value:.1f} days"
        case "ms":
            return f"{value:,.0f} ms"
        case "time":
            return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d %H:%M}"
        case "date":
            return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d}"
        case "power":
            if abs(value) >= 7 or value < -3:
                exponent = math.floor(value + 0.002)  # or 9.99 would round to 10.0
                return f"{10 ** (value - exponent):.1f}×{power_of_ten(exponent)}"
            return f"{10**value:,.0f}" if value >= 2 else f"{10**value:.3g}"


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")
