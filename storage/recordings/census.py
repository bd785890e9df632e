"""Which windows are held, from a few kilobytes for each day. Counting a year must not load its catalog."""

import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
import numpy.typing as npt

from ..home import Home
from . import catalog, segments
from .catalog import Index
from .files import write_whole

_RULED, _BOOK, _RECORDED, _PAID = 1, 2, 4, 8
_ROW: Final = np.dtype([("start_s", "<u4"), ("has", "u1")])
_AT_REST_NS: Final = 3 * 10**9  # a folder that changed more lately could change again within its clock's tick

Starts = npt.NDArray[np.uint32]


class Census(NamedTuple):
    """Starts of the windows that have rules and a book, in order."""

    recorded: Starts
    imported: Starts
    unpaid: Starts  # of the recorded ones


def take_census(home: Home) -> Census:
    # The journal first, so that a slot that becomes Parquet meanwhile is seen at least once.
    journals = [it for it in segments.recorded(home) if it.form == "journal"]
    parts = [_rows(catalog.summarise(segments.load(home, segment), True)) for segment in journals]
    rows = np.frombuffer(b"".join(parts + [_of_folder(home, it.path) for it in segments.folders(home)]), _ROW)
    starts, which = np.unique(rows["start_s"], return_inverse=True)
    has = np.zeros(len(starts), np.uint8)
    np.bitwise_or.at(has, which, rows["has"])
    held = has & (_RULED | _BOOK) == _RULED | _BOOK
    recorded = has & _RECORDED > 0
    return Census(
        starts[held & recorded], starts[held & ~recorded], starts[held & recorded & (has & _PAID == 0)]
    )


def _rows(index: Index) -> bytes:
    flags = (
        _RULED * (it.rules_ms >= 0) + _BOOK * it.has_book + _RECORDED * it.recorded + _PAID * bool(it.payout)
        for it in index.windows.values()
    )
    return np.array(list(zip(index.windows, flags, strict=True)), _ROW).tobytes()


def _of_folder(home: Home, folder: Path) -> bytes:
    path, changed_ns = home.cache / "census" / f"{folder.name}.v1", folder.stat().st_ctime_ns

    def seal(rows: bytes) -> bytes:
        return zlib.crc32(rows + str(changed_ns).encode()).to_bytes(4, "little")

    with suppress(OSError):
        data = path.read_bytes()
        if data[:4] == seal(data[4:]):
            return data[4:]
    at_rest = time.time_ns() - changed_ns > _AT_REST_NS
    rows = _rows(catalog.index_of(home, folder))
    if at_rest:
        with suppress(OSError):  # it is only a cache
            write_whole(path, seal(rows) + rows)
    return rows
