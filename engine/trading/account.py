"""A variant's money, and its orders and holding in each window. Amounts are millionths."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Final

from ..broker import Closed
from ..events import Feed
from ..log import FillRecord, OrderRecord, Outcome
from ..units import MICRO
from ..variant import Limits, Opening, Variant

if TYPE_CHECKING:
    from ..market.contract import Contract
    from ..strategy import Strategy
    from ..window import Window

DAY_S: Final = 86_400
Payout = tuple[int, int]  # per share of Up and of Down


class Account:
    def __init__(self, variant: Variant, opening: Opening, joined_ms: int) -> None:
        settings = variant.settings
        self.id = variant.id
        self.latency_ms = settings.latency_ms
        self.feed = None if settings.price_source == "auto" else Feed[settings.price_source.upper()]
        self.max_loss = round(settings.max_loss_usd * MICRO)
        self.limits = Limits()
        self.joined_ms = joined_ms
        self.cash = round(settings.bankroll_usd * MICRO) if opening.cash is None else opening.cash
        self.day_pnl = dict(opening.day_pnl)
        self.unsettled: dict[int, Seat] = {}  # those with an order or a position
        self.reserved = 0
        self.order_credit_ms = 0  # the rate limit's clock
        self.strategy: Strategy | None = None
        self.hooks: dict[str, Callable[..., None]] = {}  # those overridden; none once stopped
        self.running = False
        self.seed = ""
        self.tick_ms = 1000
        self.lead_ms = 0


@dataclass(slots=True, eq=False)
class Ticket:
    """An order, with what the log does not need."""

    record: OrderRecord
    amount: int  # dollars for a buy, shares otherwise
    expires_ms: int | None = None
    left: int = 0  # of the amount
    reserved: int = 0  # cash
    matched: int = 0  # shares, reversed ones included
    trades: dict[str, tuple[FillRecord, int]] = field(default_factory=dict[str, tuple[FillRecord, int]])
    verdicts: dict[str, bool] = field(default_factory=dict[str, bool])  # by trade: confirmed, or failed
    closing: Closed | None = None
    cancel_sent_ms: int | None = None


def flows(fill: FillRecord) -> tuple[int, int, int]:
    """What a fill adds to cash, to Up and to Down."""
    sign = 1 if fill.action in ("buy", "split") else -1
    both = fill.action in ("split", "merge")
    shares = sign * fill.shares
    return (
        -sign * fill.usd - fill.fee,
        shares if both or fill.side == "up" else 0,
        shares if both or fill.side == "down" else 0,
    )


class Seat:
    """One variant in one window."""

    def __init__(self, account: Account, window: int, contract: "Contract | None") -> None:
        self.account = account
        self.window = window
        self.contract = contract  # None for a position brought from an earlier run
        self.view: Window | None = None
        self.open = False  # may send orders
        self.shrunk = False  # the size cap has cut one of its orders
        self.tickets: list[Ticket] = []
        self.working: dict[int, Ticket] = {}
        self.fills: list[FillRecord] = []
        self.pending: set[int] = set()  # the numbers of fills that await their confirmation
        self.refusals: dict[tuple[str, ...], Ticket] = {}
        self.backoff: dict[tuple[Any, ...], tuple[int, int]] = {}  # refusals in a row, and barred until
        self.timers: dict[str, int] = {}
        self.cash = self.up = self.down = self.fees = 0
        self.label: tuple[int, int] | None = None
        self.payout: Payout | None = None
        self.paid = 0
        self.pnl: int | None = None  # once settled

    def held(self, side: Outcome) -> int:
        return self.up if side == "up" else self.down

    def book(self, fill: FillRecord, sign: int) -> None:
        cash, up, down = flows(fill)
        self.account.cash += sign * cash
        self.cash += sign * cash
        self.up += sign * up
        self.down += sign * down
        self.fees += sign * fill.fee

    def settle(self, payout: Payout) -> None:
        """Books only the difference from what was booked before, so it is safe to repeat."""
        account, day = self.account, self.window // DAY_S
        paid = (self.up * payout[0] + self.down * payout[1]) // MICRO
        account.cash += paid - self.paid
        account.day_pnl[day] = account.day_pnl.get(day, 0) + self.cash + paid - (self.pnl or 0)
        account.day_pnl.pop(day - 7, None)
        account.unsettled.pop(self.window, None)
        self.paid, self.pnl = paid, self.cash + paid
