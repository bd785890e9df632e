"""What was tried, what was recorded, and how the figures have moved."""

from collections.abc import Mapping, Sequence

import numpy as np

from ....storage.database import Go, Touch, Trial
from ....validation.gate import Rules
from ....validation.results import Floats
from ..charts.specs import Axis, Plot, Rule, layer
from ..model import Panel
from ..provenance import Provenance
from ..sample import Sample
from ..wording import NO_VALUE, Unit, counted, show, times
from .pieces import TIME, absent, figures, spaced, table

_DAY_S = 86_400
_MOST_BARS = 60


def standings(sample: Sample, traded: Floats, log10_evidence: Floats) -> list[Panel]:
    if not sample.recorded:
        return []
    moments = sample.sums.moments
    totals, sharpes = moments.total, moments.sharpe
    order = sorted(range(len(totals)), key=lambda column: (column != sample.leader, -totals[column]))
    has_ids = sample.ids != sample.names
    words = ["Variant", "Id"] if has_ids else ["Variant"]
    rows = [
        [
            f"{'★ ' if column == sample.leader else ''}{sample.names[column]}",
            *([sample.ids[column]] if has_ids else []),
            show(totals[column], "usd"),
            show(traded[column], "count"),
            show(sharpes[column], "sharpe"),
            show(log10_evidence[column], "power"),
        ]
        for column in order[:10]
    ]
    idle = np.count_nonzero(traded == 0)
    panel = Panel(
        name="variants",
        title="The variants",
        sentence=f"{np.count_nonzero(totals > 0):,} of {counted(len(totals), 'variant')} made money"
        f"{f', and {idle:,} never traded' if idle else ''}. The leader (★) is the one nearest to a GO, which "
        "need not be the richest.",
        table=table(
            [*words, "Net result", "Windows traded", "Sharpe per window", "Evidence, all time"],
            rows,
            len(words),
            len(order),
        ),
        wide=True,
    )
    return [panel]


def trials(count: int, own: Sequence[Trial], declared: int, holdout: int, touches: Sequence[Touch]) -> Panel:
    opened = any(touch.kind == "opened" for touch in touches)
    sealed = f"Its holdout of {counted(holdout, 'window')} is {'spent' if opened else 'still sealed'}."
    rows = [[show(t.time_ms / 1000, "time"), t.kind, t.study, t.variant] for t in reversed(touches)]
    return Panel(
        name="trials",
        title="Trials and the holdout",
        sentence=f"Luck is charged for {counted(count, 'trial')}: every variant ever run in this home, "
        "edited and deleted ones too, and those you declared. "
        + (sealed if holdout else "This study has no holdout."),
        figures=figures(
            ("In this study now", sum(trial.current for trial in own), "count"),
            ("Edited or removed", sum(not trial.current for trial in own), "count"),
            ("In other studies", count - declared - len(own), "count"),
            ("Declared", declared, "count"),
        ),
        table=table(["Holdout touched", "How", "Study", "Variant"], rows, 4),
    )


def stops(stopped: Sequence[Sequence[str]]) -> list[Panel]:
    """From rows of time, variant, place and reason. No panel if there are none."""
    panel = Panel(
        name="stops",
        title="Stopped strategies",
        sentence="These make no more decisions. Their positions still settle, and they still count as "
        "trials.",
        table=table(["When", "Variant", "Where", "Why"], [list(row) for row in stopped], 4),
        wide=True,
    )
    return [panel] if stopped else []


def grants(gos: Sequence[Go], names: Mapping[str, str]) -> list[Panel]:
    rows = [
        [
            show(go.granted_ms / 1000, "time"),
            names.get(go.variant, go.variant),
            go.venue,
            NO_VALUE if go.revoked_ms is None else f"{show(go.revoked_ms / 1000, 'time')}: {go.reason}",
        ]
        for go in reversed(gos)
    ]
    panel = Panel(
        name="gos",
        title="Every GO so far",
        sentence="A GO lapses when the edge fades, the venue’s terms worsen, or a day passes with no "
        "settled window.",
        table=table(["Given", "Variant", "Unlocks", "Revoked"], rows, 4),
        wide=True,
    )
    return [panel] if gos else []


def history(past: Sequence[tuple[int, Mapping[str, float | None]]]) -> Panel:
    """From each report's time in ms and its figures, oldest first."""
    name, title = "history", "How the figures have moved"
    if len({time_ms for time_ms, _ in past}) < 2:
        return absent(name, title, "this is the study’s first report")
    shown = [past[int(at)] for at in spaced(len(past), 90)]
    needed = past[-1][1].get("needed_log10")

    def chart(key: str, label: str, unit: Unit, include: list[float], rules: Sequence[Rule] = ()) -> Plot:
        line = layer("line", "", [time_ms // 1000 for time_ms, _ in shown], [it.get(key) for _, it in shown])
        return Plot(x=TIME, y=Axis(label=label, unit=unit, include=include), layers=[line], rules=list(rules))

    rules = [] if needed is None else [Rule(axis="y", at=needed, name="Needed for GO")]
    return Panel(
        name=name,
        title=title,
        sentence=f"The figures of {counted(len(past), 'report')}, each for the leader of its day. PBO and "
        f"the deflated Sharpe wander, so sooner or later they look good by chance. The evidence allows for "
        "that.",
        charts=[
            chart("evidence_log10", "Evidence", "power", [-1, 1], rules),
            chart("pbo", "Chance of overfitting (PBO)", "share", [0, 1]),
            chart("dsr_adjusted", "Deflated Sharpe, adjusted", "chance", [0, 1]),
        ],
        wide=True,
    )


def coverage(sample: Sample, provenance: Provenance, unsettled: int) -> Panel:
    name, title = "coverage", "Coverage"
    if not provenance.days:
        return absent(name, title, "no window has ended yet")
    starts, ran, known, gaps = np.array(provenance.days).T
    first_s = int(starts[0])
    days_a_bar = int(starts[-1] - first_s) // _DAY_S // _MOST_BARS + 1
    due = np.bincount((sample.windows - first_s).clip(0) // (days_a_bar * _DAY_S))
    seen = np.bincount((starts - first_s).astype(np.int64) // (days_a_bar * _DAY_S), known, len(due))
    bars = layer("bars", "", first_s + np.arange(len(due)) * days_a_bar * _DAY_S, seen / np.maximum(due, 1))
    label = f"Time with a known book, {'by day' if days_a_bar == 1 else f'every {days_a_bar} days'}"
    return Panel(
        name=name,
        title=title,
        sentence=f"There are results for {sample.recorded:,} of the {len(sample.windows):,} windows from the "
        "first to the last, and the book was known for "
        f"{show(known.sum() / len(sample.windows), 'share')} of that time.",
        charts=[
            Plot(x=Axis(label="", unit="date"), y=Axis(label=label, unit="share", include=[1]), layers=[bars])
        ],
        figures=figures(
            ("Windows not run", len(sample.windows) - ran.sum(), "count"),
            ("Mostly without a book", provenance.traits["blind"], "count"),
            ("Gaps in the feed", gaps.sum(), "count"),
            ("Awaiting their payout", unsettled, "count"),
            ("With unread frames", provenance.traits["unparsed"], "count"),
        ),
        method="A window that was missed, or had no book for most of its time, is a gap and never a zero. A "
        "trade in it still counts.",
        wide=True,
    )


def terms(changes: Sequence[Rules], window_s: int) -> Panel:
    name, title = "terms", "The venue’s terms"
    if not changes:
        return absent(name, title, "no recording of these windows is held")
    rows = [
        [
            show(rules.window * window_s, "time"),
            rules.settlement,
            rules.price_source or NO_VALUE,
            f"{rules.fee:.2f}¢",
            show(rules.taker_delay_ms, "ms"),
        ]
        for rules in reversed(changes)
    ]
    changed = f"changed {times(len(changes) - 1)}" if len(changes) > 1 else "never changed"
    return Panel(
        name=name,
        title=title,
        sentence=f"Each window was traded on its own terms, which {changed}.",
        table=table(["From", "Settles on", "Price feed", "Mean fee", "Taker delay"], rows, 3),
        method="The fee is a taker’s, for one share, averaged over prices from 5 to 95 cents.",
    )
