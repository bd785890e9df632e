"""The halt: a file in the home, so that it holds across restarts and while the database is away."""

import os
from pathlib import Path

from ...storage.home import Home


def _path(home: Home) -> Path:
    return home.root / "HALTED.txt"


def read_halt(home: Home) -> str | None:
    """Why live trading is halted; None if it is not."""
    try:
        return _path(home).read_text(encoding="utf-8", errors="replace").strip() or "no reason was stored"
    except FileNotFoundError:
        return None


def write_halt(home: Home, reason: str) -> None:
    """An earlier reason stands."""
    if read_halt(home):
        _path(home).touch()
    else:
        with _path(home).open("w", encoding="utf-8") as file:
            file.write(reason + "\n")
            file.flush()
            os.fsync(file.fileno())


def halt_stamp(home: Home) -> int | None:
    """Changes whenever a halt is ordered, so that resuming lifts only the one that the user saw."""
    return _path(home).stat().st_mtime_ns if read_halt(home) else None


def lift_halt(home: Home, stamp: int | None) -> bool:
    if stamp is None or stamp != halt_stamp(home):
        return False
    _path(home).unlink()
    return True
