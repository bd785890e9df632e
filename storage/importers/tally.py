"""What an import met on its way."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

Progress = Callable[[str, int, int], None]  # stage, done, total


@dataclass(slots=True)
class Tally:
    rows: int = 0
    skipped_rows: Counter[str] = field(default_factory=Counter[str])  # by reason
    crossed_rows: int = 0
    unparsed_rows: int = 0
    sizeless_windows: int = 0
    shift_ms: int = 0  # the most that receipts were put back, so as not to precede the venue's stamps
