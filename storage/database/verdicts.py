"""What was concluded, and when: every GO with its revocation, and the history of reports."""

from collections.abc import Collection
from typing import Any

import msgspec
import sqlalchemy as sa

from . import tables as t
from .connection import Database
from .statements import append_once, records, select
from .tables import Json


class Go(msgspec.Struct, frozen=True):
    study: str
    variant: str
    venue: str  # where its forward windows came from, and so the only venue that it unlocks
    granted_ms: int
    detail: dict[str, Any]
    revoked_ms: int | None
    reason: str


class Report(msgspec.Struct, frozen=True):
    id: int
    time_ms: int
    study: str
    kind: str
    verdict: str
    figures: dict[str, Any]
    path: str | None  # None once the file is thinned out


class Verdicts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def grant(self, study: str, variant: str, venue: str, now_ms: int, detail: Json) -> Go:
        """Record a GO. A variant that holds one already keeps it as it is."""
        standing = sa.select(t.gos.c.id).filter_by(variant=variant, revoked_ms=None)
        go = {
            "study": study,
            "variant": variant,
            "venue": venue,
            "granted_ms": now_ms,
            "detail": dict(detail),
        }
        with self._db.write() as connection:
            number = connection.scalar(standing) or append_once(connection, t.gos, **go, reason="")
            return records(Go, connection.execute(select(Go, t.gos).filter_by(id=number)))[0]

    def revoke(self, variant: str, now_ms: int, reason: str) -> None:
        with self._db.write() as connection:
            standing = t.gos.update().filter_by(variant=variant, revoked_ms=None)
            connection.execute(standing.values(revoked_ms=now_ms, reason=reason))

    def gos(self, study: str | None = None) -> list[Go]:
        """Oldest first, the revoked included. A GO follows its variant into a renamed study."""
        query = select(Go, t.gos).order_by(t.gos.c.id)
        if study is not None:
            held = sa.select(t.members.c.variant).filter_by(study=study)
            query = query.where(t.gos.c.variant.in_(held))
        with self._db.read() as connection:
            return records(Go, connection.execute(query))

    def standing(self, study: str | None = None) -> list[Go]:
        return [go for go in self.gos(study) if go.revoked_ms is None]

    def add_report(
        self, time_ms: int, study: str, kind: str, verdict: str, figures: Json, path: str | None
    ) -> Report:
        report: dict[str, Any] = {"time_ms": time_ms, "study": study, "kind": kind, "verdict": verdict}
        report |= {"figures": dict(figures), "path": path}
        with self._db.write() as connection:
            return Report(id=append_once(connection, t.reports, **report), **report)

    def reports(
        self,
        study: str | None = None,
        kind: str | None = None,
        *,
        limit: int | None = None,
        kept_only: bool = False,
    ) -> list[Report]:
        """Newest first."""
        report = t.reports.c
        wanted = {name: value for name, value in (("study", study), ("kind", kind)) if value is not None}
        query = select(Report, t.reports).filter_by(**wanted)
        if kept_only:
            query = query.where(report.path.is_not(None))
        query = query.order_by(report.time_ms.desc(), report.id.desc()).limit(limit)
        with self._db.read() as connection:
            return records(Report, connection.execute(query))

    def thin(self, ids: Collection[int]) -> None:
        """Note that these reports' files are gone. Their figures stay."""
        if ids:
            update = t.reports.update().where(t.reports.c.id == sa.bindparam("gone")).values(path=None)
            with self._db.write() as connection:
                connection.execute(update, [{"gone": number} for number in ids])

    def report_count(self) -> int:
        with self._db.read() as connection:
            return connection.execute(sa.select(sa.func.count()).select_from(t.reports)).scalar_one()
