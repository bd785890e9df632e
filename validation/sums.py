"""Running sums: all that most diagnostics need of a matrix, at a fraction of its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .inputs import INFINITE, Matrix, as_matrix, at_least
from .results import Bools, Floats, Ints

# Below this share of the mean square, a variance is the rounding error of a constant series.
CONSTANT_BELOW = 1e-10
MIN_WINDOWS = 20  # below this, nothing is inferred about a variant


@dataclass(frozen=True, eq=False)
class Moments:
    """Count, sum and sum of squares of each variant's results. `a + b` merges two stretches of time."""

    count: Floats
    total: Floats
    squares: Floats

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.count + other.count, self.total + other.total, self.squares + other.squares)

    @property
    def mean(self) -> Floats:
        return self.total / np.where(self.count > 0, self.count, np.nan)

    @property
    def sd(self) -> Floats:
        """Sample standard deviation: NaN below two windows, and exactly 0 for a constant series."""
        spread = self.squares - self.total * self.mean
        spread = np.where(spread > CONSTANT_BELOW * self.squares, spread, 0.0)
        return np.sqrt(spread / np.where(self.count > 1, self.count - 1, np.nan))

    @property
    def sharpe(self) -> Floats:
        """Per-window Sharpe; NaN for a variant whose result never varied, as when it never traded."""
        sd = self.sd
        return self.mean / np.where(sd > 0, sd, np.nan)

    @property
    def best(self) -> int | None:
        """The column with the highest Sharpe, if any has one.

        Where some ran for less time, each Sharpe is weighed by the root of its windows, and one of fewer than
        `MIN_WINDOWS` comes last: otherwise the youngest would win on noise.
        """
        weighed = self.sharpe * np.sqrt(self.count)
        seasoned = np.where(self.count >= MIN_WINDOWS, weighed, np.nan)
        return next(
            (int(np.nanargmax(each)) for each in (seasoned, weighed) if not np.isnan(each).all()), None
        )

    def without_sharpe(self) -> dict[int, str]:
        """The columns that have no Sharpe, and why."""
        why = np.select(
            [self.count < 2, self.squares == 0],
            ["ran for fewer than 2 windows", "never traded"],
            "had the same result in every window",
        )
        return {int(column): str(why[column]) for column in np.flatnonzero(np.isnan(self.sharpe))}


@dataclass(frozen=True, eq=False)
class BlockSums:
    """Sums over consecutive blocks of windows. Any diagnostic of a matrix takes these in its place.

    `count`, `total`, `squares` and the number of `losses` are blocks x variants. `rows` is each block's
    length, and `recorded` how many of those rows hold any result. A diagnostic can then cut time only between
    blocks.

    >>> old, new = BlockSums.of([[1.0], [2.0]], rows=2), BlockSums.of([[3.0, 5.0]], rows=2)
    >>> BlockSums.concat([old, new]).moments.mean.tolist()
    [2.0, 5.0]
    """

    rows: Ints
    recorded: Ints
    count: Floats
    total: Floats
    squares: Floats
    losses: Floats

    @classmethod
    def of(cls, pnl: ArrayLike, rows: int = 48) -> "BlockSums":
        """Sum a windows x variants matrix in blocks of `rows`; the last block may be shorter."""
        at_least(1, rows=rows)
        matrix = as_matrix(pnl)
        return sum_between(matrix, np.append(np.arange(0, len(matrix), rows), len(matrix)))

    @classmethod
    def concat(cls, parts: Sequence["BlockSums"]) -> Self:
        """Join stretches of time in order. Columns that a part lacks were not running then."""
        width = max(part.total.shape[1] for part in parts)

        def stack(tables: Sequence[Floats]) -> Floats:
            return np.concatenate(
                [t if t.shape[1] == width else np.pad(t, ((0, 0), (0, width - t.shape[1]))) for t in tables]
            )

        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.recorded for part in parts]),
            *map(stack, zip(*(part.tables for part in parts), strict=True)),
        )

    @property
    def tables(self) -> tuple[Floats, ...]:
        return self.count, self.total, self.squares, self.losses

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, blocks: slice | Bools) -> "BlockSums":
        return BlockSums(self.rows[blocks], self.recorded[blocks], *(table[blocks] for table in self.tables))

    def columns(self, variants: Ints | Bools | slice) -> "BlockSums":
        return BlockSums(self.rows, self.recorded, *(table[:, variants] for table in self.tables))

    @cached_property
    def moments(self) -> Moments:
        return Moments(self.count.sum(axis=0), self.total.sum(axis=0), self.squares.sum(axis=0))

    def deviations(self) -> Floats:
        """Each block's total less what the variant's mean would have earned in it."""
        return self.total - self.count * np.nan_to_num(self.moments.mean)


# Time comes in steps: the rows of a matrix, or the blocks of its sums.
Steps = Matrix | BlockSums
Pnl = ArrayLike | BlockSums


def as_steps(pnl: Pnl) -> Steps:
    return pnl if isinstance(pnl, BlockSums) else as_matrix(pnl)


def row_edges(steps: Steps) -> Ints:
    """The row at which each step starts, and the end of the last."""
    return np.append(0, np.cumsum(steps.rows)) if isinstance(steps, BlockSums) else np.arange(len(steps) + 1)


def sum_between(steps: Steps, edges: Ints) -> BlockSums:
    """One block for each pair of neighbouring edges, which count steps."""
    sums = np.zeros((4, len(edges) - 1, (steps.total if isinstance(steps, BlockSums) else steps).shape[1]))
    if isinstance(steps, BlockSums):
        for block, (start, stop) in enumerate(pairwise(edges.tolist())):
            for table, summed in zip(steps.tables, sums, strict=True):
                table[start:stop].sum(axis=0, out=summed[block])
    else:
        from .kernels import sum_along_columns, sum_along_rows

        by_column = abs(steps.strides[0]) < abs(steps.strides[1])
        (sum_along_columns if by_column else sum_along_rows)(steps, edges, sums)
    if not np.isfinite(sums[2]).all():
        raise ValueError(INFINITE)
    recorded = np.append(0, np.cumsum(recorded_windows(steps)))
    return BlockSums(np.diff(row_edges(steps)[edges]), np.diff(recorded[edges]), *sums)


def coarsen(steps: Steps, blocks: int) -> BlockSums:
    """At most `blocks` near-equal blocks that cover all recorded time, less those with no result."""
    sums = sum_between(steps, np.unique(even_edges(recorded_windows(steps), blocks, keep_spare=True)))
    return sums if sums.recorded.all() else sums[sums.recorded > 0]


def recorded_windows(steps: Steps) -> Ints:
    """How many windows with any result each step holds."""
    if isinstance(steps, BlockSums):
        return steps.recorded
    from .kernels import rows_with_result

    return rows_with_result(steps).astype(np.int64)


def even_edges(recorded: Ints, parts: int, *, keep_spare: bool) -> Ints:
    """Edges that give each part as many recorded windows; spares are shared out, or the newest dropped."""
    before = np.append(0, np.cumsum(recorded))
    windows = int(before[-1] if keep_spare else before[-1] - before[-1] % parts)
    edges = np.searchsorted(before, [part * windows // parts for part in range(parts + 1)])
    edges[0] = min(np.searchsorted(before, 0, side="right") - 1, edges[1])
    return edges


def lifetimes(steps: Steps) -> tuple[Ints, Ints]:
    """Each variant's first step with a result, and the step after its last; (0, 0) if it never ran."""
    table = steps.count if isinstance(steps, BlockSums) else steps

    def first_result(rows: Matrix) -> Ints:
        first = np.full(rows.shape[1], -1)
        start = 0
        while start < len(rows) and len(waiting := np.flatnonzero(first < 0)):
            tile = rows[start : start + min(start + 1, 1024), waiting]  # most are found in the first row
            running = tile > 0 if isinstance(steps, BlockSums) else ~np.isnan(tile)
            first[waiting] = np.where(running.any(axis=0), start + running.argmax(axis=0), -1)
            start += len(tile)
        return first

    first, from_end = first_result(table), first_result(table[::-1])
    return np.maximum(first, 0), np.where(first < 0, 0, len(table) - from_end)
