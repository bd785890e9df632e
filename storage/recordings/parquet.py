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


def encode(events: Events) -> bytes:
    columns: list[Any] = [np.ascontiguousarray(events.rows[name]) for name in _COLUMNS]
    notes: list[bytes | None] = [None] * len(events)
    for at, note in events.noted():
        notes[at] = msgspec.json.encode(note)
    table = pa.table([*columns, pa.array(notes, pa.string())], schema=_SCHEMA)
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
        writer.write_table(table)
        writer.add_key_value_metadata({_VERSION_KEY.decode(): str(VERSION)})
    return sink.getvalue().to_pybytes()


def decode(data: bytes, path: Path) -> Events:
    file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
    refuse_newer(path, int((file.metadata.metadata or {})[_VERSION_KEY]), VERSION)
    table = file.read(use_threads=False)
    rows = np.zeros(table.num_rows, ROW)
    for name, column in zip(_COLUMNS, table.columns, strict=False):
        rows[name] = column.to_numpy()
    noted = np.flatnonzero(rows["kind"] >= Kind.RULES)
    rows["size"][noted] = np.arange(len(noted))
    texts: Any = table.column("note")
    return Events(rows, [_NOTE.decode(texts[at].as_py()) for at in noted.tolist()])
