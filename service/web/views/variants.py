"""A study's variants with their stored figures, and one variant's trades."""

import csv
import io
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Annotated, Any, Final, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel

from ....engine.units import MICRO
from ....storage.database import ForwardLog, Trial, Verdicts
from ....storage.home import Home
from ...reports.standings import Standings, read_standings
from ..site import DAY_S, LATEST_S, Here, Name, OptionalName, Paged, PageNumber, Site
from .orders import Order, with_fills
from .studies import find_study, usual_kind

Sort = Literal[
    "name", "status", "pnl_usd", "evidence_log10", "sharpe", "traded", "win_rate", "fill_rate", "fees_usd"
]
Source = Literal["forward", "replay"]

_ORDERS_A_PAGE: Final = 50
_LOOK_BACK_S: Final = 14 * DAY_S  # the log is ordered by window, so a search by variant must be bounded

router = APIRouter()


class VariantRow(BaseModel):
    """The figures are those of the latest report, and null before there is one."""

    id: str
    name: str
    status: Literal["stopped", "retired", "forward", "replay"]
    leader: bool = False
    pnl_usd: float | None = None
    evidence_log10: float | None = None
    sharpe: float | None = None
    traded: int | None = None  # windows
    win_rate: float | None = None
    fill_rate: float | None = None
    fees_usd: float | None = None


class VariantTable(BaseModel):
    study: str
    kind: Source
    reported_ms: int | None
    sort: Sort
    descending: bool
    search: str
    total: int
    variants: Paged[VariantRow]


class Trade(BaseModel):
    """A variant's orders in one window, and what came of them."""

    window: int
    pnl_usd: float | None  # null with no fill; at its worst until settled
    settled: bool
    orders: list[Order]


class Stop(BaseModel):
    time_ms: int
    reason: str
    place: str


class VariantView(BaseModel):
    study: str
    variant: VariantRow
    strategy: str
    params: dict[str, Any]
    settings: dict[str, Any]
    registered_ms: int
    forward_ms: int | None  # null if it was only replayed
    weight: float
    stop: Stop | None
    reported_ms: int | None
    curve_times_s: list[int]
    curve_usd: list[float]
    trades: list[Trade]  # on paper, newest first, from `since_s` up to `before_s`
    since_s: int
    before_s: int | None
    more: bool  # there may be earlier ones


def find_variant(site: Site, variant: str) -> Trial:
    if trial := site.space.ledger.variant(variant):
        return trial
    raise HTTPException(404, f"The ledger holds no variant {variant}.")


@lru_cache(16)
def _read(home: Home, study: str, kind: Source, _report: int) -> Standings | None:
    return read_standings(home, study, kind)


def _stored(site: Site, study: str, kind: Source) -> tuple[Standings | None, str | None]:
    """The figures and the leader of the latest report. They are read once for each report."""
    for report in Verdicts(site.space.db).reports(study, kind, limit=1):
        return _read(site.space.home, study, kind, report.id), report.figures.get("variant")
    return None, None


def _plain_names(trials: Sequence[Trial]) -> dict[str, str]:
    """By the parameters that tell them apart, or else by all."""
    varied = {key for it in trials for key, value in it.params.items() if value != trials[0].params.get(key)}
    return {
        it.id: " ".join(f"{key}={value}" for key, value in it.params.items() if key in varied or not varied)
        or it.id
        for it in trials
    }


def variant_names(site: Site, trials: Sequence[Trial]) -> dict[str, str]:
    """As the latest report calls them, or else by their parameters."""
    stored = [_stored(site, study, "forward")[0] for study in {trial.study for trial in trials}]
    names = {it.id: it.name for standings in stored if standings for it in standings.variants}
    return {variant: names.get(variant, plain) for variant, plain in _plain_names(trials).items()}


def _rows(trials: Sequence[Trial], standings: Standings | None, leader: str | None) -> list[VariantRow]:
    figures = {it.id: it for it in standings.variants} if standings else {}
    names = _plain_names(trials)
    return [
        VariantRow(
            id=trial.id,
            name=it.name,
            status=trial.status,
            leader=trial.id == leader,
            pnl_usd=it.pnl_usd,
            evidence_log10=it.evidence_log10,
            sharpe=it.sharpe,
            traded=it.traded,
            win_rate=it.wins / it.traded if it.traded else None,
            fill_rate=it.filled / (it.filled + it.missed) if it.filled + it.missed else None,
            fees_usd=it.fees_usd,
        )
        if (it := figures.get(trial.id))
        else VariantRow(id=trial.id, name=names[trial.id], status=trial.status)
        for trial in trials
    ]


def _table(site: Site, name: str, kind: Source | None) -> tuple[Source, Standings | None, list[VariantRow]]:
    study = find_study(site, name)
    kind = kind or usual_kind(study)
    standings, leader = _stored(site, name, kind)
    return (
        kind,
        standings,
        _rows(site.space.ledger.variants(name, forward=kind == "forward"), standings, leader),
    )


@router.get("/studies/{name}/variants")
def variants(
    site: Here,
    name: Name,
    kind: Source | None = None,
    sort: Sort = "evidence_log10",
    descending: bool = True,
    search: OptionalName = "",
    page: PageNumber = 1,
) -> VariantTable:
    """Those whose name or id holds every word of `search`. Variants without the figure sort last."""
    kind, standings, rows = _table(site, name, kind)
    words = search.lower().split()
    rows = [row for row in rows if all(word in f"{row.name} {row.id}".lower() for word in words)]
    ranked = [row for row in rows if getattr(row, sort) is not None]
    if sort != "name":  # the grid's own order puts 90 before 180, which the alphabet does not
        ranked.sort(key=lambda row: getattr(row, sort), reverse=descending)
    elif descending:
        ranked.reverse()
    return VariantTable(
        study=name,
        kind=kind,
        reported_ms=standings.created_ms if standings else None,
        sort=sort,
        descending=descending,
        search=search,
        total=len(rows),
        variants=Paged[VariantRow].of(ranked + [row for row in rows if getattr(row, sort) is None], page),
    )


def _inert(cell: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


@router.get("/studies/{name}/variants.csv", response_class=Response)
def variants_csv(site: Here, name: Name, kind: Source | None = None) -> Response:
    """Every variant, in the order of the grid."""
    text = io.StringIO()
    # Quoted throughout, since a spreadsheet may split at a semicolon too.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(VariantRow.model_fields)
    writer.writerows(map(_inert, row.model_dump().values()) for row in _table(site, name, kind)[2])
    headers = {"Content-Disposition": 'attachment; filename="variants.csv"'}
    return Response(text.getvalue(), media_type="text/csv", headers=headers)


def _trades(log: ForwardLog, variant: str, since_s: int, before_s: int) -> tuple[list[Trade], int]:
    """A page of whole windows, and the start of the stretch that it covers."""
    newest = log.orders([variant], since_s, before_s, newest_first=True, limit=_ORDERS_A_PAGE)
    if len(newest) == _ORDERS_A_PAGE:
        since_s = newest[-1].window
    if not newest:
        return [], since_s
    span = ([variant], newest[-1].window, newest[0].window + 1)
    positions = {it.window: it for it in log.positions(*span)}
    trades: list[Trade] = []
    for window, orders in groupby(with_fills(log.orders(*span), log.fills(*span)), key=lambda it: it.window):
        held = positions.get(window)
        pnl_usd, settled = (held.pnl / MICRO, held.settled) if held else (None, True)
        trades.append(Trade(window=window, pnl_usd=pnl_usd, settled=settled, orders=list(orders)))
    return trades[::-1], since_s


@router.get("/variants/{id}")
def variant(
    site: Here, id: Name, before_s: Annotated[int | None, Query(ge=1, le=LATEST_S)] = None
) -> VariantView:
    """A variant and its paper trades. For earlier ones, pass `since_s` as the next `before_s`."""
    trial, series = find_variant(site, id), site.space.series
    terms = site.space.ledger.registration(trial.registration)
    standings, leader = _stored(site, trial.study, "replay" if trial.forward_ms is None else "forward")
    curve = next(
        (it.curve_usd for it in (standings.variants if standings else ()) if it.id == id), list[float]()
    )
    until_s = before_s or series.window_at(site.now_ms()) + 2 * series.duration_s
    first_s = until_s if trial.forward_ms is None else series.window_at(trial.forward_ms)
    trades, since_s = _trades(ForwardLog(site.space.db), id, max(first_s, until_s - _LOOK_BACK_S), until_s)
    return VariantView(
        study=trial.study,
        variant=_rows([trial], standings, leader)[0],
        strategy=terms.strategy,
        params=trial.params,
        settings=terms.settings,
        registered_ms=trial.registered_ms,
        forward_ms=trial.forward_ms,
        weight=trial.weight,
        stop=trial.stop and Stop.model_validate(trial.stop, from_attributes=True),
        reported_ms=standings.created_ms if standings else None,
        curve_times_s=standings.times_s if standings and curve else [],
        curve_usd=curve,
        trades=trades,
        since_s=since_s,
        before_s=before_s,
        more=since_s > first_s,
    )
