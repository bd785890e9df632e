"""One window, running or past: its prices, its book, its gaps, and the paper orders sent in it."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Final

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel

from ....engine.events import Authority
from ....engine.units import MICRO
from ....storage.database import ForwardLog, Trial
from ..site import LATEST_S, Here, OptionalName, Site
from .coverage import hidden_windows
from .moments import Depth, Hole, Second
from .orders import Order, with_fills
from .studies import find_study
from .variants import find_variant, variant_names

if TYPE_CHECKING:
    from .film import Film
    from .projector import Projector

MOST_ORDERS: Final = 1_000

router = APIRouter()


class Trader(BaseModel):
    study: str
    name: str
    pnl_usd: float | None  # null with no fill; at its worst until settled
    settled: bool


class Market(BaseModel):
    """`book` is at second `at_s`."""

    synthetic: bool
    sampled: bool  # snapshots now and then, rather than every change
    sizes_assumed: bool  # its source gave prices alone
    twap_s: int  # it settles on the average price over so many seconds; 0 for a single price
    price_source: str | None
    seconds: list[Second]
    at_s: int
    book: Depth
    gaps: list[Hole]


class WindowView(BaseModel):
    slug: str
    start_s: int
    end_s: int
    now_ms: int
    running: bool
    market: Market | None  # null if nothing of it has been recorded
    payout_up: float | None  # what an Up share paid
    payout_official: bool
    study: str  # this and the next: what the orders were narrowed to
    variant: str
    studies: list[str]
    orders: list[Order]  # oldest first
    orders_cut: bool  # there are more than these
    traders: dict[str, Trader]  # by variant


@cache
def projector(site: Site) -> "Projector":
    """Loading the engine takes a second and much memory, so it waits until someone looks."""
    from .projector import Projector

    return Projector(site.space.recordings)


def _market(film: "Film | None", at_s: int | None) -> Market | None:
    if film is None or not film.seconds:
        return None
    last_s = len(film.seconds) - 1
    at_s = last_s if at_s is None else min(at_s, last_s)
    return Market(
        synthetic=film.rules.synthetic,
        sampled=film.rules.sampled,
        sizes_assumed=film.rules.assumed_depth is not None,
        twap_s=film.rules.twap_s,
        price_source=film.price_source,
        seconds=list(film.seconds),
        at_s=at_s,
        book=film.depth(at_s),
        gaps=list(film.holes),
    )


def _trials(site: Site, study: str, variant: str) -> Sequence[Trial]:
    if variant:
        return [find_variant(site, variant)]
    return site.space.ledger.variants(find_study(site, study).name if study else None)


def _traders(site: Site, start_s: int, trials: Sequence[Trial]) -> dict[str, Trader]:
    names = variant_names(site, trials)
    positions = ForwardLog(site.space.db).positions(list(names), start_s, start_s + 1)
    results = {it.variant: (it.pnl / MICRO, it.settled) for it in positions}
    traders: dict[str, Trader] = {}
    for trial in trials:
        pnl_usd, settled = results.get(trial.id, (None, True))
        traders[trial.id] = Trader(study=trial.study, name=names[trial.id], pnl_usd=pnl_usd, settled=settled)
    return traders


def _view(site: Site, start_s: int, market: Market | None, study: str, variant: str) -> WindowView:
    series, log, now_ms = site.space.series, ForwardLog(site.space.db), site.now_ms()
    trials = _trials(site, study, variant)
    chosen = [trial.id for trial in trials] if study or variant else None
    found = log.orders(chosen, start_s, start_s + 1, limit=MOST_ORDERS + 1)
    shown = sorted(found[:MOST_ORDERS], key=lambda order: order.decided_ms)
    active = {order.variant for order in shown}
    fills = log.fills(sorted(active), start_s, start_s + 1) if active else []
    return WindowView(
        slug=series.slug(start_s),
        start_s=start_s,
        end_s=start_s + series.duration_s,
        now_ms=now_ms,
        running=series.window_at(now_ms) == start_s,
        market=market,
        payout_up=None,
        payout_official=False,
        study=study,
        variant=variant,
        studies=[it.name for it in site.space.ledger.studies() if it.forward],
        orders=with_fills(shown, fills),
        orders_cut=len(found) > MOST_ORDERS,
        traders=_traders(site, start_s, [trial for trial in trials if trial.id in active or variant]),
    )


@router.get("/live")
def live(site: Here, study: OptionalName = "", variant: OptionalName = "") -> WindowView:
    """The running window, up to the last second recorded."""
    start_s = site.space.series.window_at(site.now_ms())
    with projector(site).running(start_s) as film:
        market = _market(film, None)
    return _view(site, start_s, market, study, variant)


@router.get("/windows/{start_s}", responses={403: {"description": "The window is sealed in a holdout."}})
def window(
    site: Here,
    start_s: Annotated[int, Path(ge=1, le=LATEST_S, description="Its start, in Unix seconds.")],
    at_s: Annotated[int | None, Query(ge=0, description="The second whose book is wanted.")] = None,
    study: OptionalName = "",
    variant: OptionalName = "",
) -> WindowView:
    """Any window that is not sealed."""
    if start_s % site.space.series.duration_s:
        raise HTTPException(404, f"No window starts at {start_s}.")
    hidden = hidden_windows(site)
    if start_s in hidden:
        raise HTTPException(
            403,
            "This window is sealed in a holdout. Seeing it could shape a strategy, and the holdout "
            "would no longer be a fair test. It can be viewed once that holdout has been spent.",
        )
    info = site.space.recordings.info(start_s)
    film = projector(site).past(info, hidden) if info and info.has_book else None
    view = _view(site, start_s, _market(film, at_s), study, variant)
    if info and info.payout:
        view.payout_up, view.payout_official = (
            info.payout.up / MICRO,
            info.payout.authority == Authority.OFFICIAL,
        )
    return view
