"""A process that is started again whenever it ends or gets stuck."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Final

from .child import Child

LONGEST_BACK_OFF_S: Final = 10.0
FIRST_BEAT_S: Final = 300.0  # time to import, compile and warm up on a small, busy machine
DYING_ENDS: Final = 3
DYING_WITHIN_S: Final = 900.0

logger = logging.getLogger("papergate")


class KeptAlive:
    """It is stuck once it has not called `beat` for `patience_s`. With None, it need never call it."""

    def __init__(self, role: Callable[..., None], *arguments: Any, patience_s: float | None = None) -> None:
        self.name = role.__name__
        self.beat_at = -math.inf
        self._role, self._arguments, self._patience_s = role, arguments, patience_s
        self._child: Child | None = None
        self._started_at = self._start_at = self._tended_at = self._back_off_s = self._silence_left_s = 0.0
        self._ended_at: deque[float] = deque([-math.inf] * DYING_ENDS, DYING_ENDS)
        self._last_end = ""

    def tend(self) -> None:
        """Call it several times a second."""
        now = time.monotonic()
        # A long pause was the whole machine's, so the child is not to blame for it.
        elapsed_s, self._tended_at = min(now - self._tended_at, 1.0), now
        if self._child is None:
            if now >= self._start_at:
                self._start(now)
        elif (code := self._child.exit_code) is not None:
            self._child.stop()
            self._ended(now, f"was killed by signal {-code}" if code < 0 else f"ended with code {code}")
        elif self._patience_s is not None:
            self._silence_left_s -= elapsed_s
            if self._child.heard():
                self.beat_at, self._silence_left_s = now, self._patience_s
            elif self._silence_left_s < 0:
                logger.error("The %s process is stuck.", self.name)
                self._silence_left_s = math.inf
                self._child.kill()

    def trouble(self) -> str:
        """A sentence if it keeps dying."""
        if time.monotonic() - self._ended_at[0] > DYING_WITHIN_S:
            return ""
        return f"The {self.name} process keeps dying; last time it {self._last_end}. The log says why."

    def ask_to_stop(self) -> None:
        if self._child:
            self._child.ask_to_stop()

    def stop(self) -> None:
        if self._child:
            self._child.stop()

    def _start(self, now: float) -> None:
        self._started_at, self._silence_left_s = now, FIRST_BEAT_S
        try:
            self._child = Child(self._role, *self._arguments, is_lasting=True)
        except OSError as error:  # out of memory, processes or open files
            self._ended(now, f"could not be started ({error.strerror})")

    def _ended(self, now: float, how: str) -> None:
        short_lived = now - self._started_at < LONGEST_BACK_OFF_S and self.beat_at < self._started_at
        self._back_off_s = min(2 * self._back_off_s + 0.25, LONGEST_BACK_OFF_S) if short_lived else 0.0
        self._child, self._start_at, self._last_end = None, now + self._back_off_s, how
        self._ended_at.append(now)
        logger.error("The %s process %s, and restarts.", self.name, how)
