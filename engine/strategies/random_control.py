"""Buys a side by the toss of a coin. It shows what luck and costs alone look like."""

from ..strategy import Strategy
from ..window import Window


class RandomControl(Strategy):
    draw: int = 0  # each value tosses other coins
    at_s: int = 150
    usd: float = 10.0
    grid = {"draw": (0, 1, 2, 3), "at_s": (60, 150, 240)}  # noqa: RUF012

    def on_tick(self, w: Window) -> None:
        if w.elapsed_s == self.at_s:
            token = w.random.choice((w.up, w.down))
            if token.ask:
                w.buy(token, usd=self.usd, limit=token.ask)
