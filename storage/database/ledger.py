"""The ledger of trials, which only grows: studies, their variants, and each variant's share of the error."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Final, Literal

import msgspec
import sqlalchemy as sa

from ...engine.errors import UserError
from ...engine.log import StopRecord
from . import tables as t
from .connection import Database
from .holdouts import freeze_holdout
from .statements import append, append_once, digest, records, select, upsert
from .tables import Json

STARTER_SHARE: Final = 0.01  # a built-in study that nobody asked for must not use up the user's weight
MAX_DECLARED: Final = 10**12


class Registration(msgspec.Struct, frozen=True):
    """A study as it was at one time: all that is needed to rebuild the variants it brought."""

    number: int
    study: str
    time_ms: int
    sources: dict[str, str]
    strategy: str
    grid: dict[str, Any]
    settings: dict[str, Any]
    criteria: dict[str, Any]


class Study(msgspec.Struct, frozen=True):
    name: str
    forward: bool
    registered_ms: int
    changed_ms: int
    retired: bool
    starter: bool
    strategy: str
    grid: dict[str, Any]
    settings: dict[str, Any]
    criteria: dict[str, Any]
    registration: int


class Trial(msgspec.Struct, frozen=True):
    """A variant in the ledger."""

    id: str
    study: str
    params: dict[str, Any]
    registration: int
    registered_ms: int
    forward_ms: int | None  # only windows that begin after this are forward
    weight: float
    current: bool
    stop: StopRecord | None

    @property
    def status(self) -> Literal["stopped", "retired", "forward", "replay"]:
        if self.stop:
            return "stopped"
        if not self.current:
            return "retired"
        return "replay" if self.forward_ms is None else "forward"


class Declared(msgspec.Struct, frozen=True):
    """Trials made elsewhere."""

    time_ms: int
    count: int
    note: str


class Ledger:
    def __init__(self, db: Database) -> None:
        self._db = db

    def register(
        self,
        name: str,
        *,
        sources: Mapping[str, str],
        strategy: str,
        grid: Json,
        settings: Json,
        criteria: Json,
        variants: Sequence[tuple[str, Json]],
        now_ms: int,
        forward: bool,
        starter: bool = False,
        recorded: Sequence[int] = (),
        holdout_share: float = 0.0,
    ) -> Study:
        """Enter a study as it now stands. Doing so again changes nothing.

        A variant is its id: one that is known keeps its weight and dates, under whatever name it comes.
        Registering for a replay leaves the study as it runs forward alone.
        `recorded` are the windows that have ended; they matter at a study's first registration only.
        """
        params = {variant: dict(values) for variant, values in variants}
        terms = {
            "sources": dict(sources),
            "strategy": strategy,
            "grid": dict(grid),
            "settings": dict(settings),
            "criteria": dict(criteria),
        }
        content = digest([terms, list(params)])
        key = {"study": name, "forward": forward}
        with self._db.write() as connection:
            if not connection.execute(t.studies.select().filter_by(name=name)).first():
                holdout = _inherited_holdout(connection, params)
                holdout = holdout or freeze_holdout(connection, recorded, holdout_share, now_ms)
                connection.execute(
                    t.studies.insert(), {"name": name, "registered_ms": now_ms, "holdout": holdout}
                )
            known = connection.execute(t.listings.select().filter_by(**key)).first()
            if known and known.digest == content:
                number = known.registration
            else:
                number = append(connection, t.registrations, study=name, time_ms=now_ms, **terms)
                _enter_variants(connection, key, number, params, now_ms)
                if forward:
                    _allot_weight(connection, name, number, starter, now_ms)
            listing = {"retired": False, "starter": starter, "registration": number, "digest": content}
            upsert(connection, t.listings, [key | listing])
            return _studies(connection, forward)[name]

    def retire_others(self, names: Collection[str]) -> None:
        with self._db.write() as connection:
            others = t.listings.update().where(t.listings.c.study.not_in(names))
            connection.execute(others.values(retired=True))

    def studies(self) -> list[Study]:
        with self._db.read() as connection:
            return list(_studies(connection, forward=True).values())

    def study(self, name: str, *, forward: bool = True) -> Study | None:
        """The study as it runs forward, or as last replayed. If it has only the other listing, that."""
        with self._db.read() as connection:
            return _studies(connection, forward).get(name)

    def variants(self, study: str | None = None, *, forward: bool = True) -> list[Trial]:
        """A study's variants in the order of its grid, then its retired ones. Or all of the home's."""
        if study is None:
            return self._trials(sa.true())
        found = self.study(study, forward=forward)
        if not found:
            return []
        return self._trials(sa.and_(t.members.c.study == study, t.members.c.forward == found.forward))

    def variant(self, variant: str) -> Trial | None:
        return next(iter(self._trials(t.members.c.variant == variant)), None)

    def _trials(self, which: sa.ColumnElement[bool]) -> list[Trial]:
        member, variant, listing = t.members.c, t.variants.c, t.listings.c
        current = sa.and_(member.registration == listing.registration, ~listing.retired)
        listed = sa.and_(member.study == listing.study, member.forward == listing.forward)
        query = (
            sa.select(variant.id, member.study, variant.params, variant.registration, variant.registered_ms)
            .add_columns(variant.forward_ms, variant.weight, current)
            .select_from(t.members.join(t.variants).join(t.listings, listed))
            .where(which)
            .order_by(member.forward.desc(), current.desc(), member.registration.desc(), member.position)
        )
        with self._db.read() as connection:
            stopped = records(StopRecord, connection.execute(select(StopRecord, t.stops)))
            rows: Sequence[Any] = connection.execute(query).all()
        stops = {stop.variant: stop for stop in stopped}
        trials: dict[str, Trial] = {}
        for trial in records(Trial, ((*row, stops.get(row.id)) for row in rows)):
            trials.setdefault(trial.id, trial)
        return list(trials.values())

    def registration(self, number: int) -> Registration:
        with self._db.read() as connection:
            query = select(Registration, t.registrations).filter_by(number=number)
            return records(Registration, connection.execute(query))[0]

    def declare(self, count: int, note: str, now_ms: int) -> None:
        if not 0 < count <= MAX_DECLARED:
            raise UserError(f"declared trials: {count} cannot be added. Give a number from 1 to 10^12.")
        with self._db.write() as connection:
            append_once(connection, t.declared, time_ms=now_ms, count=count, note=note)

    def declared(self) -> list[Declared]:
        with self._db.read() as connection:
            query = select(Declared, t.declared).order_by(t.declared.c.id)
            return records(Declared, connection.execute(query))

    def trials(self) -> int:
        """Every variant that the home ever held, and those declared."""
        with self._db.read() as connection:
            held = connection.execute(sa.select(sa.func.count()).select_from(t.variants)).scalar_one()
            return held + sum(connection.scalars(sa.select(t.declared.c["count"])))

    def fact(self, key: str) -> str | None:
        with self._db.read() as connection:
            return connection.scalar(sa.select(t.facts.c.value).filter_by(key=key))

    def set_fact(self, key: str, value: str) -> None:
        with self._db.write() as connection:
            upsert(connection, t.facts, [{"key": key, "value": value}])

    def fix_fact(self, key: str, value: str) -> str:
        """Set a fact unless it is set already, and return what stands."""
        with self._db.write() as connection:
            upsert(connection, t.facts, [{"key": key, "value": value}], replace=False)
            return connection.execute(sa.select(t.facts.c.value).filter_by(key=key)).scalar_one()


def _studies(connection: sa.Connection, forward: bool) -> dict[str, Study]:
    """Every study, oldest first, in the listing asked for where it has both."""
    study, listing, terms = t.studies.c, t.listings.c, t.registrations.c
    query = (
        sa.select(study.name, listing.forward, study.registered_ms, terms.time_ms)
        .add_columns(listing.retired, listing.starter)
        .add_columns(terms.strategy, terms.grid, terms.settings, terms.criteria, terms.number)
        .select_from(t.listings.join(t.studies).join(t.registrations, listing.registration == terms.number))
    )
    found = records(Study, connection.execute(query))
    found.sort(key=lambda it: (it.registered_ms, it.name, it.forward == forward))
    return {it.name: it for it in found}


def _inherited_holdout(connection: sa.Connection, variants: Collection[str]) -> int | None:
    """The holdout of the oldest study that held one of these variants: this is that study, renamed."""
    query = sa.select(t.members.c.variant, t.studies.c.holdout).join_from(t.members, t.studies)
    return min((row.holdout for row in connection.execute(query) if row.variant in variants), default=None)


def _enter_variants(
    connection: sa.Connection, listing: Json, registration: int, params: Mapping[str, Json], now_ms: int
) -> None:
    new = {"registration": registration, "registered_ms": now_ms, "forward_ms": None, "weight": 0.0}
    trials = [{"id": variant, "params": values, **new} for variant, values in params.items()]
    upsert(connection, t.variants, trials, replace=False)
    listed = {**listing, "registration": registration}
    members = [{"variant": variant, "position": at, **listed} for at, variant in enumerate(params)]
    upsert(connection, t.members, members)


def _allot_weight(
    connection: sa.Connection, study: str, registration: int, starter: bool, now_ms: int
) -> None:
    """Share a part of the home's remaining weight among the study's variants that have none yet.

    The k-th allotment takes 1/(k+1) of what remains (1/2, 1/6, 1/12, ...), so the sum never reaches 1.
    """
    listed = sa.select(t.members.c.variant).filter_by(registration=registration)
    new = sa.and_(t.variants.c.id.in_(listed), t.variants.c.forward_ms.is_(None))
    count = connection.execute(sa.select(sa.func.count()).select_from(t.variants).where(new)).scalar_one()
    if not count:
        return
    earlier = connection.execute(t.allotments.select().order_by(t.allotments.c.id)).all()
    k = 1 + sum(not row.starter for row in earlier)
    weight = (1 - sum(row.weight for row in earlier)) * (STARTER_SHARE if starter else 1 / (k + 1))
    append(connection, t.allotments, time_ms=now_ms, study=study, starter=starter, weight=weight)
    connection.execute(t.variants.update().where(new).values(forward_ms=now_ms, weight=weight / count))
