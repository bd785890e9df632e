"""A strategy's view of one window, and the orders that it can give."""

from math import ceil, floor, isnan
from random import Random
from typing import TYPE_CHECKING, Any, Final

from .amounts import cut
from .events import Side
from .log import Action, OrderType, Outcome
from .market.book import ladder
from .market.layout import TICK
from .market.reference import VOLATILITY_S, Reference
from .market.spot import HISTORY_S
from .rules import taker_fee
from .trading import risk
from .trading.orders import Nonsense, draft_conversion, draft_trade, number, side_of
from .units import MICRO, TICKS
from .views import Order, Token

if TYPE_CHECKING:
    from .market.contract import Contract
    from .trading.account import Seat
    from .trading.desk import Desk

_MOST_TIMERS: Final = 100


class Window:
    """Everything here is as received by now. Prices are dollars per share; None means not known."""

    __slots__ = (
        *("down", "elapsed_s", "favourite", "state", "traded", "up"),
        *("_contract", "_desk", "_outcomes", "_random", "_seat"),
    )
    up: Token
    down: Token
    favourite: Token  # Up when the two are level or there are no prices
    elapsed_s: float  # negative before the open
    traded: bool  # an order was sent in this window, whether or not it filled
    state: dict[str, Any]  # the strategy's own, for this window only

    def __init__(
        self, seat: "Seat", contract: "Contract", desk: "Desk", outcomes: dict[int, Outcome | None]
    ) -> None:
        self._seat = seat
        self._contract = contract
        self._desk = desk
        self._outcomes = outcomes
        self._random: Random | None = None
        self.traded = False
        self.state = {}

    # The window and its book

    @property
    def slug(self) -> str:
        return self._contract.book.rules.slug

    @property
    def start_s(self) -> int:
        return self._seat.window

    @property
    def remaining_s(self) -> float:
        return (self._contract.end_ms - self._desk.agenda.now_ms) / 1000

    @property
    def underdog(self) -> Token:
        return self.other(self.favourite)

    def token(self, side: Token | Outcome) -> Token:
        """That side as quoted now."""
        return self.up if side_of(side) == "up" else self.down

    def other(self, token: Token | Outcome) -> Token:
        return self.down if side_of(token) == "up" else self.up

    @property
    def book_ok(self) -> bool:
        """False while the book is unknown, crossed or stale."""
        return self._contract.book.sound(self._desk.agenda.now_ms)

    def bids(self, token: Token | Outcome) -> list[tuple[float, float]]:
        """(price, shares), best first."""
        return self._depth(token, Side.BID)

    def asks(self, token: Token | Outcome) -> list[tuple[float, float]]:
        return self._depth(token, Side.ASK)

    def _depth(self, token: Token | Outcome, side: Side) -> list[tuple[float, float]]:
        book, up = self._contract.book, side_of(token) == "up"
        levels = ladder(book.sizes, side if up else 1 - side) if book.known else []
        return [((price if up else TICKS - price) / TICKS, shares / MICRO) for price, shares in levels]

    @property
    def tick(self) -> float:
        return self._contract.book[TICK] / TICKS

    def round_down(self, price: float) -> float:
        """Onto the tick, and within the prices that the venue allows."""
        return self._on_tick(floor(round(price / self.tick, 6)))

    def round_up(self, price: float) -> float:
        return self._on_tick(ceil(round(price / self.tick, 6)))

    def _on_tick(self, steps: int) -> float:
        tick = self._contract.book[TICK]
        return min(max(steps * tick, tick), TICKS - tick) / TICKS

    def fee(self, price: float) -> float:
        """What a taker pays per share at this price."""
        ticks = round(number("price", price, 0, 1) * TICKS)
        return taker_fee(self._contract.book.rules.fee, ticks, MICRO) / MICRO

    # The underlying

    def _reference(self) -> Reference | None:
        return self._contract.reference(self._seat.account.feed, self._desk.agenda.now_ms)

    @property
    def price_source(self) -> str | None:
        return reference.feed.name.lower() if (reference := self._reference()) else None

    @property
    def spot(self) -> float | None:
        reference = self._reference()
        return reference and self._contract.spots.latest(reference.feed, self._desk.agenda.now_ms)

    @property
    def price_to_beat(self) -> float | None:
        if reference := self._reference():
            return reference.price_to_beat()
        return next(iter(self._contract.strikes.values()), None)

    def spot_history(self, seconds: int) -> tuple[float, ...]:
        """One price a second, oldest first, up to the latest. NaN where the feed was silent."""
        length_s, reference = int(number("seconds", seconds, 1, HISTORY_S)), self._reference()
        return reference.history(length_s) if reference else (float("nan"),) * length_s

    def spot_return(self, seconds: int) -> float | None:
        """The relative change over the last seconds: 0.0001 is a basis point."""
        then, now = self.spot_history(seconds + 1)[0], self.spot
        return None if now is None or isnan(then) else now / then - 1

    def volatility(self, seconds: int = VOLATILITY_S) -> float | None:
        """The standard deviation of a one-second return, from the last seconds."""
        length_s, reference = int(number("seconds", seconds, 30, HISTORY_S)), self._reference()
        return reference and reference.volatility(length_s)

    @property
    def locked_share(self) -> float:
        """How much of the settlement average is already fixed, from 0 to 1."""
        return reference.locked()[0] if (reference := self._reference()) else 0.0

    @property
    def locked_average(self) -> float | None:
        return reference.locked()[1] if (reference := self._reference()) else None

    def fair_value(self, token: Token | Outcome) -> float | None:
        """The token's chance of winning if the price walks at random with its recent volatility."""
        up, reference = side_of(token) == "up", self._reference()
        spot = reference and self._contract.spots.latest(reference.feed, self._desk.agenda.now_ms)
        chance = reference.fair_up(spot) if reference and spot else None
        return chance if up or chance is None else 1 - chance

    def outcome(self, ago: int = 1) -> Outcome | None:
        """The winner of the window that many before this one, once its payout has arrived."""
        rules = self._contract.book.rules
        return self._outcomes.get(rules.start_s - int(number("ago", ago, 1)) * (rules.end_s - rules.start_s))

    # The variant's own

    @property
    def random(self) -> Random:
        """Seeded by the variant and the window, so a replay draws what paper trading drew."""
        if self._random is None:
            self._random = Random(f"{self._seat.account.seed}:{self._seat.window}")
        return self._random

    @property
    def cash(self) -> float:
        """Not reserved by any order."""
        return (self._seat.account.cash - self._seat.account.reserved) / MICRO

    def position(self, token: Token | Outcome) -> float:
        return self._seat.held(side_of(token)) / MICRO

    def sellable(self, token: Token | Outcome) -> float:
        """The shares held, less those just bought or already on offer."""
        return cut(risk.sellable(self._seat, side_of(token), self._desk.agenda.now_ms)) / MICRO

    def entry_price(self, token: Token | Outcome) -> float | None:
        """The mean price of this window's buys, without fees."""
        wanted = "buy", side_of(token), False
        buys = [fill for fill in self._seat.fills if (fill.action, fill.side, fill.reversed) == wanted]
        shares = sum(fill.shares for fill in buys)
        return sum(fill.price * fill.shares for fill in buys) / shares / TICKS if shares else None

    @property
    def orders(self) -> list[Order]:
        """Those in flight or resting."""
        return [Order(ticket.record) for ticket in self._seat.working.values()]

    def buy(
        self,
        token: Token | Outcome,
        *,
        limit: float,
        usd: float | None = None,
        shares: float | None = None,
        order_type: OrderType | None = None,
        post_only: bool = False,
        expires_s: float | None = None,
    ) -> Order:
        """Fill-and-kill unless told otherwise. It spends dollars, so a better price gives more shares."""
        return self._trade("buy", token, usd, shares, limit, order_type, post_only, expires_s)

    def sell(
        self,
        token: Token | Outcome,
        *,
        limit: float,
        shares: float | None = None,
        order_type: OrderType | None = None,
        post_only: bool = False,
        expires_s: float | None = None,
    ) -> Order:
        """Without `shares`, all that can be sold."""
        shares = self.sellable(token) if shares is None else shares
        return self._trade("sell", token, None, shares, limit, order_type, post_only, expires_s)

    def _trade(self, action: Action, *terms: Any) -> Order:
        draft = draft_trade(self._seat, self._contract.book, self._desk.agenda.now_ms, action, *terms)
        return self._desk.place(self._seat, self._contract, *draft)

    def split(self, shares: float) -> Order:
        """Turn dollars into as many shares of both Up and Down."""
        return self._convert("split", shares)

    def merge(self, shares: float) -> Order:
        """Turn pairs of Up and Down back into dollars, without waiting for the payout."""
        return self._convert("merge", shares)

    def _convert(self, action: Action, shares: float) -> Order:
        draft = draft_conversion(self._seat, self._contract.book, self._desk.agenda.now_ms, action, shares)
        return self._desk.place(self._seat, self._contract, *draft)

    def cancel(self, order: Order) -> None:
        """The cancel has to travel too, and the order can fill meanwhile."""
        if type(order) is not Order:
            raise Nonsense(f"cancel takes an order, not {order!r:.40}")
        if order.start_s == self._seat.window and (ticket := self._seat.working.get(order.number)):
            self._desk.cancel(self._seat, ticket)

    def cancel_all(self) -> None:
        for ticket in self._seat.working.values():
            self._desk.cancel(self._seat, ticket)

    def set_timer(self, after_s: float, name: str = "") -> None:
        """Have `on_timer` called, unless the window ends first. It replaces a timer of the same name."""
        due_ms = self._desk.agenda.now_ms + max(round(number("after_s", after_s) * 1000), 1)
        if len(self._seat.timers) >= _MOST_TIMERS and name not in self._seat.timers:
            raise Nonsense(f"more than {_MOST_TIMERS} timers at once")
        self._desk.set_timer(self._seat, str(name), min(due_ms, self._contract.end_ms))
