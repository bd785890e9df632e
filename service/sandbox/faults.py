"""What can go wrong at the venue, drawn from a seed, with a record of what was done."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import lru_cache
from random import Random
from typing import Final, Self

from ...engine.errors import UserError
from ..clock import Clock


class Fault(StrEnum):
    SLOW_CONSUMER = auto()
    SILENT_CLOSE = auto()
    STALLED_SOCKET = auto()
    FROZEN_SOCKET = auto()
    FROZEN_TOKEN = auto()
    REPEATED_FRAME = auto()
    REORDERED_FRAME = auto()
    SEQUENCE_GAP = auto()
    UNKNOWN_FRAME = auto()
    NEW_EPOCH = auto()
    CROSSED_BOOK = auto()
    LOST_RESOLUTION = auto()
    LATE_PAYOUT = auto()
    FRACTIONAL_PAYOUT = auto()
    MISSING_STRIKE = auto()
    LATE_LISTING = auto()
    V2_IDS = auto()
    FEE_CHANGE = auto()
    EMPTY_REPLY = auto()
    SHORT_PAGE = auto()
    HTTP_429 = auto()
    HTTP_5XX = auto()
    FEED_REFUSED = auto()
    FEED_VANISHED = auto()
    FEED_FROZEN = auto()
    FEED_SKIPS = auto()
    FEED_CLOSED = auto()
    FEED_OTHER_VENDOR = auto()
    SUSPEND = auto()
    STEPPED_CLOCK = auto()
    ORDER_LOST = auto()
    ORDER_TIMEOUT = auto()
    ORDER_5XX = auto()
    TRADE_FAILED = auto()
    TRADE_REVIVED = auto()
    EARLY_EVENT = auto()
    LATE_EVENT = auto()
    REPEATED_EVENT = auto()
    USER_SOCKET_CLOSED = auto()
    ENGINE_RESTART = auto()
    CANCEL_ONLY = auto()
    GEOBLOCKED = auto()


FRAME_FAULTS: Final = (Fault.SEQUENCE_GAP, Fault.REPEATED_FRAME, Fault.REORDERED_FRAME, Fault.UNKNOWN_FRAME)
PRICE_FEEDS: Final = frozenset({"polybolt", "rtds", "binance", "coinbase"})

# Enough of each to be met within a day. Where others have counted one at the venue, that rate.
USUAL_CHANCES: Final[Mapping[Fault, float]] = {
    **dict.fromkeys(Fault, 0.03),
    **dict.fromkeys(FRAME_FAULTS, 0.0001),
    Fault.SLOW_CONSUMER: 0.4,
    Fault.SILENT_CLOSE: 0.2,
    Fault.CROSSED_BOOK: 1.0,
    Fault.LOST_RESOLUTION: 0.2,
    Fault.MISSING_STRIKE: 0.014,
    Fault.SUSPEND: 0.01,
    Fault.GEOBLOCKED: 0.0,
}


@dataclass(frozen=True, slots=True)
class Injected:
    fault: Fault
    at_ms: int
    window: int  # 0 where no one window is concerned
    detail: str


def _fault(name: str) -> Fault:
    try:
        return Fault(name)
    except ValueError:
        raise UserError(f"There is no fault named {name!r}. Choose from: {', '.join(Fault)}.") from None


class Faults:
    """The chance of each fault per occasion. A draw depends only on the seed, the fault and the occasion."""

    def __init__(
        self, seed: int = 0, chances: Mapping[str, float] | None = None, feeds: Iterable[str] = PRICE_FEEDS
    ) -> None:
        self.seed = seed
        self.chances = {_fault(name): chance for name, chance in (chances or {}).items()}
        self.feeds = frozenset(feeds)  # the price feeds that the feed faults may strike
        self.log: deque[Injected] = deque(maxlen=10_000)  # about a day at the usual chances

    @classmethod
    def usual(cls, seed: int = 0, names: Iterable[str] = tuple(Fault)) -> Self:
        return cls(seed, {name: USUAL_CHANCES[_fault(name)] for name in names})

    def dice(self, *occasion: object) -> Random:
        return Random(":".join(map(str, (self.seed, *occasion))))

    def draw(self, fault: Fault, *occasion: object) -> Random | None:
        """If the fault strikes on this occasion, dice for its details."""
        if not (chance := self.chances.get(fault)):
            return None
        dice = self.dice(fault, *occasion)
        return dice if dice.random() < chance else None

    def record(self, fault: Fault, at_ms: int, window: int = 0, detail: str = "") -> None:
        self.log.append(Injected(fault, at_ms, window, detail))

    def strike(self, fault: Fault, at_ms: int, *occasion: object, window: int = 0) -> Random | None:
        """Draw, and record a fault that takes effect at once."""
        if dice := self.draw(fault, window, *occasion):
            self.record(fault, at_ms, window, " ".join(map(str, occasion)))
        return dice

    def stepped(self, clock: Clock) -> Clock:
        """A client's clock that is set wrong by up to two minutes now and then, and later set right."""

        @lru_cache(maxsize=2)
        def step(period: int) -> tuple[int, int]:
            if not (dice := self.draw(Fault.STEPPED_CLOCK, period)):
                return 0, 0
            at_ms, by_ms = period * 300_000 + dice.randrange(240_000), dice.randint(-120_000, 120_000)
            self.record(Fault.STEPPED_CLOCK, at_ms, detail=f"by {by_ms} ms")
            return at_ms, by_ms

        def system_s() -> float:
            now_ms = clock.now_ms()
            at_ms, by_ms = step(now_ms // 300_000)
            return clock.system_s() + (now_ms >= at_ms) * by_ms / 1000 / clock.speed

        return replace(clock, system_s=system_s)
