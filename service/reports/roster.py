"""A study's variants as the ledger has them, in the order of the columns of its results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...engine.errors import UserError
from ...engine.series import Series
from ...engine.variant import Settings
from ...storage.database import Ledger, Registration, Study, Trial
from ...validation import Grid
from ...validation.gate import Criteria
from .running import Columns


def known_study(ledger: Ledger, name: str, *, forward: bool = True) -> Study:
    if study := ledger.study(name, forward=forward):
        return study
    known = ", ".join(study.name for study in ledger.studies()) or "none"
    raise UserError(f"study {name}: not in this home's ledger, which has: {known}. Run or replay it first.")


@dataclass(frozen=True)
class Roster:
    study: Study
    trials: Sequence[Trial]
    names: Sequence[str]
    grid: Grid | None
    registrations: Sequence[Registration]  # the terms on which each trial entered

    @staticmethod
    def of(ledger: Ledger, study: Study, trials: Sequence[Trial]) -> "Roster":
        by_number = {
            number: ledger.registration(number) for number in sorted({t.registration for t in trials})
        }
        # Variants are neighbours only if nothing but a parameter tells them apart.
        terms = [(it.sources, it.strategy, it.settings, it.criteria) for it in by_number.values()]
        distinct = [it for at, it in enumerate(terms) if terms.index(it) == at]
        editions = {number: f"#{distinct.index(it) + 1}" for number, it in zip(by_number, terms, strict=True)}
        points = [{**trial.params, "edition": editions[trial.registration]} for trial in trials]
        grid = Grid.of(points)
        varied = {name for name, values in zip(grid.names, grid.values, strict=True) if len(values) > 1}
        named = varied | {name for name, values in study.grid.items() if len(values) > 1}
        names = [" ".join(f"{key}={value}" for key, value in it.items() if key in named) for it in points]
        uses = Counter(names)
        names = [
            n if n and uses[n] == 1 else f"{n} {t.id}".strip() for n, t in zip(names, trials, strict=True)
        ]
        return Roster(
            study, trials, names, grid if varied else None, [by_number[t.registration] for t in trials]
        )

    @property
    def ids(self) -> list[str]:
        return [trial.id for trial in self.trials]

    def setting(self, column: int, name: str) -> Any:
        return self.registrations[column].settings.get(name, getattr(Settings(), name))

    def criteria(self, series: Series) -> Criteria:
        return Criteria(**(self.study.criteria | {"window_s": series.duration_s}))

    def columns(self, *, forward: bool) -> Columns:
        return Columns(
            ids=self.ids,
            max_loss=[float(self.setting(column, "max_loss_usd")) for column in range(len(self.trials))],
            since_s=[-(-(trial.forward_ms or 0) // 1000) if forward else 0 for trial in self.trials],
            price_source=self.study.settings.get("price_source", "auto"),
        )
