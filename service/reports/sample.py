"""The results that a report is about, whichever log they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from ...validation import BlockSums, Cscv, Grid, Overlap, cscv, gate, label_overlap
from ...validation.gate.look import PBO_BLOCKS
from ...validation.results import Bools, Floats, Ints

# Up to so many windows, diagnostics cut the matrix exactly. Beyond, they cut between its block sums.
EXACT_WINDOWS: Final = 20_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """`pnl` is dollars, on an unbroken grid of `windows` by variants, and NaN where there is no result."""

    windows: Ints
    window_s: int
    pnl: NDArray[np.floating[Any]]
    sums: BlockSums
    ids: Sequence[str]
    names: Sequence[str]
    max_loss: Floats
    trials: int
    grid: Grid | None
    labels: tuple[Floats, Floats]  # each window's earliest entry and latest exit
    leader: int | None = None

    @property
    def steps(self) -> NDArray[np.floating[Any]] | BlockSums:
        return self.pnl if len(self.windows) <= EXACT_WINDOWS else self.sums

    @property
    def recorded(self) -> int:
        return int(self.sums.recorded.sum())

    @cached_property
    def returns(self) -> Floats:
        """The leader's results; all NaN if there is no leader."""
        if self.leader is None:
            return np.full(len(self.windows), np.nan)
        return self.pnl[:, self.leader].astype(np.float64)

    @cached_property
    def overlap(self) -> Overlap:
        return label_overlap(*self.labels)

    @property
    def purge_labels(self) -> tuple[Floats, Floats] | None:
        return self.labels if self.overlap.purged else None

    @cached_property
    def splits(self) -> Cscv:
        return cscv(self.steps, PBO_BLOCKS, self.purge_labels)

    def before_gate(self, source: gate.Source, criteria: gate.Criteria) -> gate.Results:
        """The gate is given the report's own figures, so that the two agree."""
        return gate.Results(
            pnl=self.pnl,
            max_loss=self.max_loss,
            source=source,
            criteria=criteria,
            variants=self.ids,
            trials=self.trials,
            grid=self.grid,
            first_window=int(self.windows[0]) // self.window_s if len(self.windows) else 0,
            sums=self.sums if self.steps is self.sums else None,
            overfitting=self.splits,
        )

    def led_by(self, judgement: gate.Judgement) -> "Sample":
        led = replace(self, leader=None if judgement.variant is None else self.ids.index(judgement.variant))
        vars(led).update(overlap=self.overlap, splits=self.splits)  # neither depends on the leader
        return led

    def annual(self, sharpe: float | None) -> float | None:
        return None if sharpe is None else sharpe * (365 * 86_400 / self.window_s) ** 0.5


@dataclass(frozen=True, eq=False)
class Held:
    """Positions held to their payout, one entry each. `price` is dollars a share, fee included."""

    window: Ints
    variant: Ints
    up: Bools
    price: Floats
    shares: Floats
    won: Bools
    caveat: str = ""

    @staticmethod
    def of(
        window: Ints, variant: Ints, pnl: Floats, exposure: Floats, payout_up: Floats, caveat: str = ""
    ) -> "Held":
        """From each settled position's result and its Up less Down shares at the payout.

        A variant that ever closed a position early is left out whole: a stop leaves only winners to be held.
        """
        won = (exposure > 0) == (payout_up == 1)
        shares = np.abs(exposure)
        price = won - pnl / np.where(shares > 0, shares, np.nan)
        exiting = np.unique(variant[~((price > 0) & (price < 1.01))])
        kept = ~np.isin(variant, exiting) & np.isin(payout_up, (0, 1))
        if len(exiting):
            caveat += f" Variants left out because they sold or hedged before the payout: {len(exiting):,}."
        price = np.minimum(price[kept], 1)
        return Held(window[kept], variant[kept], exposure[kept] > 0, price, shares[kept], won[kept], caveat)
