"""A series of contracts, such as BTC every five minutes. A window is named by its start in Unix seconds."""

import re
from dataclasses import dataclass
from typing import Final

DURATIONS_S: Final = {"5m": 300, "15m": 900, "1h": 3600}


@dataclass(frozen=True, slots=True)
class Series:
    asset: str = "btc"
    duration: str = "5m"

    @property
    def duration_s(self) -> int:
        return DURATIONS_S[self.duration]

    def slug(self, window: int) -> str:
        return f"{self.asset}-updown-{self.duration}-{window}"

    def window_of(self, slug: str) -> int | None:
        """The start that a slug names, or None if it is no window of this series."""
        found = re.fullmatch(rf"{self.asset}-updown-{self.duration}-(\d{{1,10}})", slug.strip().lower())
        return int(found[1]) if found and int(found[1]) % self.duration_s == 0 else None

    def window_at(self, time_ms: int) -> int:
        return time_ms // 1000 // self.duration_s * self.duration_s
