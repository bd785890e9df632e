"""Whether the service is doing its work, and if not, why."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from ....engine.errors import UserError
from ...collectors.health import FeedState
from ...vitals import database_problem, read_condition
from ..site import Here, Site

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
    now = read_condition(site.space.home, site.clock.system_ms())
    health, paper = now.recorder, now.paper
    return Vitals(
        problems=list(now.problems.values()),
        notices=list(now.notices.values()),
        recording=health is not None and not health.write_error,
        trading=paper.variants if paper else 0,
        delay_ms=paper.delay_ms if paper else None,
        feeds=[
            Feed(name=name, state=it.state, age_ms=it.age_ms, reconnects=it.reconnects, detail=it.detail)
            for name, it in (health.feeds if health else {}).items()
        ],
        price_source=health.price_source if health else None,
        unsettled=health.unsettled if health else None,
        free_bytes=now.free_bytes,
    )


def database_problems(site: Site) -> list[str]:
    try:
        site.space.ledger.fact("series")
    except UserError as error:
        return [database_problem(error)]
    return []


@router.get("/healthz", responses={503: {"model": Answer}})
def healthz(site: Here, request: Request, response: Response) -> Answer:
    """200 while the service records and paper-trades, else 503. It needs no token, but the reasons do."""
    reasons = vitals(site).problems + database_problems(site)
    response.status_code = 503 if reasons else 200
    return Answer(healthy=not reasons, reasons=reasons if request.scope["trusted"] else [])
