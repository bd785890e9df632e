"""Importing quote tables and captures into a home."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...engine.errors import UserError
from ...engine.series import Series
from ...engine.units import MICRO
from ..home import Home
from ..recordings import Added, Import
from . import captures, quotes
from .columns import known_keys
from .files import files_under
from .tally import Progress, Tally


@dataclass(frozen=True, slots=True)
class ImportResult:
    files: int
    rows: int  # read: rows of tables and lines of captures
    windows: int  # added
    up: int  # of those, by outcome
    down: int
    unlabelled: int
    crossed_rows: int  # quotes inside their window with the bid at or above the ask
    skipped_windows: int  # already held
    skipped_rows: int
    notes: tuple[str, ...]

    def summary(self) -> str:
        first = f"Read {self.rows:,} rows from {self.files:,} files and added {self.windows:,} windows"
        outcomes = f": {self.up:,} Up, {self.down:,} Down, {self.unlabelled:,} with no outcome"
        return "\n".join([f"{first}{outcomes if self.windows else ''}.", *self.notes])


def import_paths(
    home: Home,
    series: Series,
    paths: Iterable[Path],
    renames: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> ImportResult:
    """All or nothing. `renames` gives the files' names for our columns."""
    renames = renames or {}
    tell: Progress = progress or (lambda stage, done, total: None)
    known_keys({**quotes.NAMES, **dict.fromkeys(captures.FIELDS, "")}, renames)
    files, tally = files_under(paths), Tally()
    capture_renames = {ours: theirs for ours, theirs in renames.items() if ours in captures.FIELDS}
    table_renames = {ours: theirs for ours, theirs in renames.items() if ours in quotes.NAMES}
    is_capture = {path: captures.is_capture(path, capture_renames) for path in files}
    tables, captured = ([path for path in files if is_capture[path] is kind] for kind in (False, True))
    try:
        with Import(home, series) as batch:
            for events in captures.read_captures(captured, series, capture_renames, tally, tell):
                batch.add(events)
            starts = quotes.sort_quotes(tables, series, table_renames, batch.scratch, tally, tell)
            with_book = batch.windows_with_book()
            for done, start_s in enumerate(starts, 1):
                rows = quotes.sorted_quotes(batch.scratch, start_s)
                if start_s not in with_book:  # a table of the same window would only blur its capture
                    batch.add(quotes.market_events(start_s, rows, series, tally))
                batch.add(quotes.outcome_events(start_s, rows, series, tables))
                tell("Building windows", done, len(starts))
            added = batch.commit(lambda done, total: tell("Storing", done, total))
    except OSError as error:
        raise UserError(
            f"{home.recordings}: cannot be written ({error.strerror}). Nothing was imported. "
            "Free some space, or check the folder's permissions."
        ) from None
    if tally.skipped_rows.total() == tally.rows:
        raise UserError(
            f"{files[0]}: no row is about a {series.slug(0)[:-2]} window, which is what this home holds. "
            "Check the slugs, or import into a home for that series."
        )
    return _result(len(files), tally, added)


def _result(files: int, tally: Tally, added: Added) -> ImportResult:
    payouts = [payout for start_s, payout in added.payouts.items() if start_s in added.windows]
    depth = quotes.ASSUMED_DEPTH // MICRO
    counted = [
        (len(added.skipped), "windows were already held, and were left as they are."),
        (len(added.payouts) - len(payouts), "of them gained an outcome."),
        *((count, f"rows were left out: {reason}.") for reason, count in tally.skipped_rows.items()),
        (tally.crossed_rows, "quotes are crossed or locked; no order fills against them."),
        (tally.sizeless_windows, f"windows have quotes with no size; {depth} shares are assumed for each."),
        (tally.unparsed_rows, "frames were not understood; they are counted, and samples are kept."),
        (
            tally.shift_ms,
            "ms at most were added to times of receipt that came before the venue's own stamps.",
        ),
    ]
    return ImportResult(
        files=files,
        rows=tally.rows,
        windows=len(added.windows),
        up=sum(payout.up > payout.down for payout in payouts),
        down=sum(payout.up < payout.down for payout in payouts),
        unlabelled=len(added.windows) - len(payouts),
        crossed_rows=tally.crossed_rows,
        skipped_windows=len(added.skipped),
        skipped_rows=tally.skipped_rows.total(),
        notes=tuple(f"{count:,} {text}" for count, text in counted if count),
    )
