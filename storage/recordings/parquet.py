"""Events as Parquet bytes. Imported only when needed, since pyarrow is slow to load."""
# pyright: reportUnknownMemberType=false

from pathlib import Path
from typing import Any, Final

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...engine.events import ROW, Events, Kind
from ...engine.notes import Note
from .files import refuse_newer

VERSION: Final = 1
_VERSION_KEY: Final = b"papergate.recording"
_COLUMNS: Final = ROW.names or ()
_SCHEMA: Final = pa.schema(
    [pa.field(name, pa.from_numpy_dtype(ROW[name]), nullable=False) for name in _COLUMNS]
    + [pa.field("note", pa.string())]
)
_NOTE: Final = msgspec.json.Decoder(Note)
_GROUP_ROWS: Final = 65_536  # converted at a time, so that a busy slot is never in memory twice


def _array(kind: Any, length: int, *buffers: Any) -> Any:
    """From raw buffers, since pyarrow's conversions load pandas, which the recorder has no use for."""
    wrapped: list[Any] = [None if data is None else pa.py_buffer(data) for data in buffers]
    if pa.types.is_boolean(kind):
        wrapped[1] = pa.py_buffer(np.packbits(buffers[1], bitorder="little").data)
    return pa.Array.from_buffers(kind, length, wrapped)


def _values(array: Any, dtype: np.dtype[Any]) -> Any:
    array = array.cast(pa.uint8()) if pa.types.is_boolean(array.type) else array
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def _notes(events: Events) -> Any:
    texts = {at: msgspec.json.encode(note) for at, note in events.noted()}
    lengths = np.zeros(len(events) + 1, np.int32)
    lengths[1:][list(texts)] = [len(text) for text in texts.values()]
    present = np.packbits(lengths[1:] > 0, bitorder="little")
    return _array(pa.string(), len(events), present, lengths.cumsum(dtype=np.int32), b"".join(texts.values()))


def _table(events: Events) -> Any:
    columns = [
        _array(_SCHEMA.field(name).type, len(events), None, np.ascontiguousarray(events.rows[name]))
        for name in _COLUMNS
    ]
    return pa.Table.from_arrays([*columns, _notes(events)], schema=_SCHEMA)


def encode(events: Events) -> bytes:
    sink = pa.BufferOutputStream()
    options: dict[str, Any] = {
        "compression": "zstd",
        "compression_level": 6,
        "use_dictionary": ["window", "kind", "side", "price"],
        "column_encoding": {"recv_ms": "DELTA_BINARY_PACKED", "venue_ms": "DELTA_BINARY_PACKED"},
        "write_statistics": False,
        "store_schema": False,
    }
    with pq.ParquetWriter(sink, _SCHEMA, **options) as writer:
        for first in range(0, len(events), _GROUP_ROWS):
            writer.write_table(_table(events[first : first + _GROUP_ROWS]))
        writer.add_key_value_metadata({_VERSION_KEY.decode(): str(VERSION)})
    return sink.getvalue().to_pybytes()


def decode(data: bytes, path: Path) -> Events:
    file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
    refuse_newer(path, int((file.metadata.metadata or {})[_VERSION_KEY]), VERSION)
    rows, notes, first = np.zeros(file.metadata.num_rows, ROW), list[Note](), 0
    batches: Any = file.iter_batches(_GROUP_ROWS, use_threads=False)
    for batch in batches:
        part, first = rows[first : first + len(batch)], first + len(batch)
        for name, column in zip(_COLUMNS, batch.columns, strict=False):
            part[name] = _values(column, ROW[name])
        noted, texts = np.flatnonzero(part["kind"] >= Kind.RULES), batch.column("note")
        part["size"][noted] = len(notes) + np.arange(len(noted))
        notes += [_NOTE.decode(texts[at].as_py()) for at in noted.tolist()]
    return Events(rows, notes)
