"""Diagnostics of choosing the best among many variants."""
