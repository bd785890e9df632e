"""From the files that a user names to one audited log."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Final

import numpy as np

from ....engine.errors import UserError
from ....engine.series import Series
from .. import windows
from ..cells import Flags, Table
from ..columns import key, known_keys, listed
from ..files import files_under
from ..tables import read_table
from .accounts import is_account, read_account
from .assembly import FileLog, assemble
from .findings import Findings
from .result import Ints, Reading, TradeLog
from .roles import ASSETS, NAMES, ROLES, SIDES, recognise
from .sheet import Entries, Sheet, first_known
from .trade_rows import read_trade_rows

_WINDOW_ROLES: Final = ("slug", "title", "window_start", "window_end")
_TRADE_ROLES: Final = ("action", "side", "outcome", "won", "price", "shares", "cost", "pnl", "return")
_OTHER_MARKETS: Final = {
    "slug": re.compile(r"[a-z]-\w+-\w|[a-z]{2}-[a-z]{2}"),
    "title": re.compile(r"\w\W* \W*\w"),
}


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
    return assemble(files, read, series, findings)


def _read_file(
    path: Path, series: Series, renames: Mapping[str, str], official: Mapping[int, float], findings: Findings
) -> FileLog:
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
    _refuse_garbled(table, found, ours, series)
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
        return FileLog(entries, None, [*readings, Reading(path.name, listed(entries.names), "pnl", meaning)])
    sized = len({"price", "shares", "cost", "cash"} & found.keys()) > 1
    if not ({"pnl", "return"} & found.keys() or (sized and {"side", "won"} & found.keys())):
        raise _no_results(table)
    entries = (read_account if is_account(sheet) else read_trade_rows)(sheet, official, findings)
    if len(entries.won) and np.isnan(entries.logged_pnl).all() and np.isnan(entries.won).all():
        raise _no_results(table)
    return FileLog(entries, (sheet.variant, sheet.window), readings)


def _refuse_garbled(table: Table, found: Mapping[str, str], ours: Flags, series: Series) -> None:
    """A row that is left out may be a loss, so it must name another market beyond doubt."""
    for role in found.keys() & _OTHER_MARKETS:
        codes, words = table.words(found[role])
        own = re.compile(rf"{series.asset}\b.*\b{series.duration}\b|{series.asset}\W*updown\W*\d*$")
        garbled = [bool(own.search(word)) or not _OTHER_MARKETS[role].search(word) for word in words]
        complaint = "names neither a window nor another market. Correct it, or remove the row."
        table.refuse(np.array(garbled)[codes] & ~ours, found[role], complaint)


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
