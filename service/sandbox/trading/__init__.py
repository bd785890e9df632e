"""What the sandbox does for an account: orders, trades, balances and redemption."""
