"""Statistics that tell an edge from luck, and the gate built on them. All are functions of arrays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .gate import Criteria, Evidence, Judgement, Results, Standing, decide, judge
    from .overlap import Overlap, OverlapWithin, label_overlap, overlap_within
    from .prices.permutation import Permutation, permutation_test
    from .prices.win_rate import WinRate, win_rate
    from .results import Result
    from .selection.cscv import Cscv, Fan, cscv
    from .selection.deflated import DeflatedSharpe, deflated_sharpe
    from .selection.noise import PboNoise, effective_trials, pbo_noise
    from .selection.plateau import Grid, HeatMap, Plateau, plateau
    from .selection.reality import RealityCheck, reality_check
    from .selection.walk_forward import Span, WalkForward, walk_forward
    from .series.bootstrap import BootstrapInterval, bootstrap_interval
    from .series.serial import (
        Correlogram,
        SerialCorrelation,
        lo_factor,
        serial_correlation,
        variance_inflation,
    )
    from .series.sharpe import (
        WINDOWS_PER_YEAR,
        Sharpe,
        expected_maximum,
        luck_hurdle,
        min_backtest_years,
        min_track_record_windows,
        probabilistic_sharpe,
        sharpe_variance,
    )
    from .series.track_record import TrackRecord, track_record
    from .sums import BlockSums, Moments

__all__ = [
    "WINDOWS_PER_YEAR",
    "BlockSums",
    "BootstrapInterval",
    "Correlogram",
    "Criteria",
    "Cscv",
    "DeflatedSharpe",
    "Evidence",
    "Fan",
    "Grid",
    "HeatMap",
    "Judgement",
    "Moments",
    "Overlap",
    "OverlapWithin",
    "PboNoise",
    "Permutation",
    "Plateau",
    "RealityCheck",
    "Result",
    "Results",
    "SerialCorrelation",
    "Sharpe",
    "Span",
    "Standing",
    "TrackRecord",
    "WalkForward",
    "WinRate",
    "bootstrap_interval",
    "cscv",
    "decide",
    "deflated_sharpe",
    "effective_trials",
    "expected_maximum",
    "judge",
    "label_overlap",
    "lo_factor",
    "luck_hurdle",
    "min_backtest_years",
    "min_track_record_windows",
    "overlap_within",
    "pbo_noise",
    "permutation_test",
    "plateau",
    "probabilistic_sharpe",
    "reality_check",
    "serial_correlation",
    "sharpe_variance",
    "track_record",
    "variance_inflation",
    "walk_forward",
    "win_rate",
]

# Searched on first use of a name, so that reading a study's criteria does not import NumPy and SciPy.
_MODULES = (
    ".overlap",
    ".prices.permutation",
    ".prices.win_rate",
    ".results",
    ".selection.cscv",
    ".selection.deflated",
    ".selection.noise",
    ".selection.plateau",
    ".selection.reality",
    ".selection.walk_forward",
    ".series.bootstrap",
    ".series.serial",
    ".series.sharpe",
    ".series.track_record",
    ".sums",
    ".gate",
)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(module, __name__) for module in _MODULES)
    globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
