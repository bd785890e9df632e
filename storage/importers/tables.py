"""A table as people save it (CSV, TSV, JSON, JSON Lines or Parquet, gzipped or not), in clean pieces."""
# pyright: reportUnknownMemberType=false

import csv
import json
import re
from collections.abc import Iterator, Set
from itertools import chain, islice
from pathlib import Path
from typing import Any, Final, cast

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...engine.errors import UserError
from .cells import Table
from .columns import key
from .files import form_of, numbered_lines, open_bytes, open_text, reading

PIECE_ROWS: Final = 200_000
MAX_JSON_CHARS: Final = 1_000_000_000
GROUP: Final = "json group"  # a column added to tell a document's lists apart
_SPREADSHEET_ERROR: Final = r"#N/A|#[A-Z/0]+[!?]"  # a broken cell in a real row, not a comment
_HEADER_LINES: Final = 50
_OPEN_LISTS: Final = ("active", "open", "pending", "opentrades", "openpositions")

Record = dict[str, Any]


def read_pieces(path: Path, known: Set[str]) -> Iterator[Table]:
    """`known` holds the keys of the columns that the caller understands; they mark where the table is."""
    form, rows = form_of(path), 0
    with reading(path):
        for piece in {"parquet": _parquet, "json": _json, "delimited": _delimited}[form](path, known):
            piece = piece.where(piece.frame.notna().any(axis=1).to_numpy())
            rows += len(piece)
            if len(piece):
                yield piece
    if not rows:
        raise UserError(f"{path}: the table has no rows. Export it again.")


def read_table(path: Path, known: Set[str]) -> Table:
    pieces = list(read_pieces(path, known))
    return Table(path, pd.concat([piece.frame for piece in pieces]), pieces[0].unit)


def _parquet(path: Path, _known: Set[str]) -> Iterator[Table]:
    first = 1
    try:
        with pq.ParquetFile(cast(Any, open_bytes(path))) as file:
            for batch in file.iter_batches(PIECE_ROWS):
                frame = batch.to_pandas(ignore_metadata=True)
                frame.index = pd.RangeIndex(first, first := first + len(frame))
                yield Table(path, frame.rename(columns={"__index_level_0__": ""}), "row")
    except pa.ArrowException as error:
        raise UserError(f"{path}: not readable as Parquet ({error}). Export it again.") from None


def _header(path: Path, known: Set[str]) -> tuple[int, str, list[str]]:
    """Its line, separator and names: the first line that names the most columns that we know."""
    candidates = [
        (number, separator, next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)))
        for number, line in islice(numbered_lines(path), _HEADER_LINES)
        for separator in ",;\t|"
    ]
    best = max(candidates, key=lambda c: (len(known & set(map(key, c[2]))), sum(map(bool, c[2]))))
    if known.isdisjoint(map(key, best[2])):
        best = max(candidates, key=lambda candidate: len(candidate[2]) > 1)
    return best[0], best[1], [name.strip() for name in best[2]]


def _delimited(path: Path, known: Set[str]) -> Iterator[Table]:
    header_line, separator, names = _header(path, known)
    names = [name if name not in names[:at] else f"{name} " + " " * at for at, name in enumerate(names)]
    with open_text(path) as file:
        for _ in range(header_line):
            file.readline()
        try:
            # One column more than the header has, to notice rows whose cells have slipped.
            for frame in pd.read_csv(
                file,
                sep=separator,
                names=range(len(names) + 1),
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=["", "NaN", "nan", "NA", "null", "NULL"],
                low_memory=False,
                chunksize=PIECE_ROWS,
            ):
                frame.index += header_line + 1
                if not pd.api.types.is_numeric_dtype(frame[0]):  # comments, and headers of joined files
                    first = frame[0].astype("string[pyarrow]").fillna("").str.strip()
                    is_comment = first.str.match("#|```") & ~first.str.fullmatch(_SPREADSHEET_ERROR)
                    frame = frame[~(is_comment | ((first == names[0]) & (first != "")))]
                for line in frame.index[frame.iloc[:, -1].notna()]:
                    raise _too_many_cells(path, line)
                yield Table(path, frame.iloc[:, :-1].set_axis(names, axis=1), "line")
        except pd.errors.ParserError as error:
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise _too_many_cells(path, header_line + int(found[1])) from None
            raise UserError(f"{path}: not readable as a table ({error}). Check its quotes.") from None


def _too_many_cells(path: Path, line: int) -> UserError:
    return UserError(
        f"{path}, line {line}: more cells than the header has. Quote any value that holds the separator."
    )


def parse_json(text: str, path: Path, line: int = 1) -> Any:
    try:
        return json.loads(text)  # unlike msgspec it takes NaN, which Python programs write
    except json.JSONDecodeError as error:
        place = f"{path}, line {line + error.lineno - 1}"
        raise UserError(f"{place}: not valid JSON ({error.msg}). Correct or remove that line.") from None
    except (RecursionError, ValueError):
        raise UserError(
            f"{path}, line {line}: nested too deeply, or a number too long. Correct it."
        ) from None


def _json(path: Path, known: Set[str]) -> Iterator[Table]:
    with open_text(path) as file:
        is_lines = re.match(r"\s*\{.*\}[ \t]*\n\s*\{", file.read(1_000_000))
    if is_lines:
        lines = numbered_lines(path)
        while piece := {n: parse_json(line.rstrip(), path, n) for n, line in islice(lines, PIECE_ROWS // 4)}:
            yield _table(path, piece, "line")
        return
    with open_text(path) as file:
        text = file.read(MAX_JSON_CHARS)
    if len(text) == MAX_JSON_CHARS:
        raise UserError(f"{path}: too large for one JSON document. Save it as JSON Lines, CSV or Parquet.")
    yield _table(path, dict(enumerate(_records(parse_json(text, path), known), 1)), "record")


def _table(path: Path, records: dict[int, Any], unit: str) -> Table:
    for number, record in records.items():
        if not isinstance(record, dict):
            raise UserError(
                f"{path}, {unit} {number}: not an object with named fields. Correct or remove it."
            )
    frame = pd.DataFrame(list(records.values()), index=list(records), dtype=object)
    try:
        return Table(path, frame.infer_objects(), unit)
    except OverflowError:
        return Table(path, frame, unit)


def _records(document: Any, known: Set[str]) -> list[Any]:
    """The list in a document that looks most like the table, with its namesakes and its open trades."""
    if not isinstance(document, dict):
        return cast(list[Any], document) if isinstance(document, list) else [document]
    fields = cast(Record, document)

    def score(records: list[Record]) -> int:
        return len(known & set(map(key, set(chain.from_iterable(records[:100])))))

    lists = {place: records for place, records in _lists(fields, ()) if score(records) > 1}
    if not lists:
        columns = [_members(value) for value in fields.values()]
        if all(columns) and len(set(map(len, columns))) == 1:  # a table saved column by column
            return [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]
        return [fields]
    best = max(lists, key=lambda place: (score(lists[place]), len(lists[place])))
    alike = [place for place in lists if len(place) == len(best) and _differences(place, best) <= 1]
    alike = [p for p in alike if p[-1:] == best[-1:] or lists[p][0].keys() == lists[best][0].keys()]
    still_open = [p for p in lists if p and p not in alike and key(p[-1]) in _OPEN_LISTS]
    records: list[Record] = []
    for place in alike + still_open:
        group = "/".join(part for at, part in enumerate(place) if any(p[at:][:1] != (part,) for p in alike))
        grouped = len(alike) > 1
        records += [{GROUP: group, **record} for record in lists[place]] if grouped else lists[place]
    return records


def _differences(a: tuple[str, ...], b: tuple[str, ...]) -> int:
    return sum(x != y for x, y in zip(a, b, strict=True))


def _members(node: Any) -> list[Any]:
    if isinstance(node, dict):
        return list(cast(Record, node).values())
    return cast(list[Any], node) if isinstance(node, list) else []


def _lists(node: Any, place: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Record]]]:
    """Every list of objects, and every object that holds only objects, down to a sensible depth."""
    if (items := _members(node)) and all(isinstance(item, dict) for item in items):
        yield place, items
    if isinstance(node, dict) and len(place) < 6:
        for name, child in cast(Record, node).items():
            yield from _lists(child, (*place, name))
