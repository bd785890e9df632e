"""The simulated broker: what a real order could have had."""
