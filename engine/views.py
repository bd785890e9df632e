"""What a strategy is shown, in dollars and shares. None of it can be changed, so variants share it."""

import msgspec

from .log import WORKING, Action, OrderRecord, OrderType, Outcome, Status
from .units import MICRO, TICKS


class Token(msgspec.Struct, frozen=True, gc=False):
    """Up or Down as quoted at this moment. A price is None on an empty side or an unknown book."""

    side: Outcome
    bid: float | None
    ask: float | None
    bid_size: float
    ask_size: float

    @property
    def mid(self) -> float | None:
        return None if self.bid is None or self.ask is None else round((self.bid + self.ask) / 2, 4)

    @property
    def spread(self) -> float | None:
        return None if self.bid is None or self.ask is None else round(self.ask - self.bid, 3)


class Trade(msgspec.Struct, frozen=True, gc=False):
    """Someone's trade. Selling Up is the same as buying Down, so every trade is shown as a buy."""

    side: Outcome
    price: float
    shares: float


class Fill(msgspec.Struct, frozen=True, gc=False):
    order: int
    action: Action
    side: Outcome
    price: float
    shares: float
    fee: float
    maker: bool


class Result(msgspec.Struct, frozen=True, gc=False):
    start_s: int
    winner: Outcome | None  # None where the venue split the payout evenly
    pnl: float
    filled: bool


class Order:
    """One of the variant's own orders, as far as the venue's answers have reached us."""

    __slots__ = ("_record",)

    def __init__(self, record: OrderRecord) -> None:
        self._record = record

    @property
    def number(self) -> int:
        return self._record.number

    @property
    def start_s(self) -> int:
        return self._record.window

    @property
    def action(self) -> Action:
        return self._record.action

    @property
    def side(self) -> Outcome:
        return self._record.side

    @property
    def order_type(self) -> OrderType:
        return self._record.order_type

    @property
    def limit(self) -> float:
        return self._record.limit / TICKS

    @property
    def shares(self) -> float:
        return self._record.shares / MICRO

    @property
    def filled(self) -> float:
        return self._record.filled / MICRO

    @property
    def status(self) -> Status:
        return self._record.status

    @property
    def reason(self) -> str:
        return self._record.reason

    @property
    def working(self) -> bool:
        return self._record.status in WORKING
