"""Everything that the gate is told about a study at one look."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..inputs import Matrix, at_least
from ..selection.cscv import Cscv
from ..selection.plateau import Grid
from ..sums import BlockSums
from .criteria import Criteria
from .records import Rules, Source, Variant


@dataclass(frozen=True, kw_only=True, eq=False)
class Results:
    """A study's results and their circumstances.

    pnl: windows x variants, in dollars after fees. Rows are consecutive windows, the last being the newest
        that has ended. NaN: not running or not recorded; 0: no trade; an unsettled position is at its worst.
    max_loss: the bound on a loss in one window, for all variants or for each.
    weights: each variant's share of `alpha`, fixed at registration. They sum to at most 1. Default: equal.
    variants: the columns' names. Default: their numbers.
    eligible: False for variants that cannot get GO (stopped, retired, shadow). Default: all can.
    trials: every variant ever tried, here or elsewhere. Never taken as fewer than the columns.
    grid: the columns' parameters. None: there is no grid.
    stressed: gives a column's results at double latency, row for row. A forward GO needs it.
    unsettled: for each row, whether a position in it still awaits its payout. None: all are settled.
    rules: the venue's terms at the first row and at each change, in order.
    first_window: the number of the first row, such as its start in Unix seconds over `window_s`. A
        `Standing` and `rules` count windows the same way.
    windows_behind: windows that have ended since the last row.
    sums, overfitting: the block sums and the `cscv` of `pnl`, if the caller has them already.
    """

    pnl: Matrix
    max_loss: float | Sequence[float] | NDArray[np.float64]
    source: Source
    criteria: Criteria = field(default_factory=Criteria)
    weights: Sequence[float] | NDArray[np.float64] | None = None
    variants: Sequence[Variant] | None = None
    eligible: Sequence[bool] | NDArray[np.bool_] | None = None
    trials: int = 0
    grid: Grid | None = None
    stressed: Callable[[int], ArrayLike] | None = None
    unsettled: NDArray[np.bool_] | None = None
    rules: Sequence[Rules] = ()
    first_window: int = 0
    windows_behind: int = 0
    sums: BlockSums | None = None
    overfitting: Cscv | None = None

    def __post_init__(self) -> None:
        if self.pnl.ndim != 2:
            raise ValueError(f"pnl has shape {self.pnl.shape}, but must be windows x variants.")
        if self.source not in get_args(Source):
            raise ValueError(f"source is {self.source!r}, but must be one of {', '.join(get_args(Source))}.")
        rows, columns = self.pnl.shape
        for name in ("weights", "variants", "eligible"):
            if (values := getattr(self, name)) is not None and len(values) != columns:
                raise ValueError(f"{name} has {len(values)} entries, but pnl has {columns} variants.")
        if self.variants is not None and len(set(self.variants)) < columns:
            raise ValueError("Two variants have the same name. Give each its own.")
        at_least(0, trials=self.trials, windows_behind=self.windows_behind)
        if np.shape(self.max_loss) not in ((), (columns,)):
            raise ValueError(f"max_loss must be one amount, or one for each of the {columns} variants.")
        if self.grid is not None and len(self.grid.places) != columns:
            raise ValueError(f"grid has {len(self.grid.places)} points, but pnl has {columns} variants.")
        if self.sums is not None and (self.sums.rows.sum(), self.sums.total.shape[1]) != self.pnl.shape:
            raise ValueError("sums must cover the same windows and variants as pnl.")
        if self.unsettled is not None and len(self.unsettled) != rows:
            raise ValueError(f"unsettled has {len(self.unsettled)} entries, but pnl has {rows} windows.")
        if self.weights is not None and not (np.all(self.shares >= 0) and self.shares.sum() <= 1 + 1e-9):
            raise ValueError("weights must not be negative, and must sum to at most 1.")

    @property
    def names(self) -> Sequence[Variant]:
        return range(self.pnl.shape[1]) if self.variants is None else self.variants

    @cached_property
    def bounds(self) -> NDArray[np.float64]:
        return np.full(len(self.names), self.max_loss, dtype=np.float64)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        columns = self.pnl.shape[1]
        return np.ones(columns) / columns if self.weights is None else np.asarray(self.weights, np.float64)

    @cached_property
    def allowed(self) -> NDArray[np.bool_]:
        return np.where(self.shares > 0, True if self.eligible is None else self.eligible, False).astype(
            np.bool_
        )

    @cached_property
    def open_rows(self) -> NDArray[np.bool_]:
        return np.full(len(self.pnl), False if self.unsettled is None else self.unsettled, dtype=np.bool_)

    @property
    def is_forward(self) -> bool:
        return self.source in ("forward", "sandbox")

    @property
    def day_rows(self) -> int:
        return round(self.criteria.windows_per_day)

    @property
    def end_window(self) -> int:
        return self.first_window + len(self.pnl)

    def row_of(self, window: int) -> int:
        """The row of a window, or the nearest end of the matrix."""
        return min(max(window - self.first_window, 0), len(self.pnl))

    def returns(self, column: int) -> NDArray[np.float64]:
        """One variant's results as shares of its `max_loss`."""
        return self.pnl[:, column] / self.bounds[column]

    def settled(self, returns: NDArray[np.float64]) -> NDArray[np.float64]:
        """One variant's results, with NaN in the rows that may still be revised."""
        return np.where(self.open_rows, np.nan, returns)
