"""Each study's verdict as it stands, from its latest stored report."""

from pathlib import PurePosixPath
from typing import Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from ....engine.errors import UserError
from ....storage.database import Study, Verdicts
from ...live.halts import read_halt
from ...reports import archive
from ...reports.model import Evidence, Kind, Report, Verdict
from ...reports.wording import as_sentence, show
from ..site import DAY_S, Here, Name, Site
from .coverage import recent_coverage
from .health import Vitals, vitals

StudyKind = Literal["forward", "replay", "holdout"]

router = APIRouter()


class StudyCard(BaseModel):
    name: str
    strategy: str
    forward: bool  # false: it has only been replayed
    retired: bool
    registered_ms: int
    variants: int
    stopped: int
    verdict: Verdict = "NOT_YET"
    headline: str
    cautions: list[str] = []  # a halt, or why the verdict may be out of date
    reported_ms: int | None = None  # null until there is a report, like all below
    synthetic: bool | None = None
    progress: float | None = None
    days_remaining: float | None = None
    evidence: Evidence | None = None
    windows: int | None = None
    leader: str | None = None
    leader_name: str | None = None
    leader_pnl_usd: float | None = None


class Overview(BaseModel):
    now_ms: int
    vitals: Vitals
    coverage: float | None  # share of the last day with a known book
    studies: list[StudyCard]


class StudyView(BaseModel):
    study: StudyCard
    kind: StudyKind
    kinds: list[StudyKind]  # those of which it has a report
    schedule: str | None
    report_name: str | None
    report: Report | None


def find_study(site: Site, name: str) -> Study:
    if study := site.space.ledger.study(name):
        return study
    raise HTTPException(404, f"This home has no study named {name}.")


def report_name(path: str) -> str:
    return PurePosixPath(path).stem


def load_report(site: Site, path: str) -> Report:
    """`path` is that of the page, as the ledger has it."""
    try:
        return archive.load((site.space.home.reports / path).with_suffix(".json"))
    except FileNotFoundError:
        raise HTTPException(
            404, "The reports folder does not hold this report. Old reports are thinned out."
        ) from None
    except UserError as error:
        raise HTTPException(410, str(error)) from None


def _latest(site: Site, study: str, kind: Kind) -> str | None:
    filed = Verdicts(site.space.db).reports(study, kind, limit=1, kept_only=True)
    return filed[0].path if filed else None


def _as_it_stands(site: Site, study: Study, report: Report) -> Report:
    """A GO can lapse between two reports, and must not be shown once it has."""
    if report.verdict != "GO":
        return report
    gos = [go for go in Verdicts(site.space.db).gos(study.name) if go.variant == report.variant]
    trial = site.space.ledger.variant(report.variant or "")
    if not gos or gos[-1].revoked_ms is not None:
        why = gos[-1].reason if gos else "the ledger does not hold it"
    elif trial is None or trial.status != "forward":
        why = "its variant has been stopped, edited or removed"
    elif site.now_ms() - report.created_ms > DAY_S * 1000:
        why = "no report has confirmed it for over a day. `papergate gate` checks it now"
    else:
        return report
    headline = as_sentence(f"Not yet: the GO of the latest report cannot be relied on, as {why}")
    return report.model_copy(
        update={"verdict": "NOT_YET", "headline": headline, "venue": None, "evidence": None}
    )


def _card(site: Site, study: Study, kind: StudyKind) -> tuple[StudyCard, str | None, Report | None]:
    current = [trial for trial in site.space.ledger.variants(study.name) if trial.current or study.retired]
    card = StudyCard(
        name=study.name,
        strategy=study.strategy,
        forward=study.forward,
        retired=study.retired,
        registered_ms=study.registered_ms,
        variants=len(current),
        stopped=sum(trial.stop is not None for trial in current),
        headline="Not yet: no report has been made so far.",
    )
    if kind == "forward" and (halt := read_halt(site.space.home)):
        card.cautions.append(f"Live trading is halted: {halt[:300]}")
    if (latest := _latest(site, study.name, kind)) is None:
        return card, None, None
    try:
        stored = load_report(site, latest)
    except HTTPException as error:
        card.headline = "No verdict: the latest report cannot be read."
        card.cautions.append(error.detail)
        return card, None, None
    report = _as_it_stands(site, study, stored)
    if kind == "forward" and study.changed_ms > report.created_ms:
        card.cautions.append("The study was edited after this report was made.")
    if (
        kind == "forward"
        and not study.retired
        and (age_ms := site.now_ms() - report.created_ms) > DAY_S * 1000
    ):
        card.cautions.append(f"This report is {show(age_ms / 1000 / DAY_S, 'days')} old.")
    told = {
        name: getattr(report, name) for name in ("verdict", "headline", "synthetic", "evidence", "windows")
    }
    told |= {"reported_ms": report.created_ms, "leader": report.variant, "leader_name": report.variant_name}
    told["leader_pnl_usd"] = report.variant_pnl_usd
    if report is stored:
        told |= {"progress": report.progress, "days_remaining": report.days_remaining}
    return card.model_copy(update=told), latest, report


def usual_kind(study: Study) -> Literal["forward", "replay"]:
    return "forward" if study.forward else "replay"


def study_cards(site: Site) -> list[StudyCard]:
    """In the order of the config, and then the others."""
    places = {name: at for at, name in enumerate(site.space.config.study)}
    studies = sorted(site.space.ledger.studies(), key=lambda study: places.get(study.name, len(places)))
    return [_card(site, study, usual_kind(study))[0] for study in studies]


@router.get("/overview")
def overview(site: Here) -> Overview:
    """Every study's verdict, and the health of the service."""
    return Overview(
        now_ms=site.now_ms(), vitals=vitals(site), coverage=recent_coverage(site), studies=study_cards(site)
    )


@router.get("/studies/{name}")
def study(site: Here, name: Name, kind: StudyKind | None = None) -> StudyView:
    """A study's latest report: by default on its forward log, or on its replay if it has only that."""
    found = find_study(site, name)
    kind = kind or usual_kind(found)
    card, path, report = _card(site, found, kind)
    config = site.space.config.study.get(name)
    return StudyView(
        study=card,
        kind=kind,
        kinds=[it for it in ("forward", "replay", "holdout") if _latest(site, name, it)],
        schedule=config.report if config else None,
        report_name=path and report_name(path),
        report=report,
    )
