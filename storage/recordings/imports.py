"""Adding windows that were recorded elsewhere: all or nothing, in bounded memory, never twice."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import filelock
import numpy as np

from ...engine.events import Events, Kind
from ...engine.series import Series
from ..home import Home
from . import catalog, journal, segments
from .files import make_folder, sync
from .recordings import Recordings, Slot


@dataclass(frozen=True, slots=True)
class Added:
    windows: frozenset[int]  # the starts of the windows that were added
    skipped: frozenset[int]  # and of those that the home already held
    payouts: dict[int, catalog.Payout]  # all that were added, to windows already held too
    events: int


class Import:
    """`with Import(...) as batch`: `add` events in any order, then `commit`. Otherwise nothing is stored."""

    def __init__(self, home: Home, series: Series) -> None:
        self._home = home
        self._recordings = Recordings(home, series)
        self._lock = filelock.FileLock(home.run / "import.lock")
        self._staging = home.recordings / ".importing"
        self._slots: set[int] = set()
        self._with_book: set[int] = set()
        self._offered: set[int] = set()

    @property
    def scratch(self) -> Path:
        """A folder for the caller's own temporary files, on the home's disk."""
        return self._staging / "scratch"

    def __enter__(self) -> Self:
        make_folder(self._home.run)
        self._lock.acquire()
        shutil.rmtree(self._staging, ignore_errors=True)  # left by an import that was killed
        make_folder(self.scratch)
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._staging, ignore_errors=True)
        self._lock.release()

    def add(self, events: Events) -> None:
        """Rows received in the same millisecond keep the order in which they were added."""
        rows = events.rows
        self._offered.update(np.unique(rows["window"]).tolist())
        self._with_book.update(np.unique(rows["window"][rows["kind"] == Kind.CLEAR]).tolist())
        for piece in segments.cut_into_slots(_in_order(events)):
            slot_s = segments.slot_of(int(piece.rows["recv_ms"][0]))
            self._slots.add(slot_s)
            with (self._staging / f"{slot_s}.spill").open("ab") as spill:
                spill.write(journal.encode_batch(piece, 0))

    def windows_with_book(self) -> frozenset[int]:
        return frozenset(self._with_book)

    def commit(self, progress: Callable[[int, int], None] | None = None) -> Added:
        held = {info.start_s: info for info in self._recordings.catalog()}
        offered = self._offered - {0}
        # A window of which only rules and payout were imported may still be given its book.
        skipped = {
            start_s
            for start_s in offered & held.keys()
            if held[start_s].recorded or held[start_s].has_book or start_s not in self._with_book
        }
        existing = {slot.start_s: slot for slot in self._recordings.slots() if slot.start_s in self._slots}
        ready, index, events_added = self._staging / "ready", catalog.Index(), 0
        ready.mkdir()
        for done, slot_s in enumerate(sorted(self._slots), 1):
            spill = self._staging / f"{slot_s}.spill"
            events = _in_order(journal.join(journal.scan(spill.read_bytes(), spill)))
            spill.unlink()
            events = self._news(events, held, skipped, existing.get(slot_s))
            if len(events):
                name, data = segments.as_parquet(events, int(events.rows["recv_ms"][0]), 0)
                (ready / name).write_bytes(data)
                index.add(catalog.summarise(events, False))
                events_added += len(events)
            if progress:
                progress(done, len(self._slots))
        if events_added:
            self._publish(ready, index)
        payouts = {start_s: info.payout for start_s, info in index.windows.items() if info.payout}
        return Added(frozenset(offered - skipped), frozenset(skipped), payouts, events_added)

    def _news(
        self, events: Events, held: dict[int, catalog.WindowInfo], skipped: set[int], slot: Slot | None
    ) -> Events:
        """Leave out what the home has. A held window takes only a payout of better authority."""
        rows = events.rows
        keep = np.ones(len(rows), bool)
        for start_s in skipped.intersection(np.unique(rows["window"]).tolist()):
            info = held[start_s]
            better = (rows["kind"] == Kind.PAYOUT) & (not info.recorded)
            if info.payout:
                better &= rows["side"] < info.payout.authority
            keep &= (rows["window"] != start_s) | better
        if slot:
            old = self._recordings.read(slot).rows
            keep &= (rows["window"] != 0) | ~np.isin(_identity(rows), _identity(old[old["window"] == 0]))
        return events if keep.all() else events[keep]

    def _publish(self, ready: Path, index: catalog.Index) -> None:
        files = segments.stored(ready)
        for file in files:
            sync(file.path)
        sync(ready)
        imports = [folder.path.name for folder in segments.folders(self._home) if folder.imported]
        number = 1 + max((int(name.split("-")[1]) for name in imports), default=0)
        folder = self._home.recordings / f"imported-{number:06}-{files[0].slot_s}-{files[-1].slot_s}"
        index.names = "\n".join(sorted(file.name for file in files))
        catalog.save_index(self._home, folder, index)
        ready.rename(folder)
        sync(self._home.recordings)


def add_imported(home: Home, series: Series, parts: Iterable[Events]) -> Added:
    """Store ready-made events as imported windows. Their rules are kept as they are."""
    with Import(home, series) as batch:
        for events in parts:
            batch.add(events)
        return batch.commit()


def _in_order(events: Events) -> Events:
    received_ms = events.rows["recv_ms"]
    if np.all(received_ms[1:] >= received_ms[:-1]):
        return events
    return Events(events.rows.take(np.argsort(received_ms, kind="stable")), events.notes)


def _identity(rows: np.ndarray) -> np.ndarray:
    """One number for an event of no window: its time, kind and feed."""
    return rows["venue_ms"] << 16 | rows["kind"].astype("i8") << 8 | rows["side"]
