"""Checks a strategy class and its parameters, once, and builds the instance."""

import copy
import difflib
import inspect
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, ClassVar, get_origin, get_type_hints

import pydantic
import pydantic_core

from .errors import UserError
from .strategy import HOOKS, Strategy

_CONFIG = pydantic.ConfigDict(
    extra="forbid", strict=True, allow_inf_nan=False, arbitrary_types_allowed=True, protected_namespaces=()
)


def _check_hooks(cls: type[Strategy]) -> None:
    for name in dir(cls):
        hook = getattr(cls, name, None)
        if name in HOOKS and (inspect.iscoroutinefunction(hook) or inspect.isgeneratorfunction(hook)):
            raise UserError(f"{cls.__name__}.{name}: a hook is a plain method. Remove `async` or `yield`.")
        if name not in HOOKS and callable(hook) and name.startswith("on"):
            for meant in difflib.get_close_matches(name, HOOKS, 1, cutoff=0.85):
                raise UserError(f"{cls.__name__}.{name}: no such hook. Rename it, perhaps to {meant}.")


@lru_cache(maxsize=256)
def _model(cls: type[Strategy]) -> type[pydantic.BaseModel]:
    _check_hooks(cls)
    try:
        hints = get_type_hints(cls, include_extras=True)
    except NameError as error:
        raise UserError(f"{cls.__name__}: in a parameter's type, {error}. Import it.") from None
    fields: dict[str, Any] = {
        name: (hint, getattr(cls, name, ...))
        for name, hint in hints.items()
        if not name.startswith("_") and ClassVar not in (hint, get_origin(hint))
    }
    return pydantic.create_model(cls.__name__, __config__=_CONFIG, **fields)


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else repr(value)  # grids are often made with numpy


def as_json(params: Mapping[str, Any]) -> bytes:
    return pydantic_core.to_json(dict(sorted(params.items())), fallback=_plain)


def check_params(cls: type[Strategy], params: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter of the strategy, with defaults for those not given."""
    model = _model(cls)
    try:
        # As JSON, so that a config's list may stand for a tuple while "5" still cannot stand for 5.
        checked = dict(model.model_validate_json(as_json(params)))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden" and name in vars(cls):
            cause = f"it has no type, so it is no parameter. Annotate it, as in `{name}: float = 1.0`"
        elif problem["type"] == "extra_forbidden":
            cause = f"no such parameter. Its parameters are: {', '.join(model.model_fields) or 'none'}"
        elif problem["type"] == "missing":
            cause = "it has no default. Give it a value"
        else:
            cause = f"{params[name]!r} does not fit. {problem['msg']}"
        raise UserError(f"{cls.__name__}, parameter {name}: {cause}.") from None
    return {
        name: float(value) if model.model_fields[name].annotation is float and type(value) is int else value
        for name, value in checked.items()
    }


def blank_instance(cls: type[Strategy], checked: Mapping[str, Any]) -> Strategy:
    """An instance with its parameters, before its `__init__`."""
    strategy, copies = object.__new__(cls), dict[int, Any]()
    for name in dir(cls):
        # An object on the class would otherwise be one object for all variants.
        value: object = inspect.getattr_static(cls, name)
        if name != "grid" and not name.startswith("__") and not hasattr(type(value), "__get__"):
            with suppress(TypeError):  # a lock, a connection or a module has no copy
                if (own := copy.deepcopy(value, copies)) is not value:
                    setattr(strategy, name, own)
    for name, value in checked.items():
        setattr(strategy, name, value)
    return strategy
