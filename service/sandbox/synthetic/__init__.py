"""A seeded market whose true edge is known."""

from .market import PLANTED_EDGE, REAL_DENSITY, SyntheticMarket

__all__ = ["PLANTED_EDGE", "REAL_DENSITY", "SyntheticMarket"]
