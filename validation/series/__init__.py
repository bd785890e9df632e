"""Diagnostics of one variant's results over time."""
