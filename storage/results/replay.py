"""Replay logs: for each shard of variants a folder, and in it a folder of files for each chunk of its log."""

# pyright: reportUnknownMemberType=false

import json
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Final

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...engine.log import Log, StopRecord, WindowRecord
from ...engine.series import Series
from ..database.log_reading import Page, Part
from ..database.statements import digest
from ..recordings.files import sync
from .blocks import DAY_S, Block
from .columns import SCHEMAS, Stretch, from_records
from .reading import DayFile, Results
from .summary import summarise

# Chunks of another format, or with other columns, are not seen, and so are replayed again.
_PREFIX: Final = "chunk-2-" + digest([schema.names for schema in SCHEMAS.values()])[:6]
_ROW_GROUP: Final = 65_536


@dataclass(frozen=True, slots=True)
class _Chunk:
    number: int
    folder: Path


class ReplayShard:
    """The log of one shard. A later chunk's records replace an earlier one's. One process writes it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def append(self, chunk: int, log: Log) -> None:
        """Store a chunk, wholly or not at all, in place of any from that number on."""
        self.truncate(chunk)
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".draft", dir=self.folder))
        parts: dict[Part, Sequence[Any]] = {
            "orders": log.orders,
            "fills": log.fills,
            "positions": log.positions,
        }
        for part, records in parts.items():
            if records:
                table = from_records(part, records).sort_by("window")
                pq.write_table(table, draft / f"{part}.parquet", _ROW_GROUP, compression="zstd")
        with pa.output_stream(str(draft / "windows.json.zst")) as file:
            # A strategy's error message may hold what is no valid Unicode.
            file.write(json.dumps(msgspec.to_builtins(Log(windows=log.windows, stops=log.stops))).encode())
        windows = {record.window for records in (*parts.values(), log.windows) for record in records}
        (draft / "days.json").write_text(json.dumps(sorted({it - it % DAY_S for it in windows})))
        for path in (*draft.iterdir(), draft):
            sync(path)
        draft.rename(self.folder / f"{_PREFIX}.{chunk:06d}.{uuid.uuid4().hex[:12]}")
        sync(self.folder)

    def truncate(self, chunks: int) -> None:
        """Keep only the chunks before this number."""
        kept = {chunk.folder for chunk in self.list() if chunk.number < chunks}
        for folder in sorted(set(self.folder.glob("chunk-*")) - kept, reverse=True):
            folder.rename(self.folder / f".draft-{folder.name}")  # so that none is ever seen half deleted
        for draft in self.folder.glob(".draft*"):
            shutil.rmtree(draft)

    def chunks(self) -> int:
        """How many chunks there are, from the first and without a hole."""
        return sum(chunk.number == at for at, chunk in enumerate(self.list()))

    def list(self) -> Sequence[_Chunk]:
        folders = sorted(self.folder.glob(f"{_PREFIX}.*"))
        return [_Chunk(int(folder.name.split(".")[1]), folder) for folder in folders]


class ReplayResults(Results):
    """The logs of a replay's shards, as they stand. Each variant lies in one shard."""

    def __init__(self, folders: Sequence[Path], series: Series) -> None:
        super().__init__(series)
        # For each day, each shard's chunks that hold some of it.
        self._days: dict[int, dict[Path, list[_Chunk]]] = {}
        self._chunks = [chunk for folder in dict.fromkeys(folders) for chunk in ReplayShard(folder).list()]
        for chunk in self._chunks:
            for day_s in json.loads((chunk.folder / "days.json").read_text()):
                self._days.setdefault(day_s, {}).setdefault(chunk.folder.parent, []).append(chunk)

    def stops(self) -> list[StopRecord]:
        stops = {stop.variant: stop for chunk in reversed(self._chunks) for stop in _small(chunk).stops}
        return sorted(stops.values(), key=lambda stop: (stop.time_ms, stop.variant))

    def _spans(self) -> list[tuple[int, int]]:
        return [(day_s, day_s + DAY_S) for day_s in sorted(self._days)]

    def _day_files(self) -> Iterator[DayFile]:
        for day_s, shards in self._days.items():
            for folder, chunks in shards.items():
                token = digest([self.series.duration_s, [chunk.folder.name for chunk in chunks]])
                path = folder / "results" / f"day-{day_s}.arrow"
                yield DayFile(day_s, token, path, partial(self._day, day_s, chunks))

    def _day(self, start_s: int, chunks: Sequence[_Chunk]) -> Block:
        until_s = start_s + DAY_S
        table = partial(_latest, chunks, _within(start_s, until_s))
        windows: list[WindowRecord] = [
            record
            for chunk in chunks
            for record in _small(chunk).windows
            if start_s <= record.window < until_s
        ]
        log = Stretch(table("orders"), table("fills"), table("positions"), windows)
        return summarise(log, start_s, DAY_S // self.series.duration_s, self.series.duration_s)

    def _page(self, part: Part, page: Page) -> pa.Table:
        variant = pc.field("variant")
        if page.variants is None:
            whose = ~pc.match_substring(variant, "@")
        else:
            whose = variant.isin(pa.array(page.variants, pa.string()))
        order: Any = [(key, "descending" if page.newest_first else "ascending") for key in _key(part)]
        tables, rows = [SCHEMAS[part].empty_table()], 0
        for day_s in sorted(self._days, reverse=page.newest_first):
            since_s = max(day_s, page.since_s)
            until_s = day_s + DAY_S if page.until_s is None else min(day_s + DAY_S, page.until_s)
            if since_s < until_s and (page.limit is None or rows < page.offset + page.limit):
                chunks = [chunk for shard in self._days[day_s].values() for chunk in shard]
                tables.append(_latest(chunks, _within(since_s, until_s) & whose, part).sort_by(order))
                rows += len(tables[-1])
        return pa.concat_tables(tables).slice(page.offset, page.limit)


def _within(since_s: int, until_s: int) -> Any:
    return (pc.field("window") >= since_s) & (pc.field("window") < until_s)


def _key(part: Part) -> list[str]:
    return [name for name in ("window", "variant", "number") if name in SCHEMAS[part].names]


def _small(chunk: _Chunk) -> Log:
    """A chunk's windows and stops."""
    with pa.input_stream(str(chunk.folder / "windows.json.zst")) as file:
        return msgspec.convert(json.loads(file.read()), Log)


def _latest(chunks: Sequence[_Chunk], which: Any, part: Part) -> pa.Table:
    """The chosen records of these chunks, each in its latest state."""
    paths = [path for chunk in chunks if (path := chunk.folder / f"{part}.parquet").exists()]
    if not paths:
        return SCHEMAS[part].empty_table()
    table: Any = pa.concat_tables(pq.read_table(path, filters=which, partitioning=None) for path in paths)
    numbered = table.select(_key(part)).append_column("row", pa.array(np.arange(len(table))))
    return table.take(numbered.group_by(_key(part), use_threads=False).aggregate([("row", "max")])["row_max"])
