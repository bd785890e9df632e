"""Watch one simulated study as a user would, a look every six hours, with the gate and the textbook rule."""

from dataclasses import dataclass

import numpy as np

from papergate.validation import BlockSums, Grid, Sharpe, cscv, luck_hurdle, probabilistic_sharpe
from papergate.validation.gate import Criteria, Evidence, Results, decide
from papergate.validation.sums import Moments
from support.gate_worlds import DAY, SIGNALS

LOOK = DAY // 4
ALPHA = Criteria().alpha
GRID = Grid.of(
    [{"signal": f"s{s}", "a": a, "b": b} for s in range(SIGNALS) for a in range(4) for b in range(5)]
)


@dataclass
class Run:
    """The day of the first look with each outcome, or None."""

    go: float | None = None
    no_go: float | None = None
    revoked: float | None = None
    named_an_edge: bool = False
    held_at_end: bool = False


def watch(world, until=None):
    """Run the service's gate, up to the outcome named by `until`.

    Double latency changes nothing here, and a world without an edge has no grid: checks that could only
    hide a false GO are given no help.
    """
    run, standing, evidence = Run(), None, Evidence.start([])
    for rows in range(LOOK, len(world.pnl) + 1, LOOK):
        width = world.pnl.shape[1] if world.registered is None else world.registered[rows - 1]
        pnl = world.pnl[:rows, :width]
        if added := width - len(evidence.max_loss):
            evidence = evidence.with_new_variants(np.ones(added))
        evidence = evidence.extend(pnl[evidence.rows :])
        weights = np.full(width, 1 / width) if world.weights is None else world.weights[:width]
        # To save time, skip most looks that cannot give a first GO. A later look finds the same revocation.
        if run.go:
            skip = rows % (LOOK if until else DAY)
        else:
            skip = rows % (DAY if until == "no_go" else 5 * DAY) and np.all(
                evidence.raw_log_e < -np.log(ALPHA * weights)
            )
        if skip:
            continue
        results = Results(
            pnl=pnl,
            max_loss=1.0,
            source="forward",
            weights=weights,
            grid=GRID if world.has_edge.any() else None,
            stressed=pnl.T.__getitem__,
        )
        judgement = decide(results, standing, evidence, full=False)
        standing, run.held_at_end = judgement.standing, judgement.go
        if judgement.go and not run.go:
            run.go, run.named_an_edge = rows / DAY, bool(world.has_edge[judgement.variant])
        if judgement.verdict == "NO_GO" and not run.no_go:
            run.no_go = rows / DAY
        if judgement.revoked and not run.revoked:
            run.revoked = rows / DAY
        if until and getattr(run, until):
            break
    return run


def textbook_day(world):
    """The first day on which the best variant's deflated Sharpe is above 0.95 and PBO below 0.35."""
    sums = BlockSums.of(world.pnl, LOOK)
    so_far = Moments(*(table.cumsum(axis=0) for table in (sums.count, sums.total, sums.squares)))
    for look, sharpes in enumerate(so_far.sharpe, start=1):
        known = sharpes[~np.isnan(sharpes)]
        if not len(known):
            continue
        hurdle = luck_hurdle(len(known), Sharpe(per_window=known.std(ddof=1) if len(known) > 1 else 0.0))
        if known.max() <= hurdle.per_window:
            continue
        best = world.pnl[: look * LOOK, np.nanargmax(sharpes)].astype(float)
        best = best[~np.isnan(best)]
        scores = (best - best.mean()) / best.std()
        shape = np.mean(scores * scores * scores), np.mean((scores * scores) ** 2)
        if probabilistic_sharpe(Sharpe(per_window=known.max()), len(best), *shape, hurdle) > 0.95:
            # From twelve days on, cuts between looks are near enough, and far quicker.
            pbo = cscv(sums[:look] if look >= 48 else world.pnl[: look * LOOK], blocks=12).pbo
            if pbo is None or pbo < 0.35:
                return look * LOOK / DAY
    return None


def forward(pnl, **changes):
    """Sound forward results that double latency does not touch."""
    return Results(
        **{"pnl": pnl, "max_loss": 1.0, "source": "forward", "stressed": pnl.T.__getitem__} | changes
    )


def blocking(judgement):
    return {check.name for check in judgement.checks if check.blocking}
