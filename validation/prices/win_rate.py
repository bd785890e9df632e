"""A win rate means nothing until it is set against the price paid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from ..inputs import same_length
from ..results import Floats, Result, percent
from .positions import as_flags, break_even


@dataclass(frozen=True, kw_only=True, eq=False)
class WinRate(Result):
    """`low` and `high` bound the win rate with 95% confidence; `break_even` is the mean price plus fee."""

    null = "Each position wins with a chance equal to its price plus fee, independently of the others."
    trades: int | None = None
    wins: int | None = None
    win_rate: float | None = None
    break_even: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


def _wins_distribution(chances: Floats) -> Floats:
    """The chance of each number of wins: the product of the trades' polynomials, multiplied in pairs."""
    padded = np.pad(chances, (0, (1 << (len(chances) - 1).bit_length()) - len(chances)))
    polynomials = np.stack([1 - padded, padded], axis=1)
    while len(polynomials) > 1:
        terms = 2 * polynomials.shape[1]
        spectra = np.fft.rfft(polynomials, terms)
        polynomials = np.fft.irfft(spectra[::2] * spectra[1::2], terms)
    return polynomials[0, : len(chances) + 1]


def win_rate(won: ArrayLike, price: ArrayLike, fee: ArrayLike = 0.0) -> WinRate:
    """Exact test of one variant's wins against what it paid, with a Clopper-Pearson interval.

    There is one entry per window, for a position held to the payout; `price` and `fee` are dollars a share.
    The p-value is not charged for picking the variant. Below 1e-10 it is rounding error, and reads 1e-10.

    >>> round(win_rate([True] * 60, [0.97] * 60).p_value, 4)
    0.1608
    """
    outcomes, chances = as_flags(won, "won"), break_even(price, fee)
    same_length(won=outcomes, price=chances)
    trades, wins = len(outcomes), int(outcomes.sum())
    if not trades:
        return WinRate.unavailable("no position has been held to its payout")
    p_value = float(np.clip(_wins_distribution(chances)[wins:].sum(), 1e-10, 1))
    needed = float(chances.mean())
    return WinRate(
        summary=(
            f"It won {wins:,} of {trades:,} positions ({percent(wins / trades)}), where the prices and fees "
            f"paid need {percent(needed)} to break even. With no edge, it would win as many or more "
            f"{percent(p_value)} of the time."
        ),
        trades=trades,
        wins=wins,
        win_rate=wins / trades,
        break_even=needed,
        low=float(betaincinv(wins, trades - wins + 1, 0.025)) if wins else 0.0,
        high=float(betaincinv(wins + 1, trades - wins, 0.975)) if wins < trades else 1.0,
        p_value=p_value,
    )
