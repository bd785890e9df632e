"""What goes into the gate and what comes out: plain values that can be stored as JSON."""

import math
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["GO", "NOT_YET", "NO_GO"]
Source = Literal["forward", "sandbox", "replay", "imported", "holdout"]
"""Where results came from. `sandbox` is forward too, but on the local venue, and unlocks only that."""

Variant = str | int


@dataclass(frozen=True, slots=True)
class Check:
    """One condition of the gate.

    `passed` is None when the check does not apply or cannot be computed yet; `meaning` then says why.
    `blocking` marks the checks that stand between the study and a GO now, and `waived` one that passes
    although its figure misses the threshold. The figures of `evidence` and `stability` are powers of ten.
    """

    name: str
    passed: bool | None
    figure: float | None
    threshold: float | None
    meaning: str
    blocking: bool
    waived: bool = False


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def measured(name: str, passed: object, figure: float, threshold: float, meaning: str) -> Check:
    return Check(name, bool(passed), _finite(figure), _finite(threshold), meaning, blocking=not passed)


def pending(name: str, threshold: float | None, reason: str) -> Check:
    """A check that GO needs and that cannot be computed yet."""
    return Check(name, None, None, threshold, reason, blocking=True)


def inapplicable(name: str, reason: str) -> Check:
    return Check(name, None, None, None, reason, blocking=False)


@dataclass(frozen=True, slots=True)
class Go:
    """A GO in force, with the change detector's settings, which are fixed when it is given.

    `restart_window` is where its evidence began, if that had been restarted.
    """

    variant: Variant
    source: Source
    since_window: int
    bet: float
    alarm_level: float
    restart_window: int | None = None


@dataclass(frozen=True, slots=True)
class Standing:
    """What the gate must remember between looks. Store it, and hand it back at the next one.

    After a revocation, a new GO needs evidence from `restart_window` on that would suffice by itself.
    """

    go: Go | None = None
    restart_window: int | None = None
    restart_reason: str | None = None


@dataclass(frozen=True, slots=True)
class Rules:
    """The venue's terms from `window` on. `fee` is any figure that rises with the cost of a trade."""

    window: int
    fee: float
    taker_delay_ms: float
    settlement: str
    price_source: str


@dataclass(frozen=True, slots=True)
class Judgement:
    """The gate's answer at one look.

    `variant` holds the GO, or else is nearest to one; None if no variant has traded.
    `progress` runs from 0 to 1, which only a GO reaches. `days_remaining` assumes that the variant keeps its
    pace, and is None when waiting is not known to help. `revoked` says why this look ended a GO.
    `recommend_paper` is set when results that cannot earn GO pass every other check.
    """

    verdict: Verdict
    variant: Variant | None
    headline: str
    progress: float
    days_remaining: float | None
    checks: tuple[Check, ...]
    standing: Standing
    revoked: str | None = None
    recommend_paper: bool = False

    @property
    def go(self) -> bool:
        return self.verdict == "GO"

    @property
    def unlocks(self) -> Literal["venue", "sandbox"] | None:
        """Where `variant` may trade live. A GO on a bare matrix, of unknown source, unlocks nothing."""
        if not self.go or self.standing.go is None or all(check.name != "source" for check in self.checks):
            return None
        return "venue" if self.standing.go.source == "forward" else "sandbox"

    def check(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]
