"""The gate's checks in a trader's words."""

from collections.abc import Mapping
from typing import Final

from ...validation import gate
from .model import Check, Kind, State
from .wording import Unit, show

# Title, the figure's unit, and how it must stand to the threshold.
_WORDS: Final[dict[str, tuple[str, Unit, str]]] = {
    "evidence": ("More profit than luck explains", "power", "at least"),
    "days": ("Enough days", "days", "at least"),
    "stability": ("A steady edge, not a lucky spell", "power", "at least"),
    "change_detector": ("No sign of fading", "number", "under"),
    "latency": ("Survives double latency", "share", "at least"),
    "plateau": ("Nearby settings work too", "share", "at least"),
    "dsr": ("Stands out from all trials (deflated Sharpe)", "chance", "at least"),
    "pbo": ("Picking the best is not overfitting (PBO)", "share", "at most"),
    "upper_bound": ("Room for a worthwhile edge", "sharpe", "at least"),
    "loss_bound": ("Kept to its loss limit", "share", "at most"),
    "coverage": ("Few windows missed", "share", "at least"),
    "unsettled": ("Payouts are in", "share", "at most"),
    "recent_data": ("Recent results", "number", ""),
    "eligible": ("Still running", "number", ""),
    "source": ("Forward paper trading", "number", ""),
}
_GROWING: Final = ("evidence", "days", "stability")


def explained(judgement: gate.Judgement, kind: Kind, caveats: Mapping[str, str]) -> list[Check]:
    """What stands in the way comes first, and then the weightiest. `caveats` are added to checks by name."""
    places = {name: place for place, name in enumerate(_WORDS)}
    checks = sorted(judgement.checks, key=lambda check: (not check.blocking, places.get(check.name, 0)))
    time_helps = kind == "forward" and judgement.verdict != "NO_GO"
    return [
        _explain(check, caveats.get(check.name, ""), time_helps)
        for check in checks
        if kind == "forward" or check.name != "eligible" or check.blocking
    ]


def _explain(check: gate.Check, caveat: str, time_helps: bool) -> Check:
    title, unit, relation = _WORDS.get(
        check.name, (check.name.replace("_", " ").capitalize(), "number", "limit")
    )
    reason = check.meaning + caveat
    state: State
    if check.blocking:
        state = "waiting" if time_helps and (check.passed is None or check.name in _GROWING) else "fail"
    elif check.name == "latency" and check.passed is None:
        state = "unavailable"  # a GO does need it, but a log cannot show it
    else:
        state = "pass" if check.passed and not check.waived else "waived"
        if check.passed is False:
            reason += " This was met when the GO was given. Its figure wanders, so it does not end a GO."
    figure_text = "" if check.figure is None else show(check.figure, unit)
    if check.passed is False and figure_text == show(check.threshold, unit):
        figure_text = f"just {'under' if relation == 'at least' else 'over'} {figure_text}"
    return Check(
        name=check.name,
        title=title,
        state=state,
        reason=reason,
        figure=check.figure,
        threshold=check.threshold,
        figure_text=figure_text,
        threshold_text="" if check.threshold is None else f"{relation} {show(check.threshold, unit)}",
    )


def null_figures(reasons: dict[str, str]) -> list[Check]:
    """For each of the report's fields that is null, why."""
    return [
        Check(name=f"{field}_figure", title=field, state="unavailable", reason=reason, gating=False)
        for field, reason in reasons.items()
    ]
