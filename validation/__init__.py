"""Statistics that tell an edge from luck, and the gate built on them. All are functions of arrays."""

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
from .series.serial import Correlogram, SerialCorrelation, lo_factor, serial_correlation, variance_inflation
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
    "Cscv",
    "DeflatedSharpe",
    "Fan",
    "Grid",
    "HeatMap",
    "Moments",
    "Overlap",
    "OverlapWithin",
    "PboNoise",
    "Permutation",
    "Plateau",
    "RealityCheck",
    "Result",
    "SerialCorrelation",
    "Sharpe",
    "Span",
    "TrackRecord",
    "WalkForward",
    "WinRate",
    "bootstrap_interval",
    "cscv",
    "deflated_sharpe",
    "effective_trials",
    "expected_maximum",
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
