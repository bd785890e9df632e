"""The wallet's secrets. They are read once, and taken out of the environment that a strategy can see."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from dotenv import dotenv_values

from ...engine.errors import UserError

_ADDRESS: Final = "0x[0-9a-fA-F]{40}", "an address: 0x and 40 hexadecimal digits"
_SHAPES: Final = {
    "PAPERGATE_PRIVATE_KEY": ("(0x)?[0-9a-fA-F]{64}", "a private key: 64 hexadecimal digits"),
    "PAPERGATE_WALLET": _ADDRESS,
    "PAPERGATE_RELAYER_KEY": ("[!-~]{8,200}", "a relayer API key"),
    "PAPERGATE_RELAYER_ADDRESS": _ADDRESS,
}
_MAX_FILE_BYTES: Final = 10_000


@dataclass(frozen=True, slots=True)
class Keys:
    private_key: str = field(repr=False)
    wallet: str | None = None  # None: the signer's deposit wallet
    relayer_key: str | None = field(default=None, repr=False)
    relayer_address: str | None = None


def read_keys(file: Path | None) -> Keys | None:
    """From the file if one is named, else from the environment. None if that holds no private key."""
    found: dict[str, str | None] = {name: os.environ.pop(name, None) for name in _SHAPES}
    if file:
        found = _read_file(file)
    values = {name: (found.get(name) or "").strip() or None for name in _SHAPES}
    for name, (shape, meaning) in _SHAPES.items():
        if (value := values[name]) and not re.fullmatch(shape, value):
            raise UserError(f"{name}: this is not {meaning}. Copy it again.")
    private_key, wallet, relayer_key, relayer_address = values.values()
    if bool(relayer_key) != bool(relayer_address):
        raise UserError("PAPERGATE_RELAYER_KEY and PAPERGATE_RELAYER_ADDRESS go together. Set both.")
    return Keys(private_key, wallet, relayer_key, relayer_address) if private_key else None


def _read_file(file: Path) -> dict[str, str | None]:
    """No message names the path: it may be the key itself, given in its place by mistake."""
    try:
        status = file.stat()
        if os.name == "posix" and status.st_mode & 0o077:
            raise UserError("--key-file: other users can read that file. Run `chmod 600` on it.")
        if status.st_size > _MAX_FILE_BYTES:
            raise UserError("--key-file: that file is too large to hold keys. Check the path.")
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            found = dotenv_values(stream=stream, interpolate=False)
    except OSError as error:
        raise UserError(f"--key-file: {error.strerror}. Give the path of a file.") from None
    if not found.get("PAPERGATE_PRIVATE_KEY"):
        raise UserError("--key-file: it has no line PAPERGATE_PRIVATE_KEY=... Add one.")
    return found
