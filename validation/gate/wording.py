"""How far a variant is from GO, and the sentence that says so."""

from collections.abc import Sequence

from .checks import LOG_10, Candidate
from .records import Check, Source

_LONGEST_WAIT_DAYS = 3650
_GROWING = ("evidence", "days", "stability")
_LACKS = {
    "eligible": "is no longer running",
    "loss_bound": "lost more than its limit in one window",
    "recent_data": "has no settled window in the last day",
    "coverage": "has too many unrecorded windows",
    "unsettled": "has too many windows without a payout",
    "evidence": "needs more evidence than luck could give",
    "days": "needs more days",
    "stability": "has yet to show that its edge is steady",
    "change_detector": "has done clearly worse of late",
    "latency": "has not shown that it survives double latency",
    "plateau": "stands on a knife-edge in the grid",
    "dsr": "does not stand out from all the trials made",
    "pbo": "was picked from a field whose winners do not last",
}
SOURCES: dict[Source, str] = {
    "replay": "replayed windows",
    "imported": "an imported log",
    "holdout": "the holdout",
    "forward": "forward paper windows",
    "sandbox": "forward windows in the sandbox",
}


def progress(checks: Sequence[Check]) -> float:
    """The least advanced of the figures that grow with time. Only a GO is complete."""
    shares = [
        (check.figure or 0) / check.threshold if check.threshold else 0.0
        for check in checks
        if check.name in _GROWING and check.passed is not None
    ]
    return max(0.0, min(0.99, *shares))


def days_remaining(case: Candidate, checks: Sequence[Check]) -> float | None:
    """The longest wait among the growing figures, unless the pace is no better than luck's."""
    failed = {check.name: check for check in checks if check.passed is False}
    if failed.keys() & {"eligible", "loss_bound", "recent_data"}:
        return None
    run, waits = case.look.days(case.column), list[float]()
    for name, check in failed.items():
        if name in _GROWING and check.figure is not None and check.threshold is not None:
            if name == "evidence":
                pace = case.look.daily_pace(case.column) / LOG_10
            else:
                pace = check.figure / run if run else 0.0
            if pace <= 0:
                return None
            waits.append((check.threshold - check.figure) / pace)
    return max(waits) if waits and max(waits) <= _LONGEST_WAIT_DAYS else None


def lack(checks: Sequence[Check]) -> str:
    """The gravest thing missing, as the predicate of a sentence about the variant."""
    blocking = {check.name for check in checks if check.blocking}
    failed = {check.name for check in checks if check.passed is False} & _LACKS.keys()
    return next(text for name, text in _LACKS.items() if name in (failed or blocking))


def wait(days: float | None) -> str:
    if days is None:
        return ""
    amount = "under a day" if days < 1 else "about a day" if days < 1.5 else f"about {days:,.0f} days"
    return f"; {amount} to go if it keeps its pace"
