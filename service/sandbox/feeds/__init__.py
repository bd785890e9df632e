"""What the sandbox tells anyone who asks: markets, books, trades and reference prices."""
