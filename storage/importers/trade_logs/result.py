"""What reading and auditing someone's trade log gives. Money is in dollars, and NaN means not known."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]
Ints = npt.NDArray[np.int64]

FindingKind = Literal[
    "repeated_settlements",
    "possible_repeats",
    "incomplete_positions",
    "wrong_outcomes",
    "wrong_profit",
    "fees_left_out",
    "open_positions",
    "other_markets",
    "outsized_wins",
    "unchecked_outcomes",
    "unchecked_profit",
]


@dataclass(frozen=True, slots=True)
class Reading:
    """How one column was read."""

    file: str
    column: str  # as the file spells it
    role: str  # the name that --map uses
    meaning: str


@dataclass(frozen=True, slots=True)
class Finding:
    kind: FindingKind
    count: int
    message: str  # whole sentences, with the figures in them
    change_usd: float = 0.0  # these add up to the audited result less the logged one
    examples: tuple[str, ...] = ()  # the places of the largest few


@dataclass(frozen=True, slots=True)
class Trades:
    """One entry for each trade that the audit kept, or for each position of an account's history."""

    variant: Ints  # column of the matrices
    row: Ints  # row of the matrices
    up: Floats  # 1 bought Up, 0 bought Down; NaN if unknown, or both
    price: Floats  # paid for a share, before the fee
    shares: Floats
    fee: Floats  # the log's, or the venue's where the log has none
    won: Floats  # what a share paid, by the official outcome if we hold it; NaN if open or sold early
    logged_pnl: Floats
    pnl: Floats  # audited
    entry_ms: Ints  # the label: the window's start and end where the log has no times
    exit_ms: Ints

    def __len__(self) -> int:
        return len(self.row)


@dataclass(frozen=True, slots=True)
class TradeLog:
    files: tuple[str, ...]
    variants: tuple[str, ...]
    windows: Ints  # the start of each row's window: consecutive, from the log's first to its last
    # Windows by variants: NaN outside a variant's span, 0 where it did not trade.
    logged_pnl: Floats  # just as the log has it
    pnl: Floats  # audited: no repeats, official outcomes, fees in, open positions at their worst
    max_loss: Floats  # for each variant, the most it had at risk in a window; never less than a loss it took
    max_loss_known: bool  # False if stakes are missing: `max_loss` is then a guess from the results
    trades: Trades
    readings: tuple[Reading, ...]
    findings: tuple[Finding, ...]

    @property
    def logged_pnl_usd(self) -> float:
        return float(np.nansum(self.logged_pnl))

    @property
    def pnl_usd(self) -> float:
        return float(np.nansum(self.pnl))

    @property
    def traded_windows(self) -> int:
        return len(np.unique(self.trades.row))
