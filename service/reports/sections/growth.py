"""How the leader's profit and evidence grew, against what luck gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ....validation import DeflatedSharpe
from ....validation.gate import evidence_path
from ....validation.results import Floats
from ..charts.specs import Axis, Layer, Plot, Rule, Tone, layer
from ..model import Panel
from ..sample import Sample
from ..wording import show
from .pieces import NO_LEADER, TIME, absent, figures, spaced

_RIVALS = 4


def equity(sample: Sample, deflated: DeflatedSharpe) -> Panel:
    name, title = "equity", "Profit against luck"
    if sample.leader is None:
        return absent(name, title, NO_LEADER)
    times = np.append(sample.windows, sample.windows[-1] + sample.window_s)
    points, coarse = spaced(len(times), 160), spaced(len(times), 60)
    curve = _running(sample.returns)
    totals = sample.sums.moments.total
    rivals = [column for column in np.argsort(-totals)[: _RIVALS + 1] if column != sample.leader][:_RIVALS]
    layers = [
        layer("line", "" if at else "Richest other variants", times[coarse], rival[coarse], tone="muted")
        for at, rival in enumerate(_running(sample.pnl[:, column]) for column in rivals)
    ]
    layers.append(layer("line", "Leader", times[points], curve[points]))
    sentence = (
        f"The leader has {'made' if curve[-1] >= 0 else 'lost'} {show(abs(curve[-1]), 'usd')} after fees."
    )
    if deflated.effective_trials and deflated.inflation:
        spread = _fair_spread(sample.returns, float(sample.max_loss[sample.leader]))
        luck = spread * np.sqrt(deflated.inflation * _running(~np.isnan(sample.returns)))
        low, high = np.outer(ndtri(np.array([0.05, 0.95]) ** (1 / deflated.effective_trials)), luck)
        band = f"Luck, for the best of {sample.trials:,}"
        layers.insert(
            0, layer("band", band, times[coarse], low=low[coarse], high=high[coarse], tone="second")
        )
        place = "above" if curve[-1] > high[-1] else "below" if curve[-1] < low[-1] else "inside"
        sentence += (
            f" With no edge at all, the luckiest of {sample.trials:,} tried would end between "
            f"{show(low[-1], 'usd')} and {show(high[-1], 'usd')} nine times in ten. The leader is {place} "
            "that band."
        )
    return Panel(
        name=name,
        title=title,
        sentence=sentence,
        charts=[Plot(x=TIME, y=Axis(label="Net result so far", unit="usd"), layers=layers)],
        figures=figures(
            ("Windows traded", int(np.count_nonzero(np.nan_to_num(sample.returns))), "count"),
            ("Deepest drawdown", (curve - np.maximum.accumulate(curve)).min(), "usd"),
            ("Worst window", np.nanmin(sample.returns), "usd"),
            ("Best window", np.nanmax(sample.returns), "usd"),
            ("All variants together", totals.sum(), "usd"),
        ),
        method="The band is for variants as volatile as the leader, and allows for variants that move "
        "together and for streaks. It holds for one look at one moment: a curve with no edge will leave it "
        "now and then, so the verdict does not rest on it. An unsettled position counts at its worst.",
        wide=True,
    )


def _fair_spread(returns: Floats, max_loss: float) -> float:
    """A window's standard deviation with no edge. A favourite that has met few losses understates its own."""
    seen = returns[~np.isnan(returns)]
    wins, losses = seen[seen > 0], -seen[seen < 0]
    # A fair bet's variance is its win times its loss.
    win_usd = float(wins.mean()) if len(wins) else 0.0
    loss_usd = float(losses.mean()) if len(losses) else max_loss
    return max(float(seen.var()), win_usd * loss_usd * (len(wins) + len(losses)) / len(seen)) ** 0.5


def _running(values: NDArray[Any]) -> Floats:
    return np.append(0, np.nancumsum(values, dtype=np.float64))


def _weakest(curves: list[Layer]) -> float | None:
    return min((end for curve in curves if (end := curve.y[-1]) is not None), default=None)


def evidence(sample: Sample, needed_log10: float | None, restart_s: int | None) -> Panel:
    name, title = "evidence", "Evidence of an edge"
    if sample.leader is None:
        return absent(name, title, NO_LEADER)
    max_loss = float(sample.max_loss[sample.leader])

    def curve(label: str, first_row: int, tone: Tone) -> Layer:
        rows, path = evidence_path(sample.returns[first_row:], max_loss, 80)
        return layer(
            "line", label, sample.windows[0] + (first_row + np.array(rows)) * sample.window_s, path, tone=tone
        )

    layers = [curve("Leader", 0, "main")]
    if (log10 := layers[0].y[-1]) is None:
        return absent(
            name, title, "the leader lost more than its limit in one window, which voids its evidence"
        )
    sentence = (
        "Picture a gambler who starts with $1 and keeps staking part of it on the leader’s next result. "
        f"Without an edge that cannot be expected to grow. It has been multiplied by {show(log10, 'power')}"
    )
    if restart_s is not None and (row := int(np.searchsorted(sample.windows, restart_s))):
        layers.append(curve("Since it had to start again", row, "second"))
        sentence += f" in all and by {show(layers[1].y[-1], 'power')} since it had to start again"
    rules = [] if needed_log10 is None else [Rule(axis="y", at=needed_log10, name="Needed for GO")]
    return Panel(
        name=name,
        title=title,
        sentence=sentence + (f", and GO needs {show(needed_log10, 'power')}." if rules else "."),
        charts=[
            Plot(
                x=TIME,
                y=Axis(label="Evidence (each step is a multiple)", unit="power", include=[-1, 1]),
                layers=layers,
                rules=rules,
            )
        ],
        figures=figures(
            ("Evidence that counts", _weakest(layers), "power"),
            ("Needed", needed_log10, "power"),
            ("Loss limit a window", max_loss, "usd"),
        ),
        method="This is an e-value: the mean over several bet sizes b of the product of 1 + b × result ÷ "
        "loss limit. Unlike the other figures, it stays valid however often you look. The level needed "
        "rises with the number of variants that share the chance of a false GO.",
    )
