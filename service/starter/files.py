"""Writes the starter files, never over a user's own."""

from importlib.resources import files
from pathlib import Path

from ...engine.errors import UserError
from ...storage.home import Home


def write_starter(home: Home) -> list[Path]:
    targets = {"papergate.toml": home.config, "late.py.txt": home.root / "strategies" / "late.py"}
    for path in targets.values():
        if path.exists():
            raise UserError(
                f"{path} exists already, and nothing was written. Edit it, or give another --home."
            )
    for name, path in targets.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((files(__package__) / name).read_bytes())
    return list(targets.values())
