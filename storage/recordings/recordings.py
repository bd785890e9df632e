"""Reading a home's recordings, from any process, while they are written."""

import hashlib
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from typing import Final

import numpy as np
import numpy.typing as npt

from ...engine.events import Events, Kind, Rows
from ...engine.notes import Rules
from ...engine.series import Series
from ..home import Home
from . import catalog, journal, segments
from .catalog import WindowInfo
from .census import Census, take_census
from .files import make_folder, write_whole
from .segments import DAY_S, FOREVER, SLOT_S, Segment
from .tail import Tail

_LISTED_AHEAD_S: Final = 2 * DAY_S  # the venue lists a window about a day before it starts


@dataclass(frozen=True, slots=True)
class Slot:
    """What was received in five minutes, as it stood when it was listed."""

    start_s: int
    digest: str  # changes when the content does, and not when the journal becomes Parquet
    parts: tuple[Segment, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Recordings:
    home: Home
    series: Series

    def tail(self, seq: int) -> Tail:
        return Tail(self.home, seq)

    def end_seq(self) -> int:
        """The sequence number that the next recorded event will get."""
        if head := journal.read_head(self.home.journal):
            return head.end_seq
        return max((segment.end_seq for segment in segments.recorded(self.home)), default=0)

    def seq_at(self, time_ms: int) -> int:
        """Of the first event recorded at or after that time, or the end if there is none."""
        chain = segments.recorded(self.home, from_ms=time_ms)
        earlier = [segment for segment in chain if segment.first_ms < time_ms]
        if not earlier:
            return chain[0].first_seq if chain else self.end_seq()
        received_ms = segments.load(self.home, earlier[-1]).rows["recv_ms"]
        at = int(np.searchsorted(received_ms, time_ms))
        return earlier[-1].first_seq + at if at < len(received_ms) else earlier[-1].end_seq

    def slots(self) -> list[Slot]:
        """Recorded and imported, in order, the open one included."""
        imports = [folder for folder in segments.folders(self.home) if folder.imported]
        return _slots(segments.recorded(self.home, from_seq=0), imports)

    def slots_at(self, starts_s: Set[int]) -> list[Slot]:
        """Those of the given slots that hold anything, without listing the whole history."""
        journals = [segment for segment in segments.recorded(self.home) if segment.form == "journal"]
        near = [
            folder
            for folder in segments.folders(self.home)
            if any(folder.first_s <= start_s < folder.end_s for start_s in starts_s)
        ]
        days = [s for folder in near if not folder.imported for s in segments.stored(folder.path)]
        by_seq = {segment.first_seq: segment for segment in journals + days}
        return _slots([by_seq[seq] for seq in sorted(by_seq)], [f for f in near if f.imported], starts_s)

    def read(self, slot: Slot, sealed: Set[int] = frozenset()) -> Events:
        """Leaves out the rows of sealed windows, and the reference prices of their time."""
        parts = [segments.load(self.home, segment) for segment in slot.parts]
        events = parts[0] if len(parts) == 1 else Events.merge(parts)
        if not sealed:
            return events
        rows, duration_s = events.rows, self.series.duration_s
        hidden = _among(rows["window"], sealed)
        spots = np.flatnonzero(rows["kind"] == Kind.SPOT)
        for clock in ("recv_ms", "venue_ms"):
            hidden[spots] |= _among(rows[clock][spots] // (1000 * duration_s) * duration_s, sealed)
        return Events.concat([events[~hidden]]) if hidden.any() else events

    def catalog(self, since_s: int = 0, until_s: int = FOREVER) -> list[WindowInfo]:
        """The windows that start in that time, in order. Nothing is read from a day past `until_s` on."""
        found = catalog.windows_of(self.home, since_s - _LISTED_AHEAD_S, until_s + DAY_S)
        return [info for info in found if since_s <= info.start_s < until_s]

    def census(self) -> Census:
        return take_census(self.home)

    def newest(self) -> WindowInfo | None:
        """The last window that was recorded, going by the last days that hold anything."""
        days_s = [folder.first_s for folder in segments.folders(self.home) if not folder.imported]
        found = catalog.windows_of(self.home, min(days_s[-2:], default=0), FOREVER, imported=False)
        return found[-1] if found else None

    def span(self) -> tuple[int, int] | None:
        """Bounds in seconds on all that was received, right to within a day, from names alone."""
        spans = [(file.slot_s, file.slot_s + SLOT_S) for file in segments.journal_files(self.home)]
        spans += [(folder.first_s, folder.end_s) for folder in segments.folders(self.home)]
        return (min(first_s for first_s, _ in spans), max(end_s for _, end_s in spans)) if spans else None

    def info(self, start_s: int) -> WindowInfo | None:
        """One window's entry in the catalog."""
        info = None
        for until_s in (start_s + DAY_S, FOREVER):  # a payout is seldom a day late
            found = catalog.windows_of(self.home, start_s - _LISTED_AHEAD_S, until_s)
            info = next((info for info in found if info.start_s == start_s), None)
            if info is None or info.payout:
                break
        return info

    def window(self, start_s: int) -> Events:
        """One window's rows, with the reference prices and gaps of its time. Empty if it is not held."""
        info = self.info(start_s)
        if info is None:
            return journal.join([])
        end_s = info.rules.end_s
        moments_ms = [info.rules_ms, info.last_ms, *([info.payout.recv_ms] if info.payout else [])]
        first_s = min(segments.slot_of(info.first_ms), start_s)
        wanted = {*range(first_s, end_s + SLOT_S, SLOT_S), *map(segments.slot_of, moments_ms)}

        def belongs(rows: Rows) -> npt.NDArray[np.bool_]:
            shared = (rows["window"] == 0) & np.isin(rows["kind"], (Kind.SPOT, Kind.GAP))
            in_time = (rows["recv_ms"] >= start_s * 1000) & (rows["venue_ms"] <= end_s * 1000)
            return (rows["window"] == start_s) | (shared & in_time)

        return Events.concat([part[belongs(part.rows)] for part in map(self.read, self.slots_at(wanted))])

    def unsettled(self) -> list[Rules]:
        """Of recorded windows whose payout has not been recorded."""
        found = catalog.windows_of(self.home, 0, FOREVER, imported=False)
        return [info.rules for info in found if info.payout is None]

    def copy_to(self, target: Home, progress: Callable[[int, int], None] | None = None) -> list[str]:
        """Copy all that is durable now into an empty home, even beside a recorder. Names what is damaged."""
        damaged: list[str] = []
        parts = [segment for slot in self.slots() for segment in slot.parts]
        for done, segment in enumerate(parts, 1):
            if segment.form == "journal":
                name, data = segments.as_parquet(segments.load(self.home, segment), *segment[:2])
                write_whole(segments.day_folder(target, segment.first_ms) / name, data)
            elif segment.path.exists():
                copy, data = target.recordings / segment.folder.name / segment.name, segment.path.read_bytes()
                make_folder(copy.parent)
                if segment.form == "lost" or segments.check(self.home, segment, data):
                    copy.write_bytes(data)
                else:
                    copy.with_suffix(".lost").touch()
                    damaged.append(f"{segment.folder.name}/{segment.name}")
            if progress:
                progress(done, len(parts))
        # Without these, the copy would read every file before it could record.
        for folder in segments.folders(target):
            index = catalog.index_of(self.home, self.home.recordings / folder.path.name)
            catalog.save_index(target, folder.path, index)
        return damaged


def _among(starts_s: npt.NDArray[np.integer], sealed: Set[int]) -> npt.NDArray[np.bool_]:
    return np.isin(starts_s, [start_s for start_s in np.unique(starts_s).tolist() if start_s in sealed])


def _slots(
    recorded: list[Segment], imports: Iterable[segments.Folder], only: Set[int] | None = None
) -> list[Slot]:
    by_slot: dict[int, list[Segment]] = {}
    for segment in recorded + [segment for folder in imports for segment in segments.stored(folder.path)]:
        if only is None or segment.slot_s in only:
            by_slot.setdefault(segment.slot_s, []).append(segment)
    return [Slot(start_s, _digest(parts), tuple(parts)) for start_s, parts in sorted(by_slot.items())]


def _digest(parts: list[Segment]) -> str:
    # The sequence only grows, so a stretch of it is known by its bounds; an import by its checksum.
    names = [s.name if s.imported or s.form == "lost" else s[:3] for s in parts]
    return hashlib.blake2b(repr(names).encode(), digest_size=8).hexdigest()
