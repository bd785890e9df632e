"""Who joins a new run of the engine, and with what."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ...engine.log import StopRecord
from ...engine.units import MICRO
from ...engine.variant import Opening
from ...storage.database import Account, ForwardLog
from ..studies.specs import SHADOWS, Spec, StoredSpecs, is_live
from ..studies.watchdog import fatal_place
from .session import Joining


@dataclass(frozen=True, slots=True)
class Entrant:
    variant: str
    not_before_ms: int
    joining: Joining


def _running(specs: StoredSpecs) -> list[str]:
    return [variant for variant, trial in specs.trials.items() if trial.status == "forward"]


def find_unfit(specs: StoredSpecs, trace: Path, now_ms: int) -> list[StopRecord]:
    """Variants whose code took the last process down with it, and would do so again."""
    running = [specs[variant] for variant in _running(specs)]
    place = fatal_place(trace, {file for spec in running for file in spec.code.sources})
    if place is None:
        return []
    file, line = place
    reason = "it crashed or froze the engine's process"
    return [
        StopRecord(variant=spec.id, time_ms=now_ms, reason=reason, place=f"{file}:{line}")
        for spec in running
        if file in spec.code.sources
    ]


def find_entrants(specs: StoredSpecs, log: ForwardLog, unfit: Collection[str]) -> list[Entrant]:
    """Running variants, then their shadows, then whoever else still waits for a payout."""
    accounts, stopped = log.accounts(), {stop.variant for stop in log.stops()}
    running = [variant for variant in _running(specs) if variant not in unfit]
    shadows = [specs[variant].shadow(multiple).id for multiple in SHADOWS for variant in running]
    trading = dict.fromkeys(variant for variant in running + shadows if variant not in stopped)
    waiting = [it for it, account in accounts.items() if account.unsettled and not is_live(it)]
    entrants: list[Entrant] = []
    for variant in trading | dict.fromkeys(waiting):
        account = accounts.get(variant, Account())
        registered_ms = specs.trials[variant.partition("@")[0]].forward_ms or 0
        joining = Joining(variant in trading, opening(specs[variant], account))
        entrants.append(Entrant(variant, 0 if account.unsettled else registered_ms, joining))
    return entrants


def opening(spec: Spec, account: Account) -> Opening:
    cash = round(spec.settings.bankroll_usd * MICRO) + account.settled_pnl
    return Opening(cash + sum(it.cash for it in account.unsettled), account.unsettled, account.state or b"")
