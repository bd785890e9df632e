"""Reports on disk: a JSON file and a page for each, in a folder per study."""

import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Final
from urllib.parse import quote

from ...engine.errors import UserError
from ...storage.home import Home
from .model import FORMAT, Kind, Report, Verdict

_DAY_MS: Final = 86_400_000
# Younger than so many days, the first report of each period is kept.
_KEPT: Final = ((2, 1), (30, _DAY_MS), (float("inf"), 7 * _DAY_MS))


def folder_name(study: str) -> str:
    return quote(study, safe="").replace(".", "%2E")


def page_path(home: Home, report: Report) -> Path:
    moment = datetime.fromtimestamp(report.created_ms / 1000, UTC)
    stamp = f"{moment:%Y%m%d-%H%M%S}-{report.created_ms % 1000:03d}"
    return home.reports / folder_name(report.study) / f"{report.kind}-{stamp}.html"


def save(report: Report, page: Path) -> Report:
    """Write the page and then its JSON, so that whoever finds the JSON finds a whole page."""
    from .page import render

    report = report.model_copy(update={"html": str(page.absolute())})
    write_whole(page, render(report).encode())
    write_whole(page.with_suffix(".json"), report.model_dump_json().encode())
    return report


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise UserError(f"{path}: {error.strerror}. Check the folder and its free space.") from None


def load(path: Path) -> Report:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise UserError(f"{path} was written by a newer papergate. Upgrade to read it.")
        # The home may have been moved or restored since.
        return Report.model_validate(fields | {"html": str(path.with_suffix(".html").absolute())})
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged or is not a report. Delete it and make a new report.") from None


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(11) == b'{"verdict":'


def stored(home: Home, study: str, kind: Kind = "forward") -> list[Path]:
    """The JSON files of a study's reports, oldest first."""
    return sorted((home.reports / folder_name(study)).glob(f"{kind}-*.json"))


def latest(home: Home, study: str, kind: Kind = "forward") -> Report | None:
    paths = stored(home, study, kind)
    return load(paths[-1]) if paths else None


def surplus(reports: Sequence[tuple[int, Verdict | str]], now_ms: int) -> list[int]:
    """Which of these (time, verdict), oldest first, to thin out.

    All stay for two days, the first of each day for 30 days, and the first of each week for ever. So do the
    newest, and any whose verdict differs from the one before it.
    """
    positions: list[int] = []
    for at in range(1, len(reports) - 1):
        (earlier_ms, earlier_verdict), (time_ms, verdict) = reports[at - 1], reports[at]
        period_ms = next(period for days, period in _KEPT if now_ms - time_ms < days * _DAY_MS)
        if verdict == earlier_verdict and earlier_ms // period_ms == time_ms // period_ms:
            positions.append(at)
    return positions
