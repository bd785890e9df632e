"""The stream on disk: a journal that becomes Parquet slot by slot, and imported windows beside it."""

from .catalog import Payout, WindowInfo
from .imports import Added, Import, add_imported
from .recordings import Recordings, Slot
from .segments import SLOT_S
from .tail import Tail
from .writer import JournalWriter

__all__ = [
    "SLOT_S",
    "Added",
    "Import",
    "JournalWriter",
    "Payout",
    "Recordings",
    "Slot",
    "Tail",
    "WindowInfo",
    "add_imported",
]
