"""What a chart shows, with no word on how it is drawn. Stored inside a report, so it is kept small."""

import math
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..wording import Unit

# Each tone has its own dash pattern or marker as well as its colour.
Tone = Literal["main", "second", "muted", "limit"]


def compact(values: Iterable[float | None]) -> list[int | float | None]:
    """Five significant digits are finer than a pixel. Whole numbers, such as times, stay exact."""
    return [
        None if v is None or not math.isfinite(v) else int(v) if v == int(v) else float(f"{v:.5g}")
        for v in values
    ]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Layer(Stored):
    """A line, bars or dots at (x, y), or a band. `low` and `high` are a band's edges or a dot's whiskers."""

    shape: Literal["line", "band", "bars", "dots"]
    name: str = ""
    tone: Tone = "main"
    x: list[int | float]
    y: list[int | float | None] = []
    low: list[int | float | None] = []
    high: list[int | float | None] = []


class Rule(Stored):
    """A named straight line across the plot, such as a threshold."""

    axis: Literal["x", "y"]
    at: float
    name: str
    tone: Tone = "limit"


class Axis(Stored):
    label: str
    unit: Unit
    names: list[str] = []  # for categories, which lie at 0, 1, 2, ...
    include: list[float] = []  # values that the axis must reach


class Plot(Stored):
    kind: Literal["plot"] = "plot"
    x: Axis
    y: Axis
    layers: list[Layer]
    rules: list[Rule] = []


class Heatmap(Stored):
    kind: Literal["heatmap"] = "heatmap"
    label: str
    unit: Unit
    row_label: str
    column_label: str
    rows: list[str]
    columns: list[str]
    cells: list[list[int | float | None]]
    marked: tuple[int, int]


Chart = Annotated[Plot | Heatmap, Field(discriminator="kind")]


def layer(
    shape: Literal["line", "band", "bars", "dots"],
    name: str,
    x: Iterable[float],
    y: Iterable[float | None] = (),
    *,
    low: Iterable[float | None] = (),
    high: Iterable[float | None] = (),
    tone: Tone = "main",
) -> Layer:
    """A layer from arrays of any length or precision, with NaN as a break."""
    places = [place for place in compact(x) if place is not None]
    return Layer(
        shape=shape, name=name, tone=tone, x=places, y=compact(y), low=compact(low), high=compact(high)
    )
