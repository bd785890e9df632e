"""Writes the starter files, never over a user's own."""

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
        path.write_bytes(Path(__file__).with_name(name).read_bytes())
    return list(targets.values())
