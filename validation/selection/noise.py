"""What luck alone does among variants that move together as these do."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, gammaln

from ..inputs import at_least
from ..results import Result, percent
from ..series.sharpe import expected_maximum
from ..sums import BlockSums, Pnl, as_steps, coarsen
from .splits import Field, training_halves

CORRELATION_BLOCKS = 256
_MIN_BLOCKS = 16  # fewer say too little about correlation
_MAXIMUM_DRAWS = 512
_SAMPLED_SPLITS = 256  # adds 3% to the width of the PBO's range


def _loadings(sums: BlockSums) -> NDArray[np.float32]:
    """Unit columns, such that normal noise times them is correlated as the variants are; zero if flat."""
    deviations = sums.deviations()
    norms = np.sqrt(np.einsum("ij,ij->j", deviations, deviations))
    varies = norms > 1e-6 * np.sqrt(sums.moments.squares)
    return (deviations / np.where(varies, norms, np.inf)).astype(np.float32)


@lru_cache(maxsize=1)
def _fixed_noise() -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((_MAXIMUM_DRAWS, CORRELATION_BLOCKS), np.float32)


@lru_cache(maxsize=256)
def _independent_maximum(variants: int, blocks: int) -> float:
    """The mean maximum of independent variants, given the chance correlation of so few blocks."""
    shape = (blocks - 2) / 2
    levels = ((np.arange(256) + 0.5) / 256) ** (1 / variants)
    cosine = float(np.mean(2 * betaincinv(shape, shape, levels) - 1))
    return cosine * math.sqrt(2) * math.exp(gammaln(blocks / 2) - gammaln((blocks - 1) / 2))


def effective_trials(pnl: Pnl) -> float:
    """How many independent variants would give as lucky a best one as these correlated ones do.

    Duplicates count once, and a variant that never traded not at all.
    """
    return effective_trials_of(coarsen(as_steps(pnl), CORRELATION_BLOCKS))


def effective_trials_of(sums: BlockSums) -> float:
    traded = int(np.count_nonzero(sums.moments.squares))
    loadings = _loadings(sums)
    loadings = loadings[:, loadings.any(axis=0)]
    variants = loadings.shape[1]
    if variants < 2 or len(sums) < _MIN_BLOCKS:
        return float(max(traded, 1))
    draws = _fixed_noise()[:, : len(sums)] @ loadings
    maximum = float(np.ptp(draws, axis=1).mean()) / 2  # the minimum is as good a draw as the maximum
    target = expected_maximum(variants) * maximum / _independent_maximum(variants, len(sums))
    counts = [variants ** (step / 64) for step in range(65)]
    independent = float(np.interp(target, [expected_maximum(count) for count in counts], counts))
    return independent + traded - variants


@dataclass(frozen=True, kw_only=True, eq=False)
class PboNoise(Result):
    """The 5th, 50th and 95th percentile of PBO when no variant is better than another."""

    null = "All variants are equally good, and are correlated as in the data."
    low: float | None = None
    median: float | None = None
    high: float | None = None


def pbo_noise(pnl: Pnl, blocks: int = 16, draws: int = 200, seed: int = 0) -> PboNoise:
    """The range of PBO over edgeless histories with as many variants and blocks, and the same correlation."""
    at_least(20, draws=draws)
    halves, steps = training_halves(blocks), as_steps(pnl)
    entrants = Field.of(steps, blocks)
    if reason := entrants.unusable():
        return PboNoise.unavailable(reason)
    shared = steps[entrants.edges[0] : entrants.edges[-1]]
    loadings = _loadings(coarsen(shared, 2 * CORRELATION_BLOCKS).columns(entrants.columns))
    rng = np.random.default_rng(seed)
    if len(halves) > _SAMPLED_SPLITS:
        halves = halves[rng.choice(len(halves), _SAMPLED_SPLITS, replace=False)]
    train, test = halves.astype(np.float32), (1 - halves).astype(np.float32)
    noise = rng.standard_normal((draws * blocks, len(loadings)), np.float32) @ loadings
    pbos = np.empty(draws)
    for draw, totals in enumerate(noise.reshape(draws, blocks, -1)):
        tested = test @ totals
        own = tested[np.arange(len(tested)), (train @ totals).argmax(axis=1)]
        pbos[draw] = np.mean(np.sign(own[:, None] - tested).sum(axis=1) <= 0)
    low, median, high = np.quantile(pbos, [0.05, 0.5, 0.95]).tolist()
    summary = (
        f"If no variant were better than another, luck alone would put the PBO between {percent(low)} and "
        f"{percent(high)} nine times in ten, so a PBO in that range shows nothing."
    )
    return PboNoise(summary=summary, low=low, median=median, high=high)
