"""Checks on positions that were held until the window paid out."""

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import as_series
from ..results import Bools, Floats


def as_flags(values: ArrayLike, name: str) -> Bools:
    flags = np.asarray(values)
    if flags.ndim != 1 or (flags.dtype != bool and not np.isin(flags, (0, 1)).all()):
        raise ValueError(f"{name} needs True or False for each position. Leave out those not yet settled.")
    return flags.astype(bool, copy=False)


def break_even(price: ArrayLike, fee: ArrayLike = 0.0) -> Floats:
    """The chance of winning at which a share neither makes nor loses money."""
    prices, fees = as_series(price), np.asarray(fee, np.float64)
    if not ((prices > 0) & (prices <= 1)).all():
        raise ValueError("price must be in dollars a share, above 0 and at most 1.")
    if fees.shape not in ((), prices.shape) or not ((fees >= 0) & (fees < 1)).all():
        raise ValueError("fee must be in dollars a share, from 0 to below 1: one number, or one a position.")
    return np.minimum(prices + fees, 1.0)
