"""Reading and auditing the trade logs of other people's bots."""

from .outcomes import read_outcomes
from .reading import read_trade_logs
from .result import Finding, Reading, TradeLog, Trades

__all__ = ["Finding", "Reading", "TradeLog", "Trades", "read_outcomes", "read_trade_logs"]
