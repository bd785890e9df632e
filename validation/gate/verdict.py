"""The gate: from a study's results to GO, NOT_YET or NO_GO."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import as_matrix
from . import checks, wording
from .checks import Candidate
from .criteria import Criteria
from .detector import Detector
from .evidence import Evidence
from .look import Look
from .records import Check, Go, Judgement, Standing, inapplicable, measured, pending
from .results import Results
from .revocation import review

# Of the variants whose evidence passes, this many are put through the other checks.
_MAX_CANDIDATES = 10
_NEED_MORE_THAN_A_MATRIX = frozenset({"eligible", "coverage", "unsettled", "latency", "plateau", "source"})
# Once given, a GO does not hang on the entry checks, whose figures wander. These can suspend it.
_SUSPENDING = frozenset({"recent_data", "coverage", "unsettled", "change_detector"})


def decide(
    results: Results, standing: Standing | None = None, evidence: Evidence | None = None, *, full: bool = True
) -> Judgement:
    """Judge a study at one look.

    `standing` is the last judgement's. `evidence` may cover any first rows that will not be revised, which
    are then not read again. Without `full`, a costly check runs only when all before it have passed; the
    verdict and the variant are the same.
    """
    return _decide(results, standing, _caught_up(results, evidence), full, frozenset())


def judge(
    pnl: ArrayLike,
    max_loss: ArrayLike,
    criteria: Criteria | None = None,
    standing: Standing | None = None,
    evidence: Evidence | None = None,
    *,
    full: bool = False,
) -> Judgement:
    """The gate on a bare matrix, with equal weights and without the checks that need more than a matrix.

    `pnl` is windows x variants, in time order and after fees, with NaN where a variant was not running. The
    caller vouches that the variants and `max_loss`, the most that one can lose in a window, were fixed before
    the first row. `.variant` is a DataFrame's column label, or else the column's number.

    >>> wins = np.random.default_rng(0).random((6000, 3)) < [0.5, 0.56, 0.5]
    >>> judgement = judge(np.where(wins, 10.0, -10.0), max_loss=10)
    >>> judgement.go, judgement.variant
    (True, 1)
    """
    labels: Any = getattr(pnl, "columns", None)
    results = Results(
        pnl=as_matrix(pnl),
        max_loss=np.asarray(max_loss, np.float64),
        source="forward",
        criteria=criteria or Criteria(),
        variants=None if labels is None else list(labels),
    )
    evidence = _caught_up(results, evidence)
    if evidence.breached.any():
        column = int(evidence.worst_loss.argmax())
        bound = results.bounds[column]
        raise ValueError(
            f"Variant {results.names[column]} lost {evidence.worst_loss[column] * bound:.7g} in one window, "
            f"more than max_loss of {bound:.7g}. Pass the most that a window can lose, fees included."
        )
    return _decide(results, standing, evidence, full, _NEED_MORE_THAN_A_MATRIX)


def _caught_up(results: Results, evidence: Evidence | None) -> Evidence:
    evidence = evidence or Evidence.start(results.bounds)
    if evidence.rows > len(results.pnl) or not np.array_equal(evidence.max_loss, results.bounds):
        raise ValueError("The evidence is for other windows, variants or loss limits than the results.")
    return evidence if evidence.rows == len(results.pnl) else evidence.extend(results.pnl[evidence.rows :])


def _decide(
    results: Results, standing: Standing | None, evidence: Evidence, full: bool, omitted: frozenset[str]
) -> Judgement:
    standing, revoked = standing or Standing(), None
    if results.is_forward:
        standing, revoked = review(results, evidence, standing)
    look = Look(results, evidence, standing if results.is_forward else Standing())
    if look.standing.go:
        return _held(look, look.standing.go, full, omitted)
    judgement = _fresh(look, full, omitted)
    if revoked and not judgement.go:
        judgement = replace(judgement, headline=f"GO revoked: {revoked}, so the evidence starts again.")
    return replace(
        judgement, revoked=revoked, standing=judgement.standing if results.is_forward else standing
    )


def _examine(case: Candidate, full: bool, omitted: frozenset[str], go: Go | None = None) -> list[Check]:
    results = case.look.results
    tests = [checks.eligible, *checks.BASIC]
    if results.is_forward:
        tests += [checks.recent_data, *checks.SOUND_DATA]
    found = [test(case) for test in tests if test.__name__ not in omitted]
    for name, test in checks.COSTLY.items():
        if go and name == "change_detector":
            found.append(checks.standing_detector(case, go))
        elif name not in omitted:
            wanted = full or not (go or _blocked(found))
            found.append(test(case) if wanted else pending(name, None, "Not needed for this verdict."))
    return found


def _blocked(found: list[Check]) -> bool:
    return any(check.blocking for check in found)


def _source(results: Results, omitted: frozenset[str]) -> list[Check]:
    meaning = f"These results come from {wording.SOURCES[results.source]}."
    if not results.is_forward:
        meaning += " Only forward paper windows can earn GO."
    check = Check("source", results.is_forward, None, None, meaning, blocking=not results.is_forward)
    return [] if "source" in omitted else [check]


def _held(look: Look, go: Go, full: bool, omitted: frozenset[str]) -> Judgement:
    case = Candidate(look, look.results.names.index(go.variant))
    found = [
        replace(check, blocking=check.blocking and check.name in _SUSPENDING)
        for check in _examine(case, full, omitted, go)
    ]
    all_checks = (*found, *_source(look.results, omitted))
    if _blocked(found):
        lack = wording.lack([check for check in found if check.blocking])
        headline = f"GO suspended: variant {go.variant} {lack}."
        return Judgement("NOT_YET", go.variant, headline, 0.99, None, all_checks, look.standing)
    return _go(go, all_checks, look.standing)


def _go(go: Go, found: tuple[Check, ...], standing: Standing) -> Judgement:
    place = " in the sandbox only" if go.source == "sandbox" else ""
    headline = f"GO{place}: variant {go.variant} has shown a steady edge that luck does not explain."
    return Judgement("GO", go.variant, headline, 1.0, 0.0, found, replace(standing, go=go))


def _fresh(look: Look, full: bool, omitted: frozenset[str]) -> Judgement:
    results, standing = look.results, look.standing
    if not look.ranking:
        found = (pending("evidence", None, "No variant has traded yet."), *_source(results, omitted))
        return Judgement("NOT_YET", None, "Not yet: no variant has traded.", 0.0, None, found, standing)

    case, passed = _best_candidate(look, omitted)
    found = _examine(case, full, omitted) if passed is None else passed
    name, hope = results.names[case.column], _room_for_an_edge(look)
    all_checks = (*found, hope, *_source(results, omitted))
    if hope.passed is False:
        headline = "No go: even at best, no variant has an edge as large as the study asks for."
        return Judgement("NO_GO", name, headline, 0.0, None, all_checks, standing)
    if passed is not None and results.is_forward:
        detector = Detector.fit(results.settled(case.returns)[case.counted], results.criteria)
        go = Go(
            name,
            results.source,
            results.end_window,
            detector.bet,
            detector.alarm_level,
            standing.restart_window,
        )
        return _go(go, all_checks, standing)
    if passed is not None:
        headline = (
            f"Paper-trade it: variant {name} passes on {wording.SOURCES[results.source]}, "
            "but only forward paper windows can earn GO."
        )
        return Judgement("NOT_YET", name, headline, 0.99, None, all_checks, standing, recommend_paper=True)
    # More of the same results would never earn GO unless they are forward.
    days = wording.days_remaining(case, found) if results.is_forward else None
    place = "" if results.is_forward else f" on {wording.SOURCES[results.source]}"
    headline = f"Not yet: the leader{place}, variant {name}, {wording.lack(found)}{wording.wait(days)}."
    return Judgement("NOT_YET", name, headline, wording.progress(found), days, all_checks, standing)


def _best_candidate(look: Look, omitted: frozenset[str]) -> tuple[Candidate, list[Check] | None]:
    """The strongest variant that passes everything, with its checks, or else the leader."""
    for column in look.ranking[:_MAX_CANDIDATES]:
        if look.log_e(column) < look.thresholds[column]:
            break
        case = Candidate(look, column)
        if not _blocked(found := _examine(case, False, omitted)):
            return case, found
    return Candidate(look, look.ranking[0]), None


def _room_for_an_edge(look: Look) -> Check:
    """Fails, which is NO_GO, when every variant's upper bound is under `min_edge`.

    That is wrong only if the best variant's own bound is wrong, so alpha is not shared out here.
    """
    results, evidence, criteria = look.results, look.evidence, look.results.criteria
    bounds = evidence.edge_upper_bound(criteria.alpha)
    idle = (evidence.trades == 0) & (evidence.windows >= criteria.min_days * criteria.windows_per_day)
    field = (results.allowed if results.allowed.any() else ~idle) & ~idle
    if not field.any():
        return inapplicable("upper_bound", "No variant that can still get GO has traded.")
    best = float(bounds[field].max())
    hopeful = np.count_nonzero(bounds[field] >= criteria.min_edge)
    if not hopeful and results.open_rows.mean() > criteria.max_unsettled:
        return inapplicable("upper_bound", "Too many windows await their payout to rule an edge out.")
    meaning = (
        f"{hopeful:,} of {np.count_nonzero(field):,} variants may still have an edge of "
        f"{criteria.min_edge:g} or more, as mean profit over the typical swing of a traded window. "
        "None left means NO_GO."
    )
    return measured("upper_bound", hopeful > 0, best, criteria.min_edge, meaning)
