"""A study read from the config and checked in full, before anything is stored."""

import itertools
import json
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from typing import Any, Final

from ...engine.errors import UserError
from ...engine.parameters import check_params
from ...engine.strategies import BUILT_IN
from ...storage.database import Ledger
from ...storage.home import Home
from ...storage.recordings import Recordings
from ...validation.gate.criteria import Criteria
from ..config import Config, StudyConfig
from .code import Code, built_in_code, read_code
from .specs import Spec, identify

MAX_VARIANTS: Final = 10_000
STARTERS: Final = ("late_favourite", "spot_lag", "random_control")  # run in a home with no config file


@dataclass(frozen=True, slots=True)
class Plan:
    name: str
    config: StudyConfig
    grid: Mapping[str, Sequence[Any]]
    criteria: Mapping[str, Any]
    specs: Sequence[Spec]
    starter: bool = False

    def register(self, ledger: Ledger, recordings: Recordings, now_ms: int, *, forward: bool) -> None:
        code = self.specs[0].code
        catalog = recordings.catalog()
        ledger.register(
            self.name,
            sources=code.sources,
            strategy=code.reference,
            grid=self.grid,
            settings=asdict(self.config.settings) | {"seed": self.config.seed},
            criteria=self.criteria,
            variants=[(spec.id, spec.params) for spec in self.specs],
            now_ms=now_ms,
            forward=forward,
            starter=self.starter,
            recorded=[it.start_s for it in catalog if it.has_book and it.rules.end_s * 1000 <= now_ms],
            holdout_share=self.config.holdout,
        )


def forward_plans(home: Home, config: Config) -> list[Plan]:
    """What `run` paper-trades."""
    if home.config.exists() or config.study:
        return [find_plan(home, config, name) for name in config.study]
    starters = {name: StudyConfig(strategy=name, holdout=0) for name in STARTERS}
    return [make_plan(home, config, name, study, starter=True) for name, study in starters.items()]


def find_plan(home: Home, config: Config, name: str) -> Plan:
    """A study of the config, or else a built-in strategy with its own grid."""
    if name in config.study:
        return make_plan(home, config, name, config.study[name])
    if name in BUILT_IN:
        return make_plan(home, config, name, StudyConfig(strategy=name))
    raise UserError(
        f"{home.config} has no study {name!r}. Add [study.{name}] to it, or name one of: "
        f"{', '.join(dict.fromkeys([*config.study, *BUILT_IN]))}."
    )


def make_plan(home: Home, config: Config, name: str, study: StudyConfig, *, starter: bool = False) -> Plan:
    try:
        code = _find_code(home, study.strategy)
        with redirect_stdout(sys.stderr):  # what a strategy prints is no part of a command's result
            strategy = code.load()
        own_grid = {key: values for key, values in strategy.grid.items() if key not in study.params}
        grid = own_grid if study.grid is None else study.grid
        points = [_storable(check_params(strategy, study.params | point)) for point in _points(grid, study)]
    except UserError as error:
        raise UserError(f"{home.config}, at study.{name}: {error}") from None
    gate: dict[str, Any] = study.gate
    criteria = asdict(Criteria(**gate, window_s=config.series.duration_s))
    settings = study.settings
    specs = {
        (variant := identify(code, params, study.seed, settings, criteria)): Spec(
            variant, code, params, study.seed, settings
        )
        for params in points
    }
    # As checked, so that 1 and 1.0 are one value and each is the very value that its variants hold.
    axes = {key: list({json.dumps(it[key]): it[key] for it in points}.values()) for key in grid}
    return Plan(name, study, axes, criteria, list(specs.values()), starter)


def _find_code(home: Home, reference: str) -> Code:
    if reference in BUILT_IN:
        return built_in_code(BUILT_IN[reference])
    path, _, class_name = reference.rpartition(":")
    if not path or not class_name.isidentifier():
        raise UserError(
            f'strategy = "{reference}" names no strategy. Write "strategies/file.py:ClassName", '
            f"or one of: {', '.join(BUILT_IN)}."
        )
    file = home.root / path
    if not file.is_file():
        raise UserError(f"the strategy file {file} does not exist. Its path is read from the home folder.")
    return read_code(file, class_name)


def _points(grid: Mapping[str, Sequence[Any]], study: StudyConfig) -> list[dict[str, Any]]:
    for key in grid.keys() & study.params.keys():
        raise UserError(f"{key} is in both grid and params. Keep it in one.")
    for key, values in grid.items():  # a class's own grid has met no check yet
        if isinstance(values, str) or not hasattr(values, "__len__"):
            raise UserError(f"the strategy's grid gives {values!r} for {key}. Put the values in a list.")
    count = math.prod(len(values) for values in grid.values())
    if not 0 < count <= MAX_VARIANTS:
        raise UserError(f"the grid has {count:,} variants, and a study may have 1 to {MAX_VARIANTS:,}.")
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _storable(params: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters as the ledger will give them back."""
    try:
        return json.loads(json.dumps(params, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise UserError(
            f"{error}. A parameter is a finite number, a string, true, false or a list."
        ) from None
