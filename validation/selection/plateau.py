"""Whether the winner's neighbours in the parameter grid do nearly as well, or it stands on a knife-edge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import as_series, check_variant, same_length
from ..results import Floats, Ints, Result

PLATEAU_SHARE = 0.5  # of the winner's score, which its median neighbour must keep


@dataclass(frozen=True, eq=False)
class Grid:
    """Where each variant lies. `places` is variants x parameters, indexing each parameter's `values`.

    Numbers are in order and have neighbours. Text, switches and lists have no "nearby", and are held fixed.
    """

    names: tuple[str, ...]
    values: tuple[tuple[object, ...], ...]
    ordered: tuple[bool, ...]
    places: Ints

    @staticmethod
    def of(points: Sequence[Mapping[str, object]]) -> "Grid":
        """From one mapping of parameter to value for each variant."""
        names = tuple(dict.fromkeys(name for point in points for name in point))
        places = np.zeros((len(points), len(names)), np.int64)
        values: list[tuple[object, ...]] = []
        ordered: list[bool] = []
        for axis, name in enumerate(names):
            column = [point.get(name) for point in points]
            keys = [_sort_key(value) for value in column]
            distinct = dict(sorted(dict(zip(keys, column, strict=True)).items()))
            place = {key: index for index, key in enumerate(distinct)}
            places[:, axis] = [place[key] for key in keys]
            values.append(tuple(distinct.values()))
            ordered.append(sum(_is_number(value) for value in distinct.values()) > 1)
        return Grid(names, tuple(values), tuple(ordered), places)

    def neighbours(self, variant: int) -> Ints:
        """The variants one step away in one numeric parameter, and equal in all others."""
        steps = np.abs(self.places - self.places[variant])
        near = np.flatnonzero(steps.sum(axis=1) == 1)
        numeric = [
            all(_is_number(self.values[axis][self.places[end, axis]]) for end in (variant, other))
            for other, axis in np.c_[near, np.nonzero(steps[near])[1]].tolist()
        ]
        return near[np.array(numeric, bool)]


def _is_number(value: object) -> bool:
    return not isinstance(value, bool) and isinstance(value, Real)


def _sort_key(value: object) -> tuple[str, float]:
    return ("", float(value)) if isinstance(value, Real) and _is_number(value) else (repr(value), 0.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class HeatMap:
    """The slice of the grid through the winner, along the two parameters with the most values.

    `scores` is y by x and `winner` its (row, column). With one parameter, `y` is None and there is one row.
    """

    x: str
    y: str | None
    x_values: tuple[object, ...]
    y_values: tuple[object, ...]
    scores: Floats
    winner: tuple[int, int]


def _heat_map(scores: Floats, grid: Grid, variant: int) -> HeatMap:
    varied = [axis for axis, values in enumerate(grid.values) if len(values) > 1]
    shown = sorted(varied, key=lambda axis: (not grid.ordered[axis], -len(grid.values[axis])))[:2]
    x, y = shown[0], shown[1] if len(shown) > 1 else None
    in_slice = np.delete(grid.places == grid.places[variant], shown, axis=1).all(axis=1)
    rows = np.zeros(len(scores), np.int64) if y is None else grid.places[:, y]
    y_values = (None,) if y is None else grid.values[y]
    table = np.full((len(y_values), len(grid.values[x])), np.nan)
    table[rows[in_slice], grid.places[in_slice, x]] = scores[in_slice]
    winner = int(rows[variant]), int(grid.places[variant, x])
    table[winner] = scores[variant]  # edited variants can share a point
    return HeatMap(
        x=grid.names[x],
        y=None if y is None else grid.names[y],
        x_values=grid.values[x],
        y_values=y_values,
        scores=table,
        winner=winner,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Plateau(Result):
    """The winner's `score`, and the `minimum`, `median`, `maximum` and range (`spread`) of its neighbours'.

    `on_edge` names the parameters in which the winner has the grid's lowest or highest value.
    """

    null = "The winner is an isolated peak: a small change of parameters loses most of its score."
    variant: int | None = None
    is_plateau: bool | None = None
    score: float | None = None
    neighbours: tuple[int, ...] = ()
    minimum: float | None = None
    median: float | None = None
    maximum: float | None = None
    spread: float | None = None
    on_edge: tuple[str, ...] = ()
    heat_map: HeatMap | None = None


def plateau(
    scores: ArrayLike, grid: Grid | Sequence[Mapping[str, object]], variant: int | None = None
) -> Plateau:
    """Compare a variant, by default the best, with its neighbours.

    `scores` has one number per variant, such as the Sharpe, with 0 for breaking even. A neighbour without a
    score (NaN: it never traded, say) counts as 0. It is a plateau when the winner's score is positive and the
    median neighbour keeps at least half of it.

    >>> plateau([0.1, 1.0, 0.2], [{"after_s": 180}, {"after_s": 210}, {"after_s": 240}]).is_plateau
    False
    """
    values, grid = as_series(scores), grid if isinstance(grid, Grid) else Grid.of(grid)
    same_length(scores=values, grid=grid.places)
    check_variant(variant, len(values))
    if np.isnan(values if variant is None else values[variant]).all():
        return Plateau.unavailable("the winner has no score yet")
    variant = int(np.nanargmax(values)) if variant is None else variant
    neighbours = grid.neighbours(variant)
    if not len(neighbours):
        return Plateau.unavailable("no variant lies one step from the winner in a numeric parameter")
    score, around = float(values[variant]), np.nan_to_num(values[neighbours])
    minimum, median, maximum = float(around.min()), float(np.median(around)), float(around.max())
    is_plateau = score > 0 and median >= PLATEAU_SHARE * score
    on_edge = tuple(
        name
        for axis, name in enumerate(grid.names)
        if grid.ordered[axis] and grid.places[variant, axis] in (0, len(grid.values[axis]) - 1)
    )
    finding = (
        "A plateau: small changes of the parameters keep most of the result."
        if is_plateau
        else "A knife-edge: small changes of the parameters lose most of the result."
        if score > 0
        else "No plateau: the winner itself makes no money."
    )
    summary = (
        f"{finding} The winner scores {score:.4f}, and its {len(around)} neighbours from {minimum:.4f} to "
        f"{maximum:.4f} (median {median:.4f})."
    )
    return Plateau(
        summary=summary + (f" It lies at the grid's edge in {', '.join(on_edge)}." if on_edge else ""),
        variant=variant,
        is_plateau=is_plateau,
        score=score,
        neighbours=tuple(neighbours.tolist()),
        minimum=minimum,
        median=median,
        maximum=maximum,
        spread=maximum - minimum,
        on_edge=on_edge,
        heat_map=_heat_map(values, grid, variant),
    )
