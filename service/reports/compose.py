"""From results and the gate's answer to a whole report. Every kind of report is put together here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...validation import deflated_sharpe, variance_inflation
from ...validation.gate import Judgement
from ...validation.results import Floats
from .checks import explained, null_figures
from .model import Decision, Evidence, Fan, Kind, Label, Overlap, Panel, Report, Section
from .sample import Sample
from .sections import growth, selection, stability
from .sections.pieces import NO_LEADER
from .sections.redrawn import Redrawn
from .wording import as_sentence

_TERMS = (
    "Try enough variants and one will look good by chance. The leader is the variant nearest to a GO. A "
    "Sharpe is the average result divided by its usual swing: 0 breaks even, and higher is better."
)


@dataclass(frozen=True, kw_only=True)
class Particulars:
    """What only the source of the results can tell."""

    kind: Kind
    study: str
    now_ms: int
    windows: int
    shares: float | None
    pnl_usd: Floats  # of each variant, free of the matrix's rounding
    labels: Sequence[Label]
    overlap_within: str
    execution: Sequence[Panel]
    records: Sequence[Panel]
    caveats: Mapping[str, str] = field(default_factory=dict[str, str])  # by the name of a check


def decision(sample: Sample, judgement: Judgement) -> Decision:
    headline, leader = judgement.headline, sample.leader
    if not sample.ids:
        headline = "Not yet: this study has never been paper-traded. `papergate run` starts that."
    elif not sample.recorded:
        headline = "Not yet: no window has a result so far."
    elif leader is not None:
        headline = headline.replace(f"variant {sample.ids[leader]}", f"“{sample.names[leader]}”")
    variant = None if leader is None else sample.ids[leader]
    return Decision(verdict=judgement.verdict, headline=headline, variant=variant, venue=judgement.unlocks)


def compose(sample: Sample, judgement: Judgement, redrawn: Redrawn, particulars: Particulars) -> Report:
    leader, splits, overlap = sample.leader, sample.splits, sample.overlap
    if leader is None:
        deflated = deflated_sharpe(np.empty((0, 1)))
    else:
        max_loss = float(sample.max_loss[leader])
        deflated = deflated_sharpe(sample.steps, sample.trials, leader, sample.returns, max_loss)
    check = judgement.check("evidence")
    evidence = None
    if check.figure is not None and check.threshold is not None:
        evidence = Evidence(log10=check.figure, needed_log10=check.threshold)
    fan = None
    if (spread := splits.spread) and splits.fan is not None:
        p05, median, p95 = (sharpe.per_window for sharpe in (spread.p05, spread.median, spread.p95))
        fan = Fan(p05=p05, median=median, p95=p95, share_positive=spread.positive, splits=len(splits.fan))

    restart = judgement.standing.restart_window
    reality, fair_prices, wins, interval = redrawn.panels
    luck = [
        growth.equity(sample, deflated),
        growth.evidence(sample, check.threshold, None if restart is None else restart * sample.window_s),
        selection.fan(sample, splits, variance_inflation(sample.returns)),
        selection.overfitting(splits, redrawn.noise, redrawn.note),
        selection.deflation(deflated),
        reality,
        fair_prices,
        wins,
        selection.record(sample),
        interval,
    ]
    holding = [
        stability.neighbourhood(sample),
        stability.overlapping(sample, particulars.overlap_within),
        stability.walking(sample),
        stability.streaks(sample),
    ]
    sections = [
        Section(name="luck", title="Is it more than luck?", introduction=_TERMS, panels=luck),
        Section(name="stability", title="Will it hold up?", panels=holding),
        Section(name="execution", title="What does trading cost?", panels=list(particulars.execution)),
        Section(name="records", title="Variants, trials and data", panels=list(particulars.records)),
    ]
    no_dsr = deflated.reason or "the leader has had the same result in every window"
    nullable = {
        "variant": (leader, NO_LEADER),
        "evidence": (evidence, check.meaning),
        "pbo": (splits.pbo, splits.summary),
        "fan": (fan, splits.summary),
        "dsr": (deflated.textbook, no_dsr),
        "dsr_adjusted": (deflated.adjusted, no_dsr),
        "shares": (particulars.shares, "the log does not give every trade’s shares"),
        "days_remaining": (judgement.days_remaining, "waiting is not known to bring a GO"),
    }
    reasons = {field: as_sentence(why) for field, (value, why) in nullable.items() if value is None}
    totals = particulars.pnl_usd
    return Report(
        **dict(decision(sample, judgement)),
        kind=particulars.kind,
        study=particulars.study,
        created_ms=particulars.now_ms,
        variant_name=None if leader is None else sample.names[leader],
        synthetic=any(label.name == "synthetic" for label in particulars.labels),
        recommend_paper=judgement.recommend_paper,
        progress=judgement.progress,
        windows=particulars.windows,
        first_window=int(sample.windows[0]) if len(sample.windows) else None,
        last_window=int(sample.windows[-1]) if len(sample.windows) else None,
        variants=len(sample.ids),
        trials=sample.trials,
        shares=particulars.shares,
        pnl_usd=round(float(totals.sum()), 6),
        variant_pnl_usd=None if leader is None else round(float(totals[leader]), 6),
        evidence=evidence,
        days_remaining=judgement.days_remaining,
        pbo=splits.pbo,
        dsr=deflated.textbook,
        dsr_adjusted=deflated.adjusted,
        fan=fan,
        overlap=Overlap(count=overlap.count, purged=overlap.purged, reason=overlap.summary),
        checks=explained(judgement, particulars.kind, particulars.caveats) + null_figures(reasons),
        labels=list(particulars.labels),
        sections=sections,
    )
