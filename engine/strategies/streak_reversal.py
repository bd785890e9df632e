"""Bets against a run of equal outcomes, as soon as the last of them is official."""

from ..strategy import Strategy
from ..window import Window


class StreakReversal(Strategy):
    streak: int = 3
    max_price: float = 0.55
    usd: float = 10.0
    grid = {"streak": (2, 3, 4, 5), "max_price": (0.45, 0.55, 0.65)}  # noqa: RUF012

    def on_tick(self, w: Window) -> None:
        last = None if w.traded else w.outcome(1)  # it arrives a minute or two into this window
        if last and all(w.outcome(ago) == last for ago in range(2, self.streak + 1)):
            token = w.other(last)
            if token.ask and token.ask <= self.max_price:
                w.buy(token, usd=self.usd, limit=token.ask)
