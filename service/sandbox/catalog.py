"""The markets that the sandbox lists: a source's windows, with ids and with the faults of a whole window."""

import re
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from random import Random
from typing import Final

from ...engine.notes import Rules
from ...engine.units import MICRO
from ..clock import Clock
from .faults import Fault, Faults
from .source import Source, Summary

OUTCOMES: Final = ("Up", "Down")
LISTED_AHEAD_MS: Final = (23 * 60 + 50) * 60_000


@dataclass(frozen=True, slots=True)
class Listing:
    rules: Rules
    version: str
    condition_id: str
    tokens: tuple[str, str]  # Up, Down
    listed_ms: int
    fee_changed_ms: int  # until then the market shows a higher rate
    payout: tuple[int, int] | None
    resolved_ms: int
    closed_on_gamma_ms: int
    strike: int | None
    final: int | None
    strike_missing: bool

    @property
    def start_s(self) -> int:
        return self.rules.start_s

    def fee_rate(self, now_ms: int) -> float:
        return self.rules.fee.rate if now_ms >= self.fee_changed_ms else round(self.rules.fee.rate + 0.02, 6)

    def resolved(self, now_ms: int) -> bool:
        return self.payout is not None and now_ms >= self.resolved_ms


def token_ids(condition_id: str, version: str) -> tuple[str, str]:
    """An id ends in its window and outcome, so that a restarted sandbox knows it without being told."""
    stem = int(condition_id[:-2], 16)
    if version == "v1":
        stem = int(sha256(condition_id.encode()).hexdigest()[:54], 16) << 32 | stem & 0xFFFFFFFF
    return str(stem << 8), str(stem << 8 | 1)


class Catalog:
    def __init__(self, source: Source, clock: Clock, faults: Faults) -> None:
        self.source, self.clock, self.faults = source, clock, faults
        self.listing = lru_cache(maxsize=1024)(self._listing)  # listed yet or not

    def listed(self, start_s: int | None) -> Listing | None:
        now_ms = self.clock.now_ms()
        if not start_s or start_s % self.source.series.duration_s or not 10**9 < start_s < 2**32:
            return None
        listing = self.listing(start_s) if start_s * 1000 - LISTED_AHEAD_MS <= now_ms else None
        return listing if listing and listing.listed_ms <= now_ms else None

    def by_slug(self, slug: str) -> Listing | None:
        return self.listed(self.source.series.window_of(slug))

    def by_condition(self, condition_id: str) -> Listing | None:
        if not re.fullmatch("0x[0-9a-f]{64}", condition_id):
            return None
        listing = self.listed(int(condition_id[-10:-2], 16))
        return listing if listing and listing.condition_id == condition_id else None

    def by_token(self, token: str) -> Listing | None:
        listing = self.listed(int(token) >> 8 & 0xFFFFFFFF) if re.fullmatch("[0-9]{1,78}", token) else None
        return listing if listing and token in listing.tokens else None

    def _listing(self, start_s: int) -> Listing | None:
        summary = self.source.summary(start_s)
        return summary and self._with_faults(summary)

    def _with_faults(self, summary: Summary) -> Listing:
        rules, start_ms = summary.rules, summary.rules.start_s * 1000

        def strike(fault: Fault) -> Random | None:
            return self.faults.strike(fault, start_ms, window=rules.start_s)

        version = "v2" if strike(Fault.V2_IDS) else "v1"
        # The SDK tells a v2 id by 64 zero bits in this place.
        condition_id = f"0x01{sha256(rules.slug.encode()).hexdigest()[:36]}{rules.start_s:024x}00"
        payout, resolved_ms = summary.payout, max(summary.resolved_ms, rules.end_s * 1000)
        if dice := strike(Fault.FRACTIONAL_PAYOUT):
            up = dice.choice([500_000, 250_000, 731_000])
            payout = up, MICRO - up
        if dice := strike(Fault.LATE_PAYOUT):
            resolved_ms += dice.randint(600_000, 3 * 3_600_000)
        late, changed, missing = map(strike, (Fault.LATE_LISTING, Fault.FEE_CHANGE, Fault.MISSING_STRIKE))
        return Listing(
            rules,
            version,
            condition_id,
            token_ids(condition_id, version),
            listed_ms=start_ms + (late.randint(-20_000, 100_000) if late else -LISTED_AHEAD_MS),
            fee_changed_ms=start_ms - changed.randint(5_000, 30_000) if changed else 0,
            payout=payout,
            resolved_ms=resolved_ms,
            closed_on_gamma_ms=resolved_ms + self.faults.dice("gamma", start_ms).randint(60_000, 180_000),
            strike=None if missing else summary.strike,
            final=summary.final,
            strike_missing=missing is not None,
        )
