"""Paper-trade Polymarket's 5-minute BTC contracts and learn whether a strategy may go live."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .engine.strategy import Strategy
    from .engine.views import Fill, Order, Result, Token, Trade
    from .engine.window import Window

__all__ = ["Fill", "Order", "Result", "Strategy", "Token", "Trade", "Window"]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Strategy": ".engine.strategy",
    "Window": ".engine.window",
    **dict.fromkeys(("Fill", "Order", "Result", "Token", "Trade"), ".engine.views"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
