"""Writing the engine's records, with the running sums that spare readers a scan. Repeating it is harmless."""

import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, Final

import sqlalchemy as sa
from msgspec.structs import asdict

from ...engine.log import Log, PositionRecord, WindowRecord
from . import tables as t
from .statements import digest, upsert

HOUR_S: Final = 3600


def write_log(connection: sa.Connection, run: int, log: Log) -> None:
    _book_profit(connection, log.positions)
    touched = {record.window for record in log.windows}
    for table, records in ((t.orders, log.orders), (t.fills, log.fills), (t.positions, log.positions)):
        upsert(connection, table, [{**asdict(record), "run": run} for record in records])
        touched.update(record.window for record in records)
    upsert(connection, t.stops, [{**asdict(stop), "run": run} for stop in log.stops], replace=False)
    _write_windows(connection, run, log.windows)
    if touched:
        touch_hours(connection, touched)
        _tally(connection, touched)
        _widen_span(connection, run, min(touched), max(touched) + 1)


def touch_hours(connection: sa.Connection, windows: Collection[int]) -> None:
    """Mark what was derived from these windows as stale.

    A token is random: a counter would repeat itself after a restore, and pass an old cache for a current one.
    """
    token = uuid.uuid4().hex
    starts = {window - window % HOUR_S for window in windows}
    upsert(connection, t.hours, [{"start_s": start_s, "token": token} for start_s in starts])


def is_trial(table: sa.Table) -> sa.ColumnElement[bool]:
    """Leaves out shadows and live twins, whose ids carry a suffix such as "@2x"."""
    return table.c.variant.not_like("%@%")


def count(connection: sa.Connection, window: int) -> dict[str, int]:
    """The orders and fills that trials have in a window."""
    counts: dict[str, int] = {}
    for table, stands in ((t.orders, sa.true()), (t.fills, ~t.fills.c.reversed)):
        query = sa.select(sa.func.count()).where(table.c.window == window, is_trial(table), stands)
        counts[table.name] = connection.execute(query).scalar_one()
    return counts


def _tally(connection: sa.Connection, touched: set[int]) -> None:
    # A running window is touched many times a second, so it is counted only once it has a record.
    ended = set(connection.scalars(sa.select(t.windows.c.window).where(t.windows.c.window.in_(touched))))
    uncounted = {"orders": None, "fills": None}
    rows = [{"window": at, **(count(connection, at) if at in ended else uncounted)} for at in touched]
    upsert(connection, t.tallies, rows)


def _widen_span(connection: sa.Connection, run: int, since_s: int, until_s: int) -> None:
    if known := connection.execute(t.spans.select().filter_by(run=run)).first():
        since_s, until_s = min(since_s, known.since_s), max(until_s, known.until_s)
    upsert(connection, t.spans, [{"run": run, "since_s": since_s, "until_s": until_s}])


def _book_profit(connection: sa.Connection, positions: Sequence[PositionRecord]) -> None:
    """Move each balance by the difference that these positions make to the settled ones stored."""
    if not positions:
        return
    stored = t.positions.c
    latest = {(position.window, position.variant): position for position in positions}
    query = sa.select(stored.window, stored.variant, stored.pnl)
    query = query.where(stored.window.in_({window for window, _ in latest}), stored.settled)
    changes: Counter[str] = Counter()
    for window, variant, pnl in connection.execute(query):
        if (window, variant) in latest:
            changes[variant] -= pnl
    for position in latest.values():
        if position.settled:
            changes[position.variant] += position.pnl
    if any(changes.values()):
        held = {row.variant: row.settled_pnl for row in connection.execute(t.balances.select())}
        rows = [{"variant": it, "settled_pnl": held.get(it, 0) + change} for it, change in changes.items()]
        upsert(connection, t.balances, rows)


def _write_windows(connection: sa.Connection, run: int, windows: Sequence[WindowRecord]) -> None:
    digests = {roster: digest(roster) for roster in {window.variants for window in windows} if roster}
    rosters = [{"digest": name, "variants": roster} for roster, name in digests.items()]
    upsert(connection, t.rosters, rosters, replace=False)
    rows: list[dict[str, Any]] = [asdict(window) for window in windows]
    for row in rows:
        row.update(run=run, roster=digests.get(row.pop("variants")))
    upsert(connection, t.windows, rows)
