"""Films of windows: the running one follows the journal, and the last few past ones are kept."""

import threading
from collections.abc import Generator, Set
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from typing import Final

import numpy as np

from ....engine.events import ROW, Events
from ....engine.notes import Rules
from ....engine.rules import dated_rules
from ....storage.recordings import SLOT_S, Recordings, Slot, WindowInfo
from ....storage.recordings.tail import Tail
from .film import Film

_LEAD_S: Final = 120  # a price to beat can be an average over the time before the start


def _first_ms(info: WindowInfo) -> int:
    """From when events are needed: the last snapshot of the book before the start, or the lead."""
    start_ms = info.start_s * 1000
    snapshot_ms = max((at_ms for at_ms in info.clears_ms if at_ms <= start_ms), default=start_ms)
    return min(snapshot_ms, start_ms - _LEAD_S * 1000)


class Projector:
    def __init__(self, recordings: Recordings) -> None:
        self._recordings = recordings
        self._lock = threading.Lock()
        self._running: tuple[Film, Tail] | None = None
        self._played = lru_cache(8)(self._play)
        # Loads the compiled kernel and the Parquet reader, so that no page has to wait for them.
        Film(dated_rules(recordings.series, 0, "venue")).feed(Events(np.zeros(1, ROW)))
        import_module("pyarrow.parquet")

    @contextmanager
    def running(self, start_s: int) -> Generator[Film | None]:
        """Brought up to date with what was recorded since the last call, and held still meanwhile."""
        with self._lock:
            if self._running is None or self._running[0].rules.start_s != start_s:
                info, self._running = self._recordings.info(start_s), None
                if info and info.recorded:
                    self._running = (
                        Film(info.rules),
                        self._recordings.tail(self._recordings.seq_at(_first_ms(info))),
                    )
            if self._running:
                film, tail = self._running
                while len(events := tail.read()):
                    film.feed(events)
            yield self._running[0] if self._running else None

    def past(self, info: WindowInfo, sealed: Set[int]) -> Film:
        first_s = _first_ms(info) // 1000 // SLOT_S * SLOT_S
        slots = self._recordings.slots_at(set(range(first_s, info.rules.end_s, SLOT_S)))
        near = frozenset(start_s for start_s in sealed if first_s - 3600 <= start_s <= info.rules.end_s)
        return self._played(info.rules, tuple(slots), near, min(info.heard_ms, info.rules.end_s * 1000))

    def _play(self, rules: Rules, slots: tuple[Slot, ...], sealed: frozenset[int], heard_ms: int) -> Film:
        film = Film(rules)
        for slot in slots:
            film.feed(self._recordings.read(slot, sealed))
        film.run_before(heard_ms + 1)
        return film
