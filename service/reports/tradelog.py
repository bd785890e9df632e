"""The report on someone's own trade log. It needs no home, and can never give a GO."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from ...engine.errors import UserError
from ...storage.importers.trade_logs.result import TradeLog
from ...validation import BlockSums, overlap_within
from ...validation.gate import Criteria, Evidence, decide
from ...validation.results import Floats
from . import archive
from .compose import Particulars, compose
from .model import Label, Panel, Report, Section, Table
from .sample import Held, Sample
from .sections import execution, records
from .sections.pieces import NO_LEADER, absent, alike, bar_chart, figures, table
from .sections.redrawn import Redrawn
from .wording import counted, show

_MOST_READINGS = 60


def log_report(
    log: TradeLog,
    *,
    out: Path,
    now_ms: int,
    trials: int = 0,
    max_loss_usd: float | None = None,
    window_s: int = 300,
) -> Report:
    """Write the page to `out` and its JSON beside it. `trials` counts variants tried outside the log."""
    if not 0 <= trials <= 10**12:
        raise UserError(
            f"--trials: {trials} is out of range. Give the number of other variants that you tried."
        )
    if max_loss_usd is not None and not 0.01 <= max_loss_usd < math.inf:
        raise UserError(
            f"--max-loss: {max_loss_usd} is no amount. Give the most dollars that a window can lose."
        )
    if out.suffix.lower() != ".html":
        raise UserError(f"{out}: a report is a web page. Give a file name that ends in .html.")
    if (beside := out.with_suffix(".json")).exists() and not archive.is_report(beside):
        raise UserError(
            f"{beside} would be overwritten by the report's figures. Give the report another name."
        )
    sample = Sample(
        windows=log.windows,
        window_s=window_s,
        pnl=log.pnl,
        sums=BlockSums.of(log.pnl),
        ids=log.variants,
        names=log.variants,
        max_loss=log.max_loss if max_loss_usd is None else np.full(len(log.variants), max_loss_usd),
        trials=len(log.variants) + trials,
        grid=None,
        labels=_labels(log),
    )
    evidence = Evidence.start(sample.max_loss).extend(log.pnl)
    judgement = decide(sample.before_gate("imported", Criteria(window_s=window_s)), evidence=evidence)
    sample, trades = sample.led_by(judgement), log.trades
    particulars = Particulars(
        kind="log",
        study=", ".join(Path(file).name for file in log.files[:3]) + (" and more" if log.files[3:] else ""),
        now_ms=now_ms,
        windows=log.traded_windows,
        shares=None if np.isnan(trades.shares).any() else round(float(trades.shares.sum()), 6),
        pnl_usd=sample.sums.moments.total,
        labels=_caveats(log, sample, trials, bounded=log.max_loss_known or max_loss_usd is not None),
        overlap_within=overlap_within(trades.row, trades.variant, trades.entry_ms, trades.exit_ms).summary,
        execution=[
            _fees(log, sample),
            absent("fills", "Fills and latency", "a trade log holds no misses and no book"),
        ],
        records=records.standings(sample, evidence.trades, evidence.log_e / math.log(10)),
    )
    report = compose(sample, judgement, Redrawn.of(sample, partial(_held, log), now_ms), particulars)
    audit = Section(name="audit", title="Is the log true?", panels=[_audit(log), _columns(log)])
    own = {
        "pnl_usd": round(log.logged_pnl_usd, 6),
        "audited_pnl_usd": round(log.pnl_usd, 6),
        "sections": [audit, *report.sections],
    }
    return archive.save(report.model_copy(update=own), out)


def _labels(log: TradeLog) -> tuple[Floats, Floats]:
    entries, exits = np.full((2, len(log.windows)), np.nan)
    np.fmin.at(entries, log.trades.row, log.trades.entry_ms.astype(np.float64))
    np.fmax.at(exits, log.trades.row, log.trades.exit_ms.astype(np.float64))
    return entries, exits


def _held(log: TradeLog, column: int | None) -> Held | str:
    trades = log.trades
    if np.isnan(trades.up + trades.shares + trades.won).all():
        return "the log does not give a side, shares and an outcome for any trade"
    is_open = np.isnan(trades.won) & np.isnan(trades.logged_pnl)
    kept = ~is_open if column is None else ~is_open & (trades.variant == column)
    cells, cell = np.unique((trades.row * len(log.variants) + trades.variant)[kept], return_inverse=True)
    # A trade that was sold early has no outcome, and makes its whole position's exposure unknown.
    exposure = np.bincount(cell, ((2 * trades.up - 1) * trades.shares + 0 * trades.won)[kept], len(cells))
    payout_up = np.empty(len(cells))
    payout_up[cell] = np.where(trades.up == 1, trades.won, 1 - trades.won)[kept]
    pnl = np.bincount(cell, trades.pnl[kept], len(cells))
    rows, variants = np.divmod(cells, len(log.variants))
    return Held.of(
        rows, variants, pnl.astype(np.float64), np.nan_to_num(exposure).astype(np.float64), payout_up
    )


def _caveats(log: TradeLog, sample: Sample, declared: int, *, bounded: bool) -> list[Label]:
    kinds = {finding.kind for finding in log.findings}
    notes = {
        "imported": (
            True,
            "Imported log",
            "It can reject a strategy or recommend paper trading, never earn a GO.",
        ),
        "audited": (
            any(finding.change_usd for finding in log.findings),
            "The audit changed the result",
            f"The log says {show(log.logged_pnl_usd, 'usd')} and the audit {show(log.pnl_usd, 'usd')}. The "
            "verdict and the charts use the audited result.",
        ),
        "outsized": (
            "outsized_wins" in kinds,
            "One win carries the log",
            "Its outcome could not be checked. The audit says where it is.",
        ),
        "claimed": (
            "unchecked_outcomes" in kinds,
            "Claimed outcomes",
            "Not every outcome could be compared with the venue’s official one.",
        ),
        "unbounded": (
            not bounded,
            "Stakes unknown",
            "The log does not say how much a window could lose, so the largest result seen stands in or, "
            "for a variant with under five losses, the stake of a 99-cent favourite. Give the real limit "
            "with --max-loss.",
        ),
        "undeclared": (
            not declared,
            f"Only {counted(sample.trials, 'trial')} counted",
            "If you tried other variants, declare them with --trials, or luck is undercharged.",
        ),
    }
    return [Label(name=name, title=title, text=text) for name, (shown, title, text) in notes.items() if shown]


def _fees(log: TradeLog, sample: Sample) -> Panel:
    if sample.leader is None:
        return absent("fees", "Fees against profit", NO_LEADER)
    fees_usd = float(log.trades.fee[log.trades.variant == sample.leader].sum())
    if math.isnan(fees_usd):
        return absent(
            "fees", "Fees against profit", "the log gives neither fees nor the prices to work them out"
        )
    return execution.fees(float(np.nansum(sample.returns)) + fees_usd, fees_usd)


def _audit(log: TradeLog) -> Panel:
    rows = [
        [
            finding.kind.replace("_", " ").capitalize(),
            finding.message + (f" See {'; '.join(finding.examples[:3])}." if finding.examples else ""),
            show(finding.count, "count"),
            show(finding.change_usd or None, "usd"),
        ]
        for finding in log.findings
    ]
    changed = any(finding.change_usd for finding in log.findings)
    totals = [("As logged", log.logged_pnl_usd), ("Audited", log.pnl_usd)]
    return Panel(
        name="audit",
        title="Audit",
        sentence=f"The log’s own result is {show(log.logged_pnl_usd, 'usd')}. "
        + (
            f"Corrected, it is {show(log.pnl_usd, 'usd')}."
            if changed
            else "The audit found nothing that changes it."
        ),
        charts=[bar_chart("Net result of all variants", "usd", totals)] if changed else [],
        figures=alike("usd", totals) + figures(("Trades kept", len(log.trades), "count")),
        table=table(["Finding", "What was found", "Count", "Change"], rows, 2),
        wide=True,
    )


def _columns(log: TradeLog) -> Panel:
    files: dict[tuple[str, str, str], list[str]] = {}
    for reading in log.readings:
        files.setdefault((reading.column, reading.role, reading.meaning), []).append(Path(reading.file).name)
    several = len(log.files) > 1
    rows = [
        [*read, "all" if len(names) == len(log.files) else ", ".join(names[:3])][: 3 + several]
        for read, names in files.items()
    ]
    return Panel(
        name="columns",
        title="How the columns were read",
        sentence="If one was misread, name it with --map ours=theirs, where “ours” is the second column "
        "here.",
        table=Table(
            columns=["Column", "Read as", "Meaning", "Files"][: 3 + several],
            rows=rows[:_MOST_READINGS],
            text_columns=4,
            left_out=max(0, len(rows) - _MOST_READINGS),
        ),
        wide=True,
    )
