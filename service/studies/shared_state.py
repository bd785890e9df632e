"""Finds a strategy that writes to its module or its class.

A worker takes several groups of variants through the same windows, one after the other. What the first group
left in a global would show the next one its future.
"""

import sys
from collections.abc import Iterator
from random import Random
from types import ModuleType
from typing import Any, Final

import numpy as np

from ...engine.errors import UserError
from .code import Code

_PLAIN: Final = ("builtins", "collections")
_AS_LOADED: dict[str, dict[str, int]] = {}  # by module and name


def refuse_shared_state(code: Code) -> None:
    """Call it once the code is loaded, and again after it has run."""
    for name, module in sys.modules.copy().items():
        if name.startswith(f"{code.package}."):
            now = {key: hash(_content(value, code.package)) for key, value in _variables(module)}
            for key, _ in sorted(now.items() - _AS_LOADED.setdefault(name, now).items()):
                raise UserError(
                    f"{code.reference} changes {key} as it runs. All variants share that variable, and a "
                    "replay could read later windows from it. Keep it on self, or use functools.cache."
                )


def _variables(module: ModuleType) -> Iterator[tuple[str, object]]:
    for name, value in vars(module).copy().items():
        if isinstance(value, type) and value.__module__ == module.__name__:
            yield from ((f"{name}.{key}", it) for key, it in vars(value).items() if not key.startswith("__"))
        elif not name.startswith("__") and not isinstance(value, ModuleType):
            yield name, value


def _content(value: Any, package: str) -> object:
    """Nothing for a library's own object, which may change by merely being read."""
    origin = value.__class__.__module__.partition(".")[0]
    if origin == package and hasattr(value, "__dict__"):
        parts: dict[str, Any] = value.__dict__
        return tuple(_content(part, "") for part in parts.values())
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if type(value) is Random:
        return value.getstate()
    return repr(value) if origin in _PLAIN else None
