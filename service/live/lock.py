"""The lock on live trading. Nothing here reads a key or opens a connection."""

import math
from dataclasses import dataclass
from typing import Final, Literal

from ...engine.errors import UserError
from ...engine.units import MICRO
from ...engine.variant import Limits
from ...storage.database import ForwardLog
from ..collectors.settings import Endpoints
from ..config import MarketConfig
from ..locks import is_running
from ..reports.model import Decision
from ..studies.plan import find_plan
from ..workspace import Workspace
from .blotter import stake_of
from .halts import halt_stamp, read_halt

_VENUES: Final = {"venue": "the real venue", "sandbox": "a sandbox", None: "no venue"}
_SIZED_BY_ORDERS: Final = 10_000  # the newest paper orders, of which the largest bounds --size


@dataclass(frozen=True, slots=True)
class Permit:
    study: str
    variant: str
    sandbox: str | None  # its address; None is the real venue
    limits: Limits
    lifts: int | None = None  # the stamp of the halt that the user has asked to lift

    @property
    def venue(self) -> Literal["venue", "sandbox"]:
        return "sandbox" if self.sandbox else "venue"

    @property
    def endpoints(self) -> Endpoints:
        return Endpoints.sandbox(self.sandbox) if self.sandbox else Endpoints()

    def describe(self) -> str:
        size = "the venue's minimum (5 shares)"
        if self.limits.order_usd:
            size = f"${self.limits.order_usd:,.2f} or, if that is less, {size}"
        money = "play money on a sandbox" if self.sandbox else "REAL MONEY on Polymarket"
        return (
            f"Variant {self.variant} of {self.study} will trade {money}. An order is capped at {size}, "
            f"and the loss at ${self.limits.daily_loss_usd:,.2f} a day (UTC)."
        )


def sandbox_of(space: Workspace) -> str | None:
    """The sandbox that this home trades on; None for the real venue."""
    address = space.home.run / "sandbox.url"
    if space.is_demo and address.exists() and (url := address.read_text().strip()):
        return MarketConfig(sandbox=url).sandbox
    return space.config.market.sandbox


def _verdict(space: Workspace, study: str) -> Decision:
    from ..reports.forward import current_verdict  # slow to load, and `halt` must be quick

    return current_verdict(space.home, space.db, study, series=space.series, now_ms=space.now_ms())


def lapse(space: Workspace, permit: Permit) -> str | None:
    """Why the permit no longer holds; None while it does."""
    now = _verdict(space, permit.study)
    holds = (now.verdict, now.variant, now.venue) == ("GO", permit.variant, permit.venue)
    return None if holds else f"the GO has lapsed. {now.headline.rstrip('.')}"


def unlock(
    space: Workspace, study: str, *, daily_loss_usd: float | None, size_usd: float | None, resume: bool
) -> Permit:
    lifts = halt_stamp(space.home) if resume else None
    decision, sandbox = _verdict(space, study), sandbox_of(space)
    if decision.verdict != "GO" or decision.variant is None:
        raise UserError(
            f"{study} holds no GO: the gate says {decision.verdict}. {decision.headline} "
            f"`papergate gate {study}` shows what is missing."
        )
    if decision.variant not in {spec.id for spec in find_plan(space.home, space.config, study).specs}:
        raise UserError(
            f"{study} has changed since variant {decision.variant} earned its GO, and a GO belongs to that "
            "exact code and settings. Undo the edit, or paper-trade the new variants."
        )
    permit = Permit(study, decision.variant, sandbox, Limits(size_usd or 0.0, daily_loss_usd), lifts)
    if decision.venue != permit.venue:
        raise UserError(
            f"{study} earned its GO on {_VENUES[decision.venue]}, which does not unlock "
            f"{_VENUES[permit.venue]}. Paper-trade it there first, in a home of its own."
        )
    if (reason := read_halt(space.home)) and not resume:
        raise UserError(f"live trading is halted: {reason}. Once that is dealt with, add --resume.")
    if daily_loss_usd is None or not (math.isfinite(daily_loss_usd) and daily_loss_usd > 0):
        raise UserError("live trading needs a daily loss limit above zero. Add --daily-loss USD.")
    if size_usd is not None:
        _check_size(space, permit.variant, size_usd)
    if not is_running(space.home):
        raise UserError(
            f"nothing is recording into {space.home.root}, and live trading follows that recording. "
            "Start `papergate run` first."
        )
    return permit


def _check_size(space: Workspace, variant: str, size_usd: float) -> None:
    orders = ForwardLog(space.db).orders([variant], newest_first=True, limit=_SIZED_BY_ORDERS)
    largest_usd = max((stake_of(it) for it in orders if it.status != "refused"), default=0) / MICRO
    if not 0 < size_usd <= largest_usd:
        raise UserError(
            f"--size {size_usd:g}: the GO rests on paper orders of at most ${largest_usd:,.2f}. "
            "Give a size above zero and up to that."
        )
