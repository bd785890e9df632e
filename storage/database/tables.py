"""The schema. The log's columns follow the engine's records, so a new field there needs a migration."""

import json
from collections.abc import Mapping
from typing import Any, Final, Literal, get_args, get_origin

import msgspec
import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Double, LargeBinary

from ...engine.log import WORKING, FillRecord, OrderRecord, PositionRecord, StopRecord, WindowRecord

Json = Mapping[str, Any]


class JsonText(sa.TypeDecorator[Any]):
    """JSON as text, since PostgreSQL's own type refuses infinity and NaN."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return json.loads(value)


class Text(sa.TypeDecorator[str]):
    """Any text. A strategy's error message may hold a NUL or a lone surrogate, which drivers refuse."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.encode(errors="replace").decode().replace("\0", "?")


Id: Final = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")  # sorts alike on both databases
metadata: Final = sa.MetaData()


def field_type(annotation: Any) -> tuple[type, bool]:
    """The plain type of a record's field, and whether it may be None."""
    options = get_args(annotation)
    if type(None) in options:
        return field_type(options[0])[0], True
    return (str if get_origin(annotation) is Literal else get_origin(annotation) or annotation), False


def _fields(record: type[msgspec.Struct], *skipped: str) -> dict[str, Any]:
    types = {int: BigInteger, float: Double, bool: Boolean, str: Text}
    columns: dict[str, Any] = {}
    for field in msgspec.structs.fields(record):
        if field.name not in skipped:
            plain, optional = field_type(field.type)
            kind = Id if field.name == "variant" else types[plain]
            columns[field.name] = _optional(kind) if optional else kind
    return columns


def _optional(kind: Any) -> sa.Column[Any]:
    return sa.Column(kind, nullable=True)


def _refers(column: str) -> sa.Column[Any]:
    return sa.Column(sa.ForeignKey(column), nullable=False)


def _table(name: str, key: str, /, *, clustered: bool = False, **columns: Any) -> sa.Table:
    """A table whose columns are required unless `_optional`. Clustered rows lie in order of their key."""
    table = sa.Table(name, metadata, sqlite_with_rowid=not clustered)
    for label, kind in columns.items():
        ready = isinstance(kind, sa.schema.SchemaItem)
        column: Any = kind if ready else sa.Column(kind, nullable=False)
        column.name = column.key = label
        column.autoincrement = False  # numbers are given under the write lock, so a copy needs no sequences
        table.append_column(column)
    table.append_constraint(sa.PrimaryKeyConstraint(*key.split()))
    return table


# The ledger

facts: Final = _table("facts", "key", key=Text, value=Text)
registrations: Final = _table(
    "registrations",
    "number",
    number=BigInteger,
    study=Text,
    time_ms=BigInteger,
    sources=JsonText,
    strategy=Text,
    grid=JsonText,
    settings=JsonText,
    criteria=JsonText,
)
holdouts: Final = _table("holdouts", "id", id=BigInteger, time_ms=BigInteger, windows=JsonText)
studies: Final = _table(
    "studies", "name", name=Text, registered_ms=BigInteger, holdout=_refers("holdouts.id")
)
# A study is listed as it runs forward and, apart from that, as it was last replayed.
listings: Final = _table(
    "listings",
    "study forward",
    study=_refers("studies.name"),
    forward=Boolean,
    retired=Boolean,
    starter=Boolean,
    registration=_refers("registrations.number"),
    digest=Text,
)
variants: Final = _table(
    "variants",
    "id",
    id=Id,
    params=JsonText,
    registration=_refers("registrations.number"),
    registered_ms=BigInteger,
    forward_ms=_optional(BigInteger),
    weight=Double,
)
members: Final = _table(
    "members",
    "study forward variant",
    study=_refers("studies.name"),
    forward=Boolean,
    variant=_refers("variants.id"),
    registration=_refers("registrations.number"),  # the last one that listed it
    position=BigInteger,
)
allotments: Final = _table(
    "allotments", "id", id=BigInteger, time_ms=BigInteger, study=Text, starter=Boolean, weight=Double
)
declared: Final = _table("declared", "id", id=BigInteger, time_ms=BigInteger, count=BigInteger, note=Text)
touches: Final = _table(
    "touches",
    "id",
    id=BigInteger,
    holdout=_refers("holdouts.id"),
    time_ms=BigInteger,
    study=Text,
    variant=Id,
    kind=Text,
    detail=JsonText,
)
gos: Final = _table(
    "gos",
    "id",
    id=BigInteger,
    study=Text,
    variant=Id,
    venue=Text,
    granted_ms=BigInteger,
    detail=JsonText,
    revoked_ms=_optional(BigInteger),
    reason=Text,
)
reports: Final = _table(
    "reports",
    "id",
    id=BigInteger,
    time_ms=BigInteger,
    study=Text,
    kind=Text,
    verdict=Text,
    figures=JsonText,
    path=_optional(Text),
)
sa.Index("reports_by_study", reports.c.study, reports.c.time_ms)

# The forward log. `run` is the run that wrote a row last.

runs: Final = _table(
    "runs",
    "id",
    id=BigInteger,
    mode=Text,
    started_ms=BigInteger,
    fill_model=Text,
    warm_seq=BigInteger,
    first_seq=BigInteger,
    cursor=BigInteger,
)
marks: Final = _table(
    "marks",
    "id",
    id=BigInteger,
    run=_refers("runs.id"),
    batch=Text,  # a digest of the marks that were committed together
    seq=BigInteger,
    kind=Text,
    variant=Id,
    reason=Text,
    data=LargeBinary,
)
orders: Final = _table(
    "orders", "window variant number", clustered=True, **_fields(OrderRecord), run=BigInteger
)
fills: Final = _table("fills", "window variant number", clustered=True, **_fields(FillRecord), run=BigInteger)
positions: Final = _table(
    "positions", "window variant", clustered=True, **_fields(PositionRecord), run=BigInteger
)
stops: Final = _table("stops", "variant", **_fields(StopRecord), run=BigInteger)
# The same variants run for weeks, so their list is stored once and named by its digest.
rosters: Final = _table("rosters", "digest", digest=Text, variants=JsonText)
windows: Final = _table(
    "windows",
    "window run",
    clustered=True,
    **_fields(WindowRecord, "variants"),
    run=BigInteger,
    roster=_optional(Text),
)
states: Final = _table("states", "variant", variant=Id, data=LargeBinary)
dispatches: Final = _table(
    "dispatches",
    "window variant number",
    window=BigInteger,
    variant=Id,
    number=BigInteger,
    watched=Boolean,
    latency_ms=_optional(BigInteger),
    detail=JsonText,
)

# Kept up by every commit, so that nothing has to scan the log.

balances: Final = _table("balances", "variant", variant=Id, settled_pnl=BigInteger)
spans: Final = _table("spans", "run", run=_refers("runs.id"), since_s=BigInteger, until_s=BigInteger)
hours: Final = _table("hours", "start_s", start_s=BigInteger, token=Text)
tallies: Final = _table(  # one row for each window of the log; no counts while it is still changing
    "tallies",
    "window",
    clustered=True,
    window=BigInteger,
    orders=_optional(BigInteger),
    fills=_optional(BigInteger),
)

# Spelled out, because SQLite uses a partial index only for a query that repeats its condition.
IS_WORKING: Final = sa.text(f"status IN {tuple(sorted(WORKING))}")
IS_UNSETTLED: Final = sa.text("NOT settled")
sa.Index("orders_working", orders.c.window, sqlite_where=IS_WORKING, postgresql_where=IS_WORKING)
sa.Index("positions_unsettled", positions.c.window, sqlite_where=IS_UNSETTLED, postgresql_where=IS_UNSETTLED)
