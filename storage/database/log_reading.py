"""Queries over the forward log's records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal

import msgspec
import sqlalchemy as sa

from ...engine.log import FillRecord, OrderRecord, PositionRecord, WindowRecord
from . import tables as t
from .log_writing import is_trial
from .statements import select

Part = Literal["orders", "fills", "positions"]
RECORDS: Final[dict[Part, type[msgspec.Struct]]] = {
    "orders": OrderRecord,
    "fills": FillRecord,
    "positions": PositionRecord,
}


@dataclass(frozen=True, slots=True)
class Page:
    """A choice of records, ordered by window, variant and number. No `variants` means every trial."""

    variants: Sequence[str] | None = None
    since_s: int = 0
    until_s: int | None = None
    newest_first: bool = False
    limit: int | None = None
    offset: int = 0


def span_query(part: Part, since_s: int, until_s: int | None) -> sa.Select[Any]:
    """All of a span's records, those of shadows included."""
    table = t.metadata.tables[part]
    return select(RECORDS[part], table).where(_within(table, since_s, until_s)).order_by(*table.primary_key)


def page_query(part: Part, page: Page) -> sa.Select[Any]:
    table = t.metadata.tables[part]
    query = select(RECORDS[part], table)
    if page.variants is None:
        query = query.where(_within(table, page.since_s, page.until_s), is_trial(table))
    else:
        # Naming the windows lets the primary key find a variant in each. An index by variant would
        # cost a page write for every variant in every window.
        windows = sa.select(t.tallies.c.window).where(_within(t.tallies, page.since_s, page.until_s))
        query = query.where(table.c.window.in_(windows), table.c.variant.in_(page.variants))
    order = [column.desc() if page.newest_first else column for column in table.primary_key]
    return query.order_by(*order).limit(page.limit).offset(page.offset)


def read_windows(
    connection: sa.Connection, since_s: int, until_s: int | None, run: int | None = None
) -> list[WindowRecord]:
    """A window has one record for each run that saw it end or settle, oldest run first."""
    which = sa.and_(
        _within(t.windows, since_s, until_s), sa.true() if run is None else t.windows.c.run == run
    )
    used = t.rosters.select().where(t.rosters.c.digest.in_(sa.select(t.windows.c.roster).where(which)))
    rosters = {row.digest: tuple(row.variants) for row in connection.execute(used)}
    rows = connection.execute(t.windows.select().where(which).order_by(*t.windows.primary_key)).mappings()
    names = [name for name in WindowRecord.__struct_fields__ if name != "variants"]
    return [
        WindowRecord(variants=rosters.get(row["roster"], ()), **{name: row[name] for name in names})
        for row in rows
    ]


def _within(table: sa.Table, since_s: int, until_s: int | None) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.window >= since_s, sa.true() if until_s is None else table.c.window < until_s)
