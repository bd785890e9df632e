"""Commands that give a report or a verdict."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final

import typer

from .common import HomeOption, JsonOption, MapOption, StudyArgument, emit, emit_report, workspace

if TYPE_CHECKING:
    from ..reports.model import Report

NOT_GO_EXIT: Final = 3

app = typer.Typer()


def _replayed(home: Path | None, study: str, cluster: str | None, holdout: str | None) -> "Report":
    from ..progress import progress_bars
    from ..replay.study import StudyReplay
    from ..studies.plan import find_plan

    space = workspace(home)
    plan = find_plan(space.home, space.config, study)
    with progress_bars() as progress:
        replaying = StudyReplay(space, plan, cluster, progress)
        return replaying.report() if holdout is None else replaying.open_holdout(holdout)


@app.command()
def replay(
    study: StudyArgument,
    home: HomeOption = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A dask scheduler to run on.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a study on the recordings and print its report."""
    emit_report(_replayed(home, study, cluster, None), as_json)


@app.command()
def holdout(
    study: StudyArgument,
    variant: Annotated[str, typer.Argument(metavar="VARIANT", help="The candidate's id, from `replay`.")],
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open a study's sealed windows, once, for one candidate."""
    emit_report(_replayed(home, study, None, variant), as_json)


@app.command()
def report(study: StudyArgument, home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Print a fresh report on a study's forward log."""
    emit_report(workspace(home).report(study), as_json)


@app.command()
def gate(study: StudyArgument, home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Print the report; exit 0 on GO and 3 on any other verdict."""
    found = workspace(home).report(study)
    emit_report(found, as_json)
    raise typer.Exit(0 if found.verdict == "GO" else NOT_GO_EXIT)


@app.command()
def check(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Several files are several variants.")],
    home: HomeOption = None,
    renames: MapOption = None,
    trials: Annotated[int, typer.Option(metavar="N", help="Variants that were tried elsewhere.")] = 0,
    max_loss: Annotated[
        float | None, typer.Option(metavar="USD", help="The most that one window could have lost.")
    ] = None,
    outcomes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The venue's results, to audit the log against."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Default: in the home's reports.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Audit and judge a trade log from any bot."""
    import time

    from ...engine.events import Authority
    from ...engine.units import MICRO
    from ...storage.importers.columns import parse_renames
    from ...storage.importers.trade_logs import read_outcomes, read_trade_logs
    from ..reports.tradelog import log_report

    space, now_ms = workspace(home), time.time_ns() // 1_000_000
    official = {
        info.start_s: info.payout.up / MICRO
        for info in space.recordings.catalog()
        if info.payout and info.payout.authority == Authority.OFFICIAL and info.rules.origin != "sandbox"
    }
    if outcomes:
        official = read_outcomes(outcomes, space.series) | official
    log = read_trade_logs(logs, space.series, parse_renames(renames or []), official)
    out = (out or space.home.reports / ".checks" / f"check-{now_ms}").resolve().with_suffix(".html")
    window_s = space.series.duration_s
    found = log_report(log, out=out, now_ms=now_ms, trials=trials, max_loss_usd=max_loss, window_s=window_s)
    emit_report(found, as_json)


@app.command()
def trials(
    home: HomeOption = None,
    declare: Annotated[
        int | None, typer.Option(metavar="N", help="Add N trials that were made elsewhere.")
    ] = None,
    note: Annotated[str, typer.Option(help="What those were.")] = "",
    as_json: JsonOption = False,
) -> None:
    """List the ledger of trials, which only grows."""
    from collections import Counter

    space = workspace(home)
    ledger = space.ledger
    if declare is not None:
        ledger.declare(declare, note, space.now_ms())
    variants, declared = ledger.variants(), ledger.declared()
    groups = Counter((trial.study, trial.status) for trial in variants)
    lines = [f"{count:>8,}  {study}, {state}" for (study, state), count in sorted(groups.items())]
    lines += [f"{it.count:>8,}  declared: {it.note or 'no note'}" for it in declared]
    lines.append(f"{ledger.trials():>8,}  in all")
    emit({"trials": ledger.trials(), "variants": variants, "declared": declared}, "\n".join(lines), as_json)
