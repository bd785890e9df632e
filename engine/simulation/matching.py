"""What an order can take from a book, and what a resting order gets from a trade. Prices are Up's."""

from dataclasses import dataclass

from ..amounts import walk
from ..broker import Request
from ..events import Side
from ..market.book import ladder
from ..market.layout import Ints
from ..units import TICKS


class Moment:
    """The book as it stood at one instant of the venue's time."""

    def __init__(self, sizes: Ints, lows: Ints, fault: str) -> None:
        self.sizes = sizes
        self.lows = lows  # each level's least size since the moment before
        self.fault = fault  # why nothing can be matched
        self.ladders: list[list[tuple[int, int]]] = []

    def fix(self) -> None:
        """No more late rows will be added."""
        bids, asks = self.ladders = [ladder(self.sizes, side) for side in Side]
        if not self.fault and bids and asks and bids[0][0] >= asks[0][0]:
            self.fault = "crossed"

    def shows_price_for(self, order: "SimulatedOrder") -> bool:
        """An emptied book does not say whether the market is still beyond the order."""
        own, other = self.ladders[order.side], self.ladders[1 - order.side]
        return not self.fault and bool(other or (own and not order.passes(own[0][0])))


@dataclass(slots=True, eq=False)
class SimulatedOrder:
    request: Request
    arrival_ms: int
    side: int  # where it would rest in the one book: buying Up and selling Down are both bids
    price: int
    matched: int = 0
    fills: int = 0
    held: bool = False  # in the taker delay
    done: bool = False
    rests_ms: int = 0
    withdrawn: str = ""  # how it ended unseen; the next price has yet to show whether that was in time
    left: int = 0  # shares resting
    ahead: int = 0  # shares before it in the queue
    checked_ms: int = 0  # when the other side last moved through its price

    @classmethod
    def of(cls, request: Request) -> "SimulatedOrder":
        up = request.side == "up"
        side = Side.BID if up == (request.action == "buy") else Side.ASK
        price = request.limit if up else TICKS - request.limit
        return cls(request, request.sent_ms + request.latency_ms, int(side), price)

    def reaches(self, price: int) -> bool:
        return price <= self.price if self.side == Side.BID else price >= self.price

    def passes(self, price: int) -> bool:
        return price != self.price and self.reaches(price)

    def flip(self, price: int) -> int:
        """Between Up's price and that of the order's own token."""
        return price if self.request.side == "up" else TICKS - price

    def meet_trade(self, price: int, shares: int) -> int:
        """The shares that it gets of a trade on its side of the book."""
        if not self.reaches(price):
            return 0
        if price != self.price:
            self.ahead = 0  # the market traded through, so the queue is gone
        before_us = min(self.ahead, shares)
        self.ahead -= before_us
        return min(self.left, shares - before_us)


class Liquidity:
    """What each variant has taken that the recorded book still shows."""

    def __init__(self) -> None:
        self._taken: dict[tuple[int, int], dict[str, int]] = {}

    def replenish(self, lows: Ints) -> None:
        """Once a level has shrunk below what was taken, whatever is added to it is new."""
        for level, takers in list(self._taken.items()):
            low: int = lows.item(level)
            if not low:
                del self._taken[level]
            elif low < max(takers.values()):
                self._taken[level] = {variant: min(shares, low) for variant, shares in takers.items()}

    def offered(self, order: SimulatedOrder, moment: Moment) -> list[tuple[int, int]]:
        """The levels within the order's limit, less what its variant has had of them."""
        side, variant = 1 - order.side, order.request.key[0]
        levels: list[tuple[int, int]] = []
        for price, shares in moment.ladders[side]:
            if not order.reaches(price):
                break
            takers = self._taken.get((side, price))
            levels.append((price, shares - takers.get(variant, 0) if takers else shares))
        return levels

    def take(self, order: SimulatedOrder, levels: list[tuple[int, int]]) -> tuple[list[tuple[int, int]], int]:
        """The matches at the token's own prices, and what is left of the order's amount."""
        request = order.request
        own_levels = ((order.flip(price), shares) for price, shares in levels)
        matches, left = walk(own_levels, request.amount, in_usd=request.action == "buy")
        if left and request.order_type == "FOK":
            return [], request.amount
        for price, shares in matches:
            self.use(order, order.flip(price), shares)
        return matches, left

    def use(self, order: SimulatedOrder, price: int, shares: int) -> None:
        takers, variant = self._taken.setdefault((1 - order.side, price), {}), order.request.key[0]
        takers[variant] = takers.get(variant, 0) + shares
