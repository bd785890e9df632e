"""Rests a bid on both tokens, under the mid. A pair of Up and Down pays a dollar whoever wins."""

from ..strategy import Strategy
from ..window import Window


class Quoter(Strategy):
    half_spread: float = 0.02
    requote: float = 0.02  # how far a bid may drift from where it belongs
    until_s: int = 240
    shares: float = 5.0
    grid = {"half_spread": (0.01, 0.02, 0.04), "requote": (0.02, 0.04), "until_s": (120, 240)}  # noqa: RUF012

    def on_tick(self, w: Window) -> None:
        mid = w.up.mid
        if mid is None or w.elapsed_s >= self.until_s or not w.book_ok:
            w.cancel_all()
            return
        for token, fair in ((w.up, mid), (w.down, 1 - mid)):
            price = w.round_down(fair - self.half_spread)
            order = w.state.get(token.side)
            if order and order.working:
                if abs(order.limit - price) > self.requote - 1e-9:
                    w.cancel(order)
            elif w.position(token) - w.position(w.other(token)) < self.shares:
                w.state[token.side] = w.buy(token, shares=self.shares, limit=price, post_only=True)
