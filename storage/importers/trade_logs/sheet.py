"""One file's rows, with its columns recognised, and what all kinds of log share in reading them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Final, NamedTuple, Self

import numpy as np

from ....engine.rules import dated_rules, taker_fee
from ....engine.series import Series
from ....engine.units import MICRO, TICKS
from ..cells import Flags, Floats, Table
from .result import Ints

_MANY_SHARES: Final = 10**6  # so many that the fee's rounding vanishes


class Entries(NamedTuple):
    """What one file gives, an entry for each trade or position."""

    names: list[str]  # of the variants, "" if the file has one
    variant: Ints
    window: Ints
    kept: Flags
    at_risk: Floats
    up: Floats
    price: Floats
    shares: Floats
    fee: Floats
    won: Floats
    logged_pnl: Floats
    pnl: Floats
    entry_ms: Floats
    exit_ms: Floats


@dataclass(frozen=True, slots=True)
class Sheet:
    table: Table
    found: Mapping[str, str]  # our name -> the file's
    series: Series
    window: Ints
    variant: Ints
    names: list[str]

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, role: str) -> bool:
        return role in self.found

    def where(self, keep: Flags) -> Self:
        return replace(
            self, table=self.table.where(keep), window=self.window[keep], variant=self.variant[keep]
        )

    def refuse(self, bad: Flags, role: str, complaint: str) -> None:
        if role in self:
            self.table.refuse(bad, self.found[role], complaint)

    def _or_blank(self, role: str, read: Callable[[str], Floats]) -> Floats:
        return read(self.found[role]) if role in self else np.full(len(self), np.nan)

    def numbers(self, role: str) -> Floats:
        values = self._or_blank(role, self.table.numbers)
        self.refuse(np.abs(values) > 1e12, role, "is far too large. Correct the cell.")
        return values

    def amounts(self, role: str) -> Floats:
        values = self.numbers(role)
        self.refuse(values < 0, role, "is negative. Give amounts without a sign, and sales as action = sell.")
        return values

    def prices(self, role: str) -> Floats:
        values = self.amounts(role)
        self.refuse(values > 1.0001, role, "is not a share's price. Give dollars from 0 to 1, or use --map.")
        return values

    def times_ms(self, role: str) -> Floats:
        return self._or_blank(role, self.table.times_ms)

    def choices(self, role: str, meanings: Mapping[str, float]) -> Floats:
        return self._or_blank(role, lambda column: self.table.choices(column, meanings))

    def says(self, role: str, test: Callable[[str], object]) -> Flags:
        """Where the cell's word passes the test."""
        if role not in self:
            return np.zeros(len(self), bool)
        codes, words = self.table.words(self.found[role])
        return np.array([bool(test(word)) for word in words])[codes]

    def codes(self, role: str) -> Ints:
        return self.table.texts(self.found[role])[0] if role in self else np.zeros(len(self), "i8")

    def ends_ms(self) -> Floats:
        return (self.window + self.series.duration_s).astype(np.float64) * 1000

    def positions(self) -> Ints:
        """A number for each pair of window and variant."""
        return self.window * len(self.names) + self.variant

    def place(self, at: int) -> str:
        return f"{self.table.path.name}, {self.table.unit} {self.table.frame.index[at]}"

    def official(self, payouts: Mapping[int, float]) -> Floats:
        starts, at = np.unique(self.window, return_inverse=True)
        return np.array([payouts.get(start_s, np.nan) for start_s in starts.tolist()], float)[at]

    def taker_fees(self, price: Floats, shares: Floats) -> Floats:
        """In dollars, by the terms of each window's day."""
        starts, at = np.unique(self.window, return_inverse=True)
        fees = [dated_rules(self.series, start_s, "imported").fee for start_s in starts.tolist()]
        prices, per_share = np.arange(TICKS + 1), np.full(len(self), np.nan)
        for fee in set(fees):
            curve = [taker_fee(fee, p, _MANY_SHARES * MICRO) / MICRO / _MANY_SHARES for p in range(TICKS + 1)]
            under = np.array([each == fee for each in fees])[at]
            per_share[under] = np.interp(price[under] * TICKS, prices, curve)
        return per_share * shares


def first_known(*choices: Floats | float) -> Floats:
    """For each row, the first of these that is not NaN."""
    values = np.asarray(choices[0], float)
    for choice in choices[1:]:
        values = np.where(np.isnan(values), choice, values)
    return values


def ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)


def paid(up: Floats, up_payout: Floats) -> Floats:
    """What a share of that side gets."""
    return up * up_payout + (1 - up) * (1 - up_payout)
