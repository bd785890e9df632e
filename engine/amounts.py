"""The venue's order arithmetic, in integers: prices in ticks, dollars and shares in millionths."""

from collections.abc import Iterable
from typing import Final

from .units import MICRO, TICKS

HUNDREDTH: Final = MICRO // 100  # orders are in whole cents or whole hundredths of a share
MIN_TAKING_BUY: Final = MICRO
ON_CHAIN_MS: Final = 3_000  # until a match, split or merge is mined: before that its shares cannot be sold


def value_of(shares: int, price: int) -> int:
    return shares * price // TICKS


def shares_for(usd: int, price: int) -> int:
    """Rounded up, as on chain: 5.22 dollars at 0.56 buy 9.321429 shares."""
    return -(-usd * TICKS // price)


def cut(amount: int) -> int:
    return amount // HUNDREDTH * HUNDREDTH


def walk(levels: Iterable[tuple[int, int]], amount: int, in_usd: bool) -> tuple[list[tuple[int, int]], int]:
    """Take `amount` from (price, shares) levels, best first. Gives the matches and the amount left over."""
    matches: list[tuple[int, int]] = []
    for price, offered in levels:
        shares = min(offered, shares_for(amount, price) if in_usd else amount)
        if shares > 0:
            matches.append((price, shares))
            amount -= value_of(shares, price) if in_usd else shares
            if not amount:
                break
    return matches, amount
