"""The splits of CSCV: which variants and windows take part, and who wins and ranks where in each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np

from ..overlap import Purge
from ..results import Floats, Ints
from ..sums import BlockSums, Moments, Steps, even_edges, lifetimes, recorded_windows, sum_between

MAX_BLOCKS = 20  # 184,756 splits
SHARPE_CAP = 10.0  # per window; stands for the infinite Sharpe of a half whose result never varied
_CHUNK_CELLS = 1 << 16


@lru_cache(maxsize=4)
def training_halves(blocks: int) -> Floats:
    """Splits x blocks, 1 where a block trains. The order is lexicographic: reversed, the halves swap."""
    if blocks % 2 or not 2 <= blocks <= MAX_BLOCKS:
        raise ValueError(f"blocks must be an even number from 2 to {MAX_BLOCKS}, not {blocks}.")
    chosen = np.array(list(combinations(range(blocks), blocks // 2)))
    halves = np.zeros((len(chosen), blocks))
    np.put_along_axis(halves, chosen, 1.0, axis=1)
    return halves


@dataclass(frozen=True, eq=False)
class Field:
    """The variants that can be ranked against each other, and their sums over the time they share."""

    edges: Ints
    columns: Ints
    sums: BlockSums
    excluded: dict[int, str]

    @staticmethod
    def of(steps: Steps, blocks: int) -> "Field":
        recorded = recorded_windows(steps)
        first, end = lifetimes(steps)
        idle: dict[int, str] = {}
        if len(set(zip(first.tolist(), end.tolist(), strict=True))) > 1:  # those must not decide the span
            idle = sum_between(steps, np.array([0, len(steps)])).moments.without_sharpe()
        start, stop = _fullest_span(np.delete(first, list(idle)), np.delete(end, list(idle)), recorded)
        edges = start + even_edges(recorded[start:stop], blocks, keep_spare=False)
        sums = sum_between(steps, edges)
        thinnest_half = np.sort(sums.count, axis=0)[: blocks // 2].sum(axis=0)
        absent = np.flatnonzero((first > start) | (end < stop) | (thinnest_half < 2)).tolist()
        excluded = sums.moments.without_sharpe() | dict.fromkeys(absent, "ran for only part of the time")
        excluded |= idle
        columns = np.delete(np.arange(len(first)), list(excluded))
        return Field(edges, columns, sums.columns(columns), excluded)

    def unusable(self) -> str | None:
        blocks, windows = len(self.sums), int(self.sums.recorded.sum())
        if self.sums.recorded.min() < 2:
            return f"there are too few windows to fill {blocks} blocks with 2 or more each"
        if len(self.columns) < 2:
            return (
                "it takes two variants that traded side by side, with results that vary, and these "
                f"{windows:,} windows have {len(self.columns)}"
            )
        scale = self.sums.moments.squares  # a variant that only stakes more is the same variant
        shapes = np.concatenate([self.sums.total / np.sqrt(scale), self.sums.squares / scale])
        if np.ptp(shapes, axis=1).max() < 1e-6:
            return "all variants have the same results but for their stake, so there is nothing to choose"
        return None


def _fullest_span(first: Ints, end: Ints, recorded: Ints) -> tuple[int, int]:
    """The stretch with the most results, counting only variants that ran throughout it, two at least."""
    before = np.append(0, np.cumsum(recorded))
    best_cells, best = 0, (0, len(recorded))
    for start in np.unique(first).tolist():
        stops = np.sort(end[first <= start])[::-1][1:]
        cells = (before[stops] - before[start]) * np.arange(2, len(stops) + 2)
        if len(cells) and cells.max() > best_cells:
            best_cells, best = cells.max(), (start, int(stops[cells.argmax()]))
    return best


@dataclass(frozen=True, eq=False)
class Side:
    """The training or the test side of every split, as splits x pieces weights on pieces x variants sums."""

    weights: Floats
    sums: Moments

    def sharpe_of(self, variants: Ints) -> Floats:
        """The Sharpe of one given variant in each split."""
        tables = (table.T[variants] for table in vars(self.sums).values())
        return _capped_sharpe(Moments(*(np.einsum("ij,ij->i", self.weights, table) for table in tables)))


def _capped_sharpe(moments: Moments) -> Floats:
    """0 for a half without a trade."""
    sd = np.fmax(moments.sd, np.abs(moments.mean) / SHARPE_CAP)
    return moments.mean / np.where(sd > 0, sd, 1.0)


def purged_training(steps: Steps, field: Field, purge: Purge) -> Side:
    """Cut the blocks into pieces that the same test blocks taint, each dropped when one of those tests."""
    edges, halves = field.edges, training_halves(len(field.sums))
    needs = np.zeros(len(steps), np.int64)  # as bits, the blocks that must train for a step to train
    for block, (start, stop) in enumerate(pairwise(edges.tolist())):
        needs[start:stop] |= 1 << block
        needs[purge.tainted_by(start, stop)] |= 1 << block
    cuts = np.union1d(edges, edges[0] + 1 + np.flatnonzero(np.diff(needs[edges[0] : edges[-1]])))
    runs = sum_between(steps, cuts).columns(field.columns)
    kinds, kind = np.unique(needs[cuts[:-1]], return_inverse=True)
    member = (kind == np.arange(len(kinds))[:, None]).astype(np.float64)
    training: Ints = np.dot(halves.astype(np.int64), [1 << block for block in range(halves.shape[1])])
    weights = (training[:, None] & kinds == kinds).astype(np.float64)
    return Side(weights, Moments(member @ runs.count, member @ runs.total, member @ runs.squares))


def _scorer(side: Side) -> Callable[[slice], Floats]:
    """A function that gives, for a chunk of splits, numbers that order the variants as their Sharpe does."""
    from ..kernels import to_signed_square

    count, totals, squares = (np.ascontiguousarray(table) for table in vars(side.sums).values())
    equal_counts = bool((count == count[:, :1]).all())

    def score(splits: slice) -> Floats:
        weights = side.weights[splits]
        total = weights @ totals
        if not equal_counts:
            return _capped_sharpe(Moments(weights @ count, total, weights @ squares))
        # Over equally many windows the Sharpe rises with total / sqrt(squares), which is far cheaper.
        to_signed_square(total, weights @ squares)
        return total

    return score


def winners_and_ranks(train: Side, test: Side) -> tuple[Ints, Floats]:
    """The training winner of each split, and its rank in the test."""
    from ..kernels import rank_of

    splits = len(train.weights)
    winners, ranks = np.empty(splits, np.int64), np.empty(splits)
    score_train, score_test = _scorer(train), _scorer(test)
    # With nothing purged, a split's test is its mirror's training: one pair of scores serves both.
    mirrored = train.sums is test.sums
    needed = splits // 2 if mirrored else splits
    step = max(1, _CHUNK_CELLS // train.sums.total.shape[1])
    for start in range(0, needed, step):
        chunk = slice(start, min(start + step, needed))
        trained, tested = score_train(chunk), score_test(chunk)
        winners[chunk] = trained.argmax(axis=1)
        ranks[chunk] = rank_of(tested, winners[chunk])
        if mirrored:
            winners[::-1][chunk] = mirror_winners = tested.argmax(axis=1)
            ranks[::-1][chunk] = rank_of(trained, mirror_winners)
    return winners, ranks
