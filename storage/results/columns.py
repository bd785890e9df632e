"""The engine's records as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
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


def to_table(part: Part, rows: Sequence[Sequence[Any]]) -> pa.Table:
    """A table from rows that hold a record's fields, in order."""
    schema = SCHEMAS[part]
    if not rows:
        return schema.empty_table()
    return pa.Table.from_pydict(dict(zip(schema.names, zip(*rows, strict=True), strict=True)), schema)


def numbers(table: pa.Table, name: str) -> Array:
    """A column as an array. One with a None in it comes as floats, with NaN there."""
    return table[name].to_numpy()


def is_among(table: pa.Table, name: str, *values: str) -> Array:
    return pc.is_in(table[name], pa.array(values, pa.string())).to_numpy()


def places(ids: Any, among: Any) -> Array:
    """Where each id stands among others, or -1. Both are Arrow strings."""
    found: Any = pc.index_in(ids, among)
    return np.asarray(found.fill_null(-1))
