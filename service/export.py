"""The log as plain tables, in dollars and shares, for other tools."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Final, Literal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..engine.errors import UserError
from ..engine.series import Series
from ..engine.units import MICRO, TICKS
from ..storage.results import ForwardResults, ReplayResults
from .workspace import Workspace

Part = Literal["orders", "fills", "positions"]

# For each part, its columns after study, variant and slug: their stored name, and the unit to divide by.
_COLUMNS: Final[dict[Part, dict[str, tuple[str, int | None]]]] = {
    "fills": {
        "side": ("side", None),
        "price": ("price", TICKS),
        "shares": ("shares", MICRO),
        "fee": ("fee", MICRO),
        "action": ("action", None),
        "usd": ("usd", MICRO),
        "maker": ("maker", None),
        "time_ms": ("time_ms", None),
        "order": ("order", None),
        "payout": ("payout", MICRO),
    },
    "orders": {
        "order": ("number", None),
        **{name: (name, None) for name in ("action", "side", "order_type", "status", "reason")},
        **{name: (name, TICKS) for name in ("limit", "seen")},
        **{name: (name, MICRO) for name in ("usd", "shares", "filled", "missed_pnl")},
        **{name: (name, None) for name in ("decided_ms", "delay_ms")},
    },
    "positions": {
        **{name: (name, MICRO) for name in ("pnl", "fees", "up", "down")},
        **{name: (name, None) for name in ("settled", "entry_ms", "exit_ms")},
    },
}


def readable(part: Part, stored: pd.DataFrame, series: Series, studies: Mapping[str, str]) -> pd.DataFrame:
    """`studies` gives each variant's study. Trades that failed after matching are left out."""
    if part == "fills":
        stored = stored[~stored["reversed"].astype(bool)]
    columns: dict[str, object] = {
        "study": stored["variant"].map(studies).astype("str"),
        "variant": stored["variant"].astype("str"),
        "slug": stored["window"].map(series.slug).astype("str"),
    }
    for name, (source, unit) in _COLUMNS[part].items():
        columns[name] = stored[source] if unit is None else stored[source].astype("float64") / unit
    return pd.DataFrame(columns).reset_index(drop=True)


def tables(space: Workspace, part: Part, study: str | None, replayed: bool) -> Iterator[pd.DataFrame]:
    """An empty table that names the columns, then the rows a stretch at a time."""
    studies = {trial.id: trial.study for trial in space.ledger.variants(study)}
    if study is not None and not studies:
        raise UserError(f"{space.home.root} has no study {study!r}. `papergate trials` lists those it has.")
    if replayed:
        results = ReplayResults(
            sorted(space.home.cache.glob(f"replay/{study or '*'}/replay/shard-*")), space.series
        )
    else:
        results = ForwardResults(space.db, space.home, space.series, space.now_ms())
    stored = chain([getattr(results, part)(limit=0)], results.stream(part, list(studies) if study else None))
    return (readable(part, frame, space.series, studies) for frame in stored)


def write_csv(frames: Iterator[pd.DataFrame], file: BinaryIO) -> None:
    """No cell can start a formula: study names are plain, and all other text is papergate's own."""
    for number, frame in enumerate(frames):
        file.write(frame.to_csv(index=False, header=number == 0, lineterminator="\n").encode())


def write_parquet(frames: Iterator[pd.DataFrame], path: Path) -> None:
    schema = pa.Schema.from_pandas(next(frames), preserve_index=False)
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for frame in frames:
            writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))
