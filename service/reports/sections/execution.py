"""Whether the leader's profit survives real execution."""

from collections.abc import Mapping

import numpy as np

from ....validation.results import Floats
from ..charts.specs import Rule
from ..model import Panel
from ..wording import show
from .pieces import absent, alike, bar_chart, figures

# The sums of `Results.execution` for one variant.
Totals = Mapping[str, float]
_LATENCIES = {0: "Zero", 1: "Normal", 2: "Double", 4: "Four times"}


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


def _cents(totals: Totals, name: str) -> float | None:
    return _ratio(100 * totals[f"{name}_usd"], totals[f"{name}_shares"])


def fills(totals: Totals) -> Panel:
    name, title = "fills", "Fills and misses"
    if not totals["orders"]:
        return absent(name, title, "the leader has sent no order")
    rate, slippage = (
        _ratio(totals["filled"], totals["orders"] - totals["refused"]),
        _cents(totals, "slippage"),
    )
    sentence = f"Of {totals['orders']:,.0f} orders, {totals['filled']:,.0f} filled wholly or in part."
    if slippage is not None:
        gap = f"{abs(slippage):.2f}¢ a share {'worse' if slippage > 0 else 'better'} than"
        sentence += (
            f" On average, taking orders got {gap if round(slippage, 2) else 'just'} the price they saw."
        )
    return Panel(
        name=name,
        title=title,
        sentence=sentence,
        charts=[
            bar_chart("Orders", "count", [(n.title(), totals[n]) for n in ("filled", "missed", "refused")])
        ],
        figures=figures(
            ("Fill rate", rate, "share"),
            ("Of taking orders", _ratio(totals["taker_filled"], totals["taker_orders"]), "share"),
            ("Slippage a share", slippage, "cents"),
            ("Shares filled as maker", _ratio(totals["maker_shares"], totals["shares"]), "share"),
        ),
        method="Fill rates leave out refused orders, which never reached the book. Positive slippage is a "
        "cost.",
    )


def fees(gross_usd: float, fees_usd: float) -> Panel:
    net_usd = gross_usd - fees_usd
    if gross_usd <= 0:
        sentence = (
            f"The leader makes nothing even before fees, which cost it a further {show(fees_usd, 'usd')}."
        )
    elif net_usd <= 0:
        sentence = (
            f"Fees of {show(fees_usd, 'usd')} take all of the {show(gross_usd, 'usd')} made before them."
        )
    else:
        share = show(fees_usd / gross_usd, "share")
        sentence = f"Fees take {share} of the {show(gross_usd, 'usd')} made before them."
    bars = [("Before fees", gross_usd), ("Fees", -fees_usd), ("After fees", net_usd)]
    return Panel(
        name="fees",
        title="Fees against profit",
        sentence=sentence,
        charts=[bar_chart("The leader’s result", "usd", bars)],
        figures=alike("usd", bars),
    )


def markouts(totals: Totals) -> Panel:
    name, title = "markouts", "The price after a fill (mark-outs)"
    marks = {f"{seconds} s later": _cents(totals, f"markout_{seconds}s") for seconds in (1, 5, 30)}
    known = {label: cents for label, cents in marks.items() if cents is not None}
    if not known:
        return absent(name, title, "no fill has been followed by a two-sided book yet")
    label, cents = list(known.items())[-1]
    return Panel(
        name=name,
        title=title,
        sentence=f"The middle of the market stood {abs(cents):.2f}¢ a share "
        f"{'in the leader’s favour' if cents > 0 else 'against the leader'} {label}, before fees.",
        charts=[bar_chart("Gain a share, at the mid price", "cents", marks.items())],
        figures=alike("cents", marks.items()),
        method="A taker starts half the spread behind. A figure that keeps falling means that orders fill "
        "when someone else knows better.",
    )


def misses(totals: Totals) -> Panel:
    name, title = "missed_edge", "What filled against what got away"
    filled, missed = _cents(totals, "filled_edge"), _cents(totals, "missed_edge")
    if filled is None or missed is None:
        return absent(name, title, f"no settled window holds a {'fill' if filled is None else 'miss'} yet")
    finding = (
        " The better orders are the ones that miss: a backtest that fills them all flatters this strategy."
    )
    return Panel(
        name=name,
        title=title,
        sentence=f"Before fees, shares that filled made {show(filled, 'cents')} each, and those that missed "
        f"would have made {show(missed, 'cents')}.{finding if missed > filled else ''}",
        charts=[bar_chart("Result a share at the payout", "cents", [("Filled", filled), ("Missed", missed)])],
        figures=figures(
            ("Filled, a share", filled, "cents"),
            ("Missed, a share", missed, "cents"),
            ("Missed, in all", totals["missed_edge_usd"], "usd"),
        ),
    )


def latency(returns: Floats, shadows: Mapping[int, Floats], latency_ms: int, caveat: str) -> Panel:
    name, title = "latency", "If you were faster or slower"
    runs = {factor: run for factor, run in shadows.items() if not np.isnan(run).all()}
    if not runs:
        return absent(name, title, "the leader has not been run at other latencies")
    runs[1] = returns
    shared = ~np.isnan(np.stack(list(runs.values()))).any(axis=0)
    totals = {factor: float(runs[factor][shared].sum()) for factor in sorted(runs)}
    others = [
        f"{show(usd, 'usd')} at {_LATENCIES[factor].lower()}" for factor, usd in totals.items() if factor != 1
    ]
    return Panel(
        name=name,
        title=title,
        sentence=f"Over the same {shared.sum():,} windows, the leader’s result is {show(totals[1], 'usd')} "
        f"at its {latency_ms:,} ms of latency, against {', '.join(others)}.{caveat}",
        charts=[
            bar_chart(
                "Net result",
                "usd",
                [(_LATENCIES[factor], usd) for factor, usd in totals.items()],
                [Rule(axis="y", at=totals[1], name="At normal latency")],
                "Latency",
            )
        ],
        figures=alike("usd", ((f"At {factor}× latency", usd) for factor, usd in totals.items())),
        method="Each is a run of its own on the same events, and a latency under 100 ms is multiplied as if "
        "it were 100. The venue’s taker delay applies to all of them.",
    )
