"""The unit of replay work. It touches no database and writes no file, so any worker can do it, twice."""

import pickle
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final

import cloudpickle  # pyright: ignore[reportMissingTypeStubs]
import msgspec

from ...engine.core import Engine
from ...engine.errors import UserError
from ...engine.events import Events
from ...engine.log import Log, merge_logs
from ...engine.simulation.broker import SimulatedBroker
from ...storage.recordings import Recordings, Slot
from ..studies.shared_state import refuse_shared_state
from ..studies.specs import Spec
from ..studies.watchdog import interrupting_hangs

# A stretch ends at either bound, which limits both memory and what an interrupt can lose.
MAX_RECORDS: Final = 100_000
MAX_SECONDS: Final = 4.0


@dataclass(frozen=True, slots=True)
class OnDisk:
    """Slots for a worker that shares our disk to read for itself."""

    recordings: Recordings
    slots: Sequence[Slot]
    sealed: frozenset[int]

    def __len__(self) -> int:
        return len(self.slots)

    def __iter__(self) -> Iterator[Events]:
        return (self.recordings.read(slot, self.sealed) for slot in self.slots)


@dataclass(frozen=True, slots=True)
class Stretch:
    slots: int  # how many it got through
    engine: bytes
    log: bytes


def advance(specs: Sequence[Spec], saved: bytes, slots: OnDisk | Sequence[Events], last: bool) -> Stretch:
    """Feed some of `slots` to a saved engine, or to a new one. `last`: the recordings end with them."""
    logs: list[Log] = []
    done = records = 0
    deadline = time.monotonic() + MAX_SECONDS
    with interrupting_hangs():
        variants = [spec.variant() for spec in specs]  # also makes their classes known to pickle
        refuse_shared_state(specs[0].code)
        engine: Engine = pickle.loads(saved) if saved else Engine(variants, SimulatedBroker())
        for events in slots:
            engine.feed(events)
            logs.append(log := engine.drain())
            done += 1
            records += len(log.orders) + len(log.fills) + len(log.positions)
            if records >= MAX_RECORDS or time.monotonic() >= deadline:
                break
        if last and done == len(slots):
            engine.finish()
            logs.append(engine.drain())
    refuse_shared_state(specs[0].code)
    return Stretch(done, _save(engine, specs), msgspec.msgpack.encode(merge_logs(logs)))


def _save(engine: Engine, specs: Sequence[Spec]) -> bytes:
    pickler: Any = cloudpickle
    try:
        return pickler.dumps(engine)
    except Exception as error:
        raise UserError(
            f"{specs[0].code.reference} keeps something on self that cannot be saved: {error}. "
            "Keep files, locks and generators out of a strategy's state."
        ) from None
