"""A report as one HTML file that loads nothing else."""

import math
from typing import Any, cast

from jinja2 import Environment, PackageLoader, StrictUndefined

from .charts.specs import Heatmap
from .charts.svg import draw
from .model import KIND_WORDS, STATE_WORDS, Report
from .wording import counted, show


def _shades(heatmap: Heatmap) -> list[list[str]]:
    """A CSS class for each cell: its sign, and its size in quarters of the largest."""
    largest = max((abs(cell) for row in heatmap.cells for cell in row if cell), default=1)
    return [
        [
            f"{'gain' if cell > 0 else 'loss'}{math.ceil(abs(cell) / largest * 4)}" if cell else ""
            for cell in row
        ]
        for row in heatmap.cells
    ]


def _unbroken(value: object) -> object:
    """A line must not end between a minus and its dollars, which would read as a profit."""
    return value.replace("−$", "−\u2060$") if type(value) is str else value


environment = Environment(
    finalize=_unbroken,
    loader=PackageLoader("papergate.service.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
cast(dict[str, Any], environment.filters).update(show=show, counted=counted, draw=draw, shades=_shades)
cast(dict[str, Any], environment.globals).update(state_words=STATE_WORDS, kind_words=KIND_WORDS)


def render(report: Report) -> str:
    return environment.get_template("report.html").render(report=report)
