"""The engine's records as columns."""

# pyright: reportUnknownMemberType=false

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Final

import msgspec
import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.log import WindowRecord
from ..database.log_reading import RECORDS, Part
from ..database.tables import field_type

Array = npt.NDArray[Any]
_TYPES: Final[dict[type, Any]] = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), str: pa.string()}
SCHEMAS: Final[dict[Part, pa.Schema]] = {
    part: pa.schema(
        {field.name: _TYPES[field_type(field.type)[0]] for field in msgspec.structs.fields(record)}
    )
    for part, record in RECORDS.items()
}


@dataclass(frozen=True, slots=True)
class Stretch:
    """A log over a span of windows. Each order, fill and position is in it once, in its latest state."""

    orders: pa.Table
    fills: pa.Table
    positions: pa.Table
    windows: Sequence[WindowRecord]  # oldest first; a window may have several


def from_rows(part: Part, rows: Sequence[Sequence[Any]]) -> pa.Table:
    """A table from rows that hold a record's fields, in order."""
    return _table(part, zip(*rows, strict=True)) if rows else SCHEMAS[part].empty_table()


def from_records(part: Part, records: Sequence[msgspec.Struct]) -> pa.Table:
    return _table(part, (list(map(attrgetter(name), records)) for name in SCHEMAS[part].names))


def _table(part: Part, columns: Iterable[Any]) -> pa.Table:
    return pa.Table.from_pydict(dict(zip(SCHEMAS[part].names, columns, strict=True)), SCHEMAS[part])


def numbers(table: pa.Table, name: str) -> Array:
    """A column as an array. One with a None in it comes as floats, with NaN there."""
    return table[name].to_numpy()


def is_among(table: pa.Table, name: str, *values: str) -> Array:
    return pc.is_in(table[name], pa.array(values, pa.string())).to_numpy()


def places(ids: Any, among: Any) -> Array:
    """Where each id stands among others, or -1. Both are Arrow strings."""
    return np.asarray(pc.call_function("index_in", [ids], pc.SetLookupOptions(among)).fill_null(-1))
