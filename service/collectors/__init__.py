"""Recording the venue: discovery, market sockets, reference prices and payouts."""
