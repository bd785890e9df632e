"""Paper-trade Polymarket's 5-minute BTC contracts and learn whether a strategy may go live."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .engine.errors import UserError
    from .engine.strategy import Strategy
    from .engine.views import Fill, Order, Result, Token, Trade
    from .engine.window import Window
    from .service.replay.notebook import Replay, replay

__all__ = ["Fill", "Order", "Replay", "Result", "Strategy", "Token", "Trade", "UserError", "Window", "replay"]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Strategy": ".engine.strategy",
    "UserError": ".engine.errors",
    "Window": ".engine.window",
    **dict.fromkeys(("Replay", "replay"), ".service.replay.notebook"),
    **dict.fromkeys(("Fill", "Order", "Result", "Token", "Trade"), ".engine.views"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
