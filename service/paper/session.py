"""One life of the engine on the journal. Marks are all that steers it, so it can be run again exactly."""

from collections.abc import Callable
from typing import Final

import msgspec

from ...engine.broker import Broker
from ...engine.core import Engine
from ...engine.events import Events
from ...engine.log import Log
from ...engine.variant import Opening, Variant
from ...storage.database import Mark
from ...storage.recordings import Recordings
from ..studies.specs import StoredSpecs, shadow_multiple

WARM_UP_MS: Final = 2 * 3_600_000  # books, spot history and past outcomes for a new engine
FIRST_PACE_MS: Final = 50

Delay = Callable[[str, int, int, int], int]  # variant, window, number, decided_ms -> ms


class Joining(msgspec.Struct, frozen=True):
    """The data of a "join" mark. A variant that does not trade only waits for its payouts."""

    trades: bool
    opening: Opening


def warm_up_seq(recordings: Recordings, first_seq: int) -> int:
    if not first_seq:
        return 0
    first_ms = int(recordings.tail(first_seq - 1).read(1).rows["recv_ms"][0])
    return min(recordings.seq_at(first_ms - WARM_UP_MS), first_seq)


class Session:
    def __init__(
        self,
        recordings: Recordings,
        specs: StoredSpecs,
        broker: Broker,
        delay: Delay,
        warm_seq: int,
        first_seq: int,
    ) -> None:
        self._specs, self._delay = specs, delay
        self._tail = recordings.tail(warm_seq)
        self._waiting = Events.concat([])
        self.seq = warm_seq
        self.pace_ms = FIRST_PACE_MS  # the usual processing delay, of which shadows bear their multiple
        self.engine = Engine([], broker, delay=self._delay_ms)
        while self.seq < first_seq and self.step(first_seq):
            self.engine.drain()

    def peek(self) -> Events:
        """The durable events that `step` would feed next."""
        if not len(self._waiting):
            self._waiting = self._tail.read()
        return self._waiting

    def step(self, until_seq: int | None = None) -> bool:
        """Feed one batch. False if there was none."""
        events = self.peek()[: None if until_seq is None else until_seq - self.seq]
        if len(events):
            self.engine.feed(events)
            self._waiting = self._waiting[len(events) :]
            self.seq += len(events)
        return len(events) > 0

    def apply(self, mark: Mark) -> None:
        match mark.kind:
            case "pause":
                self.engine.pause()
            case "resume":
                self.engine.resume()
            case "stop":
                self.engine.stop(mark.variant, mark.reason, mark.data.decode())
            case "pace":
                self.pace_ms = int(mark.reason)
            case "join":
                joining = msgspec.msgpack.decode(mark.data, type=Joining)
                spec = self._specs[mark.variant]
                variant = spec.variant() if joining.trades else Variant(spec.id, None, settings=spec.settings)
                self.engine.join(variant, joining.opening)

    def drain(self) -> Log:
        """What is to be stored. Of shadows that is only their results: their orders would fill the disk."""
        log = self.engine.drain()
        log.orders = [it for it in log.orders if shadow_multiple(it.variant) is None]
        log.fills = [it for it in log.fills if shadow_multiple(it.variant) is None]
        return log

    def _delay_ms(self, variant: str, window: int, number: int, decided_ms: int) -> int:
        multiple = shadow_multiple(variant)
        return (
            self._delay(variant, window, number, decided_ms) if multiple is None else multiple * self.pace_ms
        )
