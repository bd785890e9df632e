"""Commands that run the service or look at it."""

from pathlib import Path
from typing import Annotated

import typer

from .common import HomeOption, JsonOption, emit, workspace

app = typer.Typer()


@app.command()
def demo(
    home: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the demo here, and resume it. Default: a new temporary one."),
    ] = None,
    windows: Annotated[
        int | None, typer.Option(ge=0, metavar="N", help="Stop the market after N new windows.")
    ] = None,
    leave: Annotated[
        bool, typer.Option("--exit", help="Print the reports and exit (after 2 windows by default).")
    ] = False,
    speed: Annotated[float, typer.Option(ge=1, le=200, help="Times real speed.")] = 60,
    as_json: JsonOption = False,
) -> None:
    """See it all work on a synthetic market, in fast time."""
    import tempfile

    from ..demo.demo import run_demo
    from ..runtime.child import start_logging
    from ..workspace import find_home
    from .common import emit_report

    start_logging()
    folder = find_home(home or tempfile.mkdtemp(prefix="papergate-demo-"))
    reports = run_demo(folder, speed=speed, windows=2 if leave and windows is None else windows, leave=leave)
    if as_json:
        emit(
            {"home": folder.root, "reports": [report.model_dump(mode="json") for report in reports]}, "", True
        )
    else:
        for report in reports:
            emit_report(report, False)


@app.command()
def init(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Write a commented config and a strategy to edit."""
    from ..starter.files import write_starter
    from ..workspace import find_home

    written = write_starter(find_home(home))
    lines = [f"Wrote {path}" for path in written]
    lines.append(
        "Edit them. Then `papergate run` paper-trades the study, and `papergate replay late` replays it."
    )
    emit({"written": written}, "\n".join(lines), as_json)


@app.command()
def run(home: HomeOption = None) -> None:
    """Record, paper-trade every study and report on schedule. Needs no account."""
    from ..runtime.child import start_logging
    from ..runtime.run import run
    from ..workspace import find_home

    start_logging()
    run(find_home(home))


@app.command()
def status(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Count windows, fills and reports, and show how the service is doing."""
    from ..status import read_status
    from .status_text import describe

    found = read_status(workspace(home))
    emit(found, describe(found), as_json)


@app.command()
def doctor(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Check each feed, the clock, the round trip, the disk and the region; exit 1 if recording would fail."""
    import asyncio

    from ..collectors.doctor import examine

    space = workspace(home)
    config = space.config
    findings = asyncio.run(examine(space.home, space.series, config.endpoints, space.clock(), config.feeds))
    lines = [f"{it.level:<5} {it.check:<12} {it.detail}\n{'':19}{it.advice}".rstrip() for it in findings]
    emit({"findings": findings}, "\n".join(lines), as_json)
    raise typer.Exit(1 if any(it.level == "fail" for it in findings) else 0)


@app.command()
def sandbox(
    home: HomeOption = None,
    port: Annotated[int, typer.Option(ge=0, le=65_535)] = 8900,
    speed: Annotated[float, typer.Option(ge=1, le=200, help="Times real speed.")] = 1,
    seed: Annotated[int, typer.Option(ge=0)] = 0,
    edge: Annotated[bool, typer.Option("--edge", help="Underprice the late favourite.")] = False,
    faults: Annotated[
        bool, typer.Option("--faults", help="Misbehave in the ways that the real venue does.")
    ] = False,
    recordings: Annotated[
        bool, typer.Option("--recordings", help="Serve the home's recordings, oldest first.")
    ] = False,
) -> None:
    """Serve a local venue that speaks Polymarket's protocols."""
    from ..rehearsal import serve_sandbox

    def ready(url: str) -> None:
        typer.echo(
            f'Sandbox at {url}\nIn another home\'s papergate.toml, write:\n[market]\nsandbox = "{url}"'
        )

    options = {"edge": edge, "faults": faults, "recordings": recordings}
    serve_sandbox(workspace(home), port=port, speed=speed, seed=seed, on_ready=ready, **options)
