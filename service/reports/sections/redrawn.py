"""The tests that redraw history many times. They are the costly ones, and may be reused for a while."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ....validation import (
    PboNoise,
    Permutation,
    bootstrap_interval,
    pbo_noise,
    permutation_test,
    reality_check,
    win_rate,
)
from ....validation.gate.look import PBO_BLOCKS
from ....validation.results import Floats
from ..charts.specs import Axis, Plot, Rule
from ..model import Panel
from ..sample import Held, Sample
from ..wording import show
from .pieces import NO_LEADER, absent, figures, histogram, interval_chart

# Gives the positions held to the payout: one variant's, or for None those of all. A text says why it cannot.
HeldPositions = Callable[[int | None], Held | str]


@dataclass(frozen=True)
class Redrawn:
    """`note` is empty unless these come from an earlier report."""

    windows: int
    leader: int | None
    created_ms: int
    noise: PboNoise
    panels: list[Panel]
    note: str = ""

    @staticmethod
    def of(sample: Sample, held: HeldPositions, now_ms: int) -> "Redrawn":
        panels = [_reality(sample), _fair_prices(held(None)), _wins(sample, held), _interval(sample)]
        return Redrawn(sample.recorded, sample.leader, now_ms, pbo_noise(sample.steps, PBO_BLOCKS), panels)

    def reused_for(self, sample: Sample) -> "Redrawn | None":
        """The same, saying how old it is, while the leader is the same and the log has grown by under 1%."""
        grown = sample.recorded - self.windows
        if sample.leader != self.leader or not 0 <= grown < self.windows / 100:
            return None
        note = f" (As worked out on {show(self.created_ms / 1000, 'time')}, with {self.windows:,} windows.)"
        panels = [panel.model_copy(update={"sentence": panel.sentence + note}) for panel in self.panels]
        return replace(self, panels=panels, note=note)


def _against_luck(null: Floats, real: float, label: str) -> Plot:
    return Plot(
        x=Axis(label=label, unit="number", include=[real + abs(real) / 20]),
        y=Axis(label="Share of redrawn histories", unit="share"),
        layers=[histogram(null, "Best variant, with no edge")],
        rules=[Rule(axis="x", at=real, name="The real best")],
    )


def _reality(sample: Sample) -> Panel:
    name, title = "reality", "Reality check"
    result = reality_check(sample.steps)
    if result.null_statistics is None or result.statistic is None or result.adjusted_p is None:
        return absent(name, title, result.reason)
    return Panel(
        name=name,
        title=title,
        sentence=result.summary,
        charts=[_against_luck(result.null_statistics, result.statistic, "Profit, in standard errors")],
        figures=figures(
            ("p-value", result.p_value, "chance"),
            (
                "The leader’s own",
                None if sample.leader is None else result.adjusted_p[sample.leader],
                "chance",
            ),
            ("Variants that pass", len(result.survivors), "count"),
        ),
        method=f"Runs of {result.block_windows} windows are redrawn 1,000 times with every variant’s profit "
        f"taken out, and the search for the best is repeated (a studentised reality check with step-down). "
        "It cannot draw a loss that has not happened yet, so it flatters favourites.",
    )


def _fair_prices(held: Held | str) -> Panel:
    name, title = "permutation", "If every price had been fair"
    if isinstance(held, str):
        return absent(name, title, held)
    result = permutation_test(held.window, held.variant, held.up, held.price, held.shares, held.won)
    if result.null_statistics is None or result.statistic is None:
        return absent(name, title, f"{result.reason}.{held.caveat}")
    return Panel(
        name=name,
        title=title,
        sentence=result.summary + held.caveat,
        charts=[_against_luck(result.null_statistics, result.statistic, "Profit, in spreads of a fair bet")],
        figures=figures(("p-value", result.p_value, "chance"), ("Positions", len(held.won), "count")),
        method="A permutation test in which a 97-cent favourite still wins 97% of the time. "
        + Permutation.limits,
    )


def _wins(sample: Sample, positions: HeldPositions) -> Panel:
    name, title = "win_rate", "Win rate against the price paid"
    held = NO_LEADER if sample.leader is None else positions(sample.leader)
    if isinstance(held, str):
        return absent(name, title, held)
    result = win_rate(held.won, held.price)
    if result.low is None or result.win_rate is None or result.high is None or result.break_even is None:
        reason = "the leader sells or hedges before the payout" if held.caveat else result.reason
        return absent(name, title, reason)
    rule = Rule(axis="y", at=result.break_even, name="Needed to break even")
    intervals = {"Leader": (result.low, result.win_rate, result.high)}
    return Panel(
        name=name,
        title=title,
        sentence=result.summary,
        charts=[interval_chart("Positions won", "share", intervals, rule)],
        figures=figures(
            ("Won", result.win_rate, "share"),
            ("Price paid, with fee", result.break_even, "share"),
            ("p-value", result.p_value, "chance"),
        ),
        method="A contract bought at 90 cents has to win more than 90% of the time. Every position counts "
        "once, whatever its size, and the p-value is not charged for picking the leader.",
    )


def _interval(sample: Sample) -> Panel:
    name, title = "bootstrap", "How sure is the average?"
    result = bootstrap_interval(sample.returns)
    if result.mean_low is None or result.mean is None or result.mean_high is None:
        return absent(name, title, NO_LEADER if sample.leader is None else result.reason)
    per_day = np.array([result.mean_low, result.mean, result.mean_high]) * 86_400 / sample.window_s
    rule = Rule(axis="y", at=0, name="Break-even")
    return Panel(
        name=name,
        title=title,
        sentence=f"A full day of the leader’s trading has come to {show(per_day[1], 'usd')} on average. "
        f"With 95% confidence, the true average lies between {show(per_day[0], 'usd')} and "
        f"{show(per_day[2], 'usd')}.",
        charts=[interval_chart("Average result for a full day", "usd", {"Leader": tuple(per_day)}, rule)],
        figures=figures(
            ("Average for a day", per_day[1], "usd"),
            ("Sharpe per window, from", result.sharpe_low, "sharpe"),
            ("Sharpe per window, to", result.sharpe_high, "sharpe"),
        ),
        method=f"Runs of {result.block_windows} windows are redrawn 1,000 times (a block bootstrap). It is "
        f"not charged for picking the leader.",
    )
