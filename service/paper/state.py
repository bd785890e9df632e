"""How paper trading is doing, as it tells other processes through a small file."""

import contextlib

import msgspec

from ...storage.home import Home


class PaperState(msgspec.Struct, kw_only=True):
    written_system_ms: int
    now_ms: int = 0  # how far it has read, on the venue's clock
    variants: int = 0  # that trade, without shadows
    paused: bool = False  # catching up, and sending no orders
    delay_ms: int = 0  # the usual time from an event's receipt to an order
    error: str = ""  # while set, the log cannot be stored


def read_paper_state(home: Home) -> PaperState | None:
    try:
        return msgspec.json.decode((home.run / "paper.json").read_bytes(), type=PaperState)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def write_paper_state(home: Home, state: PaperState) -> None:
    with contextlib.suppress(OSError):  # a full disk is reported by what matters more
        draft = home.run / "paper.tmp"
        draft.write_bytes(msgspec.json.encode(state))
        draft.replace(home.run / "paper.json")
