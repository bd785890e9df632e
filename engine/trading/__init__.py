"""Orders, accounts and risk, whichever broker is behind them."""
