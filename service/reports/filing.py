"""Filing a study's report: its files, its figures in the ledger, and the thinning of older ones."""

from ...storage.database import Database, Verdicts
from ...storage.home import Home
from . import archive
from .model import Report
from .standings import Standings, write_standings

_FIGURES = {"windows", "trials", "pnl_usd", "variant_pnl_usd", "pbo", "dsr", "dsr_adjusted", "progress"}


def key_figures(report: Report) -> dict[str, float | None]:
    """What stays of a report once its files are thinned out."""
    evidence, fan = report.evidence, report.fan
    return report.model_dump(include=_FIGURES | {"variant", "days_remaining"}) | {
        "evidence_log10": evidence.log10 if evidence else None,
        "needed_log10": evidence.needed_log10 if evidence else None,
        **{f"fan_{name}": getattr(fan, name, None) for name in ("p05", "median", "p95")},
    }


def file_report(home: Home, db: Database, report: Report, standings: Standings) -> Report:
    """The ledger's `path` is that of the page, relative to the home's reports folder."""
    verdicts, page = Verdicts(db), archive.page_path(home, report)
    write_standings(home, report.study, report.kind, standings)
    report = archive.save(report, page)
    path = page.relative_to(home.reports).as_posix()
    verdicts.add_report(
        report.created_ms, report.study, report.kind, report.verdict, key_figures(report), path
    )
    kept = verdicts.reports(report.study, report.kind, kept_only=True)[::-1]
    surplus = [
        kept[at] for at in archive.surplus([(it.time_ms, it.verdict) for it in kept], report.created_ms)
    ]
    still_needed = {it.path for it in kept if it not in surplus}
    for old in {it.path for it in surplus if it.path} - still_needed:
        for suffix in (".json", ".html"):
            (home.reports / str(old)).with_suffix(suffix).unlink(missing_ok=True)
    verdicts.thin([it.id for it in surplus])
    return report
