"""Buys a token that has fallen from its high, and leaves at a profit or a stop. Either exit can miss."""

from ..strategy import Strategy
from ..views import Token
from ..window import Window


class DipScalper(Strategy):
    dip: float = 0.15
    take_profit: float = 0.08
    stop: float = 0.10
    until_s: int = 200
    usd: float = 10.0
    grid = {"dip": (0.10, 0.15, 0.25), "take_profit": (0.05, 0.10), "stop": (0.05, 0.15)}  # noqa: RUF012

    def on_tick(self, w: Window) -> None:
        if w.traded:
            self.leave(w, w.token(w.state["bought"]))
        elif w.elapsed_s < self.until_s:
            self.enter(w)

    def enter(self, w: Window) -> None:
        for token in (w.up, w.down):
            if token.ask:
                high = w.state[token.side] = max(w.state.get(token.side, 0.0), token.ask)
                if high - token.ask >= self.dip and token.ask > self.stop:
                    w.state["bought"] = token.side
                    w.buy(token, usd=self.usd, limit=token.ask)
                    return

    def leave(self, w: Window, token: Token) -> None:
        entry = w.entry_price(token)
        if entry and token.bid and w.sellable(token):
            gain = round(token.bid - entry, 3)
            if gain >= self.take_profit or gain <= -self.stop:
                w.sell(token, limit=token.bid)
