"""All that makes a variant what it is, in a form that can be hashed, stored and sent to a worker."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, Final, Self

from ...engine.variant import FILL_MODEL, Settings, Variant
from ...storage.database import Ledger
from .code import Code

SHADOWS: Final = (2, 0, 4)  # multiples of a variant's latency
_LEAST_STRESS_MS: Final = 100  # twice no latency would be no stress at all


@dataclass(frozen=True, slots=True)
class Spec:
    id: str
    code: Code
    params: Mapping[str, Any]
    seed: int
    settings: Settings

    def variant(self) -> Variant:
        return Variant(self.id, self.code.load(), self.params, self.seed, self.settings)

    def shadow(self, multiple: int) -> Self:
        """The same decisions at another latency. It is no trial, and cannot earn GO."""
        latency_ms = shadow_latency_ms(self.settings.latency_ms, multiple)
        return replace(
            self, id=f"{self.id}@{multiple}x", settings=replace(self.settings, latency_ms=latency_ms)
        )


def shadow_latency_ms(latency_ms: int, multiple: int) -> int:
    return multiple * max(latency_ms, _LEAST_STRESS_MS)


def shadow_multiple(variant: str) -> int | None:
    """None if this is no latency shadow."""
    suffix = variant.partition("@")[2]
    return int(suffix[:-1]) if suffix.endswith("x") else None


def is_live(variant: str) -> bool:
    """Real trading and its paper twin are logged by a process of their own."""
    return variant.endswith(("@live", "@twin"))


def identify(code: Code, params: Mapping[str, Any], seed: int, settings: Settings, criteria: object) -> str:
    content = json.dumps([code.digest, params, seed, asdict(settings), criteria, FILL_MODEL], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


class StoredSpecs:
    """Rebuilds any variant of the ledger, or a shadow of one, whatever its files say today."""

    def __init__(self, ledger: Ledger) -> None:
        self.trials = {trial.id: trial for trial in ledger.variants()}

        @cache
        def terms(number: int) -> tuple[Code, int, Settings]:
            stored = ledger.registration(number)
            settings = dict(stored.settings)
            return (
                Code.from_reference(stored.strategy, stored.sources),
                settings.pop("seed"),
                Settings(**settings),
            )

        self._terms = terms

    def __getitem__(self, variant: str) -> Spec:
        trial = self.trials[variant.partition("@")[0]]
        code, seed, settings = self._terms(trial.registration)
        spec = Spec(trial.id, code, trial.params, seed, settings)
        multiple = shadow_multiple(variant)
        return replace(spec, id=variant) if multiple is None else spec.shadow(multiple)
