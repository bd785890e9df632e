"""What many panels are made of."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ....validation import Sharpe
from ....validation.results import Floats, Ints
from ..charts.specs import Axis, Layer, Plot, Rule, layer
from ..model import Figure, Panel, Table
from ..wording import Unit, as_sentence

NO_LEADER = "no variant has traded yet"
TIME = Axis(label="", unit="time")
_MOST_ROWS = 15


def absent(name: str, title: str, reason: str | None) -> Panel:
    return Panel(name=name, title=title, sentence=as_sentence(reason or NO_LEADER), available=False)


def finite(value: float | Sharpe | None) -> float | None:
    value = value.per_window if isinstance(value, Sharpe) else value
    return float(value) if value is not None and math.isfinite(value) else None


def figures(*entries: tuple[str, float | Sharpe | None, Unit]) -> list[Figure]:
    return [Figure(label=label, value=finite(value), unit=unit) for label, value, unit in entries]


def alike(unit: Unit, entries: Iterable[tuple[str, float | None]]) -> list[Figure]:
    return [figure for label, value in entries for figure in figures((label, value, unit))]


def table(columns: list[str], rows: Sequence[list[str]], text_columns: int, total: int = 0) -> Table | None:
    """The first rows of a table, or None if it has none. `total` counts rows that were never made."""
    shown = list(rows[:_MOST_ROWS])
    left_out = max(total, len(rows)) - len(shown)
    return Table(columns=columns, rows=shown, text_columns=text_columns, left_out=left_out) if rows else None


def spaced(count: int, most: int) -> Ints:
    """At most so many positions, evenly spread from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.int64))


def histogram(values: Floats, name: str) -> Layer:
    """No bar straddles zero, and zero itself counts with the bar to its left."""
    width = max(float(np.ptp(values)), float(np.abs(values).max()) / 4) / 24 or 0.01
    bins = np.ceil(values / width).astype(np.int64)
    shares = np.bincount(bins - bins.min() + 1, minlength=3) / len(values)
    return layer("bars", name, (np.arange(len(shares)) + bins.min() - 1.5) * width, shares)


def bar_chart(
    label: str, unit: Unit, bars: Iterable[tuple[str, float | None]], rules: Sequence[Rule] = (), x: str = ""
) -> Plot:
    """A bar for each name. A name with no value is left out."""
    known = {name: value for name, value in bars if value is not None}
    return Plot(
        x=Axis(label=x, unit="count", names=list(known)),
        y=Axis(label=label, unit=unit),
        layers=[layer("bars", "", range(len(known)), known.values())],
        rules=list(rules),
    )


def interval_chart(
    label: str, unit: Unit, intervals: dict[str, tuple[float, float, float]], rule: Rule
) -> Plot:
    """A dot with whiskers for each name's (low, value, high)."""
    low, value, high = zip(*intervals.values(), strict=True)
    return Plot(
        x=Axis(label="", unit="count", names=list(intervals)),
        y=Axis(label=label, unit=unit),
        layers=[layer("dots", "Measured, with its 95% range", range(len(value)), value, low=low, high=high)],
        rules=[rule],
    )
