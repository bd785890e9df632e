# pyright: reportUnknownMemberType=false, reportUntypedFunctionDecorator=false
"""The loops that touch every cell, compiled and cached. Import this where it is used: numba loads slowly.

NumPy needs several passes for each of these, which made the PBO of a year of 1,000 variants twice as slow.
"""

import numpy as np
from numba import njit  # pyright: ignore[reportUnknownVariableType]

from .inputs import Matrix
from .results import Bools, Floats, Ints


@njit(inline="always")
def _cell(value: float) -> tuple[float, float, float]:
    """What a cell adds to the total, the count and the losses: nothing, if it is NaN."""
    present = value == value
    return (np.float64(value) if present else 0.0), (1.0 if present else 0.0), (1.0 if value < 0 else 0.0)


@njit(cache=True)
def _add_rows(first: Matrix, second: Matrix, third: Matrix, fourth: Matrix, sums: Floats, block: int) -> None:
    count, total, squares, losses = sums[0, block], sums[1, block], sums[2, block], sums[3, block]
    for column in range(len(first)):
        a, a_count, a_lost = _cell(first[column])
        b, b_count, b_lost = _cell(second[column])
        c, c_count, c_lost = _cell(third[column])
        d, d_count, d_lost = _cell(fourth[column])
        count[column] += a_count + b_count + c_count + d_count
        total[column] += a + b + c + d
        squares[column] += a * a + b * b + c * c + d * d
        losses[column] += a_lost + b_lost + c_lost + d_lost


@njit(cache=True, nogil=True)
def sum_along_rows(pnl: Matrix, edges: Ints, sums: Floats) -> None:
    """Add the rows between each pair of edges into that block's count, total, squares and losses."""
    blank = np.full(pnl.shape[1], np.nan)
    for block in range(len(edges) - 1):
        # Memory delivers four distant stretches at once twice as fast as one.
        start, apart = edges[block], (edges[block + 1] - edges[block]) // 4
        for row in range(start, start + apart):
            _add_rows(pnl[row], pnl[row + apart], pnl[row + 2 * apart], pnl[row + 3 * apart], sums, block)
        for row in range(start + 4 * apart, edges[block + 1]):
            _add_rows(pnl[row], blank, blank, blank, sums, block)


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def sum_along_columns(pnl: Matrix, edges: Ints, sums: Floats) -> None:
    """The same for a matrix that lies in memory by column, as a DataFrame's does."""
    for column in range(pnl.shape[1]):
        for block in range(len(edges) - 1):
            values = pnl[edges[block] : edges[block + 1], column]
            count = total = squares = losses = 0.0
            for row in range(len(values)):
                value, present, lost = _cell(values[row])
                count += present
                total += value
                squares += value * value
                losses += lost
            for table, summed in enumerate((count, total, squares, losses)):
                sums[table, block, column] = summed


@njit(cache=True, nogil=True)
def rows_with_result(pnl: Matrix) -> Bools:
    recorded = np.zeros(len(pnl), np.bool_)
    for row in range(len(pnl)):
        for column in range(pnl.shape[1]):
            if pnl[row, column] == pnl[row, column]:
                recorded[row] = True
                break
    return recorded


@njit(cache=True, nogil=True, error_model="numpy")
def to_signed_square(total: Floats, squares: Floats) -> None:
    """Turn `total` into the signed square of total / sqrt(squares), and 0 where nothing was traded."""
    for row in range(len(total)):
        for column in range(total.shape[1]):
            value = total[row, column]
            total[row, column] = value * abs(value) / (squares[row, column] + 1e-300)


@njit(cache=True, nogil=True)
def rank_of(scores: Floats, variants: Ints) -> Floats:
    """Each row's rank of the given variant: 1 is the worst; scores equal but for rounding share one."""
    ranks = np.empty(len(scores))
    for row in range(len(scores)):
        own = scores[row, variants[row]]
        rounding = 1e-10 * abs(own) + 1e-24
        doubled = 1
        for column in range(scores.shape[1]):
            doubled += int(scores[row, column] < own - rounding) + int(scores[row, column] <= own + rounding)
        ranks[row] = doubled / 2
    return ranks
