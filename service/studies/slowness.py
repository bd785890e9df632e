"""Finds the strategy that takes up the engine's time without ever hanging."""

from collections import Counter
from dataclasses import dataclass
from types import FrameType
from typing import Final

from .code import strategy_frames

REVIEW_LOOKS: Final = 1_200  # five minutes, so that a busy moment of the machine is blamed on nobody
NAMED_SHARE: Final = 0.25
SATURATED_SHARE: Final = 0.8


@dataclass(frozen=True, slots=True)
class Slowest:
    package: str  # as in `Code.package`
    place: str  # the line at which it was found most often
    share: float  # of real time
    saturated: bool  # strategies between them left the engine next to no time


class Slowness:
    """Counts where the watchdog's looks find the engine, which costs a hook's call nothing."""

    def __init__(self) -> None:
        self._looks = 0
        self._places: Counter[tuple[str, str]] = Counter()

    def look(self, frame: FrameType | None) -> None:
        self._looks += 1
        if own := next(strategy_frames(frame), None):
            package = own.f_globals["__package__"].partition(".")[0]
            self._places[package, f"{own.f_code.co_filename}:{own.f_lineno}"] += 1

    @property
    def due(self) -> bool:
        return self._looks >= REVIEW_LOOKS

    def review(self) -> Slowest | None:
        """The strategy that took the most time since the last review, if that was much."""
        looks, places, self._looks, self._places = self._looks, self._places, 0, Counter()
        for package, count in Counter(package for package, _ in places.elements()).most_common(1):
            if count >= NAMED_SHARE * looks:
                place = next(place for (owner, place), _ in places.most_common() if owner == package)
                return Slowest(package, place, count / looks, places.total() >= SATURATED_SHARE * looks)
        return None
