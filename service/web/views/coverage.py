"""What was recorded, by month and by day."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Annotated, Final, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel

from ....engine.units import MICRO
from ....storage.database import Holdouts
from ....storage.recordings import WindowInfo
from ..site import DAY_S, Here, Site

_WHOLE: Final = 0.99  # a window with so much of its book known counts as whole

router = APIRouter()


class Day(BaseModel):
    """Only windows that have ended count, from the home's first one on."""

    day: date
    due: int
    held: int  # with a book
    imported: int
    gaps: int
    unsettled: int
    sealed: int
    known: float | None  # share of the time with a known book
    known_by_hour: list[float | None]


class Month(BaseModel):
    month: str
    months: list[str]  # from the home's first on
    days: list[Day]  # newest first


class Tile(BaseModel):
    start_s: int
    state: Literal["whole", "holed", "missing", "sealed", "running", "outside"]  # the last: not due
    known: float
    payout_up: float | None  # null too while it is sealed


class DayView(BaseModel):
    summary: Day
    windows: list[Tile]


def hidden_windows(site: Site) -> frozenset[int]:
    """Those of every holdout that has not been spent."""
    studies = tuple(study.name for study in site.space.ledger.studies())
    return _unspent(site, studies, len(Holdouts(site.space.db).touches()))


@lru_cache(1)
def _unspent(site: Site, studies: tuple[str, ...], _touches: int) -> frozenset[int]:
    """A holdout is fixed with its study and spent by a touch, so nothing else changes the answer."""
    unspent = map(Holdouts(site.space.db).of, studies)
    return frozenset(window for holdout in unspent if not holdout.spent for window in holdout.windows)


def _catalog(site: Site, since_s: int, until_s: int) -> dict[int, WindowInfo]:
    return {info.start_s: info for info in site.space.recordings.catalog(since_s, until_s) if info.has_book}


def _ended(site: Site) -> range:
    """Every window from the home's first to the last that is over."""
    series, span = site.space.series, site.space.recordings.span()
    until_s = first_s = series.window_at(site.now_ms())
    if span:
        day_s = span[0] - span[0] % DAY_S
        first_s = min(_catalog(site, day_s, day_s + DAY_S), default=day_s + DAY_S)
    return range(first_s, until_s, series.duration_s)


def _known(info: WindowInfo | None) -> float:
    return 1 - info.unknown_ms / 1000 / (info.rules.end_s - info.rules.start_s) if info else 0.0


def _mean(shares: Sequence[float]) -> float | None:
    return sum(shares) / len(shares) if shares else None


def recent_coverage(site: Site) -> float | None:
    """Over the last day, or from the first window recorded from its start if that was later."""
    series = site.space.series
    until_s = series.window_at(site.now_ms())
    held = {
        at_s: info for at_s, info in _catalog(site, until_s - 7 * DAY_S, until_s).items() if info.recorded
    }
    begun = (at_s for at_s, info in held.items() if info.first_ms <= at_s * 1000)
    since_s = max(min(begun, default=until_s), until_s - DAY_S)
    return _mean([_known(held.get(start_s)) for start_s in range(since_s, until_s, series.duration_s)])


def _day(day_s: int, ended: range, held: dict[int, WindowInfo], hidden: frozenset[int]) -> Day:
    due = range(max(day_s, ended.start), min(day_s + DAY_S, ended.stop), ended.step)
    own = [held[start_s] for start_s in due if start_s in held]
    by_hour: defaultdict[int, list[float]] = defaultdict(list)
    for start_s in due:
        by_hour[(start_s - day_s) // 3600].append(_known(held.get(start_s)))
    return Day(
        day=_date(day_s),
        due=len(due),
        held=len(own),
        imported=sum(not info.recorded for info in own),
        gaps=sum(info.gaps for info in own),
        unsettled=sum(info.payout is None for info in own),
        sealed=len(hidden.intersection(due)),
        known=_mean([share for shares in by_hour.values() for share in shares]),
        known_by_hour=[_mean(by_hour[hour]) for hour in range(24)],
    )


def _date(time_s: int) -> date:
    return datetime.fromtimestamp(time_s, UTC).date()


def _midnight_s(year: int, month: int, day: int = 1) -> int:
    return int(datetime(year, month, day, tzinfo=UTC).timestamp())


@router.get("/coverage")
def coverage(
    site: Here, month: Annotated[str | None, Query(pattern=r"^20[0-9]{2}-(0[1-9]|1[0-2])$")] = None
) -> Month:
    """A month of days, such as 2026-04. By default the latest that holds anything."""
    ended = _ended(site)
    months = sorted(
        {f"{_date(at_s):%Y-%m}" for at_s in (*range(ended.start, ended.stop, DAY_S), *ended[-1:])}
    )
    _, end_s = site.space.recordings.span() or (0, ended.stop)
    month = month or f"{_date(min(end_s, ended.stop) - 1):%Y-%m}"
    year, number = map(int, month.split("-"))
    since_s, until_s = _midnight_s(year, number), _midnight_s(year + number // 12, number % 12 + 1)
    held, hidden = _catalog(site, since_s, until_s), hidden_windows(site)
    days = [_day(day_s, ended, held, hidden) for day_s in reversed(range(since_s, until_s, DAY_S))]
    return Month(month=month, months=months, days=[day for day in days if day.due])


@router.get("/days/{day}")
def day(site: Here, day: date) -> DayView:
    """Every window of a UTC day."""
    if not 2000 <= day.year < 2100:
        raise HTTPException(422, "Give a day of this century.")
    series, day_s = site.space.series, _midnight_s(day.year, day.month, day.day)
    held, hidden = _catalog(site, day_s, day_s + DAY_S), hidden_windows(site)
    ended = _ended(site)

    def tile(start_s: int) -> Tile:
        info = held.get(start_s)
        known, payout = _known(info), info.payout if info and start_s not in hidden else None
        if start_s not in ended:
            state = "running" if start_s == ended.stop else "outside"
        elif start_s in hidden:
            state = "sealed"
        else:
            state = "missing" if info is None else "whole" if known >= _WHOLE else "holed"
        return Tile(
            start_s=start_s, state=state, known=known, payout_up=payout.up / MICRO if payout else None
        )

    return DayView(
        summary=_day(day_s, ended, held, hidden),
        windows=[tile(start_s) for start_s in range(day_s, day_s + DAY_S, series.duration_s)],
    )
