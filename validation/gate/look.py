"""One look at a study: where each variant stands, and the figures that several checks share."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..results import Bools, Floats, Ints
from ..selection.cscv import Cscv, cscv
from ..sums import BlockSums, Steps
from .evidence import CHUNK_ROWS, Evidence
from .records import Standing
from .results import Results

# After a restart, fresh evidence is gathered for the variants that could pass and this many runners-up.
_RUNNERS_UP = 16
_FEW_TRADES = 20
PBO_BLOCKS = 12


@dataclass(frozen=True, eq=False)
class Look:
    results: Results
    evidence: Evidence
    standing: Standing

    @cached_property
    def start_row(self) -> int:
        """The first row of the evidence that must suffice by itself."""
        window = self.standing.restart_window
        return 0 if window is None else self.results.row_of(window)

    @cached_property
    def thresholds(self) -> Floats:
        with np.errstate(divide="ignore"):
            return -np.log(self.results.criteria.alpha * self.results.shares)

    @cached_property
    def running(self) -> Bools:
        """Variants with a settled window in the last day."""
        results = self.results
        first = max(0, len(results.pnl) + results.windows_behind - results.day_rows)
        if len(results.pnl) > first and not (results.open_rows[-1] or np.isnan(results.pnl[-1]).any()):
            return np.ones(len(results.bounds), np.bool_)
        settled = results.pnl[first:][~results.open_rows[first:]]
        return np.asarray(~np.isnan(settled).all(axis=0), np.bool_)

    @cached_property
    def _untried(self) -> Bools:
        """Evidence barely moves without trades, so these would lead any field that has no edge."""
        return (self.evidence.trades < _FEW_TRADES) & (self.evidence.log_e < self.thresholds / 2)

    @cached_property
    def _contenders(self) -> Ints:
        """The columns worth naming: those that can get GO or, failing that, come nearest to it."""
        field = self.evidence.trades > 0
        running = self.running if self.results.is_forward else field
        for wanted in (self.results.allowed, ~self.evidence.breached, running):
            field = field & wanted if (field & wanted).any() else field
        columns = np.flatnonzero(field)
        margins = self.evidence.log_e[columns] - self.thresholds[columns]
        order = np.lexsort((-margins, self._untried[columns]))
        return columns[order[: np.count_nonzero(margins >= 0) + _RUNNERS_UP]]

    @cached_property
    def _fresh(self) -> tuple[Evidence, dict[int, int]]:
        """The evidence since the restart, and where each column lies in it."""
        if not self.start_row:
            return self.evidence, {column: column for column in range(len(self.evidence.max_loss))}
        columns = self._contenders.tolist()
        if (go := self.standing.go) and (held := self.results.names.index(go.variant)) not in columns:
            columns.append(held)
        fresh = Evidence.start(self.results.bounds[columns])
        for first in range(self.start_row, len(self.results.pnl), CHUNK_ROWS):
            fresh = fresh.extend(self.results.pnl[first : first + CHUNK_ROWS].take(columns, axis=1))
        return fresh, {column: place for place, column in enumerate(columns)}

    def _binding(self, column: int) -> tuple[Evidence, int]:
        """The weaker of a variant's whole evidence and that since the restart. Both must pass."""
        fresh, places = self._fresh
        place = places[column]
        return (fresh, place) if fresh.log_e[place] < self.evidence.log_e[column] else (self.evidence, column)

    def log_e(self, column: int) -> float:
        evidence, place = self._binding(column)
        return float(evidence.log_e[place])

    def days(self, column: int) -> float:
        fresh, places = self._fresh
        return float(fresh.windows[places[column]]) / self.results.criteria.windows_per_day

    def daily_pace(self, column: int) -> float:
        """How fast the logarithm of the evidence has grown, less the head start that luck gives a leader."""
        evidence, place = self._binding(column)
        luck = (1 + math.log(len(self.evidence.max_loss))) / 2
        growth = evidence.log_capital[:, place].max() / evidence.temper[place] - luck
        return float(growth * self.results.criteria.windows_per_day / max(evidence.windows[place], 1))

    @cached_property
    def ranking(self) -> list[int]:
        """Columns, nearest to GO first."""
        columns: list[int] = self._contenders.tolist()
        if self.start_row:
            columns.sort(key=lambda at: (self._untried[at], self.thresholds[at] - self.log_e(at)))
        return columns

    @cached_property
    def steps(self) -> Steps:
        return self.results.pnl if self.results.sums is None else self.results.sums

    @cached_property
    def sharpes(self) -> Floats:
        sums = self.results.sums
        return (BlockSums.of(self.results.pnl, CHUNK_ROWS) if sums is None else sums).moments.sharpe

    @cached_property
    def overfitting(self) -> Cscv:
        return self.results.overfitting or cscv(self.steps, PBO_BLOCKS)
