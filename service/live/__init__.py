"""Real trading, behind the gate."""
