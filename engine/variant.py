"""What the engine is asked to run. Light enough for the command line to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import TYPE_CHECKING, Any, Final, Literal

from .errors import UserError
from .log import PositionRecord

if TYPE_CHECKING:
    from .strategy import Strategy

FILL_MODEL: Final = 2  # raise it with any change that can alter a log

PriceSource = Literal["auto", "chainlink", "chainlink_twap", "binance", "coinbase", "pyth", "imported"]


@dataclass(frozen=True, slots=True)
class Settings:
    """Part of a variant's identity."""

    max_loss_usd: float = 11.0  # in one window, fees included, whichever of its orders fill
    bankroll_usd: float = 10_000.0
    latency_ms: int = 300  # each way, on top of the window's taker delay
    price_source: PriceSource = "auto"

    def __post_init__(self) -> None:
        if not (self.latency_ms >= 0 and 0 < self.max_loss_usd < inf and 0 < self.bankroll_usd < inf):
            raise UserError(f"{self}: give positive amounts, and a latency of 0 or more.")


@dataclass(frozen=True, slots=True)
class Limits:
    """Further bounds for real money. They can change while a variant runs."""

    order_usd: float | None = None  # larger buys and splits shrink to this, or to the venue's minimum
    daily_loss_usd: float | None = None  # over the windows that start on one UTC day, at their worst


@dataclass(frozen=True, slots=True)
class Variant:
    id: str
    strategy: "type[Strategy] | None"  # None: it only waits for its positions to settle
    params: Mapping[str, Any] = field(default_factory=dict[str, Any])
    seed: int = 0
    settings: Settings = Settings()


@dataclass(frozen=True, slots=True)
class Opening:
    """What a variant brings from an earlier run. Money is in millionths."""

    cash: int | None = None  # bankroll + pnl of settled positions + cash of unsettled ones; None: bankroll
    positions: Sequence[PositionRecord] = ()  # unsettled
    state: bytes = b""
    day_pnl: Mapping[int, int] = field(default_factory=dict[int, int])  # settled, by window // 86,400
