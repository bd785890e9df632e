"""Where stretches of a replay run: on this machine's cores, or on a dask cluster."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Final

import loky  # pyright: ignore[reportMissingTypeStubs]

from ...engine.errors import UserError
from ...engine.events import Events
from .stretch import OnDisk

MAX_SENT_ROWS: Final = 1_000_000


@dataclass(frozen=True, slots=True)
class Workers:
    executor: Executor
    count: int
    pack: Callable[
        [OnDisk], OnDisk | Sequence[Events]
    ]  # gives at least the first slot, in a form they can read


@contextmanager
def local_workers() -> Generator[Workers]:
    library: Any = loky
    count: int = library.cpu_count()
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    executor = library.ProcessPoolExecutor(count, initializer=_print_to_stderr, env=one_thread)
    try:
        yield Workers(executor, count, lambda slots: slots)
    finally:
        executor.shutdown(kill_workers=True)


def _print_to_stderr() -> None:
    """What a strategy prints is no part of a command's result."""
    os.dup2(2, 1)


@contextmanager
def cluster_workers(address: str) -> Generator[Workers]:
    """Its workers need papergate, but neither our disk nor the strategy's files."""
    try:
        import distributed
    except ImportError:
        raise UserError(
            '--cluster needs dask. Install papergate with its extra: pip install ".[cluster]"'
        ) from None
    library: Any = distributed
    try:
        client = library.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(f"no dask scheduler answers at {address}. Start one with `dask scheduler`.") from None
    with client:
        yield Workers(client.get_executor(pure=False), max(1, len(client.nthreads())), _read_here)


def _read_here(slots: OnDisk) -> list[Events]:
    read: list[Events] = []
    rows = 0
    for events in slots:
        read.append(events)
        if (rows := rows + len(events)) >= MAX_SENT_ROWS:
            break
    return read
