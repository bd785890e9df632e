"""Commands that move data in and out, or check it."""

import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ...engine.errors import UserError
from .common import HomeOption, JsonOption, MapOption, emit, workspace

app = typer.Typer()


class Table(StrEnum):
    FILLS = "fills"
    ORDERS = "orders"
    LOG = "log"


@app.command("import")
def import_(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Quote tables, captures, or folders of them.")
    ],
    home: HomeOption = None,
    renames: MapOption = None,
    as_json: JsonOption = False,
) -> None:
    """Bring in recordings made elsewhere."""
    from ...storage.importers.columns import parse_renames
    from ...storage.importers.importing import import_paths
    from ..progress import progress_bars

    space = workspace(home)
    if space.is_demo:
        raise UserError(
            f"{space.home.root} is a demo's home, and all in it is synthetic. Give another --home."
        )
    space.check_series()
    with progress_bars() as progress:
        result = import_paths(space.home, space.series, paths, parse_renames(renames or []), progress)
    _ = space.db  # from now on the home holds this series
    emit(result, result.summary(), as_json)


@app.command()
def export(
    table: Annotated[
        Table, typer.Argument(help="log: each variant's net result in each window that it traded.")
    ],
    home: HomeOption = None,
    study: Annotated[str | None, typer.Option(metavar="NAME", help="Default: every study.")] = None,
    replayed: Annotated[
        bool, typer.Option("--replay", help="The latest replay, not the forward log.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A new .csv or .parquet file.")] = None,
) -> None:
    """Write fills, orders or results as CSV or Parquet."""
    from .. import export

    if out and out.exists():
        raise UserError(f"{out} exists already. Give --out a new file.")
    part = "positions" if table is Table.LOG else "fills" if table is Table.FILLS else "orders"
    frames = export.tables(workspace(home), part, study, replayed)
    if out is None:
        export.write_csv(frames, sys.stdout.buffer)
    elif out.suffix.lower() == ".parquet":
        export.write_parquet(frames, out)
    else:
        with out.open("wb") as file:
            export.write_csv(frames, file)


@app.command()
def verify(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Replay the recordings against the forward log; exit 0 only if they agree."""
    from contextlib import redirect_stdout

    from ..paper.verify import verify
    from ..progress import progress_bars

    with progress_bars() as progress, redirect_stdout(sys.stderr):
        found = verify(workspace(home), partial(progress, "Verifying"))
    compared = f"{found.windows:,} windows, {found.orders:,} orders and {found.fills:,} fills"
    finding = "agree" if found.agree else "are NOT shown to agree"
    lines = [f"The log and the recordings {finding}: {compared} compared.", *found.differences]
    if found.different > len(found.differences):
        lines.append(f"... and {found.different - len(found.differences):,} more differences.")
    lines += [f"Not comparable: {run}." for run in found.not_comparable]
    if found.still_open:
        lines.append(
            f"The running service is still writing to {found.still_open} windows, which were left out."
        )
    emit(found, "\n".join(lines), as_json)
    raise typer.Exit(0 if found.agree else 1)


@app.command()
def backup(
    target: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder. The copy is itself a home.")],
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy the home, even while it runs; exit 1 if a recording turns out to be damaged."""
    from ..backup import back_up
    from ..progress import progress_bars

    with progress_bars() as progress:
        damaged = back_up(workspace(home), target, partial(progress, "Copying recordings"))
    text = f"Backed up to {target.resolve()}"
    if damaged:
        text += (
            f"\nIt lacks {len(damaged):,} damaged recordings, first {damaged[0]}. Keep your older backups: "
            "a file copied from one of them to the same place in the home mends its gap."
        )
    emit({"backup": target.resolve(), "damaged": damaged}, text, as_json)
    raise typer.Exit(1 if damaged else 0)


@app.command()
def restore(
    source: Annotated[Path, typer.Argument(metavar="BACKUP")],
    home: HomeOption = None,
    database_only: Annotated[
        bool, typer.Option("--database-only", help="Into a home that has lost its database.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make a new home from a backup, on SQLite or PostgreSQL."""
    from ..backup import restore, restore_database
    from ..workspace import find_home

    target = find_home(home)
    (restore_database if database_only else restore)(source, target)
    emit({"home": target.root}, f"Restored into {target.root}", as_json)
