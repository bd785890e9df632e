"""The probability of backtest overfitting, and the fan of the winner's out-of-sample Sharpe."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..overlap import Labels, Purge
from ..results import Floats, Ints, Result, percent
from ..series.sharpe import Sharpe
from ..sums import Moments, Pnl, as_steps
from .splits import SHARPE_CAP, Field, Side, purged_training, training_halves, winners_and_ranks


@dataclass(frozen=True, kw_only=True)
class Fan:
    """Percentiles of the training winner's test Sharpe, and the share of splits in which it is positive."""

    p05: Sharpe
    median: Sharpe
    p95: Sharpe
    positive: float
    summary: str

    @staticmethod
    def of(sharpes: Floats, opening: str) -> "Fan":
        p05, median, p95 = np.quantile(sharpes, [0.05, 0.5, 0.95]).tolist()
        positive = float(np.mean(sharpes > 0))
        return Fan(
            p05=Sharpe(per_window=p05),
            median=Sharpe(per_window=median),
            p95=Sharpe(per_window=p95),
            positive=positive,
            summary=(
                f"{opening} made money on the other half in {percent(positive)} of splits, with a Sharpe of "
                f"{median:+.4f} per window at the median and {p05:+.4f} to {p95:+.4f} in nine splits of ten."
            ),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Cscv(Result):
    """The arrays have one entry per split, and Sharpes in them are per window.

    `fan` and `train` are the training winner's test and training Sharpe, `winners` its column and `logits`
    its test rank: 0 is the middle of the field. `slope` and `intercept` regress `fan` on `train`, and are
    None if `train` never varies. `purged_windows` is what a split loses to purge and embargo, on average.
    """

    null = "The variant that is best in training is as likely as not to rank in the worse half of the test."
    pbo: float | None = None
    fan: Floats | None = None
    train: Floats | None = None
    logits: Floats | None = None
    winners: Ints | None = None
    spread: Fan | None = None
    loss_probability: float | None = None
    slope: float | None = None
    intercept: float | None = None
    windows: int | None = None
    variants: int | None = None
    excluded: dict[int, str] = field(default_factory=dict[int, str])
    purged_windows: float = 0.0

    def wider_fan(self, inflation: float | None) -> Fan | None:
        """The fan stretched about its median by the root of `inflation`, from `serial_correlation`."""
        if self.fan is None or inflation is None:
            return None
        stretch, median = math.sqrt(max(1.0, inflation)), np.median(self.fan)
        opening = f"Widened {stretch:.2f} times for serial correlation, the best variant of one half"
        return Fan.of(median + stretch * (self.fan - median), opening)


def left_out(excluded: dict[int, str]) -> str:
    counts = ", ".join(f"{count:,} that {why}" for why, count in Counter(excluded.values()).items())
    return f" Variants left out: {counts}." if excluded else ""


def cscv(pnl: Pnl, blocks: int = 16, labels: Labels | None = None) -> Cscv:
    """Combinatorially symmetric cross-validation (Bailey, Borwein, Lopez de Prado and Zhu, 2017).

    `pnl` is windows x variants, profit positive, NaN where a variant was not running. The recorded windows
    are cut into equal blocks, less the newest spare ones. For every choice of half the blocks, the variant
    with the best Sharpe there is ranked on the rest; PBO is the share of choices in which it is not above the
    middle.

    Variants are compared only over time they share: the stretch that holds the most results. Those that miss
    part of it or have no Sharpe are listed in `excluded`. `labels` is each row's (entry_ms, exit_ms); if they
    overlap, training is purged and embargoed.

    >>> columns = [(2, -2, -3, 2, 0, 2, 0, 2), (1, -1, -3, 1, 1, 1, 3, 1), (0, -3, -2, 3, 3, 0, -2, -3)]
    >>> result = cscv(np.transpose(columns), blocks=4)
    >>> result.winners.tolist(), round(result.pbo, 3)
    ([0, 1, 1, 2, 1, 1], 0.667)
    """
    halves, steps = training_halves(blocks), as_steps(pnl)
    purge = Purge.of(steps, labels)
    entrants = Field.of(steps, blocks)
    if reason := entrants.unusable():
        return Cscv.unavailable(reason)
    sums = Moments(entrants.sums.count, entrants.sums.total, entrants.sums.squares)
    train, test = Side(halves, sums), Side(1 - halves, sums)
    purged_windows = 0.0
    if purge:
        train = purged_training(steps, entrants, purge)
        if (train.weights @ train.sums.count.min(axis=1)).min() < 2:
            return Cscv.unavailable("positions last so long that purging leaves some splits no training data")
        kept = train.weights.mean(axis=0) @ train.sums.count
        purged_windows = float(np.max(sums.count.sum(axis=0) / 2 - kept))

    winners, ranks = winners_and_ranks(train, test)
    variants = len(entrants.columns)
    logits = np.log(ranks / (variants + 1 - ranks))
    pbo = float(np.mean(logits <= 0))
    trained, fan = train.sharpe_of(winners), test.sharpe_of(winners)
    slope = intercept = None
    if np.ptp(trained) > 1e-9:
        centred = trained - trained.mean()
        slope = float(centred @ fan / (centred @ centred))
        intercept = float(fan.mean() - slope * trained.mean())
    summary = (
        f"The best of {variants:,} variants on one half of the history fell to the worse half of the field "
        f"on the rest in {percent(pbo)} of {len(halves):,} splits; picking at random would in about 50%."
    )
    if np.abs(fan).max() > 0.999 * SHARPE_CAP:
        summary += f" Where a result hardly varied, its Sharpe is capped at {SHARPE_CAP:g} per window."
    return Cscv(
        summary=summary + left_out(entrants.excluded),
        pbo=pbo,
        fan=fan,
        train=trained,
        logits=logits,
        winners=entrants.columns[winners],
        spread=Fan.of(fan, "The variant that was best on one half of the history"),
        loss_probability=float(np.mean(fan < 0)),
        slope=slope,
        intercept=intercept,
        windows=int(entrants.sums.recorded.sum()),
        variants=variants,
        excluded=entrants.excluded,
        purged_windows=purged_windows,
    )
