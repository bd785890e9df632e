"""The gate: whether a variant may go live, on evidence that stays valid however often one looks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .criteria import Criteria
from .records import Check, Go, Judgement, Rules, Source, Standing, Verdict

if TYPE_CHECKING:
    from .evidence import Evidence, evidence_path
    from .results import Results
    from .verdict import decide, judge

__all__ = [
    "Check",
    "Criteria",
    "Evidence",
    "Go",
    "Judgement",
    "Results",
    "Rules",
    "Source",
    "Standing",
    "Verdict",
    "decide",
    "evidence_path",
    "judge",
]

# Loaded on first use, so that reading criteria or a stored GO does not import numba.
_HEAVY = {
    "Evidence": ".evidence",
    "evidence_path": ".evidence",
    "Results": ".results",
    "decide": ".verdict",
    "judge": ".verdict",
}


def __getattr__(name: str) -> Any:
    if name not in _HEAVY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HEAVY[name], __name__), name)
