"""A strategy's code: read once with its local imports, hashed, and always run from that copy."""

import ast
import builtins
import hashlib
import inspect
import json
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from pathlib import Path, PurePosixPath
from types import FrameType, ModuleType
from typing import Any

from ...engine.errors import UserError
from ...engine.strategy import Strategy

MAX_SOURCE_BYTES = 5_000_000
_BUILT_IN_FOLDER = "built-in/"
_BUILT_IN_PACKAGE = "papergate.engine.strategies"
_ENTRY = "__strategy__"
_PACKAGE_PREFIX = "papergate_strategy_"


@dataclass(frozen=True)
class Code:
    """`sources` maps paths, relative to the folder of the `entry` file, to their text."""

    entry: str
    class_name: str
    sources: Mapping[str, str]

    @property
    def reference(self) -> str:
        return f"{self.entry}:{self.class_name}"

    @classmethod
    def from_reference(cls, reference: str, sources: Mapping[str, str]) -> "Code":
        entry, _, class_name = reference.rpartition(":")
        return cls(entry, class_name, sources)

    @cached_property
    def digest(self) -> str:
        """Covers what runs, so renaming the entry file or moving its folder changes nothing."""
        imports = {path: text for path, text in self.sources.items() if path != self.entry}
        content = json.dumps([self.class_name, self.sources[self.entry], imports], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()

    @property
    def package(self) -> str:
        return _PACKAGE_PREFIX + self.digest[:16]

    def load(self) -> type[Strategy]:
        """Run the sources in a package of their own, so that two studies' `helpers.py` never meet."""
        package = self.package
        if package not in sys.modules:
            sys.meta_path.insert(0, _StoredImporter(package, self))
        try:
            module = __import__(f"{package}.{_ENTRY}", fromlist=["*"])
        except (Exception, SystemExit) as error:
            lines = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in self.sources]
            place = f"{lines[-1].filename}, line {lines[-1].lineno}" if lines else self.entry
            raise UserError(
                f"{place}: {type(error).__name__}: {error}. Fix the file and try again."
            ) from None
        if not hasattr(module, self.class_name):
            classes = [
                n.name for n in ast.parse(self.sources[self.entry]).body if isinstance(n, ast.ClassDef)
            ]
            raise UserError(
                f"{self.entry} has no class {self.class_name}. It has: {', '.join(classes) or 'no class'}."
            )
        strategy = getattr(module, self.class_name)
        if not (isinstance(strategy, type) and issubclass(strategy, Strategy)):
            raise UserError(f"{self.reference} is no strategy. Derive it from papergate.Strategy.")
        return strategy


def strategy_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """The frames of a stack that run stored code, innermost first."""
    while frame:
        if str(frame.f_globals.get("__package__")).startswith(_PACKAGE_PREFIX):
            yield frame
        frame = frame.f_back


def built_in_code(strategy: type[Strategy]) -> Code:
    file = Path(inspect.getfile(strategy))
    entry = _BUILT_IN_FOLDER + file.name
    return Code(entry, strategy.__name__, {entry: _read_source(file)[0]})


def read_code(file: Path, class_name: str) -> Code:
    """Read a strategy file and every file in its folder that it imports, directly or not."""
    sources: dict[str, str] = {}
    waiting = [file.name]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name], tree = _read_source(file.parent / name)
            waiting += [path for path in _imported_paths(tree, name) if (file.parent / path).is_file()]
    return Code(file.name, class_name, sources)


def _read_source(path: Path) -> tuple[str, ast.Module]:
    if path.stat().st_size > MAX_SOURCE_BYTES:
        raise UserError(f"{path} is larger than {MAX_SOURCE_BYTES:,} bytes. Keep data out of strategy code.")
    try:
        text = decode_source(path.read_bytes())
        return text, ast.parse(text)
    except SyntaxError as error:
        raise UserError(
            f"{path}, line {error.lineno or 1}: {error.msg}. Fix the file and try again."
        ) from None
    except ValueError:
        raise UserError(f"{path} is not Python source text. Save it as UTF-8.") from None


def _imported_paths(tree: ast.Module, importer: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = list(PurePosixPath(importer).parts[: -node.level]) if node.level else []
            base += node.module.split(".") if node.module else []
            modules = [[*base, alias.name] for alias in node.names]
        else:
            continue
        for parts in modules:
            for depth in range(1, len(parts) + 1):
                stem = "/".join(parts[:depth])
                yield from (f"{stem}.py", f"{stem}/__init__.py")


class _StoredImporter(MetaPathFinder, Loader):
    def __init__(self, package: str, code: Code) -> None:
        self._package = package
        self._sources = code.sources
        self._built_in = code.entry.startswith(_BUILT_IN_FOLDER)
        self._files = {f"{package}.{_ENTRY}": code.entry}
        self._folders = {package}
        for path in code.sources:
            parts = [package, *path.removesuffix(".py").split("/")]
            self._folders.update(".".join(parts[:depth]) for depth in range(1, len(parts)))
            self._files[".".join(parts).removesuffix(".__init__")] = path

    def _holds(self, name: str) -> bool:
        return name in self._files or name in self._folders

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self._holds(fullname):
            return None
        return ModuleSpec(fullname, self, is_package=fullname in self._folders)

    def exec_module(self, module: ModuleType) -> None:
        if path := self._files.get(module.__name__):
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(self._sources[path], path, "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, scope: Any = None, local: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if self._built_in:
            return __import__(name, {"__package__": _BUILT_IN_PACKAGE}, local, fromlist, level)
        top = f"{self._package}.{name.partition('.')[0]}"
        if level or not self._holds(top):
            return __import__(name, scope, local, fromlist, level)
        module = __import__(f"{self._package}.{name}", scope, local, fromlist or ["__name__"])
        return module if fromlist else sys.modules[top]
