"""The journal's bytes: checksummed batches, and the head that says how many events are durable."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Final, NamedTuple

import msgspec
import numpy as np

from ...engine.events import ROW, Events, Kind
from ...engine.notes import Gap, Note
from .files import refuse_newer

VERSION: Final = 1
_MAGIC: Final = b"\x00PGJ"  # JSON never holds a zero byte, so no note can pose as a batch
_FRAME: Final = struct.Struct("<4sII")  # magic, the body's CRC-32 and length: the same in every version
_BODY: Final = struct.Struct("<HQI")  # version, first sequence number, rows; then the rows and their notes
_HEAD: Final = struct.Struct("<Qq")
_NOTES: Final = msgspec.json.Decoder(list[Note])


class Head(NamedTuple):
    end_seq: int
    last_recv_ms: int

    def encode(self) -> bytes:
        body = _HEAD.pack(*self)
        return body + zlib.crc32(body).to_bytes(4, "little")


def read_head(journal: Path) -> Head | None:
    for _ in range(3):  # the writer overwrites it in place, so one read may be torn
        try:
            data = (journal / "head").read_bytes()
        except FileNotFoundError:
            return None
        if len(data) >= _HEAD.size and data.startswith((head := Head(*_HEAD.unpack_from(data))).encode()):
            return head
    return None


class Batch(NamedTuple):
    first_seq: int
    end_seq: int
    rows: bytes | memoryview
    notes: list[Note]  # one for each row that carries a note, in order
    start: int  # where it lies in the bytes that were scanned
    stop: int


def encode_batch(events: Events, first_seq: int) -> bytes:
    notes = [note for _, note in events.noted()]
    body = _BODY.pack(VERSION, first_seq, len(events)) + events.rows.tobytes()
    body += msgspec.json.encode(notes) if notes else b""
    return _FRAME.pack(_MAGIC, zlib.crc32(body), len(body)) + body


def scan(data: bytes, path: Path) -> Iterator[Batch]:
    """Every intact batch, passing over damage."""
    view = memoryview(data)
    start = data.find(_MAGIC)
    while 0 <= start <= len(data) - _FRAME.size:
        _, checksum, length = _FRAME.unpack_from(data, start)
        stop = start + _FRAME.size + length
        body = view[start + _FRAME.size : stop]
        if length < _BODY.size or stop > len(data) or zlib.crc32(body) != checksum:
            start = data.find(_MAGIC, start + 1)
            continue
        version, first_seq, count = _BODY.unpack_from(body)
        refuse_newer(path, version, VERSION)
        rows_stop = _BODY.size + count * ROW.itemsize
        notes = _NOTES.decode(body[rows_stop:]) if rows_stop < length else []
        yield Batch(first_seq, first_seq + count, body[_BODY.size : rows_stop], notes, start, stop)
        start = data.find(_MAGIC, stop)


def join(batches: Iterable[Batch]) -> Events:
    data, notes = bytearray(), list[Note]()
    for batch in batches:
        data += batch.rows
        notes += batch.notes
    rows = np.frombuffer(data, ROW)
    rows["size"][rows["kind"] >= Kind.RULES] = np.arange(len(notes))
    return Events(rows, notes)


def stand_in(count: int, time_ms: int, name: str) -> Events:
    """What takes the place of lost events: a GAP, and pulses that use up their sequence numbers."""
    rows = np.zeros(count, ROW)
    rows["recv_ms"] = rows["venue_ms"] = rows["size"] = time_ms
    rows["last"] = True
    rows["kind"][0], rows["size"][0] = Kind.GAP, 0
    return Events(rows, [Gap("recorder", f"{name} is damaged or missing", time_ms)])


class Decoded(NamedTuple):
    events: Events
    stop: int  # the offset after the last batch used
    intact: bool  # nothing was missing, and nothing is left over


def decode(data: bytes, path: Path, first_ms: int, first_seq: int, end_seq: int) -> Decoded:
    """Exactly the events from `first_seq` up to `end_seq`, with stand-ins for any that are lost."""
    batches: list[Batch] = []
    seq, stop, intact = first_seq, 0, True

    def fill(until_seq: int) -> None:
        time_ms = int(np.frombuffer(batches[-1].rows, ROW)["recv_ms"][-1]) if batches else first_ms
        lost = stand_in(until_seq - seq, time_ms, path.name)
        batches.append(Batch(seq, until_seq, lost.rows.tobytes(), list(lost.notes), stop, stop))

    for batch in scan(data, path):
        if batch.first_seq < seq or batch.end_seq > end_seq:
            continue
        intact &= batch.start == stop and batch.first_seq == seq
        if batch.first_seq > seq:
            fill(batch.first_seq)
        batches.append(batch)
        seq, stop = batch.end_seq, batch.stop
    if seq < end_seq:
        fill(end_seq)
    return Decoded(join(batches), stop, intact and seq == end_seq and stop == len(data))


def furthest_seq(path: Path, first_seq: int) -> int:
    """The most that a journal file can have held: its damaged end counts as if it were all rows."""
    data = path.read_bytes()
    seq, stop = max(((batch.end_seq, batch.stop) for batch in scan(data, path)), default=(first_seq, 0))
    return max(seq, first_seq) + (len(data) - stop) // ROW.itemsize
