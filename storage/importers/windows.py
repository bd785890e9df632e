"""Telling which window a row is about, from a slug, a market's title or a time."""

import calendar
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Final
from zoneinfo import ZoneInfo

import numpy as np
import numpy.typing as npt

from ...engine.series import Series
from .cells import Floats, Table

Starts = npt.NDArray[np.int64]
OTHER: Final = 0  # stands for a market of another series

SLUG: Final = re.compile(r"[a-z]+-updown-\d+[mhd]-\d+")
TITLE: Final = re.compile(
    r"(\w+) up or down\W+([a-z]{3})[a-z]* (\d+),? (\d+)(?::(\d+))? ?([ap])m\W+(\d+)(?::(\d+))? ?([ap])m et"
)
_ASSETS: Final = {"bitcoin": "btc", "ethereum": "eth", "solana": "sol", "dogecoin": "doge"}
_MONTHS: Final = {name: number for number, name in enumerate(map(str.lower, calendar.month_abbr))}


def asset_of(word: str) -> str:
    return _ASSETS.get(word, word)


def from_slugs(table: Table, column: str, series: Series) -> Starts:
    codes, words = table.words(column)
    slugs = [found[0] if (found := SLUG.search(word)) else "" for word in words]
    starts = np.array([series.window_of(slug) or OTHER for slug in slugs])
    ours = np.array([slug.startswith(series.slug(0)[:-1]) for slug in slugs])
    wrong = ours & ((starts < 1_577_836_800) | (starts > 4_102_444_800))
    table.refuse(wrong[codes], column, "does not end in a window's start in Unix seconds. Correct the slug.")
    return starts[codes]


def from_titles(table: Table, column: str, near_ms: Floats, series: Series) -> Starts:
    """A title is in US Eastern time and has no year, so it means the moment nearest to the row's own time."""
    codes, words = table.words(column)
    titles = [TITLE.search(" ".join(word.split())) for word in words]
    untimed = np.array([title is not None for title in titles])[codes] & np.isnan(near_ms)
    table.refuse(untimed, column, "has no year, and its row has no time to take one from. Add the time.")
    near = np.nan_to_num(near_ms // 1_800_000).astype("i8")
    pairs, at = np.unique(near * len(words) + codes % len(words), return_inverse=True)
    numbers: list[int] = pairs.tolist()
    found = [_start(titles[pair % len(words)], pair // len(words) * 1800, series) for pair in numbers]
    return np.array(found, "i8")[at]


def _start(title: re.Match[str] | None, near_s: int, series: Series) -> int:
    if title is None or asset_of(title[1]) != series.asset:
        return OTHER
    first, last = (
        (int(title[at]) % 12 + 12 * (title[at + 2] == "p")) * 60 + int(title[at + 1] or 0) for at in (4, 7)
    )
    length_s = (last - first) * 60
    if all((length_s + shift_s - series.duration_s) % 86_400 for shift_s in (0, -3600, 3600)):
        return OTHER  # an hour more or less is a change of the clocks
    year, eastern = datetime.fromtimestamp(near_s, UTC).year, ZoneInfo("America/New_York")
    starts: list[int] = []
    for offset, fold in ((0, 0), (0, 1), (-1, 0), (1, 0)):
        with suppress(ValueError, KeyError):
            day = datetime(year + offset, _MONTHS[title[2]], int(title[3]), tzinfo=eastern)
            starts.append(int(day.replace(hour=first // 60, minute=first % 60, fold=fold).timestamp()))
    start_s = min(starts, key=lambda start_s: abs(start_s - near_s), default=OTHER)
    return OTHER if start_s % series.duration_s else start_s


def from_times(table: Table, column: str, series: Series, *, exact: bool = True) -> Starts:
    """The window that begins at each time or, if not `exact`, that holds it."""
    times_ms, duration_ms = table.times_ms(column), series.duration_s * 1000
    table.refuse(np.isnan(times_ms), column, "names no window. Fill it in, or remove the row.")
    if exact:
        complaint = f"is not where a {series.duration} window begins or ends. Correct it, or give a slug."
        table.refuse(times_ms % duration_ms != 0, column, complaint)
    return (times_ms // duration_ms).astype("i8") * series.duration_s
