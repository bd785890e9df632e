"""The class that a strategy extends."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Final

from .views import Fill, Order, Result, Trade
from .window import Window


class Strategy:
    """Annotated fields are the parameters. Override the hooks that you need; the others cost nothing.

    One instance serves a variant for all windows, so what it keeps on `self` carries over. Set that up in
    an `__init__` without arguments, or in fields whose names start with an underscore.
    """

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}  # used where a study gives none
    tick_s: ClassVar[float] = 1
    lead_s: ClassVar[int] = 0  # hooks start this long before the window opens

    def on_tick(self, w: Window) -> None:
        """Every `tick_s` seconds of the window."""

    def on_book(self, w: Window) -> None:
        """After each change of the book, unless it is crossed or unknown."""

    def on_trade(self, w: Window, trade: Trade) -> None:
        """After each trade on the venue."""

    def on_spot(self, w: Window) -> None:
        """After each price from the variant's price source."""

    def on_timer(self, w: Window, name: str) -> None:
        """When a timer from `w.set_timer` is due."""

    def on_fill(self, w: Window, fill: Fill) -> None:
        """When the report of a fill has reached us."""

    def on_refusal(self, w: Window, order: Order) -> None:
        """When an order was refused, or missed altogether."""

    def on_settle(self, result: Result) -> None:
        """When the payout of a window in which the variant ran has arrived."""


HOOKS: Final = tuple(name for name in vars(Strategy) if name.startswith("on_"))
