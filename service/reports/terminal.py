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
# Tables that a reader has to check before believing the rest. The others are on the page.
_PRINTED_TABLES = {"columns", "audit", "stops"}


def _text(words: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", words), style)


def print_report(report: model.Report, console: Console) -> None:
    style = _VERDICT_STYLES[report.verdict]
    title = _text(f"{report.verdict} · {report.study} · {model.KIND_WORDS[report.kind]}", f"bold {style}")
    lines = [_text(report.headline, "bold"), *map(_text, _summary(report))]
    console.print(Panel(Text("\n").join(lines), title=title, title_align="left", border_style=style))
    console.print(_pairs((_text(label.title, "yellow"), label.text) for label in report.labels))

    checks = Table("", "Check", "Figure", "Needs", "Why", box=box.SIMPLE_HEAD)
    for check in (check for check in report.checks if check.gating):
        state = Text(model.STATE_WORDS[check.state], _STATE_STYLES.get(check.state, "dim"))
        checks.add_row(
            state, *map(_text, (check.title, check.figure_text, check.threshold_text, check.reason))
        )
    checks.columns[0].no_wrap = True
    if checks.row_count:
        console.print(checks)

    for section in report.sections:
        console.print(_text(section.title, "bold underline"))
        console.print(
            _pairs((_text(p.title, "bold" if p.available else "dim"), p.sentence) for p in section.panels)
        )
        for panel in section.panels:
            if panel.table and panel.name in _PRINTED_TABLES:
                console.print(_table(panel.table))
        console.print()
    console.print(_text(f"Charts: {report.html}"), soft_wrap=True)


def _summary(report: model.Report) -> list[str]:
    lines = [
        f"{counted(report.windows, 'window')}, {counted(report.variants, 'variant')}, "
        f"{counted(report.trials, 'trial')}. All variants together: {show(report.pnl_usd, 'usd')}."
    ]
    if report.variant:
        known_as = "" if report.variant == report.variant_name else f" ({report.variant})"
        lines.append(f"Leader: {report.variant_name}{known_as}, {show(report.variant_pnl_usd, 'usd')}.")
    return lines


def _pairs(rows: Iterable[tuple[Text, str]]) -> Padding:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(width=22, overflow="fold")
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
