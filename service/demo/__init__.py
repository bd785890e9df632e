"""`papergate demo`: the real service beside a synthetic venue."""
