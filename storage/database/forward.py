"""The forward log: what paper and live trading did, and how far into the journal they have read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Final, Generic, Literal

import msgspec
import sqlalchemy as sa
from msgspec.structs import asdict

from ...engine.log import FillRecord, Log, OrderRecord, PositionRecord, StopRecord
from . import tables as t
from .connection import Database
from .dispatches import Dispatch
from .log_reading import Page, Part, page_query, read_windows, span_query
from .log_writing import count, touch_hours, write_log
from .statements import Record, append, digest, records, select, upsert

RESTART_REASON: Final = "still working when the service stopped"


class Run(msgspec.Struct, frozen=True):
    """One life of the engine. It warmed up from `warm_seq`, and has read from `first_seq` up to `cursor`."""

    id: int
    mode: str
    started_ms: int
    fill_model: str
    warm_seq: int
    first_seq: int
    cursor: int


class Mark(msgspec.Struct, frozen=True):
    """What was done to the engine from outside, just before event `seq`."""

    seq: int
    kind: Literal["pause", "resume", "stop", "join", "pace"]
    variant: str = ""
    reason: str = ""
    data: bytes = b""


class Account(msgspec.Struct):
    """What a variant carries over a restart."""

    settled_pnl: int = 0
    unsettled: list[PositionRecord] = []
    state: bytes | None = None


class Counts(msgspec.Struct, frozen=True):
    windows: int
    orders: int
    fills: int


class Pages(Generic[Record]):
    """Call it for one kind of record, ordered by window, variant and number."""

    def __init__(self, db: Database, part: Part, record: type[Record]) -> None:
        self._db, self._record = db, record
        self._part: Part = part

    def __call__(
        self,
        variants: Sequence[str] | None = None,
        since_s: int = 0,
        until_s: int | None = None,
        *,
        newest_first: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Record]:
        query = page_query(self._part, Page(variants, since_s, until_s, newest_first, limit, offset))
        with self._db.read() as connection:
            return records(self._record, connection.execute(query))


class ForwardLog:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.orders = Pages(db, "orders", OrderRecord)
        self.fills = Pages(db, "fills", FillRecord)
        self.positions = Pages(db, "positions", PositionRecord)

    def start_run(
        self, *, now_ms: int, fill_model: str, warm_seq: int, first_seq: int, mode: str = "paper"
    ) -> Run:
        run: dict[str, Any] = {"mode": mode, "started_ms": now_ms, "fill_model": fill_model}
        run |= {"warm_seq": warm_seq, "first_seq": first_seq, "cursor": first_seq}
        with self._db.write() as connection:
            last = _last_run(connection, mode)
            unused = last and not connection.execute(t.marks.select().filter_by(run=last.id).limit(1)).first()
            if last and unused and last == Run(last.id, **run):  # this very call, whose answer was lost
                return last
            return Run(append(connection, t.runs, **run), **run)

    def commit(
        self,
        run: int,
        cursor: int,
        log: Log,
        marks: Sequence[Mark] = (),
        states: Mapping[str, bytes] | None = None,
        dispatches: Sequence[Dispatch] = (),
    ) -> None:
        """Store all of it or none. After `DatabaseUnavailable`, repeat the same call before any other."""
        with self._db.write() as connection:
            connection.execute(t.runs.update().filter_by(id=run).values(cursor=cursor))
            write_log(connection, run, log)
            upsert(
                connection, t.states, [{"variant": it, "data": data} for it, data in (states or {}).items()]
            )
            upsert(connection, t.dispatches, [asdict(it) for it in dispatches])
            if marks:
                _write_marks(connection, run, marks)

    def last_run(self, mode: str = "paper") -> Run | None:
        with self._db.read() as connection:
            return _last_run(connection, mode)

    def close_working(self, now_ms: int, mode: str = "paper") -> int:
        """Close the simulated orders that a stopped engine left. Real ones are for the venue to close."""
        order = t.orders.c
        runs = sa.select(t.runs.c.id).filter_by(mode=mode)
        left = sa.and_(t.IS_WORKING, order.run.in_(runs), order.variant.not_like("%@live"))
        status = sa.case((order.filled > 0, "partial"), else_="cancelled")
        update = t.orders.update().where(left).values(status=status, reason=RESTART_REASON, closed_ms=now_ms)
        with self._db.write() as connection:
            windows = connection.scalars(sa.select(order.window).where(left)).all()
            connection.execute(update)
            touch_hours(connection, windows)
        return len(windows)

    def accounts(self, suffix: str = "") -> dict[str, Account]:
        """The account of every variant that has something to carry over, and whose id ends so."""
        accounts: defaultdict[str, Account] = defaultdict(Account)
        unsettled = select(PositionRecord, t.positions).where(t.IS_UNSETTLED).order_by(t.positions.c.window)
        unsettled = unsettled.where(t.positions.c.variant.endswith(suffix))
        with self._db.read() as connection:
            for row in connection.execute(t.balances.select().where(t.balances.c.variant.endswith(suffix))):
                accounts[row.variant].settled_pnl = row.settled_pnl
            for position in records(PositionRecord, connection.execute(unsettled)):
                accounts[position.variant].unsettled.append(position)
            for row in connection.execute(t.states.select().where(t.states.c.variant.endswith(suffix))):
                accounts[row.variant].state = row.data
        return dict(accounts)

    def working(self) -> list[OrderRecord]:
        query = select(OrderRecord, t.orders).where(t.IS_WORKING)
        return sorted(self._all(OrderRecord, query), key=lambda it: (it.window, it.variant, it.number))

    def stops(self) -> list[StopRecord]:
        return self._all(StopRecord, _STOPS)

    def runs(self) -> list[Run]:
        return self._all(Run, select(Run, t.runs).order_by(t.runs.c.id))

    def marks(self, run: int) -> list[Mark]:
        return self._all(Mark, select(Mark, t.marks).filter_by(run=run).order_by(t.marks.c.id))

    def span(self, run: int) -> tuple[int, int]:
        """`since_s` and `until_s` around every window that the run wrote to; (0, 0) for none."""
        query = sa.select(t.spans.c.since_s, t.spans.c.until_s).filter_by(run=run)
        with self._db.read() as connection:
            row = connection.execute(query).first()
        return (row.since_s, row.until_s) if row else (0, 0)

    def read(self, since_s: int = 0, until_s: int | None = None, run: int | None = None) -> Log:
        """The log of a span, shadows included, with every stop. With `run`: what that run wrote last."""
        own = {} if run is None else {"run": run}
        with self._db.read() as connection:

            def rows(part: Part) -> sa.Result[Any]:
                return connection.execute(span_query(part, since_s, until_s).filter_by(**own))

            return Log(
                orders=records(OrderRecord, rows("orders")),
                fills=records(FillRecord, rows("fills")),
                positions=records(PositionRecord, rows("positions")),
                windows=read_windows(connection, since_s, until_s, run),
                stops=records(StopRecord, connection.execute(_STOPS.filter_by(**own))),
            )

    def counts(self) -> Counts:
        tally = t.tallies.c
        sums = sa.select(sa.func.count(), sa.func.sum(tally.orders), sa.func.sum(tally.fills))
        with self._db.read() as connection:
            windows, orders, fills = (int(total or 0) for total in connection.execute(sums).one())
            for window in connection.scalars(sa.select(tally.window).where(tally.orders.is_(None))).all():
                running = count(connection, window)
                orders, fills = orders + running["orders"], fills + running["fills"]
        return Counts(windows, orders, fills)

    def _all(self, record: type[Record], query: sa.Select[Any]) -> list[Record]:
        with self._db.read() as connection:
            return records(record, connection.execute(query))


_STOPS: Final = select(StopRecord, t.stops).order_by(t.stops.c.time_ms, t.stops.c.variant)


def _last_run(connection: sa.Connection, mode: str) -> Run | None:
    query = select(Run, t.runs).filter_by(mode=mode).order_by(t.runs.c.id.desc()).limit(1)
    return next(iter(records(Run, connection.execute(query))), None)


def _write_marks(connection: sa.Connection, run: int, marks: Sequence[Mark]) -> None:
    """Append marks, unless they are the very ones that the run stored last."""
    batch = digest([repr(mark) for mark in marks])
    last = sa.select(t.marks.c.batch).filter_by(run=run).order_by(t.marks.c.id.desc()).limit(1)
    if connection.scalar(last) != batch:
        first = (connection.scalar(sa.select(sa.func.max(t.marks.c.id))) or 0) + 1
        rows = [{"id": at, "run": run, "batch": batch, **asdict(it)} for at, it in enumerate(marks, first)]
        connection.execute(t.marks.insert(), rows)
