"""`papergate.replay`: a study replayed from Python, with its results as DataFrames."""

import inspect
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from ...engine.errors import UserError
from ...engine.strategies import BUILT_IN
from ...engine.strategy import Strategy
from ...storage.results import Results
from ..config import StudyConfig, explain
from ..export import Part, readable
from ..progress import progress_bars
from ..reports.model import Report
from ..studies.plan import Plan, find_plan, make_plan
from ..workspace import Workspace
from .study import StudyReplay


@dataclass(frozen=True)
class Replay:
    """Dollars and shares throughout. Read it before replaying the same study with other settings."""

    _study: StudyReplay
    _results: Results

    @cached_property
    def _ids(self) -> list[str]:
        return [spec.id for spec in self._study.plan.specs]

    @cached_property
    def pnl(self) -> pd.DataFrame:
        """Windows by variants, net of fees: 0 where idle, NaN where nothing was recorded."""
        matrix = self._results.matrix(self._ids)
        index = pd.to_datetime(matrix.windows, unit="s", utc=True).rename("window")
        return pd.DataFrame(matrix.pnl, index, pd.Index(self._ids, name="variant"))

    @cached_property
    def variants(self) -> pd.DataFrame:
        """Each variant's parameters and totals, best first. `stopped` says why a strategy was stopped."""
        index = pd.Index(self._ids, name="variant")
        table = pd.DataFrame([dict(spec.params) for spec in self._study.plan.specs], index)
        sums = pd.DataFrame(self._results.execution(self._ids), index)
        totals = sums[["pnl_usd", "fees_usd", "traded", "wins", "filled", "missed"]]
        table = table.rename(columns={name: f"{name}_param" for name in totals.columns}).join(totals)
        stops = {stop.variant: f"{stop.place}: {stop.reason}" for stop in self._results.stops()}
        table["stopped"] = [stops.get(variant, "") for variant in self._ids]
        return table.sort_values("pnl_usd", ascending=False)

    @cached_property
    def orders(self) -> pd.DataFrame:
        return self._table("orders")

    @cached_property
    def fills(self) -> pd.DataFrame:
        return self._table("fills")

    @cached_property
    def positions(self) -> pd.DataFrame:
        return self._table("positions")

    def report(self) -> Report:
        """The full report. Its `html` is the path of the page."""
        return self._study.report()

    def _table(self, part: Part) -> pd.DataFrame:
        studies = dict.fromkeys(self._ids, self._study.plan.name)
        return readable(part, getattr(self._results, part)(self._ids), self._results.series, studies)


def replay(
    study: str | type[Strategy],
    *,
    home: Path | str | None = None,
    cluster: str | None = None,
    **settings: Any,
) -> Replay:
    """Replay a study on a home's recordings. Each variant counts as a trial in that home's ledger.

    `study` is a study of the config, a built-in strategy's name, "file.py:ClassName" (from the working
    folder), or a strategy class that lies in a file. `settings` are a study's keys, such as `grid`.
    """
    space = Workspace.open(home or os.environ.get("PAPERGATE_HOME"))
    plan = _plan(space, study, settings)
    with progress_bars() as progress:
        results = StudyReplay(space, plan, cluster, progress).results()
    return Replay(StudyReplay(space, plan, cluster), results)


def _plan(space: Workspace, study: str | type[Strategy], settings: dict[str, Any]) -> Plan:
    reference = study if isinstance(study, str) else _reference(study)
    path, _, name = reference.rpartition(":")
    if path:
        keys = {"strategy": f"{Path(path).resolve()}:{name}"}
        name = re.sub(r"[^A-Za-z0-9]", "", name) or "study"
    else:
        keys = find_plan(space.home, space.config, name).config.model_dump()
    try:
        return make_plan(space.home, space.config, name, StudyConfig.model_validate(keys | settings))
    except ValidationError as error:
        raise UserError(explain(error, "replay()", within=["study", name])) from None


def _reference(strategy: type[Strategy]) -> str:
    for name, built_in in BUILT_IN.items():
        if strategy is built_in:
            return name
    if strategy.__module__ == "__main__":
        raise UserError(
            f"{strategy.__name__} is defined here, but the ledger stores each trial's source file. "
            f'Put it in a file (%%writefile mine.py), then call replay("mine.py:{strategy.__name__}").'
        )
    return f"{inspect.getfile(strategy)}:{strategy.__name__}"
