"""The few ways in which rows are written and turned into records."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sa

Record = TypeVar("Record", bound=msgspec.Struct)


def upsert(
    connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]], *, replace: bool = True
) -> None:
    """Insert rows. One whose key is taken replaces the old row, or is dropped if not `replace`."""
    if not rows:
        return
    insert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)
    if replace:
        rest = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=rest), rows)
    else:
        connection.execute(insert.on_conflict_do_nothing(), rows)


def append(connection: sa.Connection, table: sa.Table, **values: Any) -> int:
    """Add a row under the table's next number, and return that."""
    [key] = table.primary_key
    number = (connection.scalar(sa.select(sa.func.max(key))) or 0) + 1
    connection.execute(table.insert(), {key.name: number, **values})
    return number


def append_once(connection: sa.Connection, table: sa.Table, **values: Any) -> int:
    """Like `append`, but an equal row is taken for this same write, whose answer was lost."""
    [key] = table.primary_key
    return connection.scalar(sa.select(key).filter_by(**values)) or append(connection, table, **values)


def select(record: type[msgspec.Struct], table: sa.Table) -> sa.Select[Any]:
    """The table's columns that are the record's fields."""
    return sa.select(*(table.c[name] for name in record.__struct_fields__))


def records(record: type[Record], rows: Iterable[Sequence[Any]]) -> list[Record]:
    """Records from rows that hold their fields, in order."""
    names = record.__struct_fields__
    return [record(**dict(zip(names, row, strict=True))) for row in rows]


def digest(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=16).hexdigest()
