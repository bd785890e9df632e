"""Films of windows: the running one follows the journal, and the last few past ones are kept."""

import gc
import threading
from collections.abc import Generator, Set
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Final

import numpy as np

from ....engine.events import ROW, Events
from ....engine.notes import Rules
from ....engine.rules import dated_rules
from ....engine.series import Series
from ....storage.recordings import SLOT_S, Recordings, Slot, WindowInfo, parquet
from ....storage.recordings.tail import Tail
from .film import Film

_LEAD_S: Final = 120  # a price to beat can be an average over the time before the start


def _first_ms(info: WindowInfo) -> int:
    """From when events are needed: the last snapshot of the book before the start, or the lead."""
    start_ms = info.start_s * 1000
    snapshot_ms = max((at_ms for at_ms in info.clears_ms if at_ms <= start_ms), default=start_ms)
    return min(snapshot_ms, start_ms - _LEAD_S * 1000)


@cache
def _warm_up(series: Series) -> None:
    """Load the compiled kernel and all that reading Parquet needs, so that no page waits for them."""
    pulse = parquet.decode(parquet.encode(Events(np.zeros(1, ROW))), Path())
    Film(dated_rules(series, 0, "venue")).feed(pulse)
    gc.freeze()  # a collection that walked those libraries would add 0.2 s to a page


class Projector:
    def __init__(self, recordings: Recordings) -> None:
        self._recordings = recordings
        self._lock = threading.Lock()
        self._running: tuple[Film, Tail] | None = None
        self._played = lru_cache(8)(self._play)
        _warm_up(recordings.series)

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
