"""The one interface through which results are read, whichever log they come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from ...engine.log import StopRecord
from ...engine.series import Series
from ..database.log_reading import Page, Part
from ..database.statements import digest
from .blocks import CELLS, DAY_S, FORMAT, NO_ENTRY, NO_EXIT, Block, cached
from .columns import Array, places
from .execution import SUMS

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, slots=True)
class Day:
    start_s: int
    token: str  # changes whenever the day's results may have


@dataclass(frozen=True, slots=True)
class Matrix:
    """Results on an unbroken grid of windows, from the first to the last in which one of the variants ran."""

    variants: tuple[str, ...]
    windows: npt.NDArray[np.int64]
    # Dollars, windows x variants. NaN: not running or not recorded. An unsettled position is at its worst.
    pnl: npt.NDArray[np.float32]
    settled: npt.NDArray[np.bool_]  # no variant has an unsettled position in the window
    entry_ms: npt.NDArray[np.int64]  # the earliest entry and the latest exit; 0 where none traded
    exit_ms: npt.NDArray[np.int64]
    price_source: npt.NDArray[np.object_]
    payout_up: npt.NDArray[np.float64]  # NaN until known


@dataclass(frozen=True, slots=True)
class DayFile:
    """A day of one log: where its block is cached, and how to build it."""

    start_s: int
    token: str
    path: Path
    build: Callable[[], Block]


class Frames:
    """Call it for one kind of record as a DataFrame, in the log's own units, by window, variant and number.

    Without `variants` it gives those of every trial, and none of a shadow.
    """

    def __init__(self, read: Callable[[Page], pa.Table]) -> None:
        self._read = read

    def __call__(
        self,
        variants: Sequence[str] | None = None,
        since_s: int = 0,
        until_s: int | None = None,
        *,
        newest_first: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> "pd.DataFrame":
        table: Any = self._read(Page(variants, since_s, until_s, newest_first, limit, offset))
        return table.to_pandas()


class Results(ABC):
    """Spans are of window starts, from `since_s` up to but without `until_s`."""

    def __init__(self, series: Series) -> None:
        self.series = series

    @abstractmethod
    def stops(self) -> list[StopRecord]: ...

    @abstractmethod
    def _day_files(self) -> Iterator[DayFile]: ...

    @abstractmethod
    def _page(self, part: Part, page: Page) -> pa.Table: ...

    @abstractmethod
    def _spans(self) -> list[tuple[int, int]]:
        """Spans that cover the whole log in order, each small enough to hold in memory."""

    @property
    def orders(self) -> Frames:
        return Frames(lambda page: self._page("orders", page))

    @property
    def fills(self) -> Frames:
        return Frames(lambda page: self._page("fills", page))

    @property
    def positions(self) -> Frames:
        return Frames(lambda page: self._page("positions", page))

    def stream(self, part: Part, variants: Sequence[str] | None = None) -> Iterator["pd.DataFrame"]:
        frames = Frames(lambda page: self._page(part, page))
        for since_s, until_s in self._spans():
            if len(frame := frames(variants, since_s, until_s)):
                yield frame

    @cached_property
    def _files(self) -> list[DayFile]:
        return sorted(self._day_files(), key=lambda file: file.start_s)

    def days(self) -> list[Day]:
        """The UTC days that the log covers, oldest first."""
        tokens: dict[int, list[str]] = {}
        for file in self._files:
            tokens.setdefault(file.start_s, []).append(file.token)
        return [Day(start_s, digest([FORMAT, sorted(parts)])) for start_s, parts in tokens.items()]

    def refresh(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Build the day files that are stale. Reading does so too, but shows no progress."""
        for done, file in enumerate(self._files, 1):
            cached(file.path, file.token, file.build)
            if progress:
                progress(done, len(self._files))

    def matrix(self, variants: Sequence[str], since_s: int = 0, until_s: int | None = None) -> Matrix:
        windows = self._grid(since_s, until_s)
        count = len(windows)
        pnl = np.empty((count, len(variants)), np.float32)
        ran, unsettled = np.zeros(count, bool), np.zeros(count, bool)
        entry, leave = np.full(count, NO_ENTRY), np.full(count, NO_EXIT)
        source, payout = np.full(count, "", object), np.full(count, np.nan)
        filled = np.zeros(count, bool)
        for rows, part, shares in self._days_of(variants, windows):
            cells = _gather("pnl", shares, part, len(variants))
            pnl[rows], filled[rows], ran[rows] = cells.T, True, ~np.isnan(cells).all(axis=0)
            for share in shares:
                entry[rows] = np.minimum(entry[rows], share.cells("entry_ms", part).min(axis=0))
                leave[rows] = np.maximum(leave[rows], share.cells("exit_ms", part).max(axis=0))
                unsettled[rows] |= share.cells("unsettled", part).any(axis=0)
                sources = np.array(share.block.price_source[part], object)
                source[rows] = np.where(source[rows] == "", sources, source[rows])
                payout[rows] = np.fmax(payout[rows], np.array(share.block.payout_up[part], float))
        active = np.flatnonzero(ran)
        kept = slice(active[0], active[-1] + 1) if len(active) else slice(0)
        pnl[kept][~filled[kept]] = np.nan
        traded = entry != NO_ENTRY
        return Matrix(
            variants=tuple(variants),
            windows=windows[kept],
            pnl=pnl[kept],
            settled=~unsettled[kept],
            entry_ms=np.where(traded, windows * 1000 + entry, 0)[kept],
            exit_ms=np.where(traded, windows * 1000 + leave, 0)[kept],
            price_source=source[kept],
            payout_up=payout[kept],
        )

    def exposure(self, variants: Sequence[str], windows: npt.NDArray[np.int64]) -> npt.NDArray[np.float32]:
        """Up less Down shares held to the payout, on a matrix's grid of windows or an unbroken part of it."""
        exposure = np.zeros((len(windows), len(variants)), np.float32)
        for rows, part, shares in self._days_of(variants, windows):
            exposure[rows] = _gather("exposure", shares, part, len(variants)).T
        return exposure

    def execution(
        self, variants: Sequence[str], since_s: int = 0, until_s: int | None = None
    ) -> dict[str, npt.NDArray[np.float64]]:
        """Each of `SUMS` for each variant, over the UTC days that start in the span."""
        sums = np.zeros((len(variants), len(SUMS)))
        for share in self._shares(variants, since_s, until_s):
            sums[share.columns] += share.block.sums[share.rows]
        return dict(zip(SUMS, sums.T.copy(), strict=True))

    def _grid(self, since_s: int, until_s: int | None) -> npt.NDArray[np.int64]:
        if not self._files:
            return np.empty(0, np.int64)
        step = self.series.duration_s
        first, end = max(self._files[0].start_s, since_s + -since_s % step), self._files[-1].start_s + DAY_S
        return np.arange(first, end if until_s is None else min(end, until_s), step, dtype=np.int64)

    def _shares(self, variants: Sequence[str], since_s: int, until_s: int | None) -> Iterator["_Share"]:
        wanted = pa.array(variants, pa.string())
        for file in self._files:
            if since_s <= file.start_s and (until_s is None or file.start_s < until_s):
                block = cached(file.path, file.token, file.build)
                rows = places(wanted, block.variants)
                if len(columns := np.flatnonzero(rows >= 0)):
                    yield _Share(block, rows[columns], columns)

    def _days_of(
        self, variants: Sequence[str], windows: Array
    ) -> Iterator[tuple[slice, slice, list["_Share"]]]:
        """For each day with results: its rows in the grid, the same windows in its blocks, and those."""
        if not len(windows):
            return
        step = self.series.duration_s
        since_s, until_s = int(windows[0]), int(windows[-1]) + step
        shares = self._shares(variants, since_s - since_s % DAY_S, until_s)
        for day_s, group in groupby(shares, lambda share: share.block.start_s):
            first, end = max(since_s, day_s), min(until_s, day_s + DAY_S)
            rows = slice((first - since_s) // step, (end - since_s) // step)
            yield rows, slice((first - day_s) // step, (end - day_s) // step), list(group)


@dataclass(frozen=True, slots=True)
class _Share:
    """The rows of a block that were asked for, and the columns of the answer that they go to."""

    block: Block
    rows: Array
    columns: Array

    def cells(self, name: str, part: slice) -> Array:
        return self.block.cells[name][self.rows, part]


def _gather(name: str, shares: Sequence[_Share], part: slice, variants: int) -> Array:
    cells = np.full((variants, part.stop - part.start), CELLS[name])
    for share in shares:
        cells[share.columns] = share.cells(name, part)
    return cells
