"""The `papergate` command, and the one place where an error becomes a message and an exit code."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from ...engine.errors import UserError
from . import data, live, research, running

app = typer.Typer(
    help="May this Polymarket strategy go live? Record, paper-trade, and get a verdict. Start with `demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (running, research, data, live):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"papergate {version('papergate')}")
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    if context.invoked_subcommand not in ("live", "halt"):  # no strategy or child process is to inherit them
        for name in ("PAPERGATE_PRIVATE_KEY", "PAPERGATE_RELAYER_KEY"):
            os.environ.pop(name, None)


def run() -> None:
    """The installed command."""
    # Collecting while libraries load, and again on leaving, is a third of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers are stopped too
    main()


def main() -> None:
    try:
        app(prog_name="papergate")
    except UserError as error:
        sys.exit(f"papergate: {error}")
    except OSError as error:
        sys.exit(f"papergate: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}.")
