"""Real trading against its paper twin."""

from dataclasses import dataclass, replace

import numpy as np

from ....engine.units import MICRO
from ....validation import gate
from ...live.gap import ALARM_LOG10, Execution, Gap, pnl_of
from ...studies.specs import shadow_latency_ms
from ..charts.specs import Axis, Plot, layer
from ..model import Panel, Section
from ..roster import Roster
from ..study import SHADOW_FACTORS, Shadows
from ..wording import NO_VALUE, as_sentence, counted, show
from .pieces import TIME, absent, figures, spaced, table


@dataclass(frozen=True)
class Gated:
    """What the gate was told about the study, and what it said."""

    roster: Roster
    case: gate.Results
    judgement: gate.Judgement
    shadows: Shadows


def section(gap: Gap, gated: Gated, halt: str | None) -> Section:
    name = gated.roster.names[gated.roster.ids.index(gap.variant)]
    introduction = (
        f"“{name}” beside its paper twin, under the same size cap, over its last week of live trading."
    )
    return Section(
        name="live",
        title="Does live trading match paper?",
        introduction=f"Live trading is halted. {as_sentence(halt)} {introduction}" if halt else introduction,
        panels=[_profit(gap), _fills(gap), _latency(gap, gated), _orders(gap)],
    )


def _profit(gap: Gap) -> Panel:
    name, title = "live_profit", "Profit, live and on paper"
    if not gap.windows:
        return absent(name, title, "no live window has settled yet")
    shown = spaced(len(gap.windows), 200)
    times_s = np.array(list(gap.windows))[shown]
    live_usd, paper_usd = (
        np.cumsum([pnl_of(sides[side]) / MICRO for sides in gap.windows.values()])[shown] for side in (0, 1)
    )
    finding = (
        "falls significantly short"
        if gap.shortfall_log10 >= ALARM_LOG10
        else "shows no significant shortfall"
    )
    return Panel(
        name=name,
        title=title,
        sentence=f"Over {counted(len(gap.windows), 'settled window')}, live trading made "
        f"{show(gap.live.pnl_usd, 'usd')} against {show(gap.paper.pnl_usd, 'usd')} on paper, and {finding}.",
        charts=[
            Plot(
                x=TIME,
                y=Axis(label="Net result", unit="usd", include=[0]),
                layers=[
                    layer("line", "Live", times_s, live_usd),
                    layer("line", "Paper", times_s, paper_usd, tone="second"),
                ],
            )
        ],
        figures=figures(
            ("Live", gap.live.pnl_usd, "usd"),
            ("Paper", gap.paper.pnl_usd, "usd"),
            ("Evidence of a shortfall", gap.shortfall_log10, "power"),
            ("Trading halts at", ALARM_LOG10, "power"),
        ),
        method="The evidence comes from betting, window by window, that paper does better. It may be looked "
        "at after every window, and starts again when a halt is lifted.",
    )


def _fills(gap: Gap) -> Panel:
    live, paper = gap.live, gap.paper
    sentence = f"{live.filled:,} of {counted(live.orders, 'real order')} filled, "
    sentence += f"and {paper.filled:,} of {paper.orders:,} on paper."
    if (cents := gap.worse_cents) is not None:
        price = (
            f"{abs(cents):.2f}¢ a share {'worse' if cents > 0 else 'better'}"
            if round(cents, 2)
            else "the same"
        )
        sentence += f" Where both filled, the live price was {price}."
    return Panel(
        name="live_fills",
        title="Fills, prices and fees",
        sentence=sentence,
        figures=figures(
            ("Fill rate, live", live.fill_rate, "share"),
            ("Fill rate, paper", paper.fill_rate, "share"),
            ("Live price worse by", cents, "cents"),
            ("Fees, live", live.fees_usd, "usd"),
            ("Fees, paper", paper.fees_usd, "usd"),
            ("Orders on one side only", sum(not (it.live and it.paper) for it in gap.pairings), "count"),
        ),
        method="An order that the venue refused, or whose trade failed, counts as unfilled.",
    )


def _latency(gap: Gap, gated: Gated) -> Panel:
    name, title = "live_latency", "The latency that would have matched"
    if gap.latency_ms is None:
        return absent(name, title, "no real order has had a reply yet")
    column = gated.roster.ids.index(gap.variant)
    setting_ms = int(gated.roster.setting(column, "latency_ms"))
    return Panel(
        name=name,
        title=title,
        sentence=f"Real orders behaved like latency_ms = {gap.latency_ms:,}, against the {setting_ms:,} that "
        f"was paper-traded. {_verdict_at(gap.latency_ms, setting_ms, column, gated)}",
        figures=figures(
            ("Matching setting", gap.latency_ms, "ms"),
            ("Nine in ten within", gap.slow_latency_ms, "ms"),
            ("Paper setting", setting_ms, "ms"),
        ),
        method="The median of signing, storing and half the round trip, without the venue’s taker delay. The "
        "gate judges the quickest forward run of this variant that was no faster than that.",
    )


def _verdict_at(latency_ms: int, setting_ms: int, column: int, gated: Gated) -> str:
    case, variant = gated.case, gated.roster.ids[column]
    if latency_ms <= setting_ms and gated.judgement.variant == variant:
        return f"That is no slower, so the gate’s {gated.judgement.verdict} covers it."
    shadows = gated.shadows(column)
    runs = {1: case.pnl[:, column]} | {it: shadows[:, at] for at, it in enumerate(SHADOW_FACTORS) if it}
    for factor, pnl in runs.items():
        run_ms = setting_ms if factor == 1 else shadow_latency_ms(setting_ms, factor)
        if latency_ms <= run_ms:
            doubled = runs.get(2 * factor)
            alone = replace(
                case,
                pnl=pnl[:, None],
                max_loss=float(case.bounds[column]),
                weights=[float(case.shares[column])],
                variants=[variant],
                eligible=[bool(case.allowed[column])],
                stressed=None if doubled is None else [doubled].__getitem__,
                grid=None,
                sums=None,
                overfitting=None,
            )
            judgement = gate.decide(alone, replace(gated.judgement.standing, go=None))
            return f"At {run_ms:,} ms the gate says {judgement.verdict}. {judgement.headline}"
    return "No forward run was that slow, so the gate has no evidence there. Paper-trade it at that latency."


def _outcome(execution: Execution | None) -> list[str]:
    if execution is None:
        return ["not sent", NO_VALUE]
    order = execution.order
    if execution.price is None:
        failed = order.status in ("filled", "partial")
        return [
            "trade failed" if failed else f"{order.status} {order.reason}".strip().replace("_", " "),
            NO_VALUE,
        ]
    return [f"{order.filled / MICRO:,.2f} at {100 * execution.price:.1f}¢", show(execution.fees_usd, "usd")]


def _orders(gap: Gap) -> Panel:
    rows = [
        [
            show(it.order.decided_ms / 1000, "time"),
            f"{it.order.action} {it.order.side.title()}, {it.order.order_type} at {it.order.limit / 10:g}¢",
            *_outcome(it.live),
            *_outcome(it.paper),
            show(it.worse_cents, "cents"),
            show(it.latency_ms, "ms"),
        ]
        for it in gap.pairings[:-50:-1]
    ]
    columns = ["Decided (UTC)", "Order", "Live", "Fee", "Paper", "Fee", "Price worse by", "Latency"]
    return Panel(
        name="live_orders",
        title="Order by order",
        sentence="The newest decisions, with what became of each at the venue and on paper.",
        table=table(columns, rows, 2, len(gap.pairings)),
        wide=True,
    )
