"""The ledger of trials, the holdouts, and the archive of reports."""

from collections import Counter
from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, Path
from pydantic import BaseModel

from ....storage.database import Holdouts, Verdicts
from ...reports.archive import folder_name
from ...reports.model import Report
from ..site import PAGE_ROWS, Here, Name, OptionalName, Paged, PageNumber, on_page
from .studies import find_study, load_report, report_name

router = APIRouter()


class Entry(BaseModel):
    """Variants that entered the ledger together."""

    time_ms: int
    study: str
    variants: int
    statuses: dict[str, int]
    weight: float  # their share of the chance of a false GO


class Declaration(BaseModel):
    time_ms: int
    count: int
    note: str


class Sealing(BaseModel):
    study: str
    windows: int
    first_s: int
    last_s: int
    spent: bool


class Touch(BaseModel):
    time_ms: int
    study: str
    variant: str
    kind: str
    detail: dict[str, Any]


class Grant(BaseModel):
    study: str
    variant: str
    venue: str
    granted_ms: int
    revoked_ms: int | None
    reason: str


class LedgerView(BaseModel):
    """Each list is newest first."""

    trials: int
    run: int
    weight_used: float
    entries: list[Entry]
    declared: list[Declaration]
    holdouts: list[Sealing]
    touches: list[Touch]
    gos: list[Grant]


class Filed(BaseModel):
    time_ms: int
    study: str
    kind: str
    verdict: str
    figures: dict[str, float | str | None]
    name: str | None  # null once its files are thinned out


class Archive(BaseModel):
    study: str
    studies: list[str]
    reports: Paged[Filed]


@router.get("/ledger")
def ledger(site: Here) -> LedgerView:
    """Everything that was ever tried in this home, and every touch of a holdout."""
    book, holdouts = site.space.ledger, Holdouts(site.space.db)
    trials = sorted(book.variants(), key=lambda trial: -trial.registration)
    batches = [list(batch) for _, batch in groupby(trials, key=lambda trial: trial.registration)]
    sealed = {study.name: holdouts.of(study.name) for study in reversed(book.studies())}
    return LedgerView(
        trials=book.trials(),
        run=len(trials),
        weight_used=sum(trial.weight for trial in trials),
        entries=[
            Entry(
                time_ms=batch[0].registered_ms,
                study=batch[0].study,
                variants=len(batch),
                statuses=Counter(trial.status for trial in batch),
                weight=sum(trial.weight for trial in batch),
            )
            for batch in batches
        ],
        declared=[Declaration.model_validate(it, from_attributes=True) for it in reversed(book.declared())],
        holdouts=[
            Sealing(
                study=name,
                windows=len(it.windows),
                first_s=min(it.windows),
                last_s=max(it.windows),
                spent=it.spent,
            )
            for name, it in sealed.items()
            if it.windows
        ],
        touches=[Touch.model_validate(it, from_attributes=True) for it in reversed(holdouts.touches())],
        gos=[
            Grant.model_validate(it, from_attributes=True) for it in reversed(Verdicts(site.space.db).gos())
        ],
    )


@router.get("/reports")
def reports(site: Here, study: OptionalName = "", page: PageNumber = 1) -> Archive:
    """Newest first. A report's figures stay after its files are thinned out."""
    found = Verdicts(site.space.db).reports(study or None, limit=page * PAGE_ROWS + 1)
    rows = [
        Filed(
            time_ms=it.time_ms,
            study=it.study,
            kind=it.kind,
            verdict=it.verdict,
            figures=it.figures,
            name=report_name(it.path) if it.path else None,
        )
        for it in found[on_page(page)]
    ]
    return Archive(
        study=study,
        studies=[it.name for it in site.space.ledger.studies()],
        reports=Paged[Filed](rows=rows, page=page, more=len(found) > page * PAGE_ROWS),
    )


@router.get("/reports/{study}/{name}")
def report(
    site: Here, study: Name, name: Annotated[str, Path(pattern=r"^[a-z]{1,20}(-[0-9]{1,8}){3}$")]
) -> Report:
    """A report as it was made. Its verdict may have changed since."""
    return load_report(site, f"{folder_name(find_study(site, study).name)}/{name}")
