"""Options and output that the commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..reports.model import Report
    from ..workspace import Workspace

HomeOption = Annotated[
    Path | None,
    typer.Option("--home", envvar="PAPERGATE_HOME", metavar="DIR", help="Default: your data folder."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A study's name.")]
MapOption = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="OURS=THEIRS", help="Read their column as ours. Repeatable."),
]


def workspace(home: Path | None) -> "Workspace":
    from ..workspace import Workspace

    return Workspace.open(home)


def emit(result: object, text: str, as_json: bool) -> None:
    if as_json:
        import msgspec

        text = msgspec.json.format(msgspec.json.encode(result, enc_hook=str)).decode()
    sys.stdout.write(text + "\n")


def emit_report(report: "Report", as_json: bool) -> None:
    if as_json:
        sys.stdout.write(report.model_dump_json(indent=2) + "\n")
    else:
        from rich.console import Console

        from ..reports.terminal import print_report

        print_report(report, Console())
