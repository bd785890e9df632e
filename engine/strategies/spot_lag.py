"""Buys in the direction of a sudden move of the spot price, hoping that the book has not followed yet."""

from ..strategy import Strategy
from ..window import Window


class SpotLag(Strategy):
    move_bp: float = 3.0
    within_s: int = 3
    max_price: float = 0.85
    usd: float = 10.0
    grid = {"move_bp": (1.0, 2.0, 3.0, 5.0), "within_s": (2, 5, 10)}  # noqa: RUF012

    def on_spot(self, w: Window) -> None:
        move = None if w.traded else w.spot_return(self.within_s)
        if move and abs(move) * 10_000 >= self.move_bp:
            token = w.up if move > 0 else w.down
            if token.ask and token.ask <= self.max_price:
                w.buy(token, usd=self.usd, limit=token.ask)
