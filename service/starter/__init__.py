"""`papergate init`: a config and a strategy to start from."""
