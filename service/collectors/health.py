"""How the recorder is doing, as it tells other processes through a small file."""

from pathlib import Path
from typing import Final, Literal

import msgspec

from ...storage.home import Home

STALE_AFTER_MS: Final = 10_000

# standby: not needed while a better feed is live. off: lacks its keys
FeedState = Literal["connecting", "live", "down", "standby", "off"]


class FeedHealth(msgspec.Struct):
    state: FeedState = "connecting"
    age_ms: int | None = None  # since its last data, on the venue's clock
    detail: str = ""  # why it is down or off
    frames: int = 0
    reconnects: int = 0


class Health(msgspec.Struct, kw_only=True):
    """Counts run from the start of the recorder's process."""

    written_system_ms: int = 0
    now_ms: int = 0  # on the venue's clock
    feeds: dict[str, FeedHealth] = {}  # "market", "gamma", "clob", "data" and each price feed
    price_source: str | None = None  # the best price feed that is live
    stand_in: bool = True  # no live feed carries the price that the venue settles on
    frames: int = 0
    unparsed: int = 0
    latest_unparsed: str = ""
    gaps: int = 0
    reconnects: int = 0
    failovers: int = 0
    unsettled: int = 0  # windows that have ended and have no payout yet
    clock_offset_ms: int | None = None  # the venue's clock minus ours; None until the venue has answered
    write_error: str = ""  # while set, nothing is being recorded

    def is_stale(self, system_ms: int) -> bool:
        """True if the recorder has stopped or hangs."""
        return system_ms - self.written_system_ms > STALE_AFTER_MS


def _path(home: Home) -> Path:
    return home.run / "recorder.json"


def read_health(home: Home) -> Health | None:
    """None if no recorder has left a readable file."""
    try:
        return msgspec.json.decode(_path(home).read_bytes(), type=Health)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def write_health(home: Home, encoded: bytes) -> None:
    home.run.mkdir(parents=True, exist_ok=True)
    draft = _path(home).with_suffix(".tmp")
    draft.write_bytes(encoded)
    draft.replace(_path(home))
