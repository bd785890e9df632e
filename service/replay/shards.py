"""A study's variants in groups that are replayed apart, each with its log and a checkpoint on disk."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Final

import msgspec

from ... import engine
from ...engine.log import Log
from ...storage.recordings import Slot
from ...storage.results import ReplayShard
from ..studies.specs import Spec
from .stretch import Stretch

MAX_SHARD_VARIANTS: Final = 500
UNSETTLED_SLOTS: Final = 3  # the newest slots may still change, so no checkpoint rests on them
_LOOK_AHEAD_S: Final = 86_400  # a window is listed at most this long before it starts


@cache
def _engine_digest() -> bytes:
    """A checkpoint is the engine's own insides, good for this very code alone."""
    files = sorted(Path(engine.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def prefix_digests(slots: Sequence[Slot], sealed: frozenset[int]) -> list[str]:
    """Item n stands for all that an engine has seen after the first n slots."""
    running, hidden = hashlib.sha256(_engine_digest()), sorted(sealed, reverse=True)
    digests = [running.hexdigest()]
    for slot in slots:
        running.update(f"{slot.start_s} {slot.digest};".encode())
        while hidden and hidden[-1] <= slot.start_s + _LOOK_AHEAD_S:
            running.update(f"sealed {hidden.pop()};".encode())
        digests.append(running.hexdigest())
    return digests


class Checkpoint(msgspec.Struct, frozen=True):
    slots: int = 0
    digest: str = ""
    chunks: int = 0
    engine: bytes = b""


@dataclass
class Shard:
    folder: Path
    specs: Sequence[Spec]
    at: Checkpoint = Checkpoint()  # noqa: RUF009 (frozen)
    finished: bool = False

    def resume(self, digests: Sequence[str]) -> None:
        """Go to the furthest stored point that today's recordings still lead to."""
        log = ReplayShard(self.folder)
        for name in ("finished", "checkpoint"):
            try:
                saved = msgspec.msgpack.decode((self.folder / name).read_bytes(), type=Checkpoint)
            except (FileNotFoundError, msgspec.DecodeError):
                continue
            wanted = digests[-1:] if name == "finished" else digests[saved.slots : saved.slots + 1]
            if saved.digest in wanted and saved.chunks <= log.chunks():
                self.at, self.finished = saved, name == "finished"
                break
        if not self.finished:
            (self.folder / "finished").unlink(missing_ok=True)
        if not self.at.slots:
            (self.folder / "checkpoint").unlink(missing_ok=True)
        log.truncate(self.at.chunks)

    def store(self, stretch: Stretch, digests: Sequence[str]) -> None:
        ReplayShard(self.folder).append(self.at.chunks, msgspec.msgpack.decode(stretch.log, type=Log))
        slots, total = self.at.slots + stretch.slots, len(digests) - 1
        self.finished = slots == total
        self.at = Checkpoint(
            slots, digests[slots], self.at.chunks + 1, b"" if self.finished else stretch.engine
        )
        if self.finished or slots <= total - UNSETTLED_SLOTS:
            draft = self.folder / "draft"
            draft.write_bytes(msgspec.msgpack.encode(self.at))
            draft.replace(self.folder / ("finished" if self.finished else "checkpoint"))


def plan_shards(folder: Path, specs: Sequence[Spec], workers: int) -> list[Shard]:
    """Keep the stored shards whose variants are all still wanted, and deal out the rest."""
    wanted, shards = {spec.id: spec for spec in specs}, list[Shard]()
    for stored in sorted(folder.glob("shard-*")):
        members = _members(stored)
        if members and all(variant in wanted for variant in members):
            shards.append(Shard(stored, [wanted.pop(variant) for variant in members]))
        else:
            shutil.rmtree(stored)
    new = list(wanted.values())
    count = min(len(new), max(workers, -(-len(new) // MAX_SHARD_VARIANTS)))
    for group in (new[first::count] for first in range(count)):
        listing = json.dumps([spec.id for spec in group])
        shard = Shard(folder / f"shard-{hashlib.sha256(listing.encode()).hexdigest()[:12]}", group)
        shard.folder.mkdir(parents=True)
        (shard.folder / "variants.json").write_text(listing)
        shards.append(shard)
    return shards


def _members(folder: Path) -> list[str]:
    try:
        return json.loads((folder / "variants.json").read_text())
    except (FileNotFoundError, ValueError):
        return []
