"""Holdouts: recorded windows that no replay sees, until they are opened once for one candidate.

It is the windows that get spent, whichever study opened them. So no rename or edit buys a second look.
"""

import json
import math
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from ...engine.errors import UserError
from . import tables as t
from .connection import Database
from .statements import append, append_once, records, select, upsert
from .tables import Json


class Touch(msgspec.Struct, frozen=True):
    time_ms: int
    study: str
    variant: str
    kind: str  # "opened", "refused", or what was given to `Holdouts.note`
    detail: dict[str, Any]


class Holdout(msgspec.Struct, frozen=True):
    windows: tuple[int, ...]
    opening: Touch | None

    @property
    def spent(self) -> bool:
        return self.opening is not None


class Holdouts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def sealed(self) -> frozenset[int]:
        """The windows of every holdout in the home, spent or not."""
        with self._db.read() as connection:
            return frozenset(window for windows in _lists(connection).values() for window in windows)

    def note_replayed(self, windows: Collection[int]) -> None:
        """What a replay has seen can still be sealed, but is no longer a test of anything."""
        with self._db.write() as connection:
            seen = sorted(_replayed(connection).union(windows))
            upsert(connection, t.facts, [{"key": "replayed", "value": json.dumps(seen)}])

    def of(self, study: str) -> Holdout:
        with self._db.read() as connection:
            return _holdout(connection, _number(connection, study))

    def open(self, study: str, variant: str, now_ms: int) -> Holdout:
        """Spend the study's holdout on one candidate, and give the windows that no replay has seen.

        A refusal is logged too.
        """
        touch = {"time_ms": now_ms, "study": study, "variant": variant}
        with self._db.write() as connection:
            number = _number(connection, study)
            holdout = _holdout(connection, number)
            opening = Touch(now_ms, study, variant, "opened", {})
            seen = _replayed(connection)
            unseen = tuple(window for window in holdout.windows if window not in seen)
            if not holdout.windows:
                refusal = "has no holdout. One is set aside only when a study is first registered."
            elif holdout.opening and holdout.opening != opening:
                refusal = (
                    f"its holdout was spent on variant {holdout.opening.variant} of study "
                    f"{holdout.opening.study}, and opens only once. Paper-trade for fresh evidence."
                )
            elif not unseen:
                refusal = "its holdout was replayed before it was sealed. Paper-trade for fresh evidence."
            elif not connection.execute(t.members.select().filter_by(study=study, variant=variant)).first():
                refusal = f"has no variant {variant}. Name one from its report."
            else:
                append_once(connection, t.touches, holdout=number, kind="opened", detail={}, **touch)
                return Holdout(unseen, opening)
            append_once(
                connection, t.touches, holdout=number, kind="refused", detail={"why": refusal}, **touch
            )
        raise UserError(f"study {study}: {refusal}")

    def note(self, study: str, variant: str, now_ms: int, kind: str, detail: Json) -> None:
        touch = {"time_ms": now_ms, "study": study, "variant": variant, "kind": kind, "detail": dict(detail)}
        with self._db.write() as connection:
            append_once(connection, t.touches, holdout=_number(connection, study), **touch)

    def touches(self, study: str | None = None) -> list[Touch]:
        """Oldest first. A study's are all those that concern any of its holdout's windows."""
        with self._db.read() as connection:
            return _touches(connection, None if study is None else _number(connection, study))


def freeze_holdout(connection: sa.Connection, recorded: Sequence[int], share: float, now_ms: int) -> int:
    """Fix the newest share of the recorded windows that were forward for no variant."""
    ran = sa.select(t.windows.c.window).where(t.windows.c.roster.is_not(None))
    traded = sa.select(t.tallies.c.window).where(sa.exists().where(t.orders.c.window == t.tallies.c.window))
    eligible = sorted({int(window) for window in recorded} - set(connection.scalars(sa.union(ran, traded))))
    newest = eligible[len(eligible) - math.ceil(round(share * len(eligible), 6)) :]
    lists = _lists(connection)
    opened = connection.scalars(sa.select(t.touches.c.holdout).filter_by(kind="opened"))
    spent = {window for number in opened for window in lists[number]}
    # With nothing fresh, the study shares the spent windows, and is told so when it asks for them.
    windows = [window for window in newest if window not in spent] or newest
    return append(connection, t.holdouts, time_ms=now_ms, windows=windows)


def _number(connection: sa.Connection, study: str) -> int:
    number = connection.scalar(sa.select(t.studies.c.holdout).filter_by(name=study))
    if number is None:
        raise UserError(f"study {study}: not in the ledger. Replay or run it first.")
    return number


def _replayed(connection: sa.Connection) -> set[int]:
    return set(json.loads(connection.scalar(sa.select(t.facts.c.value).filter_by(key="replayed")) or "[]"))


def _lists(connection: sa.Connection) -> dict[int, list[int]]:
    return {row.id: row.windows for row in connection.execute(t.holdouts.select())}


def _touches(connection: sa.Connection, holdout: int | None) -> list[Touch]:
    query = select(Touch, t.touches).order_by(t.touches.c.id)
    if holdout is not None:
        lists = _lists(connection)
        own = set(lists[holdout])
        related = [number for number, windows in lists.items() if not own.isdisjoint(windows)]
        query = query.where(t.touches.c.holdout.in_([holdout, *related]))
    return records(Touch, connection.execute(query))


def _holdout(connection: sa.Connection, number: int) -> Holdout:
    opening = next((touch for touch in _touches(connection, number) if touch.kind == "opened"), None)
    windows = connection.execute(sa.select(t.holdouts.c.windows).filter_by(id=number)).scalar_one()
    return Holdout(tuple(windows), opening)
