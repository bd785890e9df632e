"""Walk-forward: choose a variant from the past alone, trade it for a span, and choose again."""

from dataclasses import dataclass

import numpy as np

from ..inputs import at_least
from ..overlap import Labels, Purge
from ..results import Result
from ..series.sharpe import Sharpe
from ..sums import Moments, Pnl, as_steps, even_edges, recorded_windows, row_edges, sum_between

TRAINING_SPANS = 2  # before the first test, and before every test when rolling
_MIN_SPAN_WINDOWS = 10


@dataclass(frozen=True, kw_only=True)
class Span:
    """One test, on rows `start` up to `stop`. `variant` is None if none could be chosen to trade."""

    start: int
    stop: int
    variant: int | None = None
    train_sharpe: Sharpe | None = None
    test_sharpe: Sharpe | None = None
    pnl: float = 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class WalkForward(Result):
    """`pnl` and `sharpe` are of all tests together.

    `carried_by` is the index of the span without which a profit would be gone, if there is one.
    """

    null = "The variant that did best in the past makes no money afterwards."
    spans: tuple[Span, ...] = ()
    pnl: float | None = None
    sharpe: Sharpe | None = None
    profitable_spans: int | None = None
    carried_by: int | None = None

    @property
    def path(self) -> tuple[int | None, ...]:
        """The column chosen for each span."""
        return tuple(span.variant for span in self.spans)


def _sharpe(moments: Moments, column: int) -> Sharpe | None:
    value = float(moments.sharpe[column])
    return None if np.isnan(value) else Sharpe(per_window=value)


def walk_forward(
    pnl: Pnl, spans: int = 6, anchored: bool = True, labels: Labels | None = None
) -> WalkForward:
    """Test, on each of `spans` stretches, the variant with the best Sharpe before it.

    The recorded windows are cut into `spans` + 2 equal parts. Training is on all earlier parts if `anchored`,
    and otherwise on the last two. A variant may be chosen if it ran for half of the training and for the
    latest part. If `labels` (each row's entry_ms, exit_ms) overlap, training ends before the first position
    that was still open when the test began.
    """
    at_least(2, spans=spans)
    steps = as_steps(pnl)
    purge = Purge.of(steps, labels)
    edges = even_edges(recorded_windows(steps), spans + TRAINING_SPANS, keep_spare=True)
    starts, stops = edges[TRAINING_SPANS:-1], edges[TRAINING_SPANS + 1 :]
    origins = np.full(spans, edges[0]) if anchored else edges[:spans]
    ends = starts.copy()
    if purge:
        for span in range(spans):
            tainted = purge.tainted_by(starts[span], stops[span])[origins[span] : starts[span]]
            ends[span] = origins[span] + np.append(tainted, True).argmax()
    cuts = np.union1d(edges, ends)
    pieces = sum_between(steps, cuts)

    def between(start: int, stop: int) -> Moments:
        return pieces[np.searchsorted(cuts, start) : np.searchsorted(cuts, stop)].moments

    if sum_between(pieces, np.searchsorted(cuts, edges)).recorded.min() < _MIN_SPAN_WINDOWS:
        return WalkForward.unavailable(
            f"there are too few windows to fill {len(edges) - 1} spans with {_MIN_SPAN_WINDOWS} or more each"
        )
    rows = row_edges(steps).tolist()
    results: list[Span] = []
    traded = Moments(*np.zeros((3, 1)))
    for span in range(spans):
        start, stop = int(starts[span]), int(stops[span])
        train, test = between(origins[span], ends[span]), between(start, stop)
        running = between(edges[span + TRAINING_SPANS - 1], start).count > 0
        candidates = running & ~np.isnan(train.sharpe)
        if not candidates.any():
            results.append(Span(start=rows[start], stop=rows[stop]))
            continue
        candidates &= train.count >= train.count[candidates].max() / 2
        variant = int(np.where(candidates, train.sharpe, -np.inf).argmax())
        traded += Moments(test.count[[variant]], test.total[[variant]], test.squares[[variant]])
        results.append(
            Span(
                start=rows[start],
                stop=rows[stop],
                variant=variant,
                train_sharpe=_sharpe(train, variant),
                test_sharpe=_sharpe(test, variant),
                pnl=float(test.total[variant]),
            )
        )
    if not traded.count.any():
        return WalkForward.unavailable("no variant with varying results in training went on to be tested")
    return _conclude(tuple(results), _sharpe(traded, 0), "all the past" if anchored else "the recent past")


def _conclude(spans: tuple[Span, ...], sharpe: Sharpe | None, trained_on: str) -> WalkForward:
    profits = np.array([span.pnl for span in spans])
    total, profitable = float(profits.sum()), int(np.count_nonzero(profits > 0))
    carried_by = int(profits.argmax()) if 0 < total <= profits.max() else None
    chosen = len({span.variant for span in spans} - {None})
    summary = (
        f"Always trading the variant that was best over {trained_on} would have made {total:+,.2f}, with a "
        f"profit in {profitable} of {len(spans)} spans, using "
        f"{'the same variant throughout' if chosen == 1 else f'{chosen} different variants'}."
    )
    if carried_by is not None:
        summary += f" Span {carried_by + 1} carries the whole: without it there is no profit."
    return WalkForward(
        summary=summary,
        spans=spans,
        pnl=total,
        sharpe=sharpe,
        profitable_spans=profitable,
        carried_by=carried_by,
    )
