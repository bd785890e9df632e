"""The one writer of a home's journal."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

import filelock
import numpy as np

from ...engine.errors import UserError
from ...engine.events import Events
from ..home import Home
from . import catalog, journal, segments
from .files import make_folder, sync, write_whole

log = logging.getLogger(__name__)


class JournalWriter:
    """Opening recovers from whatever came before. Call it from one thread at a time."""

    def __init__(self, home: Home) -> None:
        self._home = home
        make_folder(home.journal)
        make_folder(home.run)
        self._lock = filelock.FileLock(home.run / "journal.lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(
                f"{home.root}: another papergate is recording here. Stop it, or choose another --home."
            ) from None
        try:
            self._head = self._recover()
            self._head_file = os.open(home.journal / "head", os.O_WRONLY | os.O_CREAT, 0o666)
            self._publish(self._head)
        except BaseException:
            self._lock.release()
            raise
        self._open: tuple[int, Path, int] | None = None  # slot, file, durable bytes
        self._undo: list[tuple[Path, int]] = []  # files that an unfinished append touched, and their sizes
        self._converter = ThreadPoolExecutor(1, "journal-to-parquet")
        self._converter.submit(self._convert, self.end_seq)

    @property
    def end_seq(self) -> int:
        """The sequence number of the next event."""
        return self._head.end_seq

    @property
    def last_recv_ms(self) -> int:
        """When the newest event was received; 0 in an empty journal."""
        return self._head.last_recv_ms

    def append(self, events: Events) -> None:
        """Durable on return. After an OSError none of these events is stored, and appending may go on."""
        if not len(events):
            return
        self._roll_back()
        events = Events(events.rows.copy(), events.notes)
        received_ms = events.rows["recv_ms"]
        received_ms[:] = np.maximum.accumulate(np.maximum(received_ms, self.last_recv_ms))
        seq, now_open, finished_seq = self.end_seq, self._open, None
        try:
            for piece in segments.cut_into_slots(events):
                first_ms = int(piece.rows["recv_ms"][0])
                if now_open is None or now_open[0] != segments.slot_of(first_ms):
                    path = self._home.journal / f"{first_ms}-{seq}.journal"
                    now_open, finished_seq = (segments.slot_of(first_ms), path, 0), seq
                slot_s, path, size = now_open
                now_open = (slot_s, path, size + self._write(path, size, journal.encode_batch(piece, seq)))
                seq += len(piece)
            head = journal.Head(seq, int(received_ms[-1]))
            self._publish(head)
        except OSError:
            with suppress(OSError):  # tried again before the next append
                self._roll_back()
            raise
        self._head, self._open, self._undo = head, now_open, []
        if finished_seq is not None:
            self._converter.submit(self._convert, finished_seq)

    def close(self) -> None:
        """Turns the open slot into Parquet too. Nothing is lost if this is never called."""
        if self._lock.is_locked:
            self._converter.submit(self._convert, self.end_seq)
            self._converter.shutdown()
            os.close(self._head_file)
            self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, path: Path, size: int, data: bytes) -> int:
        self._undo.append((path, size))
        with path.open("ab") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if size == 0:
            sync(path.parent)
        return len(data)

    def _roll_back(self) -> None:
        while self._undo:
            path, size = self._undo[-1]
            if size:
                os.truncate(path, size)
            else:
                path.unlink(missing_ok=True)
            self._undo.pop()

    def _publish(self, head: journal.Head) -> None:
        """Readers stop at the head. It needs no fsync, since recovery finds the batches beyond it."""
        os.pwrite(self._head_file, head.encode(), 0)

    def _recover(self) -> journal.Head:
        home = self._home
        head = journal.read_head(home.journal) or journal.Head(0, 0)
        chain = segments.recorded(home, trust_head=False)
        if chain:
            last_ms = int(segments.load(home, chain[-1]).rows["recv_ms"][-1])
            head = journal.Head(chain[-1].end_seq, max(last_ms, head.last_recv_ms))
        for file in segments.journal_files(home):
            if file.first_seq < head.end_seq:
                sync(file.path)  # its last batch may have been written but not synced
            elif file.path.stat().st_size:
                file.path.replace(segments.aside(home, file))
            else:
                file.path.unlink()
        for draft in home.recordings.glob("????-??-??/.*.draft"):
            draft.unlink()
        return head

    def _convert(self, finished_seq: int) -> None:
        """Turn the journal files before that position into Parquet."""
        home = self._home
        try:
            os.fsync(self._head_file)
            chain = {segment.first_seq: segment for segment in segments.recorded(home)}
            for file in segments.journal_files(home):
                if file.first_seq >= finished_seq:
                    break
                folder = segments.day_folder(home, file.first_ms)
                if (segment := chain[file.first_seq]).form == "journal":
                    self._write_parquet(segment, folder)
                file.path.unlink()
                catalog.index_of(home, folder)
        except OSError as error:
            log.warning("The journal is kept as it is until Parquet can be written: %s", error)
        except Exception:  # a worker thread's error would otherwise pass unseen
            log.exception("The journal could not be turned into Parquet")

    def _write_parquet(self, segment: segments.Segment, folder: Path) -> None:
        events, _, intact = journal.decode(segment.path.read_bytes(), segment.path, *segment[:3])
        if not intact:
            write_whole(segments.aside(self._home, segment), segment.path.read_bytes())
        name, data = segments.as_parquet(events, segment.first_ms, segment.first_seq)
        write_whole(folder / name, data)
