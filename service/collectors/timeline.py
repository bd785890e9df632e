"""The recorder's estimate of the venue's clock, and its sense of how long to wait."""

import asyncio
import math
from typing import Final

from ..clock import Clock

JUMP_S: Final = 0.5
DRIFT: Final = 1e-4  # how fast two healthy clocks may part
SETTLED_MS: Final = 50
MAX_LEAD_MS: Final = 5_000  # a frame dated further ahead than this is wrong itself


class Interrupted(Exception):
    """Recording cannot go on as it is. The message is the reason given in the gap."""


class Timeline:
    """Runs on the event loop's steady clock, so that setting the system clock cannot bend it.

    The venue tells its time in whole seconds, so each answer only bounds the offset. The upper bound is used:
    a receipt stamped late makes an order arrive later, never earlier.
    """

    def __init__(self, clock: Clock, last_stamp_ms: int = 0) -> None:
        self.clock = clock
        self.is_measured = False
        self._steady_s = asyncio.get_running_loop().time
        self._ms_per_s = 1000 * clock.speed
        self._base_ms = clock.now_ms() - self._steady_s() * self._ms_per_s
        self._system_lead_s = clock.system_s() - self._steady_s()
        self._stamp_ms = last_stamp_ms
        self._offset_ms = 0.0
        self._low_ms, self._high_ms = -math.inf, math.inf
        self._measured_at_ms = self._round_trip_ms = 0.0

    def local_ms(self) -> float:
        return self._base_ms + self._steady_s() * self._ms_per_s

    def now_ms(self) -> int:
        return int(self._base_ms + self._steady_s() * self._ms_per_s + self._offset_ms)

    def stamp_ms(self) -> int:
        """A time of receipt. It never falls."""
        self._stamp_ms = max(self._stamp_ms, self.now_ms())
        return self._stamp_ms

    def has_passed(self, venue_ms: int) -> None:
        """A frame bore this time. Should the venue's time service lag its engine, receipts must not."""
        if venue_ms > self._stamp_ms and venue_ms < self.now_ms() + MAX_LEAD_MS:
            self._stamp_ms = venue_ms

    def real_s(self, venue_s: float, at_least_s: float) -> float:
        """How long to wait. A fast sandbox shortens the venue's seconds, but not a busy machine's."""
        return max(venue_s / self.clock.speed, at_least_s)

    def span_ms(self, venue_s: float, at_least_s: float) -> int:
        """The same wait on the venue's clock."""
        return int(self.real_s(venue_s, at_least_s) * self._ms_per_s)

    async def sleep_until(self, time_ms: int) -> None:
        while (left_ms := time_ms - self.now_ms()) > 0:
            await self.clock.sleep(left_ms / 1000)

    def check_system_clock(self) -> None:
        """The steady clock stands still during a suspend, which looks the same as a step forward."""
        before_s, system_s, after_s = self._steady_s(), self.clock.system_s(), self._steady_s()
        if after_s - before_s > JUMP_S / 10:
            return  # the process lost its turn between the readings
        jump_s = system_s - after_s - self._system_lead_s
        self._system_lead_s += jump_s
        if jump_s > JUMP_S:
            raise Interrupted(f"the machine slept, or its clock was set forward, by {jump_s:.0f} s")

    def observe(self, sent_ms: float, venue_s: int) -> None:
        """Take in the venue's answer to a request sent at `local_ms()` of `sent_ms`."""
        received_ms = self.local_ms()
        slack_ms = DRIFT * abs(received_ms - self._measured_at_ms)
        low_ms = max(self._low_ms - slack_ms, venue_s * 1000 - received_ms)
        high_ms = min(self._high_ms + slack_ms, venue_s * 1000 + 1000 - sent_ms)
        if low_ms - high_ms > JUMP_S * self._ms_per_s:
            raise Interrupted("the venue's clock and ours have parted")
        if low_ms > high_ms:
            low_ms, high_ms = venue_s * 1000 - received_ms, venue_s * 1000 + 1000 - sent_ms
        self._low_ms, self._high_ms = low_ms, high_ms
        self._measured_at_ms, self._round_trip_ms = received_ms, received_ms - sent_ms
        self.is_measured = True
        # A fast sandbox shares our clock, and would magnify a round trip into seconds of lateness.
        is_shared = self.clock.speed != 1 and low_ms <= 0 <= high_ms
        self._offset_ms = 0 if is_shared else high_ms

    @property
    def is_settled(self) -> bool:
        """The offset is known about as well as the round trip allows."""
        return self._high_ms - self._low_ms <= self._round_trip_ms + SETTLED_MS * self.clock.speed

    def offset_bounds_ms(self) -> tuple[float, float]:
        """The venue's clock minus the system's."""
        lead_ms = self.local_ms() - self.clock.now_ms()
        return self._low_ms + lead_ms, self._high_ms + lead_ms

    async def wait_for_turn_of_second(self) -> None:
        """Wait until a request should reach the venue just as its second turns, which halves the doubt."""
        if self.is_measured:
            arrival_ms = self.local_ms() + (self._low_ms + self._high_ms + self._round_trip_ms) / 2
            await self.clock.sleep(-arrival_ms % 1000 / 1000)
