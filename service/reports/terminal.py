"""A report in the terminal. Everything is printed as plain text, so a user's brackets are never markup."""

import re
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from . import model
from .wording import counted, show

_VERDICT_STYLES = {"GO": "green", "NOT_YET": "yellow", "NO_GO": "red"}
_STATE_STYLES = {"pass": "green", "fail": "red", "waiting": "yellow"}
# The page has the rest. Tables are printed only where they must be checked before the verdict is believed.
_PRINTED = (
    "live_profit",
    "live_fills",
    "live_latency",
    "audit",
    "fan",
    "serial",
    "overlap",
    "fills",
    "fees",
    "latency",
)
_PRINTED_TABLES = ("columns", "audit")


def _text(words: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", words), style)


def print_report(report: model.Report, console: Console) -> None:
    style = _VERDICT_STYLES[report.verdict]
    title = _text(f"{report.verdict} · {report.study} · {model.KIND_WORDS[report.kind]}", f"bold {style}")
    lines = [_text(report.headline, "bold"), *map(_text, _summary(report))]
    console.print(Panel(Text("\n").join(lines), title=title, title_align="left", border_style=style))
    console.print(_pairs((_text(label.title, "yellow"), label.text) for label in report.labels))

    gating = [check for check in report.checks if check.gating]
    checks = Table("", "What a GO needs", "Figure", "Threshold", box=box.SIMPLE_HEAD)
    for check in (it for it in gating if it.figure_text or it.state != "pass"):
        state = Text(model.STATE_WORDS[check.state], _STATE_STYLES.get(check.state, "dim"), no_wrap=True)
        checks.add_row(state, *map(_text, (check.title, check.figure_text, check.threshold_text)))
    console.print(checks)
    if unmet := [check for check in gating if check.state in ("fail", "waiting")]:
        console.print(_text("What is missing", "bold underline"))
        console.print(_pairs((_text(check.title, "bold"), check.reason) for check in unmet), "")

    panels = [panel for name in _PRINTED if (panel := report.panel(name)) and panel.available]
    if panels:
        console.print(_text("Key figures", "bold underline"))
        console.print(
            _pairs((_text(it.title, "bold" if it.available else "dim"), it.sentence) for it in panels)
        )
    for name in _PRINTED_TABLES:
        if (panel := report.panel(name)) and panel.table:
            console.print(_table(panel.table))
    console.print()
    console.print(_text(f"Every diagnostic, with charts: {report.html}"), soft_wrap=True)


def _summary(report: model.Report) -> list[str]:
    result = f"All variants together: {show(report.pnl_usd, 'usd')}."
    if report.kind == "log":
        result = f"As logged: {show(report.pnl_usd, 'usd')}. Audited: {show(report.audited_pnl_usd, 'usd')}."
    lines = [
        f"{counted(report.windows, 'window')}, {counted(report.variants, 'variant')}, "
        f"{counted(report.trials, 'trial')}. {result}"
    ]
    if report.variant:
        known_as = "" if report.variant == report.variant_name else f" ({report.variant})"
        lines.append(f"Leader: {report.variant_name}{known_as}, {show(report.variant_pnl_usd, 'usd')}.")
    figures = [] if report.pbo is None else [f"Chance of overfitting (PBO): {show(report.pbo, 'share')}."]
    if report.dsr_adjusted is not None:
        textbook = "" if report.dsr is None else f" (textbook {show(report.dsr, 'chance')})"
        figures.append(f"Deflated Sharpe: {show(report.dsr_adjusted, 'chance')}{textbook}.")
    return [*lines, " ".join(figures)] if figures else lines


def _pairs(rows: Iterable[tuple[Text, str]]) -> Padding:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(width=24, overflow="fold")
    grid.add_column(overflow="fold")
    for title, words in rows:
        grid.add_row(title, _text(words))
    return Padding(grid, (0, 2), expand=False)


def _table(spec: model.Table) -> Table:
    table = Table(box=box.SIMPLE_HEAD, caption=f"And {spec.left_out:,} more." if spec.left_out else None)
    for at, name in enumerate(spec.columns):
        table.add_column(_text(name), justify="left" if at < spec.text_columns else "right", overflow="fold")
    for row in spec.rows:
        table.add_row(*map(_text, row))
    return table
