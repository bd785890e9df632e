"""What reports read: each variant's result in each window, from the forward log or from a replay."""

from .execution import SUMS
from .forward import ForwardResults
from .reading import Day, Matrix, Results
from .replay import ReplayResults, ReplayShard

__all__ = ["SUMS", "Day", "ForwardResults", "Matrix", "ReplayResults", "ReplayShard", "Results"]
