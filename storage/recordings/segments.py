"""The files that hold the stream. A name says all that is needed to find a file's place in it.

journal/<first ms>-<first seq>.journal
recordings/<day>/<first ms>-<first seq>-<events>-<crc>.parquet     (.lost once it is set aside)
recordings/imported-<number>-<first s>-<last s>/<first ms>-0-<events>-<crc>.parquet
"""

import logging
import os
import re
import shutil
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Final, Literal, NamedTuple

from ...engine.events import Events
from ..home import Home
from . import journal

SLOT_S: Final = 300
DAY_S: Final = 86_400
FOREVER: Final = 2**62
_DAY: Final = re.compile(r"\d{4}-\d\d-\d\d")
_IMPORT: Final = re.compile(r"imported-(\d+)-(\d+)-(\d+)")
_STORED: Final = re.compile(r"(\d+)-(\d+)-(\d+)-[0-9a-f]{8}\.(parquet|lost)")
_JOURNAL: Final = re.compile(r"(\d+)-(\d+)\.journal")

log = logging.getLogger(__name__)


class Segment(NamedTuple):
    """Consecutive events of one slot."""

    first_ms: int
    first_seq: int
    end_seq: int
    form: Literal["journal", "parquet", "lost"]
    folder: Path
    name: str

    @property
    def path(self) -> Path:
        return self.folder / self.name

    @property
    def slot_s(self) -> int:
        return slot_of(self.first_ms)

    @property
    def imported(self) -> bool:
        return self.folder.name.startswith("imported-")


class Folder(NamedTuple):
    path: Path
    first_s: int
    end_s: int
    imported: bool


def slot_of(time_ms: int) -> int:
    return time_ms // 1000 // SLOT_S * SLOT_S


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 (a year has 100,000 files, and a Path for each is slow)
    except FileNotFoundError:
        return []


def folders(home: Home, since_s: int = 0, until_s: int = FOREVER) -> list[Folder]:
    """Those that may hold events received in that time: the days in order, then the imports in order."""
    found: list[Folder] = []
    for name in sorted(names_in(home.recordings)):
        if _DAY.fullmatch(name):
            first_s = int(datetime.fromisoformat(name).replace(tzinfo=UTC).timestamp())
            found.append(Folder(home.recordings / name, first_s, first_s + DAY_S, False))
        elif match := _IMPORT.fullmatch(name):
            found.append(Folder(home.recordings / name, int(match[2]), int(match[3]) + SLOT_S, True))
    return [folder for folder in found if folder.end_s > since_s and folder.first_s < until_s]


def stored(folder: Path, names: list[str] | None = None) -> list[Segment]:
    found: dict[tuple[int, int], Segment] = {}
    for name in sorted(names_in(folder) if names is None else names):
        if match := _STORED.fullmatch(name):
            first_ms, first_seq = int(match[1]), int(match[2])
            form = "lost" if match[4] == "lost" else "parquet"
            segment = Segment(first_ms, first_seq, first_seq + int(match[3]), form, folder, name)
            found[first_seq, first_ms] = segment
    return [found[key] for key in sorted(found)]


def journal_files(home: Home) -> list[Segment]:
    """With no end yet: that is where the next segment begins."""
    matches = filter(None, map(_JOURNAL.fullmatch, names_in(home.journal)))
    found = [Segment(int(m[1]), int(m[2]), int(m[2]), "journal", home.journal, m[0]) for m in matches]
    return sorted(found, key=lambda segment: (segment.first_seq, segment.first_ms))


def recorded(
    home: Home, from_seq: int = FOREVER, from_ms: int = FOREVER, *, trust_head: bool = True
) -> list[Segment]:
    """The durable sequence without holes, from at least as far back as both bounds to its end."""
    # In this order, a slot that becomes Parquet meanwhile is seen at least once.
    head = journal.read_head(home.journal)
    journals = journal_files(home)
    by_seq = {segment.first_seq: segment for segment in journals}
    from_seq = min([from_seq, *by_seq])
    for folder in reversed([folder for folder in folders(home) if not folder.imported]):
        day = stored(folder.path)
        by_seq.update((segment.first_seq, segment) for segment in day)
        if day and day[0].first_seq <= from_seq and day[0].first_ms < from_ms:
            break
    found = [by_seq[seq] for seq in sorted(by_seq)]
    if head is None or not trust_head:
        head = max(head or journal.Head(0, 0), _furthest(found))
    found = [segment for segment in found if segment.first_seq < head.end_seq]
    chain: list[Segment] = []
    ends = [(segment.first_seq, segment.first_ms) for segment in found[1:]]
    for segment, (next_seq, next_ms) in zip(found, [*ends, head], strict=False):
        chain.append(segment._replace(end_seq=next_seq) if segment.form == "journal" else segment)
        if chain[-1].end_seq < next_seq:
            name = f"the file after {segment.name}"
            chain.append(Segment(next_ms, segment.end_seq, next_seq, "lost", segment.folder, name))
    return chain


def _furthest(found: list[Segment]) -> journal.Head:
    if not found:
        return journal.Head(0, 0)
    last = found[-1]
    end_seq = journal.furthest_seq(last.path, last.first_seq) if last.form == "journal" else last.end_seq
    return journal.Head(end_seq, last.first_ms)


def day_folder(home: Home, time_ms: int) -> Path:
    return home.recordings / datetime.fromtimestamp(time_ms // 1000, UTC).date().isoformat()


def as_parquet(events: Events, first_ms: int, first_seq: int) -> tuple[str, bytes]:
    """A file's name and its bytes."""
    from . import parquet

    data = parquet.encode(events)
    return f"{first_ms}-{first_seq}-{len(events)}-{zlib.crc32(data):08x}.parquet", data


def load(home: Home, segment: Segment) -> Events:
    """A segment's events, or a single GAP if it is lost. Damaged Parquet is set aside on the way."""
    try:
        data = b"" if segment.form == "lost" else segment.path.read_bytes()
    except FileNotFoundError:  # it became Parquet, or was set aside, since it was listed
        folder = day_folder(home, segment.first_ms) if segment.form == "journal" else segment.folder
        for now in stored(folder):
            if now[:2] == segment[:2] and now.name != segment.name:
                return load(home, now)[: segment.end_seq - segment.first_seq]
        return journal.stand_in(1, segment.first_ms, segment.name)
    if segment.form == "journal":
        return journal.decode(data, segment.path, *segment[:3]).events
    if segment.form == "parquet" and check(home, segment, data):
        from . import parquet

        return parquet.decode(data, segment.path)
    return journal.stand_in(1, segment.first_ms, segment.name.replace(".lost", ".parquet"))


def check(home: Home, segment: Segment, data: bytes) -> bool:
    """Whether these are a Parquet file's true bytes. If not, it is set aside."""
    if segment.name.endswith(f"-{zlib.crc32(data):08x}.parquet"):
        return True
    with suppress(OSError):  # a reader that may not write still reads on
        segment.path.with_suffix(".lost").touch()
        shutil.move(segment.path, aside(home, segment))
    return False


def aside(home: Home, segment: Segment) -> Path:
    """Where a damaged file is to be kept. Tells the user."""
    home.set_aside.mkdir(parents=True, exist_ok=True)
    path = home.set_aside / segment.name
    log.warning("%s is damaged and is set aside as %s. What it lost is marked as a gap.", segment.path, path)
    return path


def cut_into_slots(events: Events) -> list[Events]:
    """The events must be in order of receipt."""
    slots = events.rows["recv_ms"] // (SLOT_S * 1000)
    cuts: list[int] = ((slots[1:] != slots[:-1]).nonzero()[0] + 1).tolist()
    return [events[a:b] for a, b in zip([0, *cuts], [*cuts, len(events)], strict=True) if b > a]
