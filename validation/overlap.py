"""Whether positions were open at the same time, so that training data could leak into a test.

A label runs from a position's first fill to its last exit or its window's end. Labels that only touch do not
overlap.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .inputs import as_series, same_length
from .results import Bools, Floats, Result
from .sums import Steps, row_edges

Labels = tuple[ArrayLike, ArrayLike]


def _times(entry_ms: ArrayLike, exit_ms: ArrayLike) -> tuple[Floats, Floats]:
    entries, exits = as_series(entry_ms), as_series(exit_ms)
    same_length(entry_ms=entries, exit_ms=exits)
    wrong = (exits < entries) | (np.isnan(entries) != np.isnan(exits))
    if wrong.any():
        raise ValueError(f"Label {wrong.argmax()} needs both an entry and an exit, the exit not the earlier.")
    return entries, exits


def _overlapping(entries: Floats, exits: Floats) -> Bools:
    """Which labels share time with another."""
    order = np.lexsort((exits, entries))
    entries, exits = entries[order], exits[order]
    shared = np.zeros(len(order), bool)
    shared[order[1:]] = entries[1:] < np.fmax.accumulate(exits)[:-1]
    shared[order[:-1]] |= exits[:-1] > entries[1:]
    return shared


@dataclass(frozen=True, kw_only=True, eq=False)
class Overlap(Result):
    """`count` of the `labels` share time with another window's. If `purged`, purge and embargo apply."""

    null = "No two windows' positions were open at the same time."
    labels: int = 0
    count: int = 0
    purged: bool = False
    embargo_ms: float = 0.0


def label_overlap(entry_ms: ArrayLike, exit_ms: ArrayLike) -> Overlap:
    """Overlap between windows, from each one's earliest entry and latest exit (NaN if it has no position).

    The embargo is the median length of the labels that overlap.

    >>> label_overlap([1_000, 301_000], [300_000, 600_000]).purged
    False
    """
    entries, exits = _times(entry_ms, exit_ms)
    labels = int(np.count_nonzero(~np.isnan(entries)))
    shared = _overlapping(entries, exits)
    if not shared.any():
        summary = (
            f"Purge and embargo were skipped: none of the {labels:,} windows with a position overlaps "
            "another, so no training window can leak into a test."
        )
        return Overlap(summary=summary, labels=labels)
    count, embargo_ms = int(shared.sum()), float(np.median((exits - entries)[shared]))
    summary = (
        f"{count:,} of {labels:,} windows held a position while another did, so training windows that "
        f"overlap a test are purged, as are those entered within {embargo_ms / 1000:,.0f} s after it."
    )
    return Overlap(summary=summary, labels=labels, count=count, purged=True, embargo_ms=embargo_ms)


@dataclass(frozen=True, kw_only=True, eq=False)
class OverlapWithin(Result):
    """`count` of the `positions` were open together with another of the same variant and window."""

    null = "A variant holds one position at a time in a window."
    positions: int = 0
    count: int = 0


def overlap_within(
    window: ArrayLike, variant: ArrayLike, entry_ms: ArrayLike, exit_ms: ArrayLike
) -> OverlapWithin:
    """Overlap inside a window, from one entry per position. `window` and `variant` are any identifiers."""
    entries, exits = _times(entry_ms, exit_ms)
    windows, variants = np.asarray(window), np.asarray(variant)
    same_length(window=windows, variant=variants, entry_ms=entries)
    order = np.lexsort((variants, windows))
    windows, variants = windows[order], variants[order]
    as_before = np.zeros(len(order) + 1, bool)
    as_before[1:-1] = (windows[1:] == windows[:-1]) & (variants[1:] == variants[:-1])
    accompanied = (as_before[:-1] | as_before[1:]) & ~np.isnan(entries[order])
    # Give each variant's window a stretch of time of its own, then look for overlap as usual.
    times = np.stack([entries, exits])[:, order[accompanied]]
    ranks = np.unique(times, return_inverse=True)[1].reshape(times.shape)
    apart = (ranks + np.cumsum(~as_before[:-1])[accompanied] * times.size).astype(np.float64)
    count = int(_overlapping(apart[0], apart[1]).sum())
    summary = (
        f"{count:,} of {len(order):,} positions overlap another in the same window. They share one outcome, "
        "so each window counts once, as their sum."
        if count
        else f"None of the {len(order):,} positions overlaps another of its variant in the same window."
    )
    return OverlapWithin(summary=summary, positions=len(order), count=count)


@dataclass(frozen=True, eq=False)
class Purge:
    """When each step of a matrix held positions, to find the training steps that a test contaminates."""

    entries: Floats
    exits: Floats
    embargo_ms: float

    @staticmethod
    def of(steps: Steps, labels: Labels | None) -> "Purge | None":
        """None unless the labels overlap."""
        if labels is None:
            return None
        entries, exits = _times(*labels)
        edges = row_edges(steps)
        if len(entries) != edges[-1]:
            raise ValueError(f"labels needs a time for each of the {edges[-1]} rows, not {len(entries)}.")
        overlap = label_overlap(entries, exits)
        if not overlap.purged:
            return None
        starts = edges[:-1]
        return Purge(np.fmin.reduceat(entries, starts), np.fmax.reduceat(exits, starts), overlap.embargo_ms)

    def tainted_by(self, start: int, stop: int) -> Bools:
        """The steps that overlap a test on steps `start` to `stop`, or fall in the embargo after it."""
        opens = np.fmin.reduce(self.entries[start:stop], initial=np.inf)
        closes = np.fmax.reduce(self.exits[start:stop], initial=-np.inf)
        return (self.exits > opens) & (self.entries < closes + self.embargo_ms)
