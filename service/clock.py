"""Time as the service sees it: real, or running fast beside a sandbox."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Clock:
    """Reads `origin_ms` when the system clock reads `origin_system_ms`, and runs `speed` times as fast."""

    speed: float = 1.0
    origin_ms: int = 0
    origin_system_ms: int = 0
    system_s: Callable[[], float] = time.time

    def system_ms(self) -> int:
        return int(self.system_s() * 1000)

    def now_ms(self) -> int:
        return self.origin_ms + int((self.system_s() * 1000 - self.origin_system_ms) * self.speed)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds / self.speed)
