"""Buys a token that costs less, fee included, than its chance of winning on a random walk."""

from ..strategy import Strategy
from ..window import Window


class FairValue(Strategy):
    min_edge: float = 0.05
    after_s: int = 60
    usd: float = 10.0
    grid = {"min_edge": (0.02, 0.05, 0.08, 0.12), "after_s": (30, 120, 210)}  # noqa: RUF012

    def on_tick(self, w: Window) -> None:
        if w.traded or w.elapsed_s < self.after_s or (fair_up := w.fair_value(w.up)) is None:
            return
        for token, fair in ((w.up, fair_up), (w.down, 1 - fair_up)):
            if token.ask and fair - token.ask - w.fee(token.ask) >= self.min_edge:
                w.buy(token, usd=self.usd, limit=token.ask)
                return
