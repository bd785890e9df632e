"""Real orders as the live broker knows them. `ForwardLog.commit` writes them, together with the log."""

from collections.abc import Collection
from typing import Any

import msgspec
import sqlalchemy as sa

from . import tables as t
from .connection import Database
from .statements import records, select


class Dispatch(msgspec.Struct, frozen=True, kw_only=True):
    window: int
    variant: str
    number: int
    watched: bool  # the venue may still have news of it
    latency_ms: int | None  # one way, as measured
    detail: dict[str, Any]


class Dispatches:
    def __init__(self, db: Database) -> None:
        self._db = db

    def watched(self) -> list[Dispatch]:
        query = select(Dispatch, t.dispatches).filter_by(watched=True).order_by(*t.dispatches.primary_key)
        with self._db.read() as connection:
            return records(Dispatch, connection.execute(query))

    def newest(self, variants: Collection[str]) -> tuple[str, int] | None:
        """Which of these variants sent a real order last, and in which window."""
        row = t.dispatches.c
        query = sa.select(row.variant, row.window).where(row.variant.in_(variants))
        with self._db.read() as connection:
            found = connection.execute(query.order_by(row.window.desc()).limit(1)).first()
        return (found.variant, found.window) if found else None

    def latencies_ms(self, variant: str, since_s: int) -> dict[tuple[int, int], int]:
        """By window and number."""
        row = t.dispatches.c
        query = sa.select(row.window, row.number, row.latency_ms).filter_by(variant=variant)
        with self._db.read() as connection:
            rows = connection.execute(query.where(row.window >= since_s, row.latency_ms.is_not(None)))
            return {(it.window, it.number): it.latency_ms for it in rows}
