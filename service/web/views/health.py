"""Whether the service is doing its work, and if not, why."""

import shutil
from typing import Final

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from ....engine.errors import UserError
from ...collectors.health import FeedHealth, FeedState, Health, read_health
from ...paper.state import read_paper_state
from ...reports.wording import as_sentence
from ..site import Here, Site

PAPER_SILENT_MS: Final = 30_000
RECONNECT_MS: Final = 15_000  # a dropped socket is routine, and is back by then

router = APIRouter()


class Feed(BaseModel):
    name: str
    state: FeedState
    age_ms: int | None
    reconnects: int
    detail: str


class Vitals(BaseModel):
    """`problems` mean that evidence is being lost now. `notices` are worth knowing."""

    problems: list[str]
    notices: list[str]
    recording: bool
    trading: int  # variants
    delay_ms: int | None
    feeds: list[Feed]
    price_source: str | None
    unsettled: int | None
    free_bytes: int


class Answer(BaseModel):
    healthy: bool
    reasons: list[str]


def vitals(site: Site) -> Vitals:
    home, system_ms = site.space.home, site.clock.system_ms()
    health, paper = read_health(home), read_paper_state(home)
    problems: list[str] = []
    notices: list[str] = []
    if health is None or health.is_stale(system_ms):
        problems.append(
            "The recorder has stopped or hangs." if health else "The recorder has not started yet."
        )
        health = None
    else:
        problems += _recorder_problems(health)
        notices += _recorder_notices(health)
    if paper is None or system_ms - paper.written_system_ms > PAPER_SILENT_MS:
        problems.append(
            "Paper trading has stopped or hangs." if paper else "Paper trading has not started yet."
        )
        paper = None
    elif paper.error:
        problems.append(f"Paper trading cannot store its log: {paper.error}")
    elif paper.paused:
        notices.append("Paper trading is catching up with the recording, and sends no orders until it has.")
    if set_aside := sorted(path.name for path in home.set_aside.glob("*")):
        notices.append(f"Damaged files were set aside ({len(set_aside)}), the latest being {set_aside[-1]}.")
    return Vitals(
        problems=problems,
        notices=notices,
        recording=health is not None and not health.write_error,
        trading=paper.variants if paper else 0,
        delay_ms=paper.delay_ms if paper else None,
        feeds=[
            Feed(name=name, state=it.state, age_ms=it.age_ms, reconnects=it.reconnects, detail=it.detail)
            for name, it in (health.feeds if health else {}).items()
        ],
        price_source=health.price_source if health else None,
        unsettled=health.unsettled if health else None,
        free_bytes=shutil.disk_usage(home.root).free,
    )


def _recorder_problems(health: Health) -> list[str]:
    problems = [f"Nothing is being recorded: {health.write_error}"] if health.write_error else []
    market = health.feeds.get("market", FeedHealth())
    if market.state != "live" and (market.age_ms is None or market.age_ms > RECONNECT_MS):
        problems.append(
            as_sentence(f"The order book feed is {market.state}{market.detail and ': '}{market.detail}")
        )
    if health.price_source is None:
        problems.append("No price feed is live.")
    return problems


def _recorder_notices(health: Health) -> list[str]:
    notices: list[str] = []
    if health.price_source and health.stand_in:
        notices.append(
            f"The price comes from {health.price_source}, a stand-in for the one the venue settles on."
        )
    if health.unparsed:
        notices.append(
            f"Messages that were not understood: {health.unparsed:,}. The venue may have changed. "
            f"The latest: {health.latest_unparsed[:200]}"
        )
    return notices


def database_problems(site: Site) -> list[str]:
    try:
        site.space.ledger.fact("series")
    except UserError as error:
        return [f"The database does not answer: {error}"]
    return []


@router.get("/healthz", responses={503: {"model": Answer}})
def healthz(site: Here, request: Request, response: Response) -> Answer:
    """200 while the service records and paper-trades, else 503. It needs no token, but the reasons do."""
    reasons = vitals(site).problems + database_problems(site)
    response.status_code = 503 if reasons else 200
    return Answer(healthy=not reasons, reasons=reasons if request.scope["trusted"] else [])
