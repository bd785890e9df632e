"""Built-in strategies: examples to read and to measure against, with no claim to an edge."""

from typing import Final

from ..strategy import Strategy
from .dip_scalper import DipScalper
from .fair_value import FairValue
from .late_favourite import LateFavourite
from .momentum import Momentum
from .quoter import Quoter
from .random_control import RandomControl
from .spot_lag import SpotLag
from .streak_reversal import StreakReversal

BUILT_IN: Final[dict[str, type[Strategy]]] = {
    "late_favourite": LateFavourite,
    "fair_value": FairValue,
    "spot_lag": SpotLag,
    "momentum": Momentum,
    "streak_reversal": StreakReversal,
    "dip_scalper": DipScalper,
    "quoter": Quoter,
    "random_control": RandomControl,
}
