"""Following the recorded sequence from any process."""

from collections import deque
from pathlib import Path
from typing import Final

from ...engine.events import Events
from ..home import Home
from . import journal, segments

MAX_ROWS: Final = 200_000


class Tail:
    """Gives one row for every sequence number, so `seq` moves on by the length of what was read."""

    def __init__(self, home: Home, seq: int) -> None:
        self.seq = seq
        self._home = home
        self._loaded = journal.join([])
        self._ahead: deque[segments.Segment] = deque()
        self._following: tuple[Path, int] | None = None  # a journal file, and the offset of `seq` in it

    def read(self, max_rows: int = MAX_ROWS) -> Events:
        """The next durable events, none if there are none yet. Goes past `max_rows` only to end a frame."""
        if not len(self._loaded):
            self._load()
        ends = self._loaded.rows["last"][max_rows - 1 :]
        count = max_rows + int(ends.argmax()) if ends.any() else len(self._loaded)
        events, self._loaded = self._loaded[:count], self._loaded[count:]
        self.seq += count
        return events

    def _load(self) -> None:
        head = journal.read_head(self._home.journal)
        if head and (head.end_seq <= self.seq or self._follow(head.end_seq)):
            return
        self._following = None
        while self._ahead and self._ahead[0].end_seq <= self.seq:
            self._ahead.popleft()
        if not self._ahead:
            chain = segments.recorded(self._home, from_seq=self.seq)
            self._ahead.extend(segment for segment in chain if segment.end_seq > self.seq)
        if self._ahead:
            self._open(self._ahead[0])

    def _open(self, segment: segments.Segment) -> None:
        if self.seq < segment.first_seq:  # the oldest files were deleted
            self._fill(segment.first_seq, segment.first_ms, f"the file before {segment.name}")
            return
        if segment.form == "journal" and (data := _read(segment.path, 0)):
            events, stop, _ = journal.decode(data, segment.path, *segment[:3])
            self._following = (segment.path, stop)
        else:
            events = segments.load(self._home, segment)
        if len(events) < segment.end_seq - segment.first_seq:
            self._fill(segment.end_seq, segment.first_ms, segment.name.replace(".lost", ".parquet"))
        else:
            self._loaded = events[self.seq - segment.first_seq :]

    def _fill(self, end_seq: int, time_ms: int, name: str) -> None:
        self._loaded = journal.stand_in(min(end_seq - self.seq, MAX_ROWS), time_ms, name)

    def _follow(self, end_seq: int) -> bool:
        """The usual case: take the batches that were added to the file read last."""
        if self._following is None:
            return False
        path, offset = self._following
        batches: list[journal.Batch] = []
        seq = self.seq
        for batch in journal.scan(_read(path, offset), path):
            if batch.first_seq != seq or batch.end_seq > end_seq:
                break
            batches.append(batch)
            seq = batch.end_seq
        if batches:
            self._loaded, self._following = journal.join(batches), (path, offset + batches[-1].stop)
        return bool(batches)


def _read(path: Path, offset: int) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            return file.read()
    except FileNotFoundError:  # it has become Parquet
        return b""
