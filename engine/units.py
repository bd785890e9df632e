"""The integer units in which everything is stored and reckoned."""

from typing import Final

MICRO: Final = 1_000_000  # millionths in a dollar, and in a share
TICKS: Final = 1_000  # a token's price is a whole number of thousandths of a dollar
SPOT_SCALE: Final = 100_000_000  # a reference price is a whole number of 1e-8 dollars
