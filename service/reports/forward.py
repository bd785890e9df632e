"""The verdict and the report on a study's forward log. Only these can give a GO, and they store it."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from ...engine.series import Series
from ...storage.database import Database, Ledger, Verdicts
from ...storage.home import Home
from ...storage.recordings import Recordings
from ...storage.results import ForwardResults
from ...validation import gate
from ..live.gap import measure_gap
from ..live.halts import read_halt
from .archive import folder_name
from .compose import decision
from .filing import file_report, key_figures
from .model import Decision, Report
from .provenance import Provenance
from .roster import Roster, known_study
from .running import Progress, read_results, recall, remember
from .sample import Sample
from .sections import live, records
from .sections.redrawn import Redrawn
from .standing import StandingGo
from .study import SHADOW_FACTORS, Shadows, StudyResults, aligned, shadow_ids
from .terms import whole_terms, without_unknown_past


def current_verdict(home: Home, db: Database, study: str, *, series: Series, now_ms: int) -> Decision:
    """The verdict that a report would give now, without its diagnostics or files."""
    with _judged(home, db, study, series, now_ms, None, full=False) as judged:
        return decision(judged.sample, judged.judgement)


def forward_report(
    home: Home, db: Database, study: str, *, series: Series, now_ms: int, progress: Progress | None = None
) -> Report:
    with _judged(home, db, study, series, now_ms, progress, full=True) as judged:
        results, sample = judged.results, judged.sample
        earlier: Redrawn | None = recall(judged.cache / "redrawn")
        if not (redrawn := earlier and earlier.reused_for(sample)):
            redrawn = Redrawn.of(sample, results.held, now_ms)
            remember(judged.cache / "redrawn", redrawn)
        report = results.report(sample, judged.judgement, redrawn, judged.shadows, "forward", now_ms)
        verdicts = Verdicts(db)
        past = [
            (it.time_ms, it.figures)
            for it in reversed(verdicts.reports(study, "forward"))
            if it.time_ms < now_ms
        ]
        report.sections[0].panels.append(records.history([*past, (now_ms, key_figures(report))]))
        names = dict(zip(sample.ids, sample.names, strict=True))
        report.sections[-1].panels.extend(records.grants(verdicts.gos(study), names))
        if gap := measure_gap(db, sample.ids):
            gated = live.Gated(results.roster, judged.case, judged.judgement, judged.shadows)
            report.sections.insert(0, live.section(gap, gated, read_halt(home)))
        return file_report(home, db, report, results.standings(now_ms))


@dataclass(frozen=True)
class _Judged:
    results: StudyResults
    sample: Sample
    judgement: gate.Judgement
    shadows: Shadows
    cache: Path
    case: gate.Results


@contextmanager
def _judged(
    home: Home, db: Database, name: str, series: Series, now_ms: int, progress: Progress | None, *, full: bool
) -> Generator[_Judged]:
    """Holds the study's lock, which guards its cache, its standing GO and its archive."""
    ledger = Ledger(db)
    known_study(ledger, name)
    home.run.mkdir(parents=True, exist_ok=True)
    with FileLock(home.run / f"report-{folder_name(name)}.lock"):
        ran = [trial for trial in ledger.variants(name) if trial.forward_ms is not None]
        roster, folder = (
            Roster.of(ledger, known_study(ledger, name), ran),
            home.cache / "reports" / folder_name(name),
        )
        log = ForwardResults(db, home, series, now_ms)
        running, pnl = read_results(
            log, Recordings(home, series), roster.columns(forward=True), folder, progress
        )
        if ran:
            running.provenance.terms = whole_terms(ledger, ran[0].id, running.provenance)
        results = StudyResults(db, roster, log, running, pnl, _source(ledger, running.provenance))
        windows = results.sample.windows

        shadows = _shadows(results, folder / "shadows")
        behind = (series.window_at(now_ms) - int(windows[-1])) // series.duration_s - 1 if len(windows) else 0
        case = replace(
            results.before_gate(shadows), weights=[t.weight for t in ran], windows_behind=max(behind, 0)
        )
        standing = StandingGo(db, roster, series.duration_s)
        before = without_unknown_past(standing.read(), running.provenance, case.first_window)
        judgement = gate.decide(case, before, running.evidence, full=full)
        standing.store(judgement, now_ms)
        yield _Judged(results, results.sample.led_by(judgement), judgement, shadows, folder, case)


def _shadows(study: StudyResults, path: Path) -> Shadows:
    """Reads only the newest days of a variant whose shadows the last look needed too."""
    earlier: dict[int, NDArray[np.float32]] = recall(path) or {}
    kept: dict[int, NDArray[np.float32]] = {}

    @cache
    def shadows(column: int) -> NDArray[np.float32]:
        old = earlier.get(column, np.empty((0, len(SHADOW_FACTORS)), np.float32))
        new = aligned(study.results, shadow_ids(study.roster.ids[column]), study.sample.windows[len(old) :])
        whole = np.concatenate([old, new])
        kept[column] = whole[: study.running.kept_rows]
        if len(old) < study.running.kept_rows:
            remember(path, kept)
        return whole

    return shadows


def _source(ledger: Ledger, provenance: Provenance) -> gate.Source:
    """Any sign of the sandbox decides it, and the real venue is never assumed."""
    venue = ledger.fact("venue")
    if (
        venue == "sandbox"
        or ledger.fact("demo")
        or provenance.origins["sandbox"]
        or provenance.traits["synthetic"]
    ):
        return "sandbox"
    return "forward" if venue == "venue" or provenance.origins["venue"] or not provenance.days else "imported"
