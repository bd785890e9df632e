"""At a set time, backs the side on which the spot price stands, if it has moved far enough."""

from ..strategy import Strategy
from ..window import Window


class Momentum(Strategy):
    at_s: int = 120
    move_bp: float = 4.0
    max_price: float = 0.90
    usd: float = 10.0
    grid = {"at_s": (60, 120, 180, 240), "move_bp": (2.0, 4.0, 8.0)}  # noqa: RUF012

    def on_tick(self, w: Window) -> None:
        if w.elapsed_s == self.at_s and (spot := w.spot) and (to_beat := w.price_to_beat):
            token = w.up if spot >= to_beat else w.down
            if abs(spot / to_beat - 1) * 10_000 >= self.move_bp and token.ask and token.ask <= self.max_price:
                w.buy(token, usd=self.usd, limit=token.ask)
