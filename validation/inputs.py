"""Arrays from what callers pass, without copying a large matrix."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .results import Floats

Matrix = NDArray[Any]
INFINITE = "pnl holds an infinite or absurdly large value. Use NaN where a variant was not running."


def _numbers(values: Any) -> Matrix:
    array = np.asarray(values)
    if array.dtype in (np.dtype(np.float64), np.dtype(np.float32)):
        return array
    try:
        if array.dtype.kind in "mM":
            raise TypeError("these are dates or durations; give times in ms")
        if hasattr(values, "to_numpy"):  # pandas' nullable columns mark a gap with NA
            return values.to_numpy(dtype=np.float64, na_value=np.nan)
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Expected numbers only ({error}). A table's names and dates belong in its index."
        ) from None


def as_matrix(pnl: ArrayLike) -> Matrix:
    """Windows x variants in the caller's own memory, if it holds floats. One series is one variant."""
    matrix = _numbers(pnl)
    if matrix.ndim not in (1, 2):
        raise ValueError(f"pnl must be windows x variants, not of shape {matrix.shape}.")
    view = matrix[:, None] if matrix.ndim == 1 else matrix.view()
    view.setflags(write=False)  # also spares compiling each kernel a second time
    return view


def as_series(values: ArrayLike) -> Floats:
    """One number per row, NaN in the gaps."""
    matrix = as_matrix(values)
    if matrix.shape[1] != 1:
        raise ValueError(f"Expected one series, not {matrix.shape[1]} columns. Pick a variant.")
    series = matrix[:, 0].astype(np.float64)
    if np.isinf(series).any():
        raise ValueError(INFINITE)
    return series


def same_length(**arrays: Matrix) -> None:
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise ValueError(f"The arrays must be equally long, but {lengths}.")


def at_least(minimum: int, **values: float) -> None:
    for name, value in values.items():
        if not value >= minimum:
            raise ValueError(f"{name} must be at least {minimum}, not {value}.")


def check_variant(variant: int | None, variants: int) -> None:
    if variant is not None and not 0 <= variant < variants:
        raise ValueError(f"variant must be a column position from 0 to {variants - 1}, not {variant}.")
