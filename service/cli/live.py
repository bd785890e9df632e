"""Commands that start and stop real trading."""

import sys
from pathlib import Path
from typing import Annotated, Final

import typer

from ...engine.errors import UserError
from .common import HomeOption, JsonOption, StudyArgument, emit, workspace

HALTED_EXIT: Final = 4

KeyFileOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Read the keys from this file, not from the environment.")
]

app = typer.Typer()


@app.command()
def live(
    study: StudyArgument,
    home: HomeOption = None,
    daily_loss: Annotated[
        float | None, typer.Option(metavar="USD", help="Required: the most to lose in a day (UTC).")
    ] = None,
    size: Annotated[
        float | None,
        typer.Option(metavar="USD", help="The most for one order. Default: the venue's minimum."),
    ] = None,
    confirm: Annotated[
        str | None,
        typer.Option(metavar="VARIANT", help="The variant's id, in place of typing it when asked."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Lift a halt.")] = False,
    key_file: KeyFileOption = None,
) -> None:
    """Trade the variant that holds a study's GO, with real money. Exits 4 on a halt."""
    from ..live.commands import go_live
    from ..live.lock import unlock
    from ..runtime.child import start_logging

    space = workspace(home)
    permit = unlock(space, study, daily_loss_usd=daily_loss, size_usd=size, resume=resume)
    if confirm is None and sys.stdin.isatty():
        confirm = typer.prompt(f"{permit.describe()}\nType the variant's id to begin", err=True)
    if confirm != permit.variant:
        raise UserError(f"not confirmed. {permit.describe()} To agree, add --confirm {permit.variant}.")
    start_logging()
    if go_live(space, permit, key_file):
        raise typer.Exit(HALTED_EXIT)


@app.command()
def halt(home: HomeOption = None, key_file: KeyFileOption = None, as_json: JsonOption = False) -> None:
    """Cancel every real order, and trade no more until `live --resume`."""
    from ..live.halts import write_halt
    from ..locks import is_trading_live
    from ..workspace import find_home

    found = find_home(home)
    if not found.root.is_dir():
        raise UserError(f"{found.root} does not exist, so nothing was halted. Give the --home that trades.")
    was_running = is_trading_live(found)
    write_halt(found, "`papergate halt` was run")  # before anything that could fail or take time
    from ..live.commands import see_halt_through

    try:
        result = see_halt_through(workspace(home), key_file, was_running=was_running)
    except UserError as error:
        raise UserError(f"halted, but check the open orders on Polymarket: {error}") from None
    text = f"Live trading in {found.root} is halted, and stays so until `papergate live STUDY --resume`."
    if not was_running:
        text += "\n`papergate live` was not running there. If it trades in another home, give that --home."
    if result.cancelled is not None:
        text += f"\nOrders that this command cancelled at the venue: {result.cancelled}."
    if result.working:
        text += (
            f"\nOrders that the log still has as working: {result.working}. The venue cancels them 10 s "
            "after the last heartbeat. Check that on Polymarket."
        )
    emit(result, text, as_json)
