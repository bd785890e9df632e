"""What ends a GO, and from which window evidence then counts."""

from itertools import pairwise

import numpy as np

from ..results import Bools
from .detector import Detector
from .evidence import Evidence
from .records import Go, Rules, Standing
from .results import Results

Restart = tuple[int, str]


def review(results: Results, evidence: Evidence, standing: Standing) -> tuple[Standing, str | None]:
    """The standing after all that has happened, and the reason if that ended a GO."""
    go, restarts = standing.go, _adverse_changes(results)
    endings: list[Restart] = []
    if go:
        # A GO's evidence began after every change known when it was given, so any later one is news.
        counted_from = results.first_window if go.restart_window is None else go.restart_window
        endings = [change for change in restarts if change[0] > counted_from]
        endings += _endings(results, evidence, go)
    if standing.restart_window is not None:
        restarts.append((standing.restart_window, standing.restart_reason or "a GO was revoked"))
    window, reason = max(restarts + endings, default=(None, None))
    if endings:
        return Standing(None, window, reason), min(endings)[1]
    return Standing(go, window, reason), None


def _adverse_changes(results: Results) -> list[Restart]:
    """Evidence earned on easier terms says little about harder ones."""
    pairs = pairwise(sorted(results.rules, key=lambda rules: rules.window))
    return [(after.window, reason) for before, after in pairs if (reason := _worsening(before, after))]


def _worsening(before: Rules, after: Rules) -> str | None:
    if after.fee > before.fee:
        return "the fee rose"
    if after.taker_delay_ms > before.taker_delay_ms:
        return f"the taker delay rose from {before.taker_delay_ms:g} to {after.taker_delay_ms:g} ms"
    if after.settlement != before.settlement:
        return f"the settlement rule changed from {before.settlement} to {after.settlement}"
    if after.price_source != before.price_source:
        return f"the price source changed from {before.price_source} to {after.price_source}"
    return None


def _endings(results: Results, evidence: Evidence, go: Go) -> list[Restart]:
    now = max(results.end_window, go.since_window)
    if results.end_window < go.since_window:
        return [(now, "windows that earned it are missing from the results")]
    if go.source != results.source:
        return [(now, "the windows now come from another venue")]
    if go.variant not in results.names or not results.allowed[column := results.names.index(go.variant)]:
        return [(now, "the variant was stopped or retired")]
    if evidence.breached[column]:
        return [(now, "the variant lost more than its limit in one window")]

    # A late payout, counted at its worst, only suspends a GO. What revokes it must be final.
    first_row = results.row_of(go.since_window)
    since = results.settled(results.returns(column))[first_row:]
    first_window = results.first_window + first_row
    endings: list[Restart] = []
    alarms = np.flatnonzero(Detector(go.bet, go.alarm_level).levels(since) >= go.alarm_level)
    if len(alarms):
        endings.append((first_window + int(alarms[0]), "the change detector found that the edge has faded"))
    missing = np.concatenate([np.isnan(since), np.ones(min(results.windows_behind, results.day_rows), bool)])
    if (row := _end_of_first_run(missing, results.day_rows)) is not None:
        endings.append((first_window + row, "a day passed without a settled forward window"))
    return endings


def _end_of_first_run(flags: Bools, length: int) -> int | None:
    counts = np.concatenate([[0], np.cumsum(flags)])
    full = np.flatnonzero(counts[length:] - counts[:-length] == length)
    return int(full[0]) + length if len(full) else None
