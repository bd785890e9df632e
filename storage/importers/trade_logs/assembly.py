"""From the entries of each file to one matrix of windows by variants."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np

from ....engine.errors import UserError
from ....engine.series import Series
from ..cells import Flags, Floats
from ..files import plain_name
from .findings import Findings
from .result import Ints, Reading, TradeLog, Trades
from .sheet import Entries, first_known

MAX_CELLS: Final = 120_000_000  # windows times variants: a year of 1,000 variants fits
_LOSSES_THAT_SHOW_THE_STAKE: Final = 5
_LONGEST_ODDS: Final = 99  # dollars staked for each one won, at 99 cents


class FileLog(NamedTuple):
    entries: Entries
    spans: tuple[Ints, Ints] | None  # the variant and window of every row; None where blanks are explicit
    readings: list[Reading]


def _variant_names(files: Sequence[Path], read: Sequence[FileLog]) -> list[str]:
    stems = [plain_name(path).stem for path in files]
    stems = stems if len(set(stems)) == len(stems) else [str(path) for path in files]
    return [
        "/".join(filter(None, (stem if len(files) > 1 or not name else "", name)))
        for stem, file in zip(stems, read, strict=True)
        for name in file.entries.names
    ]


def _loss_bounds(pnl: Floats, at_risk: Floats, no_stakes: Flags) -> Floats:
    """Small wins with no loss among them are what a favourite gives until it loses its whole stake."""
    untested = no_stakes & (np.count_nonzero(pnl < 0, axis=0) < _LOSSES_THAT_SHOW_THE_STAKE)
    hidden = untested * _LONGEST_ODDS * np.fmax.reduce(pnl, initial=0)
    return np.max([at_risk, hidden, -np.fmin.reduce(pnl, initial=0)], axis=0).clip(0.01)


def assemble(files: Sequence[Path], read: Sequence[FileLog], series: Series, findings: Findings) -> TradeLog:
    def joined(field: str) -> Floats:
        parts = [getattr(file.entries, field) for file in read]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    names = _variant_names(files, read)
    offsets = np.cumsum([0, *(len(file.entries.names) for file in read)])
    first_s, last_s = np.full(len(names), 2**62), np.zeros(len(names), "i8")
    for offset, file in zip(offsets, read, strict=False):
        if file.spans:
            np.minimum.at(first_s, file.spans[0] + offset, file.spans[1])
            np.maximum.at(last_s, file.spans[0] + offset, file.spans[1])
    variant = np.concatenate(
        [file.entries.variant + offset for offset, file in zip(offsets, read, strict=False)]
    )
    window, kept = joined("window").astype("i8"), joined("kept").astype(bool)
    used = np.flatnonzero((last_s > 0) | (np.bincount(variant, minlength=len(names)) > 0))
    variant, first_s, last_s = np.searchsorted(used, variant), first_s[used], last_s[used]
    starts: Ints = np.arange(
        int(min(first_s.min(), window.min())), int(max(last_s.max(), window.max())) + 1, series.duration_s
    )
    if len(starts) * len(used) > MAX_CELLS:
        raise UserError(
            f"{files[0]}: {len(used):,} variants over {len(starts):,} windows are more than {MAX_CELLS:,} "
            "results. Check the variant column and the oldest and newest rows, or split the log."
        )
    row = (window - starts[0]) // series.duration_s
    cell, shape = row * len(used) + variant, (len(starts), len(used))
    running = (starts[:, None] >= first_s) & (starts[:, None] <= last_s)
    running[row, variant] = True

    def matrix(values: Floats) -> Floats:
        sums = np.bincount(cell, np.nan_to_num(values), running.size).astype(float, copy=False).reshape(shape)
        sums[~running] = np.nan
        return sums

    at_risk = np.where(kept, joined("at_risk"), 0)
    max_loss = np.fmax.reduce(matrix(first_known(at_risk, np.abs(joined("pnl")))), initial=0)
    logged_pnl, pnl = matrix(joined("logged_pnl")), matrix(joined("pnl"))
    no_stakes = np.bincount(variant[np.isnan(at_risk)], minlength=len(used)) > 0
    start_ms, end_ms = window[kept] * 1000.0, (window[kept] + series.duration_s) * 1000.0
    entry_ms = np.minimum(first_known(joined("entry_ms")[kept], start_ms), end_ms)
    exit_ms = np.maximum(first_known(joined("exit_ms")[kept], end_ms), entry_ms)
    figures = [joined(field)[kept] for field in ("up", "price", "shares", "fee", "won", "logged_pnl", "pnl")]
    up, price, shares, fee, won, logged, audited = figures
    return TradeLog(
        files=tuple(map(str, files)),
        variants=tuple(names[at] for at in used.tolist()),
        windows=starts,
        logged_pnl=logged_pnl,
        pnl=pnl,
        max_loss=_loss_bounds(pnl, max_loss, no_stakes),
        max_loss_known=not no_stakes.any(),
        trades=Trades(
            variant[kept], row[kept], up, price, shares, fee, won, logged, audited,
            entry_ms.astype("i8"), exit_ms.astype("i8"),
        ),
        readings=tuple(reading for file in read for reading in file.readings),
        findings=findings.all(float(np.nansum(logged_pnl))),
    )  # fmt: skip
