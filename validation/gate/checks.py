"""The conditions that one variant must meet."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..inputs import as_series, same_length
from ..results import Floats, percent
from ..selection.cscv import cscv
from ..selection.deflated import deflated_sharpe
from ..selection.plateau import PLATEAU_SHARE, plateau
from ..sums import row_edges
from .detector import Detector
from .look import PBO_BLOCKS, Look
from .records import Check, Go, inapplicable, measured, pending
from .steadiness import required_log_odds, spell_days, steady_log_odds

LOG_10 = math.log(10)


@dataclass(frozen=True, eq=False)
class Candidate:
    look: Look
    column: int

    @cached_property
    def returns(self) -> Floats:
        return self.look.results.returns(self.column)

    @cached_property
    def first_row(self) -> int:
        return int(np.isnan(self.returns).argmin())

    @property
    def counted(self) -> slice:
        """The variant's rows since it began, or since the restart."""
        return slice(max(self.first_row, self.look.start_row), None)

    @property
    def last_week(self) -> slice:
        results = self.look.results
        return slice(max(self.first_row, len(results.pnl) - 7 * results.day_rows), None)


Test = Callable[[Candidate], Check]


def odds(log_odds: float) -> str:
    value = math.exp(min(log_odds, 30))
    return "over a billion" if value > 1e9 else f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def eligible(case: Candidate) -> Check:
    allowed = bool(case.look.results.allowed[case.column])
    meaning = "The variant is running." if allowed else "Stopped, retired and shadow variants cannot get GO."
    return Check("eligible", allowed, None, None, meaning, blocking=not allowed)


def loss_bound(case: Candidate) -> Check:
    evidence = case.look.evidence
    worst, breached = evidence.worst_loss[case.column], evidence.breached
    meaning = f"Its worst window lost {worst:.0%} of the limit that the evidence relies on."
    if count := np.count_nonzero(breached):
        meaning += f" Variants that lost more than the limit, and can never get GO: {count:,}."
    elif 0 < worst < 0.25:
        meaning += " A limit nearer to what it really stakes would let evidence grow faster."
    return measured("loss_bound", not breached[case.column], worst, 1, meaning)


def evidence(case: Candidate) -> Check:
    look = case.look
    log_e, threshold = look.log_e(case.column), look.thresholds[case.column]
    meaning = (
        f"A dollar bet on this variant, window after window, now stands at {odds(log_e)}. It must reach "
        f"{odds(threshold)}, which luck gives any variant with a chance of at most "
        f"{look.results.criteria.alpha:.2g}, however often one looks."
    )
    if (temper := look.evidence.temper[case.column]) >= 1.1:
        meaning += f" Results come in streaks, so they count as {temper:.1f} times fewer."
    if look.start_row:
        meaning += f" It had to start again when {look.standing.restart_reason}."
        days_ago = (len(look.results.pnl) - look.start_row) / look.results.day_rows
        meaning += f" That was {days_ago:.1f} days ago, and days, steadiness and latency count from then too."
    return measured("evidence", log_e >= threshold, log_e / LOG_10, threshold / LOG_10, meaning)


def days(case: Candidate) -> Check:
    run, needed = case.look.days(case.column), case.look.results.criteria.min_days
    meaning = f"It has {run:.1f} days of windows that count, and needs {needed:g}."
    return measured("days", run >= needed, run, needed, meaning)


def recent_data(case: Candidate) -> Check:
    running = bool(case.look.running[case.column])
    meaning = f"It has {'a' if running else 'no'} settled window in the last day."
    return Check("recent_data", running, None, None, meaning, blocking=not running)


def coverage(case: Candidate) -> Check:
    results, week = case.look.results, case.returns[case.last_week]
    share = np.count_nonzero(~np.isnan(week)) / (len(week) + results.windows_behind)
    meaning = f"{percent(share)} of its windows in the last week were recorded."
    needed = results.criteria.min_coverage
    return measured("coverage", share >= needed, share, needed, meaning)


def unsettled(case: Candidate) -> Check:
    results = case.look.results
    share, limit = float(results.open_rows[case.last_week].mean()), results.criteria.max_unsettled
    meaning = f"{percent(share)} of the last week's windows await their payout, and count at their worst."
    return measured("unsettled", share <= limit, share, limit, meaning)


def stability(case: Candidate) -> Check:
    results = case.look.results
    found = steady_log_odds(case.returns[case.counted], results.criteria)
    needed = required_log_odds(results.criteria, case.look.evidence.temper)
    meaning = (
        f"A steady edge explains its results {odds(found)} times as well as one that changes sign about "
        f"every {24 * spell_days(results.criteria):.3g} hours and averages zero. It must do so "
        f"{odds(needed)} times as well."
    )
    if found < math.log(1.5):
        meaning = "Its results show no steady profit yet."
    return measured("stability", found >= needed, found / LOG_10, needed / LOG_10, meaning)


def change_detector(case: Candidate) -> Check:
    """Before GO: would a detector started a third or two thirds of the way through be sounding now?"""
    returns = case.returns[case.counted]
    readings: list[tuple[float, float]] = []
    for cut in (len(returns) // 3, 2 * len(returns) // 3):
        detector = Detector.fit(returns[:cut], case.look.results.criteria)
        readings.append((detector.levels(returns[cut:])[-1], detector.alarm_level))
    level, alarm = max(readings, key=lambda reading: reading[0] / reading[1])
    meaning = f"Recent results are {'in line with' if level < alarm else 'clearly worse than'} earlier ones."
    return measured("change_detector", level < alarm, level, alarm, meaning)


def standing_detector(case: Candidate, go: Go) -> Check:
    """After GO, with unsettled positions at their worst."""
    since = case.returns[case.look.results.row_of(go.since_window) :]
    levels = Detector(go.bet, go.alarm_level).levels(since)
    if levels.max() >= go.alarm_level:
        meaning = "The GO is revoked if the positions that await their payout turn out lost."
        return measured("change_detector", False, levels.max(), go.alarm_level, meaning)
    meaning = "This rises as results since the GO fall short of the edge, and revokes it at the threshold."
    return measured("change_detector", True, levels[-1], go.alarm_level, meaning)


def latency(case: Candidate) -> Check:
    results = case.look.results
    needed = results.criteria.min_latency_share
    if results.stressed is None:
        reason = "There are no results at double latency."
        return pending("latency", needed, reason) if results.is_forward else inapplicable("latency", reason)
    stressed = as_series(results.stressed(case.column)) / results.bounds[case.column]
    same_length(pnl=case.returns, stressed=stressed)
    normal, stressed = case.returns[case.counted], stressed[case.counted]
    both = ~np.isnan(normal + stressed)
    if both.sum() < results.criteria.min_coverage * np.count_nonzero(~np.isnan(normal)):
        return pending("latency", needed, "Too few of its windows were also run at double latency.")
    if (profit := normal[both].sum()) <= 0:
        return pending("latency", needed, "It has no profit yet that double latency could take away.")
    kept = stressed[both].sum() / profit
    meaning = f"At double latency it {f'keeps {kept:.0%} of its profit' if kept > 0 else 'makes no profit'}."
    return measured("latency", kept > 0 and kept >= needed, kept, needed, meaning)


def grid_plateau(case: Candidate) -> Check:
    grid = case.look.results.grid
    if grid is None or not len(grid.neighbours(case.column)):
        return inapplicable("plateau", "The variant has no neighbours in a grid of numbers.")
    found = plateau(case.look.sharpes, grid, case.column)
    if found.score is None or found.median is None or found.score <= 0:
        return pending("plateau", PLATEAU_SHARE, found.summary)
    share = found.median / found.score
    return measured("plateau", bool(found.is_plateau), share, PLATEAU_SHARE, found.summary)


def deflated(case: Candidate) -> Check:
    results = case.look.results
    bound, needed = results.bounds[case.column], results.criteria.min_dsr
    found = deflated_sharpe(case.look.steps, results.trials, case.column, case.returns * bound, bound)
    if found.adjusted is None:
        return pending("dsr", needed, found.summary)
    return measured("dsr", found.adjusted >= needed, found.adjusted, needed, found.summary)


def overfitting(case: Candidate) -> Check:
    look, limit = case.look, case.look.results.criteria.max_pbo
    found, scope = look.overfitting, ""
    if case.column in found.excluded and case.first_row:
        # A latecomer is judged on the choice among the variants of its own time.
        found = cscv(look.steps[int(np.searchsorted(row_edges(look.steps), case.first_row)) :], PBO_BLOCKS)
        scope = " This covers only the windows since the variant began."
    if found.pbo is None or found.spread is None:
        return inapplicable("pbo", found.summary + scope)
    if found.pbo > limit and found.spread.p05.per_window > 0:
        meaning = f"Waived, since the ranking hardly matters. {found.spread.summary}{scope}"
        return replace(measured("pbo", True, found.pbo, limit, meaning), waived=True)
    return measured("pbo", found.pbo <= limit, found.pbo, limit, found.summary + scope)


BASIC: tuple[Test, ...] = (loss_bound, evidence, days)
SOUND_DATA: tuple[Test, ...] = (coverage, unsettled)
# Cheapest first, under the names they report.
COSTLY: dict[str, Test] = {
    "stability": stability,
    "change_detector": change_detector,
    "latency": latency,
    "plateau": grid_plateau,
    "dsr": deflated,
    "pbo": overfitting,
}
