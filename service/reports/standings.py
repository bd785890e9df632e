"""Every variant's figures as of a study's latest report, for tables and curves that compute nothing."""

from pathlib import Path
from typing import Final

import msgspec

from ...storage.home import Home
from .archive import folder_name, write_whole
from .model import Kind

FORMAT: Final = 1


class VariantStanding(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str
    pnl_usd: float
    fees_usd: float
    windows: int
    traded: int
    wins: int
    orders: int
    filled: int
    missed: int
    sharpe: float | None  # per window
    evidence_log10: float | None  # None once a loss beyond the limit has voided it
    curve_usd: list[float]  # the net result so far, at each of `Standings.times_s`


class Standings(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    created_ms: int
    times_s: list[int]
    variants: list[VariantStanding]


def _path(home: Home, study: str, kind: Kind) -> Path:
    return home.reports / folder_name(study) / f"standings-{kind}.json"


def write_standings(home: Home, study: str, kind: Kind, standings: Standings) -> None:
    write_whole(_path(home, study, kind), msgspec.json.encode(standings))


def read_standings(home: Home, study: str, kind: Kind = "forward") -> Standings | None:
    """None if there are none that this release can read. The next report writes them afresh."""
    try:
        standings = msgspec.json.decode(_path(home, study, kind).read_bytes(), type=Standings)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    return standings if standings.format == FORMAT else None
