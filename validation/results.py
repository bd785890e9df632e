"""What every diagnostic returns."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """A diagnostic's figures, with a sentence that explains them.

    `null` is what the figures are tested against. Where the input cannot support a figure it is None and
    `reason` says why.
    """

    null: ClassVar[str]
    summary: str
    reason: str | None = None

    @classmethod
    def unavailable(cls, reason: str) -> Self:
        return cls(summary=f"Not computed: {reason}.", reason=reason)

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __str__(self) -> str:
        return self.summary


def percent(share: float) -> str:
    """A share in words that never round a doubt away to 0% or 100%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}".replace(".0%", "%")
