"""A seeded random walk of the spot price that can be read at any window without walking there."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Final

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]

_MEAN_USD: Final = 90_000.0
_SECOND_SD_USD: Final = 5.0  # a median five-minute move of 6.5 bp, as measured in early 2026
_BLOCK_WINDOWS: Final = 4096


@dataclass(frozen=True, slots=True)
class Stretch:
    """One value for each second after a window's start, up to and including its end."""

    price_usd: Floats
    step_sd_usd: Floats
    lead_ms: npt.NDArray[np.int64]  # how long before that second the market makers know its price


@lru_cache(maxsize=8)
def _block(seed: int, duration_s: int, number: int) -> tuple[Floats, Floats]:
    """The price at each window boundary of a block, and each window's volatility.

    Blocks are bridges between independent knots. That keeps the price in bounds for ever, and the pull
    towards the next knot is a sixtieth of a window's deviation: far below half a spread.
    """
    knot_sd_usd = _SECOND_SD_USD * np.sqrt(duration_s * _BLOCK_WINDOWS / 2)
    first, last = (
        _MEAN_USD + knot_sd_usd * np.random.default_rng([seed, 0, knot]).standard_normal()
        for knot in (number, number + 1)
    )
    rng = np.random.default_rng([seed, 1, number])
    memory = 0.98 ** np.arange(256)  # calm and wild spells last for hours
    mood = np.convolve(rng.standard_normal(_BLOCK_WINDOWS + 255), memory / np.linalg.norm(memory), "valid")
    step_sd_usd = _SECOND_SD_USD * np.exp(0.35 * mood - 0.06)
    moves = step_sd_usd * np.sqrt(duration_s) * rng.standard_normal(_BLOCK_WINDOWS)
    moves += (last - first - moves.sum()) * step_sd_usd**2 / (step_sd_usd**2).sum()
    return first + np.concatenate([[0.0], moves.cumsum()]), step_sd_usd


@lru_cache(maxsize=8)
def stretch(seed: int, duration_s: int, start_s: int) -> Stretch:
    number, at = divmod(start_s // duration_s, _BLOCK_WINDOWS)
    bounds_usd, step_sd_usd = _block(seed, duration_s, number)
    rng = np.random.default_rng([seed, 2, start_s])
    steps = step_sd_usd[at] * rng.standard_normal(duration_s)
    steps += (bounds_usd[at + 1] - bounds_usd[at] - steps.sum()) / duration_s
    return Stretch(
        bounds_usd[at] + steps.cumsum(),
        np.full(duration_s, step_sd_usd[at]),
        rng.integers(1, 1000, duration_s),
    )
