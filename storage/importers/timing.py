"""When something in an imported file could really have been known."""

from typing import Any, Final

import numpy as np
import numpy.typing as npt

MAX_SILENCE_MS: Final = 10_000  # longer without word of a running window's book is a gap
# Files state these with hindsight, so they are held back.
STRIKE_KNOWN_MS: Final = 2_500  # after the start: the 99th percentile of a Chainlink tick's age on arrival
OUTCOME_KNOWN_MS: Final = 90_000  # after the end: the venue closes 99 windows in 100 by then


def receipt_shift_ms(ahead_ms: npt.NDArray[Any]) -> int:
    """How early a recorder's clock ran, given how far each of the venue's stamps lay after its receipt."""
    return int(np.quantile(ahead_ms, 0.99, method="higher").clip(0)) if len(ahead_ms) else 0
