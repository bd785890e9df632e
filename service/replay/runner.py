"""Takes each shard of variants through the recordings, a stretch at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from ...engine.errors import UserError
from ...storage.recordings import Recordings, Slot
from ...storage.results import ReplayResults
from ..studies.specs import Spec
from .shards import UNSETTLED_SLOTS, Shard, plan_shards, prefix_digests
from .stretch import OnDisk, Stretch, advance
from .workers import Workers

MAX_OFFERED_SLOTS: Final = 2_000

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Replayer:
    recordings: Recordings
    slots: Sequence[Slot]
    sealed: frozenset[int]
    workers: Workers

    def run(self, folder: Path, specs: Sequence[Spec], progress: Progress) -> ReplayResults:
        """What `folder` holds from an earlier replay is used, as far as it still holds."""
        digests = prefix_digests(self.slots, self.sealed)
        shards = plan_shards(folder, specs, self.workers.count)
        for shard in shards:
            shard.resume(digests)
        waiting = [shard for shard in shards if not shard.finished]
        running: dict[Future[Stretch], Shard] = {}
        while waiting or running:
            progress(sum(it.at.slots for it in shards) // len(shards), len(self.slots))
            while waiting and len(running) < self.workers.count:
                shard = waiting.pop(0)
                running[self._submit(shard)] = shard
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                shard = running.pop(future)
                shard.store(_outcome(future, shard), digests)
                if not shard.finished:
                    waiting.append(shard)
        return ReplayResults([shard.folder for shard in shards], self.recordings.series)

    def _submit(self, shard: Shard) -> Future[Stretch]:
        first, total = shard.at.slots, len(self.slots)
        stable = total - UNSETTLED_SLOTS
        until = min(first + MAX_OFFERED_SLOTS, stable if first < stable else total)
        slots = self.workers.pack(OnDisk(self.recordings, self.slots[first:until], self.sealed))
        last = first + len(slots) == total
        return self.workers.executor.submit(advance, shard.specs, shard.at.engine, slots, last)


def _outcome(future: Future[Stretch], shard: Shard) -> Stretch:
    try:
        return future.result()
    except BrokenExecutor:
        raise UserError(
            f"a worker died while running {shard.specs[0].code.reference}: it ran out of memory, or the "
            "strategy crashed in native code. Replaying again resumes from the last checkpoint."
        ) from None
