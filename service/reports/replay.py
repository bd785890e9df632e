"""The report on a replay, or on the holdout. Neither can give a GO."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...engine.series import Series
from ...storage.database import Database, Holdouts, Ledger
from ...storage.home import Home
from ...storage.recordings import Recordings
from ...storage.results import Results
from ...validation.gate import decide
from .filing import file_report
from .model import Report
from .roster import Roster, known_study
from .running import Progress, read_results
from .sections.redrawn import Redrawn
from .study import StudyResults, aligned, shadow_ids


def replay_report(
    home: Home,
    db: Database,
    study: str,
    results: Results,
    *,
    series: Series,
    now_ms: int,
    shadows: Callable[[str], Results] | None = None,
    kind: Literal["replay", "holdout"] = "replay",
    progress: Progress | None = None,
) -> Report:
    """`shadows` replays a variant at other latencies.

    It is asked for the leader, and for a runner-up only if that passes the other checks and the leader fails.
    """
    ledger = Ledger(db)
    registered, trials = known_study(ledger, study, forward=False), ledger.variants(study, forward=False)
    opening = Holdouts(db).of(study).opening if kind == "holdout" else None
    roster = Roster.of(
        ledger, registered, [t for t in trials if (t.id == opening.variant if opening else t.current)]
    )
    home.cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="report-", dir=home.cache, ignore_cleanup_errors=True) as folder:
        columns = roster.columns(forward=False)
        running, pnl = read_results(results, Recordings(home, series), columns, Path(folder), progress)
        replayed = StudyResults(db, roster, results, running, pnl, kind)

        @cache
        def stressed(column: int) -> NDArray[np.float32]:
            variant = roster.ids[column]
            return aligned(shadows(variant) if shadows else results, shadow_ids(variant), running.windows)

        judgement = decide(replayed.before_gate(stressed if shadows else None), evidence=running.evidence)
        sample = replayed.sample.led_by(judgement)
        report = replayed.report(
            sample, judgement, Redrawn.of(sample, replayed.held, now_ms), stressed, kind, now_ms
        )
        return file_report(home, db, report, replayed.standings(now_ms))
