"""A study's results, read a day at a time and kept, so that the next report reads only the newest days.

The days that are kept are named by their tokens. If one of them changes, all is read afresh, so the outcome
never differs from that of an empty cache.
"""

import os
import pickle
import shutil
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, Final

import numpy as np
from numpy.typing import NDArray

from ...engine.errors import UserError
from ...storage.recordings import Recordings, WindowInfo
from ...storage.results import Day, Results
from ...validation import BlockSums
from ...validation.gate import Evidence
from ...validation.results import Floats, Ints
from ...validation.sums import sum_between
from .archive import write_whole
from .provenance import Provenance

_FORMAT: Final = 2  # raise it whenever what is pickled changes shape
_DAY_S: Final = 86_400
_BLOCK_S: Final = 12 * 3600
_CHANGING_DAYS: Final = 2  # payouts and mark-outs still reach yesterday
_ROW: Final = np.dtype([("unsettled", "?"), ("entry_ms", "f8"), ("exit_ms", "f8"), ("payout_up", "f8")])

Progress = Callable[[int, int], None]  # days read, of how many


@dataclass(frozen=True)
class Columns:
    """The variants to read. A result before a variant's `since_s` is left out."""

    ids: Sequence[str]
    max_loss: Sequence[float]
    since_s: Sequence[int]
    price_source: str


@dataclass
class Running:
    """All that is kept of the `days` so far. The matrix itself lies in a file."""

    columns: Columns
    window_s: int
    evidence: Evidence
    days: list[Day] = field(default_factory=list[Day])
    first_s: int = 0
    kept_rows: int = 0  # those that stay as they are for as long as the folder does
    rows: list[NDArray[np.void]] = field(default_factory=list[NDArray[np.void]])
    sums: list[BlockSums] = field(default_factory=list[BlockSums])
    totals: dict[str, Floats] = field(default_factory=dict[str, Floats])
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def windows(self) -> Ints:
        return self.first_s + np.arange(self.evidence.rows, dtype=np.int64) * self.window_s

    @property
    def matrix_bytes(self) -> int:
        return self.evidence.rows * len(self.columns.ids) * 4

    def per_window(self) -> NDArray[np.void]:
        return np.concatenate([np.empty(0, _ROW), *self.rows])

    def block_sums(self) -> BlockSums:
        return BlockSums.concat([BlockSums.of(np.empty((0, len(self.columns.ids)))), *self.sums])

    def add_day(self, day: Day, results: Results, catalog: dict[int, WindowInfo], file: BinaryIO) -> None:
        self.days.append(day)
        ids, span = self.columns.ids, (day.start_s, day.start_s + _DAY_S)
        matrix = results.matrix(ids, *span)
        if not len(matrix.windows):
            return
        for name, sums in results.execution(ids, *span).items():
            self.totals[name] = self.totals.get(name, 0) + sums
        pnl, windows = matrix.pnl, matrix.windows
        if windows[0] < max(self.columns.since_s):
            pnl[windows[:, None] < np.array(self.columns.since_s)] = np.nan
        ran = ~np.isnan(pnl).all(axis=1)
        source = self.columns.price_source
        feeds = matrix.price_source[ran].tolist() if source == "auto" else [source] * int(ran.sum())
        blind = np.isin(windows, self.provenance.add_day(day.start_s, windows[ran].tolist(), feeds, catalog))
        # With no book to trade on, doing nothing was no choice: it is a gap. A trade always counts.
        pnl[blind] = np.where(pnl[blind] == 0, np.nan, pnl[blind])

        rows = np.empty(len(windows), _ROW)
        rows["unsettled"], rows["payout_up"] = ~matrix.settled, matrix.payout_up
        for name, times in (("entry_ms", matrix.entry_ms), ("exit_ms", matrix.exit_ms)):
            rows[name] = np.where(matrix.entry_ms > 0, times, np.nan)
        if not self.evidence.rows:
            self.first_s = int(windows[0])
        missing = (int(windows[0]) - self.first_s) // self.window_s - self.evidence.rows
        if missing:
            nothing = np.broadcast_to(np.float32("nan"), (missing, len(ids)))
            self._append(nothing, np.full(missing, np.array((False, np.nan, np.nan, np.nan), _ROW)), [], file)
        self._append(pnl, rows, np.flatnonzero(windows[1:] % _BLOCK_S == 0) + 1, file)

    def _append(self, pnl: NDArray[np.float32], rows: NDArray[np.void], cuts: Any, file: BinaryIO) -> None:
        self.evidence = self.evidence.extend(pnl)
        self.sums.append(sum_between(pnl, np.array([0, *cuts, len(pnl)])))
        self.rows.append(rows)
        for start in range(0, len(pnl), 1024):
            file.write(np.ascontiguousarray(pnl[start : start + 1024]).data)


def read_results(
    results: Results, recordings: Recordings, columns: Columns, folder: Path, progress: Progress | None
) -> tuple[Running, NDArray[np.float32]]:
    """The state after the last day, and the matrix. Only one process at a time may use the folder."""
    days, path = results.days(), folder / "pnl.f32"
    running: Running | None = recall(folder / "running")
    if not (
        running
        and running.columns == columns
        and running.days == days[: len(running.days)]
        and path.is_file()
        and path.stat().st_size >= running.matrix_bytes
    ):
        shutil.rmtree(folder, ignore_errors=True)
        running = Running(columns, results.series.duration_s, Evidence.start(columns.max_loss))
    new = days[len(running.days) :]
    catalog = {info.start_s: info for info in recordings.catalog(new[0].start_s)} if new else {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.truncate(running.matrix_bytes)
            for at, day in enumerate(new):
                if at and len(new) - at == _CHANGING_DAYS:
                    file.flush()
                    os.fsync(file.fileno())
                    running.sums, running.rows = [running.block_sums()], [running.per_window()]
                    running.kept_rows = running.evidence.rows
                    remember(folder / "running", running)
                running.add_day(day, results, catalog, file)
                if progress:
                    progress(at + 1, len(new))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Check the folder and its free space.") from None
    shape = (running.evidence.rows, len(columns.ids))
    if not running.matrix_bytes:
        return running, np.empty(shape, np.float32)
    return running, np.asarray(np.memmap(path, np.float32, "r", shape=shape))


def _seal(content: bytes | memoryview) -> bytes:
    """Tells a damaged file, or one of another release, from one that can be trusted."""
    return zlib.crc32(content, zlib.crc32(f"{_FORMAT} {version('papergate')}".encode())).to_bytes(4)


def remember(path: Path, value: object) -> None:
    content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    write_whole(path, _seal(content) + content)


def recall(path: Path) -> Any:
    """What was remembered, or None."""
    try:
        content = memoryview(path.read_bytes())
        return pickle.loads(content[4:]) if bytes(content[:4]) == _seal(content[4:]) else None
    except (OSError, pickle.UnpicklingError, ImportError, AttributeError, EOFError):
        return None
