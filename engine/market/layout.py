"""Where things lie in the kernel's arrays. Apart from it, so that loading a strategy does not load numba."""

from typing import Final

import numpy as np
import numpy.typing as npt

from ..events import Feed

Ints = npt.NDArray[np.int64]
NEVER: Final = 2**62

# A book's head. An empty side has its best price at 0 or TICKS.
BID, ASK, BID_SIZE, ASK_SIZE = range(4)
KNOWN_MS = 4  # when the snapshot that made it known was received; NEVER while unknown
CLOCK_MS = 5  # the latest venue time of any change
TICK, WINDOW, SAMPLED = range(6, 9)
IN_SNAPSHOT, DIRTY, DIGEST, LAST_DIGEST, CHANGES, CHANGED_MS = range(9, 15)
WAKE_MS, LATE_MS, BROKER_TRADES, HOOK_TRADES, HOOK_FRAMES = range(15, 20)  # reasons to stop
OWN_BID, OWN_ASK = range(20, 22)  # at least as good as any that the broker has resting
HEAD_SIZE: Final = 22

SIZES, LOWS = range(2)  # a book's planes: each level now, and its least size since the broker last asked

# A feed's row: the latest price, then a ring with the first price of each second and that second.
PRICE, STAMP_MS, COUNT, RING = range(4)
RING_S: Final = 4096
FEEDS: Final = len(Feed)

# Why the loop stopped: before a row (TIME, PASSING), or after one, for any mix of the others.
END = 0
TIME, PASSING, RARE, SPOT, TRADE, LATE, SNAPSHOT, FRAME, THROUGH, REOPENED = (1 << bit for bit in range(10))
