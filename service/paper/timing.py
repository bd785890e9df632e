"""How far behind the recorder a reader of the journal is, in real time."""

from dataclasses import dataclass

import numpy as np

from ...engine.events import Events, Kind
from ..clock import Clock


@dataclass(slots=True)
class Lag:
    """Each batch ends in a pulse that pairs the stream's time with the system clock."""

    clock: Clock
    _pulse_ms: int = 0
    _pulse_system_ms: int = 0

    def follow(self, events: Events) -> None:
        pulses = np.flatnonzero(events.rows["kind"] == Kind.PULSE)
        if len(pulses):
            pulse = events.rows[pulses[-1]]
            self._pulse_ms, self._pulse_system_ms = int(pulse["recv_ms"]), int(pulse["size"])

    def since_ms(self, stream_ms: int) -> int:
        """Real milliseconds since that moment. Fast time does not make our own work any slower."""
        in_journal_ms = abs(self.clock.system_ms() - self._pulse_system_ms)  # a stepped clock counts as late
        return in_journal_ms + max(0, int((self._pulse_ms - stream_ms) / self.clock.speed))
