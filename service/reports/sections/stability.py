"""Whether the result holds over time and over nearby parameters."""

import numpy as np

from ....validation import WalkForward, plateau, serial_correlation, walk_forward
from ....validation.series.serial import Correlogram
from ..charts.specs import Axis, Heatmap, Plot, compact, layer
from ..model import Panel
from ..sample import Sample
from ..wording import NO_VALUE, show
from .pieces import NO_LEADER, absent, figures, table

_MOST_CELLS_ACROSS = 12


def walking(sample: Sample) -> Panel:
    name, title = "walk_forward", "Choosing as you go (walk-forward)"
    anchored, rolling = (
        walk_forward(sample.steps, anchored=a, labels=sample.purge_labels) for a in (True, False)
    )
    if anchored.reason or rolling.reason:
        return absent(name, title, anchored.reason or rolling.reason)

    def picked(result: WalkForward, at: int) -> str:
        variant = result.spans[at].variant
        return NO_VALUE if variant is None else sample.names[variant]

    spans = range(len(anchored.spans))
    rows = [
        [f"{at + 1}. {show(sample.windows[anchored.spans[at].start], 'time')}"]
        + [picked(result, at) for result in (anchored, rolling)]
        + [show(result.spans[at].pnl, "usd") for result in (anchored, rolling)]
        for at in spans
    ]
    chart = Plot(
        x=Axis(label="Span", unit="count", names=[str(at + 1) for at in spans]),
        y=Axis(label="Result of the pick in the next span", unit="usd"),
        layers=[
            layer("bars", "Anchored: picked on all the past", spans, [span.pnl for span in anchored.spans]),
            layer(
                "dots", "Rolling: on the last two spans", spans, [s.pnl for s in rolling.spans], tone="second"
            ),
        ],
    )
    return Panel(
        name=name,
        title=title,
        sentence=" ".join(
            it.summary.replace(f"{it.pnl:+,.2f}", show(it.pnl, "usd")) for it in (anchored, rolling)
        ),
        charts=[chart],
        figures=figures(
            ("Anchored, in all", anchored.pnl, "usd"),
            ("Its Sharpe per window", anchored.sharpe, "sharpe"),
            ("Rolling, in all", rolling.pnl, "usd"),
            ("Its Sharpe per window", rolling.sharpe, "sharpe"),
        ),
        table=table(["Span, from", "Anchored pick", "Rolling pick", "Anchored", "Rolling"], rows, 3),
        method="Each pick uses only what came before its span, as you would have had to.",
        wide=True,
    )


def neighbourhood(sample: Sample) -> Panel:
    name, title = "plateau", "Plateau or knife-edge"
    if sample.grid is None or sample.leader is None:
        return absent(name, title, "there is no grid of parameters" if sample.grid is None else NO_LEADER)
    result = plateau(sample.sums.moments.sharpe, sample.grid, sample.leader)
    if (heat := result.heat_map) is None:
        return absent(name, title, result.reason)
    down, across = (_around(at, count) for at, count in zip(heat.winner, heat.scores.shape, strict=True))
    chart = Heatmap(
        label="Sharpe per window",
        unit="sharpe",
        row_label=heat.y or "",
        column_label=heat.x,
        rows=[str(value) if heat.y else "" for value in heat.y_values[down]],
        columns=[str(value) for value in heat.x_values[across]],
        cells=[compact(row) for row in heat.scores[down, across]],
        marked=(heat.winner[0] - down.start, heat.winner[1] - across.start),
    )
    return Panel(
        name=name,
        title=title,
        sentence=result.summary,
        charts=[chart],
        figures=figures(
            ("Worst neighbour", result.minimum, "sharpe"),
            ("Median neighbour", result.median, "sharpe"),
            ("Best neighbour", result.maximum, "sharpe"),
            ("Spread", result.spread, "sharpe"),
        ),
        method="A neighbour is one step away in one numeric parameter. The map is the slice of the grid "
        f"through the leader, up to {_MOST_CELLS_ACROSS} values each way. A real edge seldom needs one "
        "exact setting.",
        wide=len(chart.columns) > 6,
    )


def _around(at: int, count: int) -> slice:
    start = max(0, min(at - _MOST_CELLS_ACROSS // 2, count - _MOST_CELLS_ACROSS))
    return slice(start, start + _MOST_CELLS_ACROSS)


def streaks(sample: Sample) -> Panel:
    name, title = "serial", "Streaks (serial correlation)"
    result = serial_correlation(sample.returns)
    if result.returns is None or result.lo_annual_sharpe is None:
        return absent(name, title, NO_LEADER if sample.leader is None else result.reason)
    charts = [_correlogram(result.returns, "Correlation of results")]
    if result.sizes:
        charts.append(_correlogram(result.sizes, "Correlation of their size"))
    # The library's year is one of five-minute windows.
    lo_annual_sharpe = result.lo_annual_sharpe * (300 / sample.window_s) ** 0.5
    return Panel(
        name=name,
        title=title,
        sentence=result.summary,
        charts=charts,
        figures=figures(
            ("Effective windows", result.effective_windows, "count"),
            ("Ljung-Box p, results", result.returns.p_value, "chance"),
            ("Ljung-Box p, size", result.sizes and result.sizes.p_value, "chance"),
            ("Long-run variance, $²", result.long_run_variance, "number"),
            ("Long-run ÷ plain variance", result.inflation, "number"),
            ("Sharpe a year, with Lo’s correction", lo_annual_sharpe, "number"),
        ),
        method="Results that come in streaks say less than their number suggests. A missing window is a "
        "gap: it is neither a zero nor a reason to treat the windows beside it as neighbours.",
        wide=True,
    )


def _correlogram(correlogram: Correlogram, label: str) -> Plot:
    lags = np.arange(1, len(correlogram.rho) + 1)
    noise = layer(
        "band", "Noise, 95% of the time", lags, low=-correlogram.band, high=correlogram.band, tone="muted"
    )
    return Plot(
        x=Axis(label="Windows apart", unit="count"),
        y=Axis(label=label, unit="sharpe"),
        layers=[noise, layer("bars", "Leader", lags, correlogram.rho)],
    )


def overlapping(sample: Sample, within: str) -> Panel:
    name, title = "overlap", "Overlapping positions"
    overlap, purged_windows = sample.overlap, sample.splits.purged_windows
    if not overlap.labels:
        return absent(name, title, NO_LEADER)
    entries, exits = (times / 1000 - sample.windows for times in sample.labels)
    edges = np.linspace(min(np.nanmin(entries), 0), max(np.nanmax(exits), sample.window_s), 31)
    middles = (edges[:-1] + edges[1:]) / 2
    entered, left = (np.sort(times[~np.isnan(times)]) for times in (entries, exits))
    held = (np.searchsorted(entered, edges[1:]) - np.searchsorted(left, edges[:-1], "right")) / overlap.labels
    chart = Plot(
        x=Axis(label="Seconds since the window opened", unit="count"),
        y=Axis(label="Traded windows with a position open, in any variant", unit="share"),
        layers=[layer("bars", "", middles, held)],
    )
    return Panel(
        name=name,
        title=title,
        sentence=f"{overlap.summary} {within}",
        charts=[chart],
        figures=figures(
            ("Overlapping windows", overlap.count, "count"),
            ("Windows purged in a split", purged_windows, "count"),
        ),
        method="A position runs from its first fill to its last exit or its window’s end. Waiting for the "
        "payout is no overlap. Where positions do overlap, training windows that share time with a test are "
        "dropped.",
    )
