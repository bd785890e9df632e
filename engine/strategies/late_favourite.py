"""Buys the favourite late in the window, once it is dear enough."""

from ..strategy import Strategy
from ..window import Window


class LateFavourite(Strategy):
    after_s: int = 240
    min_price: float = 0.80
    usd: float = 10.0
    grid = {"after_s": (180, 210, 240, 270), "min_price": (0.7, 0.8, 0.9)}  # noqa: RUF012

    def on_tick(self, w: Window) -> None:
        token = w.favourite
        if w.elapsed_s >= self.after_s and not w.traded and token.ask and token.ask >= self.min_price:
            w.buy(token, usd=self.usd, limit=token.ask)
