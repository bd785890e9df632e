"""The first schema: the ledger and the forward log."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TYPES: dict[str, Any] = {
    "int": sa.BigInteger,
    "float": sa.Double,
    "bool": sa.Boolean,
    "text": sa.Text,
    "bytes": sa.LargeBinary,
    "id": sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
}


def create(name: str, key: str, spec: str, *, clustered: bool = False) -> None:
    """Columns are written as name:type, then ? if optional or >table.column for a reference."""
    columns: list[sa.Column[Any]] = []
    for column in spec.split():
        label, kind, *targets = column.rstrip("?").replace(">", ":").split(":")
        references = map(sa.ForeignKey, targets)
        columns.append(
            sa.Column(label, TYPES[kind], *references, nullable=column.endswith("?"), autoincrement=False)
        )
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key.split()), sqlite_with_rowid=not clustered)


def upgrade() -> None:
    create("facts", "key", "key:text value:text")
    create(
        "registrations",
        "number",
        "number:int study:text time_ms:int sources:text strategy:text grid:text settings:text criteria:text",
    )
    create("holdouts", "id", "id:int time_ms:int windows:text")
    create("studies", "name", "name:text registered_ms:int holdout:int>holdouts.id")
    create(
        "listings",
        "study forward",
        "study:text>studies.name forward:bool retired:bool starter:bool "
        "registration:int>registrations.number digest:text",
    )
    create(
        "variants",
        "id",
        "id:id params:text registration:int>registrations.number registered_ms:int forward_ms:int? "
        "weight:float",
    )
    create(
        "members",
        "study forward variant",
        "study:text>studies.name forward:bool variant:id>variants.id "
        "registration:int>registrations.number position:int",
    )
    create("allotments", "id", "id:int time_ms:int study:text starter:bool weight:float")
    create("declared", "id", "id:int time_ms:int count:int note:text")
    create(
        "touches",
        "id",
        "id:int holdout:int>holdouts.id time_ms:int study:text variant:id kind:text detail:text",
    )
    create(
        "gos",
        "id",
        "id:int study:text variant:id venue:text granted_ms:int detail:text revoked_ms:int? reason:text",
    )
    create("reports", "id", "id:int time_ms:int study:text kind:text verdict:text figures:text path:text?")
    create(
        "runs", "id", "id:int mode:text started_ms:int fill_model:text warm_seq:int first_seq:int cursor:int"
    )
    create(
        "marks", "id", "id:int run:int>runs.id batch:text seq:int kind:text variant:id reason:text data:bytes"
    )
    create(
        "orders",
        "window variant number",
        "variant:id window:int number:int action:text side:text order_type:text post_only:bool limit:int "
        "usd:int shares:int seen:int? decided_ms:int delay_ms:int cancel_ms:int? cancel_delay_ms:int "
        "status:text reason:text closed_ms:int? filled:int missed_pnl:int? run:int",
        clustered=True,
    )
    create(
        "fills",
        "window variant number",
        "variant:id window:int number:int order:int time_ms:int action:text side:text price:int "
        "shares:int usd:int fee:int maker:bool reversed:bool mid_1s:float? mid_5s:float? mid_30s:float? "
        "payout:int? run:int",
        clustered=True,
    )
    create(
        "positions",
        "window variant",
        "variant:id window:int entry_ms:int exit_ms:int up:int down:int cash:int fees:int settled:bool "
        "pnl:int run:int",
        clustered=True,
    )
    create("stops", "variant", "variant:id time_ms:int reason:text place:text run:int")
    create("rosters", "digest", "digest:text variants:text")
    create(
        "windows",
        "window run",
        "window:int price_source:text payout_up:int? payout_down:int? run:int roster:text?",
        clustered=True,
    )
    create("states", "variant", "variant:id data:bytes")
    create(
        "dispatches",
        "window variant number",
        "window:int variant:id number:int watched:bool latency_ms:int? detail:text",
    )
    create("balances", "variant", "variant:id settled_pnl:int")
    create("spans", "run", "run:int>runs.id since_s:int until_s:int")
    create("hours", "start_s", "start_s:int token:text")
    create("tallies", "window", "window:int orders:int? fills:int?", clustered=True)
    op.create_index("reports_by_study", "reports", ["study", "time_ms"])
    only = sa.text("status IN ('open', 'sent', 'unknown')")
    op.create_index("orders_working", "orders", ["window"], sqlite_where=only, postgresql_where=only)
    only = sa.text("NOT settled")
    op.create_index("positions_unsettled", "positions", ["window"], sqlite_where=only, postgresql_where=only)
