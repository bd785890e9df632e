"""What the engine asks of a broker, and the events by which a broker answers.

Answers may come in any order and any number of times. Prices are ticks of the order's own token; dollars
and shares are millionths.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Protocol

import msgspec

from .log import Action, OrderType, Outcome

if TYPE_CHECKING:
    from .events import Row
    from .market.book import Book

OrderKey = tuple[str, int, int]  # variant, window, number


class Request(msgspec.Struct, frozen=True, gc=False):
    key: OrderKey
    action: Action
    side: Outcome
    order_type: OrderType
    post_only: bool
    limit: int
    amount: int  # dollars for a buy, shares otherwise
    expires_ms: int | None  # when a GTD order dies
    sent_ms: int
    latency_ms: int


class Cancel(msgspec.Struct, frozen=True, gc=False):
    key: OrderKey
    sent_ms: int
    latency_ms: int


class Answer(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    key: OrderKey
    known_ms: int = 0  # the engine holds it back until then


class Accepted(Answer, frozen=True, kw_only=True):
    """The order rests on the book."""


class Unknown(Answer, frozen=True, kw_only=True):
    """No reply came. The order counts as working until another answer says what became of it."""


class Filled(Answer, frozen=True, kw_only=True):
    trade: str  # names this match within its order
    time_ms: int
    price: int
    shares: int  # before any fee that is taken in shares
    maker: bool
    confirmed: bool = False  # final: it restores a reversed fill, and cannot be reversed again
    pending: bool = False  # it may fail at any time until it is confirmed, so risk does not count on it


class Reversed(Answer, frozen=True, kw_only=True):
    trade: str


class Closed(Answer, frozen=True, kw_only=True):
    """No more will match. The order keeps its reservation until fills of `matched` shares have arrived."""

    status: Literal["filled", "partial", "missed", "cancelled", "expired", "refused"]
    matched: int
    reason: str = ""


class Broker(Protocol):
    """A broker at a real venue needs only the first two methods, and answers through `Engine.answer`."""

    corrects_itself: bool = True  # it may still answer about an order that it has closed

    def submit(self, request: Request, book: "Book") -> Sequence[Answer]: ...

    def cancel(self, cancel: Cancel, book: "Book") -> Sequence[Answer]: ...

    def on_row(self, book: "Book", why: int, row: "Row") -> Sequence[Answer]:
        """The stream has stopped at a row that the broker asked for in the book's head."""
        return ()

    def on_second(self, book: "Book", now_ms: int) -> Sequence[Answer]:
        """At each whole second, for each book in which an order is working."""
        return ()

    def on_payout(self, book: "Book", up: int) -> None:
        """An Up share has paid `up` millionths of a dollar."""
        return

    def on_release(self, book: "Book") -> None:
        """The window is over and none of its orders is working."""
        return
