"""Running evidence for and against each variant, valid however often one looks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..inputs import INFINITE, as_series
from ..results import Floats
from . import kernel

CHUNK_ROWS = 2048
# Room for the rounding of a float32, and no more.
_LOSS_TOLERANCE = 1e-6
# The win per dollar of a contract bought at one cent.
_LONGEST_ODDS = 99.0
_BOUND_BETS = np.array([0.01, 0.025, 0.06, 0.15, 0.4, 0.8])[:, None]


@dataclass(frozen=True, eq=False)
class Evidence:
    """A betting test of "no expected profit in any window, given the past", for every variant.

    With x = pnl / max_loss >= -1, the mean over bet sizes b of the product of 1 + b x is a nonnegative
    supermartingale when there is no edge, so it ever reaches 1 / alpha with chance at most alpha (Ville).

    The object never changes: `extend` returns a new one, bit for bit what one pass over all rows gives. Keep
    the one that ends at the last fully settled row, and extend it anew over the rows that may be revised.

    >>> evidence = Evidence.start([1.0]).extend([[1.0], [float("nan")], [-1.0]])
    >>> evidence.rows, evidence.trades.tolist()
    (3, [2.0])
    """

    max_loss: Floats
    rows: int
    state: Floats

    @classmethod
    def start(cls, max_loss: ArrayLike) -> Self:
        """No evidence yet. `max_loss` is each variant's bound on its loss in a window, fixed in advance."""
        bounds = np.array(max_loss, dtype=np.float64, ndmin=1)
        if bounds.ndim != 1 or not np.all(np.isfinite(bounds) & (bounds > 0)):
            raise ValueError("max_loss must be a positive, finite amount for each variant.")
        state = np.zeros((kernel.STATE_ROWS, len(bounds)))
        state[kernel.CAPITAL : kernel.LOG_CAPITAL] = 1.0
        return cls(bounds, 0, state)

    def extend(self, pnl: ArrayLike) -> Self:
        """Take in the next windows: rows in time order, NaN where a variant was not running."""
        matrix = np.asarray(pnl)
        if matrix.ndim != 2 or matrix.shape[1] != len(self.max_loss):
            raise ValueError(f"pnl has shape {matrix.shape}, but must be windows x {len(self.max_loss)}.")
        dtype = np.float32 if matrix.dtype == np.float32 else np.float64
        state = self.state.copy()
        for first in range(0, len(matrix), CHUNK_ROWS):
            chunk = np.ascontiguousarray(matrix[first : first + CHUNK_ROWS], dtype=dtype)
            kernel.absorb(state, chunk, self.max_loss, self.rows + first)
        if np.isinf(state[[kernel.WORST, kernel.BEST]]).any():
            raise ValueError(INFINITE)
        return type(self)(self.max_loss, self.rows + len(matrix), state)

    def with_new_variants(self, max_loss: ArrayLike) -> Self:
        """Append columns for variants that ran in none of the rows so far."""
        added = self.start(max_loss)
        bounds = np.concatenate([self.max_loss, added.max_loss])
        return type(self)(bounds, self.rows, np.hstack([self.state, added.state]))

    @property
    def windows(self) -> Floats:
        """Windows in which each variant was running."""
        return self.state[kernel.WINDOWS]

    @property
    def trades(self) -> Floats:
        """Windows with a result other than zero."""
        return self.state[kernel.TRADES]

    @property
    def worst_loss(self) -> Floats:
        """The largest loss in a window, as a share of `max_loss`."""
        return np.abs(self.state[kernel.WORST])

    @property
    def breached(self) -> NDArray[np.bool_]:
        """Variants that lost more than `max_loss` in a window, which voids their evidence."""
        return self.worst_loss > 1 + _LOSS_TOLERANCE

    @cached_property
    def log_capital(self) -> Floats:
        """Bet sizes x variants: the logarithm of what each bet has made of one dollar."""
        capital = self.state[kernel.CAPITAL : kernel.LOG_CAPITAL]
        return np.log(capital) + self.state[kernel.LOG_CAPITAL : kernel.PAST_X]

    @cached_property
    def raw_log_e(self) -> Floats:
        """The logarithm of the e-value, untempered; minus infinity after a breach of `max_loss`."""
        top = self.log_capital.max(axis=0)
        return np.where(self.breached, -np.inf, top + np.log(np.exp(self.log_capital - top).mean(axis=0)))

    @cached_property
    def temper(self) -> Floats:
        """Long-run over plain variance, at least 1: how far results come in streaks of hours or days."""
        state = self.state.copy()
        kernel.close_block(state)
        mean = state[kernel.TOTAL] / np.maximum(self.trades, 1)
        plain = state[kernel.SQUARES] - mean * state[kernel.TOTAL]
        xx, xn, nn = state[kernel.XX :].reshape(3, len(kernel.DECAYS), -1)
        long_run = (xx - 2 * mean * xn + mean**2 * nn).max(axis=0)
        varies = plain > 1e-9 * state[kernel.SQUARES]
        return np.maximum(1.0, np.divide(long_run, plain, out=np.ones_like(plain), where=varies))

    @cached_property
    def log_e(self) -> Floats:
        """The evidence that the gate uses. Tempering only ever lowers it, so the guarantee still holds."""
        return np.minimum(self.raw_log_e, self.raw_log_e / self.temper)

    def edge_upper_bound(self, alpha: float) -> Floats:
        """An always-valid upper bound on each variant's mean profit per traded window.

        It is in the unit of `Criteria.min_edge`, the root mean square of those profits, and infinite
        before the first trade. This is an empirical Bernstein bound, which needs a cap on a win. None is
        known in advance, so it takes the largest win seen or, if more, the odds that so few wins suggest: a
        long shot that has yet to win is not written off.
        """
        trades, squares = self.trades, self.state[kernel.SQUARES]
        odds = np.minimum(_LONGEST_ODDS, trades / (self.state[kernel.WINS] + 1))
        cap = np.maximum(self.state[kernel.BEST], self.worst_loss * np.maximum(odds, 1))
        cap = np.where(trades > 0, cap, 1.0)
        curvature = -np.log1p(-_BOUND_BETS) - _BOUND_BETS
        slack = (cap * np.log(len(_BOUND_BETS) / alpha) + curvature * squares / cap) / _BOUND_BETS
        bound = self.state[kernel.TOTAL] + slack.min(axis=0) * np.sqrt(self.temper)
        scale = np.sqrt(squares * trades)
        return np.divide(bound, scale, out=np.full_like(bound, np.inf), where=scale > 0)


def evidence_path(pnl: ArrayLike, max_loss: float, points: int = 200) -> tuple[list[int], list[float]]:
    """One variant's evidence over time: the rows seen, and log10 of the e-value then, as in its check."""
    column = as_series(pnl)[:, None]
    rows: list[int] = np.unique(np.linspace(0, len(column), points).astype(int)).tolist()
    evidence, path = Evidence.start(max_loss), list[float]()
    for row in rows:
        evidence = evidence.extend(column[evidence.rows : row])
        path.append(float(evidence.log_e[0] / np.log(10)))
    return rows, path
