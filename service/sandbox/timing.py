"""Waiting, on a clock that may run much faster than the machine can."""

import asyncio
from typing import Final

from ..clock import Clock

_BATCH_S: Final = 0.01
_SCHEDULER_STALL_S: Final = 10.0


async def sleep_until(clock: Clock, time_ms: int, batched: bool = False) -> None:
    """Batched, a stream wakes at most a hundred times a real second, and sends all that is due at once."""
    least_s = _BATCH_S if batched else 0
    while (left_ms := time_ms - clock.now_ms()) > 0 or least_s:
        await asyncio.sleep(max(left_ms / 1000 / clock.speed, least_s))
        least_s = 0


def patience_s(clock: Clock, venue_s: float) -> float:
    """Real seconds to wait for a client's sign of life: fast time must not punish a busy machine."""
    return max(venue_s / clock.speed, min(venue_s, _SCHEDULER_STALL_S))
