"""What a study must show to earn GO. Imports nothing heavy, so that configuration can load it."""

import math
from dataclasses import dataclass

# Lowest and highest value of each setting. The ranges keep a GO worth having.
_RANGES = {
    "alpha": (1e-9, 0.2),
    "min_days": (0.1, 3650),
    "min_edge": (0, 1),
    "min_dsr": (0.5, 0.999999),
    "max_pbo": (0.001, 0.5),
    "min_latency_share": (0, 1),
    "min_coverage": (0.5, 1),
    "max_unsettled": (0, 0.1),
    "false_revocation_days": (30, 36500),
    "window_s": (60, 86400),
}


@dataclass(frozen=True, slots=True)
class Criteria:
    """The gate's thresholds, fixed before the data. The published error rates are for the defaults.

    alpha: the chance, over all looks and all variants, of a GO without an edge.
    min_days: days of windows that the variant must have run. Under 7, the lucky spells that the gate
        guards against shrink in proportion, from a day.
    min_edge: the smallest edge worth waiting for, as mean profit per traded window over its root mean
        square. 0.03 is 1.5 cents a share at a price of 50 cents, and 0.65 cents at 95.
    min_dsr: the adjusted deflated Sharpe must reach this.
    max_pbo: the probability of backtest overfitting must not pass this, unless any choice was profitable.
    min_latency_share: the share of its profit that the variant must keep at double latency.
    min_coverage: the share of the last week's windows that must have been recorded.
    max_unsettled: the share of the last week's windows that may still await their payout.
    false_revocation_days: an intact edge sets off the change detector about once in this many days, or less.
    window_s: the length of one window.
    """

    alpha: float = 0.05
    min_days: float = 7.0
    min_edge: float = 0.03
    min_dsr: float = 0.95
    max_pbo: float = 0.35
    min_latency_share: float = 0.25
    min_coverage: float = 0.9
    max_unsettled: float = 0.02
    false_revocation_days: float = 1460.0
    window_s: int = 300

    def __post_init__(self) -> None:
        for name, (lowest, highest) in _RANGES.items():
            value = getattr(self, name)
            if not (math.isfinite(value) and lowest <= value <= highest):
                raise ValueError(f"{name} is {value}, but must lie between {lowest:g} and {highest:g}.")

    @property
    def windows_per_day(self) -> float:
        return 86400 / self.window_s
