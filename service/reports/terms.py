"""The venue's terms over a study's life. The ledger keeps them too, since old recordings may be deleted."""

from dataclasses import replace

import msgspec

from ...storage.database import Ledger
from ...validation.gate import Rules, Standing
from .provenance import Provenance

_UNKNOWN = "recordings were deleted, so the terms of earlier windows are unknown"


def whole_terms(ledger: Ledger, variant: str, provenance: Provenance) -> list[Rules]:
    """They are kept under the study's oldest variant, so that they outlast a new name."""
    key, held = f"terms {variant}", provenance.terms
    stored = msgspec.json.decode(ledger.fact(key) or "[]", type=list[Rules])
    earlier = [rules for rules in stored if not held or rules.window < held[0].window]
    if earlier and held and replace(earlier[-1], window=held[0].window) == held[0]:
        held = held[1:]
    if (terms := earlier + held) != stored:
        ledger.set_fact(key, msgspec.json.encode(terms).decode())
    return terms


def without_unknown_past(standing: Standing, provenance: Provenance, first_window: int) -> Standing:
    """Evidence from before the first known terms may have been earned on easier ones."""
    if not provenance.terms or not provenance.traits["deleted"]:
        return standing
    known_from = provenance.terms[0].window
    if known_from <= max(first_window, standing.restart_window or 0):
        return standing
    return replace(standing, restart_window=known_from, restart_reason=_UNKNOWN)
