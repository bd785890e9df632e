"""The engine's time, and what is due when."""

from collections.abc import Callable
from heapq import heappush
from typing import Any


class Agenda:
    """What is due at time t runs after every row received at or before t, in the order it was added."""

    def __init__(self) -> None:
        self.now_ms = 0
        self.due: list[tuple[int, int, Callable[..., None], tuple[Any, ...]]] = []
        self._count = 0

    def add(self, time_ms: int, work: Callable[..., None], *arguments: Any) -> None:
        self._count += 1
        heappush(self.due, (max(time_ms, self.now_ms), self._count, work, arguments))
