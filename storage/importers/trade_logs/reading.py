"""From the files that a user names to one audited log."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np

from ....engine.errors import UserError
from ....engine.series import Series
from .. import windows
from ..cells import Flags, Floats, Table
from ..columns import key, known_keys, listed
from ..files import files_under, plain_name
from ..tables import read_table
from .accounts import is_account, read_account
from .findings import Findings
from .result import Ints, Reading, TradeLog, Trades
from .roles import ASSETS, NAMES, ROLES, SIDES, recognise
from .sheet import Entries, Sheet, first_known
from .trade_rows import read_trade_rows

MAX_CELLS: Final = 120_000_000  # windows times variants: a year of 1,000 variants fits
_WINDOW_ROLES: Final = ("slug", "title", "window_start", "window_end")
_TRADE_ROLES: Final = ("action", "side", "outcome", "won", "price", "shares", "cost", "pnl", "return")


class _File(NamedTuple):
    entries: Entries
    spans: tuple[Ints, Ints] | None  # the variant and window of every row; None where blanks are explicit
    readings: list[Reading]


def read_trade_logs(
    paths: Iterable[Path],
    series: Series,
    renames: Mapping[str, str] | None = None,
    official: Mapping[int, float] | None = None,
) -> TradeLog:
    """Each file is a variant, or several. `official` gives what an Up share paid, 0 to 1, by window start."""
    files, findings = files_under(paths), Findings()
    read = [_read_file(path, series, renames or {}, official or {}, findings) for path in files]
    if not any(file.entries.kept.any() for file in read):
        raise UserError(
            f"{files[0]}: the log has no completed trade. Check the file, or name columns with --map."
        )
    return _assemble(files, read, series, findings)


def _read_file(
    path: Path, series: Series, renames: Mapping[str, str], official: Mapping[int, float], findings: Findings
) -> _File:
    table = read_table(path, known_keys(NAMES, renames))
    found = recognise(table, renames)
    is_wide = found.keys().isdisjoint(_TRADE_ROLES)
    if is_wide:
        found = {role: found[role] for role in _WINDOW_ROLES if role in found}
    if found.keys().isdisjoint(_WINDOW_ROLES):
        found["window_start"] = _column_of_starts(table, found, is_wide, series)
        found.pop("entry_time", None)
    if {"event", "action"} & found.keys():
        table = table.where(_about_a_market(table, found))
    starts = _starts(table, found, series, exact="window_start" not in renames)
    ours = starts != windows.OTHER
    if not ours.any():
        raise UserError(
            f"{path}: none of its {len(table):,} rows is about a {series.asset.upper()} window of "
            f"{series.duration_s // 60} minutes (5-minute slugs look like {Series().slug(1776038400)}). "
            "Check a log of that series."
        )
    findings.note("other_markets", int(np.count_nonzero(~ours)))
    table = table.where(ours)
    codes, texts = table.texts(found["variant"]) if "variant" in found else (np.zeros(len(table), "i8"), [""])
    names = list(dict.fromkeys(texts))
    numbers = {name: number for number, name in enumerate(names)}
    sheet = Sheet(
        table, found, series, starts[ours], np.array([numbers[text] for text in texts])[codes], names
    )
    readings = [Reading(path.name, column, role, ROLES[role][0]) for role, column in found.items()]
    if is_wide:
        entries = _read_wide(sheet, findings)
        meaning = "a variant's profit in dollars, window by window"
        return _File(entries, None, [*readings, Reading(path.name, listed(entries.names), "pnl", meaning)])
    sized = len({"price", "shares", "cost", "cash"} & found.keys()) > 1
    if not ({"pnl", "return"} & found.keys() or (sized and {"side", "won"} & found.keys())):
        raise _no_results(table)
    entries = (read_account if is_account(sheet) else read_trade_rows)(sheet, official, findings)
    if len(entries.won) and np.isnan(entries.logged_pnl).all() and np.isnan(entries.won).all():
        raise _no_results(table)
    return _File(entries, (sheet.variant, sheet.window), readings)


def _about_a_market(table: Table, found: Mapping[str, str]) -> Flags:
    """Not so a deposit or a restart: a line with no window, no profit and no trade."""
    about = np.zeros(len(table), bool)
    for role in found.keys() & {*_WINDOW_ROLES, "pnl", "action"}:
        codes, words = table.words(found[role])
        counts = [word in ("buy", "sell", "redeem") if role == "action" else bool(word) for word in words]
        about |= np.array(counts)[codes]
    return about


def _no_results(table: Table) -> UserError:
    return UserError(
        f"{table.path}: cannot tell what its trades made. A log needs pnl, or else side, price, shares and "
        f"outcome; this has {listed(table.columns)}. Name them with --map, such as --map pnl=COLUMN."
    )


def _column_of_starts(table: Table, found: Mapping[str, str], is_wide: bool, series: Series) -> str:
    """A column of times that all begin a window serves, whatever it is called."""
    for column in table.columns[:1] if is_wide else [found[role] for role in found if role == "entry_time"]:
        try:
            windows.from_times(table, column, series)
        except UserError:
            break
        return column
    raise UserError(
        f"{table.path}: no column tells which window a row is about; it has {listed(table.columns)}. Add a "
        "slug or window_start column, or name any time inside the window with --map window_start=COLUMN."
    )


def _starts(table: Table, found: dict[str, str], series: Series, *, exact: bool) -> Ints:
    """Also takes out of `found` the ways to tell the window that were not needed."""
    role = next(role for role in _WINDOW_ROLES if role in found) if exact else "window_start"
    column, spare = found[role], {r: found.pop(r) for r in _WINDOW_ROLES if r != role and r in found}
    if role in ("slug", "title"):
        codes, words = table.words(column)
        unnamed = np.array([not word or key(word) in ("total", "totals", "sum") for word in words])[codes]
        table.refuse(unnamed, column, "names no window. Fill it in, or remove the row.")
    if role == "slug":
        return windows.from_slugs(table, column, series)
    if role == "title":
        times = [
            *(spare[r] for r in _WINDOW_ROLES[2:] if r in spare),
            *(found[r] for r in found if "_time" in r),
        ]
        near_ms = first_known(np.full(len(table), np.nan), *map(table.times_ms, times))
        return windows.from_titles(table, column, near_ms, series)
    starts = windows.from_times(table, column, series, exact=exact)
    if role == "window_end":
        starts -= series.duration_s
    elif exact and "window_end" in spare:
        starts[table.times_ms(spare["window_end"]) > (starts + series.duration_s) * 1000] = windows.OTHER
    if "asset" in found:
        codes, words = table.words(found["asset"])
        starts[np.array([w in ASSETS and windows.asset_of(w) != series.asset for w in words])[codes]] = 0
    return starts


def _read_wide(sheet: Sheet, findings: Findings) -> Entries:
    """A row for each window, and a column of results for each variant."""
    table = sheet.table
    others = [column for column in table.columns if column not in sheet.found.values() and key(column)]
    names = [column for column in others if not _holds_remarks(table, column)]
    order = np.argsort(sheet.window, kind="stable")
    again = np.zeros(len(sheet), bool)
    again[order[1:]] = np.diff(sheet.window[order]) == 0
    cure = "If this is a list of trades, name its columns with --map, such as --map pnl=COLUMN."
    try:
        table.refuse(again, next(iter(sheet.found.values())), "repeats a window.")
        cells = np.array([table.numbers(name) for name in names]).reshape(len(names), len(sheet))
    except UserError as error:
        raise UserError(f"{error} The file was read as a table of windows by variants. {cure}") from None
    variant, row = np.nonzero(~np.isnan(cells))
    pnl, unknown = cells[variant, row], np.broadcast_to(np.nan, len(row))
    findings.note("unchecked_profit", int(np.count_nonzero(pnl)))
    return Entries(
        names, variant, sheet.window[row], pnl != 0, unknown,
        unknown, unknown, unknown, unknown, unknown, pnl, pnl, unknown, unknown,
    )  # fmt: skip


def _holds_remarks(table: Table, column: str) -> bool:
    """Sides are no remarks: they show that this is a list of trades whose columns we do not know."""
    if not table.is_text(column):
        return False
    words = table.words(column)[1]
    return SIDES.keys().isdisjoint(words) and not any(
        re.fullmatch(r"[\W\d]*\d[\W\d]*(usdc?)?", w) for w in words
    )


def _variant_names(files: Sequence[Path], read: Sequence[_File]) -> list[str]:
    stems = [plain_name(path).stem for path in files]
    stems = stems if len(set(stems)) == len(stems) else [str(path) for path in files]
    return [
        "/".join(filter(None, (stem if len(files) > 1 or not name else "", name)))
        for stem, file in zip(stems, read, strict=True)
        for name in file.entries.names
    ]


def _assemble(files: Sequence[Path], read: Sequence[_File], series: Series, findings: Findings) -> TradeLog:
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
    start_ms, end_ms = window[kept] * 1000.0, (window[kept] + series.duration_s) * 1000.0
    entry_ms = np.minimum(first_known(joined("entry_ms")[kept], start_ms), end_ms)
    exit_ms = np.maximum(np.fmin(joined("exit_ms")[kept], end_ms), entry_ms)
    figures = [joined(field)[kept] for field in ("up", "price", "shares", "fee", "won", "logged_pnl", "pnl")]
    up, price, shares, fee, won, logged, audited = figures
    return TradeLog(
        files=tuple(map(str, files)),
        variants=tuple(names[at] for at in used.tolist()),
        windows=starts,
        logged_pnl=logged_pnl,
        pnl=pnl,
        max_loss=np.maximum(max_loss, -np.fmin.reduce(pnl, initial=0)).clip(0.01),
        max_loss_known=not np.isnan(at_risk).any(),
        trades=Trades(
            variant[kept], row[kept], up, price, shares, fee, won, logged, audited,
            entry_ms.astype("i8"), exit_ms.astype("i8"),
        ),
        readings=tuple(reading for file in read for reading in file.readings),
        findings=findings.all(float(np.nansum(logged_pnl))),
    )  # fmt: skip
