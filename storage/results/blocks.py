"""A block holds the results of a day or an hour. In the cache it is one Arrow file, a row for a variant."""

# pyright: reportUnknownMemberType=false

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Self

import msgspec
import numpy as np
import pyarrow as pa

from ..recordings.files import write_whole
from .columns import Array, places
from .execution import SUMS

FORMAT: Final = 1  # raise it when a block's layout or meaning changes: files of any other are rebuilt
DAY_S: Final = 86_400
NO_ENTRY: Final = np.iinfo(np.int32).max
NO_EXIT: Final = np.iinfo(np.int32).min
# What is kept for each variant and window, with its value where the variant did not run.
CELLS: Final[dict[str, Any]] = {
    "pnl": np.float32("nan"),  # dollars
    "exposure": np.float32(0),  # Up less Down shares
    "entry_ms": np.int32(NO_ENTRY),  # from the window's start
    "exit_ms": np.int32(NO_EXIT),
    "unsettled": np.uint8(0),
}


class Header(msgspec.Struct):
    token: str
    start_s: int
    price_source: list[str]
    payout_up: list[float | None]


@dataclass(frozen=True, slots=True)
class Block:
    start_s: int
    variants: Any  # Arrow strings
    cells: dict[str, Array]  # each variants x windows
    sums: Array  # variants x SUMS
    price_source: list[str]  # for each window
    payout_up: list[float | None]

    @classmethod
    def blank(cls, start_s: int, windows: int, variants: Sequence[str]) -> Self:
        cells = {name: np.full((len(variants), windows), absent) for name, absent in CELLS.items()}
        sums = np.zeros((len(variants), len(SUMS)))
        return cls(start_s, pa.array(variants, pa.string()), cells, sums, [""] * windows, [None] * windows)

    @classmethod
    def day_of(cls, start_s: int, duration_s: int, parts: Sequence["Block"]) -> Self:
        """A day's block from those of its hours."""
        held = {variant for part in parts for variant in part.variants.to_pylist()}
        # Shadows go last, so that reading the trials leaves their pages on the disk.
        variants = sorted(held, key=lambda variant: ("@" in variant, variant))
        day = cls.blank(start_s, DAY_S // duration_s, variants)
        for part in parts:
            rows = places(part.variants, day.variants)
            first = (part.start_s - start_s) // duration_s
            span = slice(first, first + len(part.payout_up))
            for name, cells in day.cells.items():
                cells[rows, span] = part.cells[name]
            day.sums[rows] += part.sums
            day.price_source[span] = part.price_source
            day.payout_up[span] = part.payout_up
        return day


def cached(path: Path, token: str, build: Callable[[], Block]) -> Block:
    """The block in a file, built afresh if that is missing, damaged or of another token."""
    with suppress(OSError, pa.ArrowException, msgspec.DecodeError, KeyError):
        if block := _load(path, token):
            return block
    block = build()
    with suppress(OSError):  # a full disk costs the cache, not the answer
        save(path, token, block)
    return block


def save(path: Path, token: str, block: Block) -> None:
    columns: dict[str, Any] = {"variant": block.variants}
    for name, values in (*block.cells.items(), ("sums", block.sums)):
        columns[name] = pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
    header = Header(f"{FORMAT}:{token}", block.start_s, block.price_source, block.payout_up)
    batch = pa.RecordBatch.from_pydict(columns, metadata={b"papergate": msgspec.json.encode(header)})
    content = io.BytesIO()
    with pa.ipc.new_file(content, batch.schema) as writer:
        writer.write_batch(batch)
    write_whole(path, content.getvalue())


def _load(path: Path, token: str) -> Block | None:
    # Mapped, so that reading one variant touches only its own pages.
    with pa.memory_map(str(path)) as file:
        batch: Any = pa.ipc.open_file(file).get_batch(0)
    header = msgspec.json.decode(batch.schema.metadata[b"papergate"], type=Header)
    if header.token != f"{FORMAT}:{token}":
        return None

    def matrix(name: str, width: int) -> Array:
        return batch[name].values.to_numpy().reshape(len(batch), width)

    cells = {name: matrix(name, len(header.payout_up)) for name in CELLS}
    sums = matrix("sums", len(SUMS))
    return Block(header.start_s, batch["variant"], cells, sums, header.price_source, header.payout_up)
