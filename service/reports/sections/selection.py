"""Whether picking the best variant picks anything but noise."""

import numpy as np

from ....validation import Cscv, DeflatedSharpe, PboNoise, track_record
from ....validation.gate.look import PBO_BLOCKS
from ..charts.specs import Axis, Plot, Rule, layer
from ..model import Panel
from ..sample import Sample
from ..wording import show
from .pieces import NO_LEADER, absent, bar_chart, figures, histogram, interval_chart, spaced

_SPLITS = Axis(label="Share of splits", unit="share")
_BREAK_EVEN = Rule(axis="y", at=0, name="Break-even")
_HALVES = (
    f"The history is cut into {PBO_BLOCKS} blocks. For every way to choose half of them, the variant with "
    "the best Sharpe on that half is measured on the other (combinatorially symmetric cross-validation)."
)


def fan(sample: Sample, splits: Cscv, inflation: float | None) -> Panel:
    name, title = "fan", "The winner on unseen data"
    if splits.fan is None or splits.spread is None:
        return absent(name, title, splits.reason)
    spread, wider = splits.spread, splits.wider_fan(inflation)
    bars = histogram(splits.fan, "Winner, on the unseen half")
    top = max(y or 0 for y in bars.y)
    widest = wider or spread
    ends = [widest.p05.per_window, widest.p95.per_window]
    band = layer("band", "Nine in ten, allowing for streaks", ends, low=[0, 0], high=[top, top], tone="muted")
    rules = [Rule(axis="x", at=0, name="Break-even")]
    best = sample.sums.moments.best
    in_sample = None if best is None else float(sample.sums.moments.sharpe[best])
    if in_sample is not None:
        rules.append(Rule(axis="x", at=in_sample, name="Best variant, with hindsight", tone="second"))
    return Panel(
        name=name,
        title=title,
        sentence=spread.summary,
        charts=[
            Plot(
                x=Axis(label="Sharpe per window", unit="sharpe"), y=_SPLITS, layers=[band, bars], rules=rules
            )
        ],
        figures=figures(
            ("5th percentile", spread.p05, "sharpe"),
            ("Median", spread.median, "sharpe"),
            ("95th percentile", spread.p95, "sharpe"),
            ("With hindsight", in_sample, "sharpe"),
            ("5th, allowing for streaks", wider and wider.p05, "sharpe"),
            ("95th, allowing for streaks", wider and wider.p95, "sharpe"),
        ),
        method=f"{_HALVES} The bars are that fan of {len(splits.fan):,} results. "
        f"{wider.summary if wider else ''}",
    )


def overfitting(splits: Cscv, noise: PboNoise, noise_note: str) -> Panel:
    name, title = "pbo", "Chance of overfitting (PBO)"
    if splits.logits is None or splits.train is None or splits.fan is None:
        return absent(name, title, splits.reason)
    shown = spaced(len(splits.fan), 150)
    layers = [layer("dots", f"{len(shown)} of the splits", splits.train[shown], splits.fan[shown])]
    if splits.slope is not None and splits.intercept is not None:
        ends = np.array([splits.train.min(), splits.train.max()])
        layers.append(layer("line", "Trend", ends, splits.intercept + splits.slope * ends, tone="second"))
    return Panel(
        name=name,
        title=title,
        sentence=f"{splits.summary} {noise.summary}{noise_note}",
        charts=[
            Plot(
                x=Axis(label="Rank on the unseen half (logit): worse ← → better", unit="number"),
                y=_SPLITS,
                layers=[histogram(splits.logits, "Winner")],
                rules=[Rule(axis="x", at=0, name="Middle of the field")],
            ),
            Plot(
                x=Axis(label="Winner’s Sharpe on the half it was picked on", unit="sharpe"),
                y=Axis(label="Its Sharpe on the unseen half", unit="sharpe"),
                layers=layers,
                rules=[_BREAK_EVEN],
            ),
        ],
        figures=figures(
            ("PBO", splits.pbo, "share"),
            ("Luck alone, from", noise.low, "share"),
            ("Luck alone, to", noise.high, "share"),
            ("Chance of loss when unseen", splits.loss_probability, "share"),
            ("Slope of the trend", splits.slope, "number"),
        ),
        method=f"{_HALVES} PBO is the share of splits at or left of the middle. It judges the choice among "
        "variants, not their profit: when all are equally good it is near 50%. The trend slopes down even "
        "for a real edge, because the two halves share one total.",
        wide=True,
    )


def deflation(deflated: DeflatedSharpe) -> Panel:
    name, title = "dsr", "Deflated Sharpe"
    if deflated.trials is None:
        return absent(name, title, deflated.reason)
    sharpes = {
        "Leader": deflated.sharpe,
        "Luck, adjusted": deflated.adjusted_hurdle,
        "Luck, textbook": deflated.hurdle,
    }
    bars = [(label, sharpe.per_window) for label, sharpe in sharpes.items() if sharpe]
    return Panel(
        name=name,
        title=title,
        sentence=deflated.summary,
        charts=[bar_chart("Sharpe per window, and the two hurdles that luck sets", "sharpe", bars)],
        figures=figures(
            ("Adjusted", deflated.adjusted, "chance"),
            ("Textbook", deflated.textbook, "chance"),
            ("Independent trials", deflated.effective_trials, "count"),
        ),
        method="The more variants are tried, the better the luckiest looks. The deflated Sharpe is the "
        "confidence, from 0 to 1, that the leader is above that level. The adjusted figure counts look-alike "
        "variants once and allows for streaks. Both hold for one look only.",
    )


def record(sample: Sample) -> Panel:
    name, title = "sharpe", "The leader’s Sharpe"
    result = track_record(sample.returns)
    if sample.leader is None or result.sharpe is None or result.standard_error is None:
        return absent(name, title, NO_LEADER if sample.leader is None else result.reason)
    sharpe = result.sharpe.per_window
    errors = {"Textbook": result.standard_error, "Allowing for streaks": result.adjusted_standard_error}
    intervals = {
        label: (sharpe - 1.96 * error.per_window, sharpe, sharpe + 1.96 * error.per_window)
        for label, error in errors.items()
        if error
    }
    return Panel(
        name=name,
        title=title,
        sentence=result.summary,
        charts=[interval_chart("Sharpe per window", "sharpe", intervals, _BREAK_EVEN)],
        figures=figures(
            ("Sharpe per window", sharpe, "sharpe"),
            ("Standard error, per window", result.standard_error, "sharpe"),
            ("Sharpe a year", sample.annual(sharpe), "number"),
            ("Probabilistic Sharpe", result.probabilistic, "chance"),
            ("The same, adjusted", result.adjusted, "chance"),
            ("Minimum track record, windows", result.adjusted_min_windows, "count"),
        ),
        method="None of this is charged for picking the leader. The minimum track record is what 95% "
        f"confidence takes at this pace; the textbook’s is {show(result.min_windows, 'count')} windows. "
        f"Skewness is {show(result.skewness, 'number')} and kurtosis {show(result.kurtosis, 'number')}.",
    )
