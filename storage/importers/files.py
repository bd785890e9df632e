"""Finding and opening the files that a user names."""

import gzip
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final, Literal, TextIO

from ...engine.errors import UserError

MAX_LINE_CHARS: Final = 16_000_000
SUFFIXES: Final = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")


def plain_name(path: Path) -> Path:
    """The name without `.gz`."""
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name)


def files_under(paths: Iterable[Path]) -> list[Path]:
    """Each file once. A folder stands for the data files in it, at any depth."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: there is no such file or folder. Check the path.")
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if plain_name(file).suffix.lower() in SUFFIXES and file.is_file()
            if not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if path.is_dir() and not inside:
            raise UserError(f"{path}: this folder has no {', '.join(SUFFIXES)} file. Check the path.")
        for file in inside or [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def reading(path: Path) -> Generator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: cannot be read ({error}). Check the file, or copy it again.") from None


def open_bytes(path: Path) -> gzip.GzipFile | Path:
    return gzip.GzipFile(path) if _is_gzipped(path) else path


def open_text(path: Path) -> TextIO:
    opener = gzip.open if _is_gzipped(path) else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Those that are not blank."""
    with reading(path), open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS), ""), 1):
            if len(line) == MAX_LINE_CHARS:
                raise UserError(
                    f"{path}, line {number}: longer than {MAX_LINE_CHARS:,} characters. "
                    "Write one record on each line."
                )
            if not line.isspace():
                yield number, line


def form_of(path: Path) -> Literal["parquet", "json", "delimited"]:
    """By content, since names mislead."""
    with reading(path), open_text(path) as file:
        start = file.read(4096).lstrip()
    if not start:
        raise UserError(f"{path}: the file is empty. Export it again.")
    if start.startswith("PAR1"):
        return "parquet"
    if start.count("\0") > 4 or start.startswith("PK\x03"):
        raise UserError(f"{path}: this is not UTF-8 text. Save it as CSV (UTF-8), JSON or Parquet.")
    named_json = plain_name(path).suffix.lower() in (".json", ".jsonl", ".ndjson")
    return "json" if named_json or start[0] in "[{" else "delimited"
