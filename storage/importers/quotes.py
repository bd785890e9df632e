"""Quote tables: each row is a snapshot of the Up token's best prices."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Final

import numpy as np

from ...engine.errors import UserError
from ...engine.events import ROW, Authority, EventBuffer, Events, Feed, Kind, Rows, Side
from ...engine.notes import Gap
from ...engine.rules import dated_rules
from ...engine.series import Series
from ...engine.units import MICRO, SPOT_SCALE, TICKS
from . import windows
from .cells import Floats, Table
from .columns import Names, known_keys, listed, match_columns
from .tables import read_pieces
from .tally import Progress, Tally
from .timing import MAX_SILENCE_MS, OUTCOME_KNOWN_MS, STRIKE_KNOWN_MS, receipt_shift_ms

ASSUMED_DEPTH: Final = 25 * MICRO  # nine real best quotes in ten were larger, in April and July 2026
_MARGIN_MS: Final = 300_000  # quotes further than this from their window are left out

NAMES: Final[Names] = {
    "slug": "market_slug event_slug",
    "window_start": "window_start_ts",
    "timestamp": "timestamp_ms received_ms ts ts_ms time datetime",
    "up_bid": "up_best_bid bid_up yes_bid",
    "up_ask": "up_best_ask ask_up yes_ask",
    "up_bid_size": "bid_size_up yes_bid_size",
    "up_ask_size": "ask_size_up yes_ask_size",
    "quote_time": "quote_timestamp quote_ts",
    "spot": "spot_price btc_price",
    "spot_time": "spot_timestamp spot_ts",
    "price_to_beat": "strike",
    "outcome": "winner",
}
_OUTCOMES: Final = {"up": 1, "down": 0, "yes": 1, "no": 0, "1": 1, "0": 0, "true": 1, "false": 0}
_QUOTE: Final = np.dtype([(name, "f8") for name in list(NAMES)[2:]] + [("line", "f8"), ("file", "f8")])


def sort_quotes(
    files: Sequence[Path],
    series: Series,
    renames: Mapping[str, str],
    scratch: Path,
    tally: Tally,
    progress: Progress,
) -> list[int]:
    """Rows may come in any order, so they first go into a file for each window. Gives the windows' starts."""
    known, starts = known_keys(NAMES, renames), set[int]()
    for number, path in enumerate(files):
        ours = inside = 0
        for table in read_pieces(path, known):
            tally.rows += len(table)
            row_starts, quotes = _parse(table, series, renames, tally)
            quotes["file"] = number
            elapsed_ms = quotes["timestamp"] - row_starts * 1000
            ours += len(quotes)
            inside += np.count_nonzero((elapsed_ms >= 0) & (elapsed_ms < series.duration_s * 1000))
            order = np.argsort(row_starts, kind="stable")
            distinct, firsts = np.unique(row_starts[order], return_index=True)
            for start_s, part in zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False):
                starts.add(start_s)
                with (scratch / f"{start_s}.quotes").open("ab") as spill:
                    spill.write(quotes.take(part).tobytes())
            progress("Reading tables", number, len(files))
        if ours > 20 * inside:
            raise UserError(
                f"{path}: {ours - inside:,} of {ours:,} timestamps lie outside their slug's window. "
                "Write times in UTC or with their offset, and end each slug with the window's start."
            )
    return sorted(starts)


def sorted_quotes(scratch: Path, start_s: int) -> Rows:
    """One window's rows in order of time. Its file is used up."""
    spill = scratch / f"{start_s}.quotes"
    quotes = np.fromfile(spill, _QUOTE)
    spill.unlink()
    return quotes.take(np.argsort(quotes["timestamp"], kind="stable"))


def _parse(
    table: Table, series: Series, renames: Mapping[str, str], tally: Tally
) -> tuple[windows.Starts, Rows]:
    if "payload" in table.columns:
        raise UserError(f"{table.path}: a capture must be JSON Lines. Write one object on each line.")
    found = match_columns(table.path, table.columns, NAMES, renames)
    for name in ("window_start" if "window_start" in found else "slug", "timestamp", "up_bid", "up_ask"):
        if name not in found:
            raise UserError(
                f"{table.path}: a quote table needs a column {name!r}, and this has {listed(table.columns)}. "
                f"Say which it is with --map {name}=COLUMN."
            )
    if "slug" in found:
        codes, words = table.words(found["slug"])
        no_slug = np.array([not windows.SLUG.search(word) for word in words])[codes]
        example = series.slug(1776038400)
        table.refuse(no_slug, found["slug"], f"is not a slug like {example}. Correct or remove the row.")
        starts = windows.from_slugs(table, found["slug"], series)
    else:
        starts = windows.from_times(table, found["window_start"], series)
    tally.skipped_rows["of other markets"] += int(np.count_nonzero(starts == windows.OTHER))
    table, starts = table.where(starts != windows.OTHER), starts[starts != windows.OTHER]
    quotes = np.full(len(table), np.nan, _QUOTE)
    quotes["line"] = table.frame.index
    for name, column in found.items():
        if name not in ("slug", "window_start"):
            quotes[name] = _cells(table, name, column)
    table.refuse(
        np.isnan(quotes["timestamp"]), found["timestamp"], "is no time. Fill it in, or remove the row."
    )
    return starts, quotes


def _cells(table: Table, name: str, column: str) -> Floats:
    if name == "outcome":
        return table.choices(column, _OUTCOMES)
    if name in ("timestamp", "quote_time", "spot_time"):
        return table.times_ms(column)
    values = table.numbers(column)
    if name in ("up_bid", "up_ask"):
        table.refuse((values < 0) | (values > 1), column, "is not a price. Give dollars, from 0 to 1.")
    else:
        table.refuse(
            (values < 0) | (values > 1e10), column, "is negative or far too large. Correct the cell."
        )
    return values


def market_events(start_s: int, quotes: Rows, series: Series, tally: Tally) -> Events:
    start_ms, end_ms = start_s * 1000, (start_s + series.duration_s) * 1000
    near = (quotes["timestamp"] >= start_ms - _MARGIN_MS) & (quotes["timestamp"] <= end_ms + _MARGIN_MS)
    tally.skipped_rows["far from their window"] += int(np.count_nonzero(~near))
    quotes = quotes.take(np.flatnonzero(near))
    ahead_ms = np.nan_to_num(np.fmax(quotes["quote_time"], quotes["spot_time"]) - quotes["timestamp"])
    shift_ms = receipt_shift_ms(ahead_ms)
    tally.shift_ms = max(tally.shift_ms, shift_ms)
    received_ms = quotes["timestamp"].astype("i8") + shift_ms
    books, sizeless = _books(start_s, quotes, received_ms, end_ms, tally)
    tally.sizeless_windows += sizeless

    head, tail = EventBuffer(), EventBuffer()
    depth = ASSUMED_DEPTH if sizeless else None
    rules = dated_rules(series, start_s, "imported", sampled=True, has_trades=False, assumed_depth=depth)
    head.add_note(rules, int(received_ms.min(initial=start_ms)), start_s)
    heard_ms = np.append(received_ms[received_ms < end_ms], end_ms)
    for since_ms in heard_ms[:-1][np.diff(heard_ms) > MAX_SILENCE_MS].tolist():
        tail.add_note(Gap("market", "the table has no rows", since_ms), since_ms + MAX_SILENCE_MS, start_s)
    stated = np.flatnonzero((quotes["price_to_beat"] > 0) & (received_ms < end_ms))
    for at in stated[np.diff(quotes["price_to_beat"][stated], prepend=0) != 0].tolist():
        known_ms = max(int(received_ms[at]), start_ms + STRIKE_KNOWN_MS)
        price = round(float(quotes["price_to_beat"][at]) * SPOT_SCALE)
        tail.add(Kind.STRIKE, known_ms, venue_ms=start_ms, window=start_s, side=Feed.IMPORTED, price=price)
    return Events.concat([head.take(), Events(_spots(quotes, received_ms)), Events(books), tail.take()])


def outcome_events(start_s: int, quotes: Rows, series: Series, files: Sequence[Path]) -> Events:
    out, stated = EventBuffer(), np.flatnonzero(~np.isnan(quotes["outcome"]))
    outcomes = quotes["outcome"][stated]
    for other in quotes[stated[outcomes != outcomes[:1]][:1]]:
        raise UserError(
            f"{files[int(other['file'])]}, line {int(other['line'])}: {series.slug(start_s)} has both "
            "outcomes. The outcome column must hold the side that won, or be empty."
        )
    if len(stated):
        known_ms, up = (start_s + series.duration_s) * 1000 + OUTCOME_KNOWN_MS, int(outcomes[0]) * MICRO
        out.add(Kind.PAYOUT, known_ms, window=start_s, side=Authority.CLAIMED, price=up, size=MICRO - up)
    return out.take()


def _books(
    start_s: int, quotes: Rows, received_ms: windows.Starts, end_ms: int, tally: Tally
) -> tuple[Rows, bool]:
    """CLEAR, bid and ask for each quote; and whether any size had to be assumed."""
    rows = np.zeros((len(quotes), 3), ROW)
    rows["recv_ms"], rows["window"] = received_ms[:, None], start_s
    rows["venue_ms"] = np.fmin(quotes["quote_time"], received_ms)[:, None]
    rows["kind"], rows["side"] = (Kind.CLEAR, Kind.LEVEL, Kind.LEVEL), (0, Side.BID, Side.ASK)
    present, sizeless = np.ones(rows.shape, bool), False
    # A price between two ticks is rounded against the trader. 0 and 1 stand for an empty side.
    for at, name, rounded in ((1, "up_bid", np.floor), (2, "up_ask", np.ceil)):
        ticks, sizes = np.nan_to_num(rounded(np.round(quotes[name] * TICKS, 3))), quotes[f"{name}_size"]
        rows["price"][:, at] = ticks
        rows["size"][:, at] = np.nan_to_num(np.round(sizes * MICRO), nan=ASSUMED_DEPTH)
        present[:, at] = (ticks > 0) & (ticks < TICKS) & (rows["size"][:, at] > 0)
        sizeless |= bool(np.isnan(sizes[present[:, at]]).any())
    rows["last"][np.arange(len(rows)), 2 - present[:, ::-1].argmax(axis=1)] = True
    inside = (quotes["timestamp"] >= start_s * 1000) & (quotes["timestamp"] < end_ms)
    tally.crossed_rows += int(
        np.count_nonzero(inside & (quotes["up_bid"] >= quotes["up_ask"]) & present.all(1))
    )
    return rows.ravel().take(np.flatnonzero(present)), sizeless


def _spots(quotes: Rows, received_ms: windows.Starts) -> Rows:
    at = np.flatnonzero(quotes["spot"] > 0)
    venue_ms = np.fmin(quotes["spot_time"][at], received_ms[at])
    new = (np.diff(venue_ms, prepend=0) != 0) | (np.diff(quotes["spot"][at], prepend=0) != 0)
    rows = np.zeros(np.count_nonzero(new), ROW)
    rows["kind"], rows["side"], rows["last"] = Kind.SPOT, Feed.IMPORTED, True
    rows["recv_ms"], rows["venue_ms"] = received_ms[at[new]], venue_ms[new]
    rows["price"] = np.round(quotes["spot"][at[new]] * SPOT_SCALE)
    return rows
