"""The deflated Sharpe: confidence in a variant once the luck of picking it from many is charged."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import as_series, at_least, check_variant
from ..results import Result, percent
from ..series.serial import MIN_WINDOWS, unusable
from ..series.sharpe import Sharpe, luck_hurdle
from ..series.track_record import NO_LOSS, Sample, has_lost
from ..sums import BlockSums, Pnl, as_steps, coarsen
from .noise import CORRELATION_BLOCKS, effective_trials_of


@dataclass(frozen=True, kw_only=True, eq=False)
class DeflatedSharpe(Result):
    """`textbook` and `adjusted` are the confidence, 0 to 1, that the Sharpe is above their hurdle."""

    null = "No trial has an edge, and this variant is the luckiest of them."
    variant: int | None = None
    sharpe: Sharpe | None = None
    trials: int | None = None
    hurdle: Sharpe | None = None
    textbook: float | None = None
    effective_trials: float | None = None
    inflation: float | None = None
    adjusted_hurdle: Sharpe | None = None
    adjusted: float | None = None


def deflated_sharpe(
    pnl: Pnl,
    trials: int | None = None,
    variant: int | None = None,
    returns: ArrayLike | None = None,
    max_loss: float | None = None,
) -> DeflatedSharpe:
    """Deflated Sharpe (Bailey and Lopez de Prado, 2014) of one column, by default that with the best Sharpe.

    `trials` counts every variant ever tried, and is never taken as fewer than the columns. The textbook
    hurdle grows with the spread of Sharpe across columns, be that luck or real difference. The adjusted one
    uses the spread of noise, widened by serial correlation, and the effective trials; trials outside the
    matrix count as independent. With `BlockSums`, pass the variant's column as `returns`.

    A variant that has never lost gets no adjusted figure, unless `max_loss` gives a loss to add to its
    record.
    """
    steps = as_steps(pnl)
    sums = coarsen(steps, CORRELATION_BLOCKS)
    sharpes = sums.moments.sharpe
    check_variant(variant, len(sharpes))
    at_least(0, trials=trials or 0, max_loss=max_loss or 0)
    variant = sums.moments.best if variant is None else variant
    if variant is None:
        return DeflatedSharpe.unavailable("no variant has results that vary yet")
    if returns is None:
        if isinstance(steps, BlockSums):
            raise ValueError("Block sums hold no skewness. Pass the variant's own results as returns.")
        returns = steps[:, variant]
    series = as_series(returns)
    seen = series[~np.isnan(series)]
    awaits_a_loss = max_loss and len(seen) >= MIN_WINDOWS and seen.any() and not has_lost(series)
    if (reason := unusable(series)) and not awaits_a_loss:
        return DeflatedSharpe.unavailable(reason)

    trials = max(trials or 0, len(sharpes))
    effective = effective_trials_of(sums) + trials - len(sharpes)
    sharpe = hurdle = textbook = inflation = adjusted_hurdle = adjusted = None
    sample = None
    if not reason:
        sample = Sample.of(series)
        # The Sharpe of a much shorter run scatters more, and says nothing of this one's luck.
        known = sharpes[~np.isnan(sharpes) & (2 * sums.moments.count >= sample.windows)]
        # One Sharpe, or copies of it, shows no spread; that of noise is all there is to go by.
        spread = float(known.std(ddof=1)) if len(known) > 1 and np.ptp(known) > 1e-9 else sample.windows**-0.5
        sharpe, hurdle = sample.sharpe, luck_hurdle(trials, Sharpe(per_window=spread))
        textbook = sample.confidence(hurdle)
    if not has_lost(series):
        sample = Sample.of(np.append(series, -max_loss)) if max_loss else None
    if sample:
        inflation = sample.inflation
        adjusted_hurdle = luck_hurdle(effective, Sharpe(per_window=sample.noise_error))
        adjusted = sample.cautious_confidence(adjusted_hurdle.per_window)
        summary = (
            f"Among {trials:,} trials (about {effective:,.0f} independent), luck alone would give the best a "
            f"Sharpe of {adjusted_hurdle}."
            if trials > 1
            else "With one trial, nothing is charged for a search."
        ) + (
            f" This variant has a Sharpe of {sample.sharpe}"
            f"{'' if has_lost(series) else ' with one worst loss added, having met none'}, so confidence "
            f"that it beats luck is {percent(adjusted)}."
        )
    else:
        reason = NO_LOSS
        summary = f"Confidence that this variant beats luck cannot be judged: {NO_LOSS}."
    if textbook is not None:
        summary += f" The textbook formula says {percent(textbook)}."
    return DeflatedSharpe(
        summary=summary,
        reason=reason,
        variant=variant,
        sharpe=sharpe,
        trials=trials,
        hurdle=hurdle,
        textbook=textbook,
        effective_trials=effective,
        inflation=inflation,
        adjusted_hurdle=adjusted_hurdle,
        adjusted=adjusted,
    )
