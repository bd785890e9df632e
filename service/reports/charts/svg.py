"""Draw a plot as inline SVG that needs no script and no style attribute.

Places are percentages of the frame and text is never scaled, so one drawing serves a phone and a desktop.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from markupsafe import Markup, escape

from ..wording import show
from .scales import Scale, scale_for
from .specs import Layer, Plot, Rule

_MOST_READOUTS = 30


def draw(plot: Plot, description: str) -> Markup:
    xs = [x for layer in plot.layers for x in layer.x] + [r.at for r in plot.rules if r.axis == "x"]
    ys = [y for layer in plot.layers for y in (*layer.y, *layer.low, *layer.high) if y is not None]
    ys += [rule.at for rule in plot.rules if rule.axis == "y"]
    for bars in (layer for layer in plot.layers if layer.shape == "bars" and layer.x):
        xs += [bars.x[0] - _spacing(bars) / 2, bars.x[-1] + _spacing(bars) / 2]
        ys.append(0)
    has_dots = any(layer.shape == "dots" for layer in plot.layers)
    frame = _Frame(plot, scale_for(plot.x, xs, 0.04 if has_dots else 0), scale_for(plot.y, ys, 0.06))
    parts = [
        *frame.axes(),
        *(frame.marks(layer) for layer in plot.layers),
        *(frame.rule(rule) for rule in plot.rules),
        *frame.readouts(),
    ]
    return Markup(f'<svg class="plot" role="img" aria-label="{escape(description)}">{"".join(parts)}</svg>')


def _spacing(bars: Layer) -> float:
    return min((b - a for a, b in pairwise(bars.x) if b > a), default=1)


@dataclass(frozen=True, slots=True)
class _Frame:
    plot: Plot
    across: Scale
    up: Scale

    def x(self, value: float) -> float:
        return self.across.percent(value)

    def y(self, value: float) -> float:
        return round(100 - self.up.percent(value), 1)

    def axes(self) -> Iterator[str]:
        for at, text in self.up.ticks:
            y = self.y(at)
            yield f'<line class="{"grid" if at else "zero"}" x2="100%" y1="{y}%" y2="{y}%"/>'
            yield f'<text class="y" x="-7" y="{y}%" dy="4">{escape(text)}</text>'
        for at, text in self.across.ticks:
            yield f'<text class="x" x="{self.x(at)}%" y="100%" dy="17">{escape(text)}</text>'

    def marks(self, layer: Layer) -> str:
        match layer.shape:
            case "line":
                path = "".join(f"M{self._points(run)}h0" for run in _runs(layer.x, layer.y))
            case "band":
                edges = zip(_runs(layer.x, layer.low), _runs(layer.x, layer.high), strict=False)
                path = "".join(f"M{self._points(low + high[::-1])}Z" for low, high in edges)
            case "bars":
                path = "".join(self._bars(layer))
            case "dots":
                return f'<g class="dots {layer.tone}">{"".join(self._dots(layer))}</g>'
        return (
            '<svg viewBox="0 0 100 100" preserveAspectRatio="none">'
            f'<path class="{layer.shape} {layer.tone}" d="{path}"/></svg>'
        )

    def _points(self, points: Sequence[tuple[float, float]]) -> str:
        return " ".join(f"{self.x(x):g},{self.y(y):g}" for x, y in points)

    def _bars(self, layer: Layer) -> Iterator[str]:
        full = _spacing(layer) / (self.across.high - self.across.low) * 100
        width = round(min(full * (0.55 if self.plot.x.names else 0.84), 14), 2)
        for x, y in zip(layer.x, layer.y, strict=True):
            if y:
                yield f"M{self.x(x) - width / 2:.1f},{self.y(0):g}V{self.y(y):g}h{width:g}V{self.y(0):g}Z"

    def _dots(self, layer: Layer) -> Iterator[str]:
        for x, low, high in zip(layer.x, layer.low, layer.high, strict=False):
            if low is not None and high is not None:
                yield f'<line x1="{self.x(x)}%" x2="{self.x(x)}%" y1="{self.y(low)}%" y2="{self.y(high)}%"/>'
        radius = 5 if len(layer.x) <= _MOST_READOUTS else 2.5
        for x, y in zip(layer.x, layer.y, strict=True):
            if y is not None:
                yield f'<circle cx="{self.x(x)}%" cy="{self.y(y)}%" r="{radius}"/>'

    def rule(self, rule: Rule) -> str:
        if rule.axis == "x":
            ends = f'x1="{self.x(rule.at)}%" x2="{self.x(rule.at)}%" y2="100%"'
        else:
            ends = f'x2="100%" y1="{self.y(rule.at)}%" y2="{self.y(rule.at)}%"'
        return f'<line class="line {rule.tone}" {ends}/>'

    def readouts(self) -> Iterator[str]:
        """Strips that show their values above the plot while they are pointed at or touched."""
        drawn = [layer for layer in self.plot.layers if layer.y]
        shown = next((layer for layer in drawn if layer.tone == "main"), drawn[0] if drawn else None)
        if shown is None:
            return
        points = sorted((x, y) for x, y in zip(shown.x, shown.y, strict=True) if y is not None)
        points = points[:: -(len(points) // (_MOST_READOUTS + 1) + 1)][::-1]
        edges = [0, *(self.x((a + b) / 2) for (a, _), (b, _) in pairwise(points)), 100]
        for (x, y), (left, right) in zip(points, pairwise(edges), strict=False):
            place = self.plot.x.names[int(x)] if self.plot.x.names else show(x, self.plot.x.unit)
            yield (
                f'<g class="hot"><rect x="{left}%" width="{right - left:.1f}%" height="100%"/>'
                f'<text x="100%" y="-4">{escape(place)}: {escape(show(y, self.plot.y.unit))}</text></g>'
            )


def _runs(xs: Sequence[float], ys: Sequence[float | None]) -> list[list[tuple[float, float]]]:
    """The unbroken stretches of a curve."""
    stretches = groupby(zip(xs, ys, strict=True), key=lambda point: point[1] is not None)
    return [[(x, y) for x, y in run if y is not None] for present, run in stretches if present]
