"""Writing files so that a crash leaves them whole or absent."""

import os
import uuid
from pathlib import Path

from ...engine.errors import UserError


def sync(path: Path) -> None:
    """Make a file's bytes, or a folder's names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def write_whole(path: Path, data: bytes) -> None:
    make_folder(path.parent)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        draft.write_bytes(data)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def refuse_newer(path: Path, found: int, known: int) -> None:
    if found > known:
        raise UserError(
            f"{path}: written in format {found} by a newer papergate; this one reads up to {known}. "
            "Upgrade papergate."
        )
