"""Holds the log against the venue's balances and open orders, and redeems winnings."""

import asyncio
import logging
from collections.abc import Callable
from typing import Final

from ...engine.log import PositionRecord
from ...engine.notes import Rules
from ...engine.units import MICRO
from ...storage.database import ForwardLog
from ..clock import Clock
from ..workspace import Workspace
from .blotter import LIVE, Blotter, Order
from .client import Client, VenueError
from .reconcile import Reconciler

ANCHOR: Final = "live anchor"  # the wallet's worth, less all that live trading has made; "" until it is read
EVERY_S: Final = 30
AGAIN_S: Final = 5
STRIKES: Final = 3  # disagreements in a row; the venue's balances lag its trades
UNCHECKED_MS: Final = 120_000
WATCHED_MS: Final = 3_600_000  # past the end of a window, for a failed trade that comes back
_LAG_MS: Final = 10_000
_CASH_DUST: Final = 10_000
_ROUNDING: Final = 1_000  # the venue may round a sweep's fee otherwise, which must not add up to a halt
_SHARE_DUST: Final = 1_000
_UNREDEEMED_MS: Final = 7_200_000
_UNSETTLED_MS: Final = 4 * 3_600_000

Shares = tuple[int, int]

logger = logging.getLogger("papergate.live")


class Auditor:
    def __init__(
        self,
        space: Workspace,
        client: Client,
        blotter: Blotter,
        reconciler: Reconciler,
        clock: Clock,
        store: Callable[[], object],
        halt: Callable[[str], None],
    ) -> None:
        self._space, self._client, self._blotter, self._reconciler = space, client, blotter, reconciler
        self._clock, self._store, self._halt = clock, store, halt
        self._strikes = self._agreed_ms = 0
        self._to_redeem: dict[int, Rules] = {}

    @property
    def agrees(self) -> bool:
        return self._strikes < 2 and self._clock.now_ms() - self._agreed_ms < UNCHECKED_MS * self._clock.speed

    async def keep_looking(self) -> None:
        while True:
            try:
                await self._look()
            except VenueError as error:
                logger.warning("The venue's balances could not be read: %s", error)
            hurried = self._strikes or not self.agrees
            await asyncio.sleep(max((AGAIN_S if hurried else EVERY_S) / self._clock.speed, 1))

    async def keep_redeeming(self) -> None:
        """Repeating a redemption is harmless, and only the balances say whether it took effect."""
        while True:
            for rules in list(self._to_redeem.values()):
                try:
                    await self._client.redeem(rules)
                except VenueError as error:
                    logger.info("%s is not redeemed yet: %s", rules.slug, error)
                    if self._clock.now_ms() - rules.end_s * 1000 > _UNREDEEMED_MS:
                        self._halt(f"the winnings of {rules.slug} cannot be redeemed ({error})")
                self._to_redeem.pop(rules.start_s, None)
            await self._clock.sleep(2 * EVERY_S)

    async def _look(self) -> None:
        """The balances are read first, so every trade that they hold is among those read after."""
        began_ms, orders = self._clock.now_ms(), list(self._blotter.orders.values())
        ended = {order.id for order in orders if order.ending}
        windows = {it.rules.start_s: it.rules for it in orders if it.matches and not it.redeemed}
        cash = (await self._client.cash()).balance
        shares = {window: await self._client.shares(rules) for window, rules in windows.items()}
        resting = {order.id for order in await self._client.open_orders()}
        await self._reconciler.read_trades([it for it in self._blotter.orders.values() if _may_change(it)])
        self._store()
        if strays := resting & ended | resting - self._blotter.by_id.keys():
            problem = f"the venue holds an open order that papergate does not ({min(strays)})"
        else:
            problem = self._compare(cash, shares, began_ms)
        self._strikes = self._strikes + 1 if problem else 0
        if problem and self._strikes >= STRIKES:
            self._halt(problem)
        self._forget_old(began_ms)

    def _compare(self, worth: int, shares: dict[int, Shares], began_ms: int) -> str:
        accounts, slack = ForwardLog(self._space.db).accounts(LIVE).values(), 0
        unsettled = {position.window: position for it in accounts for position in it.unsettled}
        made = sum(it.settled_pnl for it in accounts) + sum(it.cash for it in unsettled.values())
        anchor, problem = self._space.ledger.fact(ANCHOR), ""
        for window in {key[1] for key in self._blotter.orders}:
            orders = self._blotter.of_window(window)
            doubt = sum(_doubtful_shares(order, began_ms) for order in orders)
            slack += doubt * 11 // 10  # a share costs less than a dollar, and its fee less than a tenth
            if window in shares and window in unsettled:
                gone = self._maybe_redeemed(orders[0].rules, unsettled[window], shares[window])
                slack += gone
                problem = problem or _other_shares(
                    orders[0].rules, unsettled[window], shares[window], doubt + gone
                )
            elif window in shares:
                worth += self._winnings(orders, shares[window], settled=not doubt)
        if not anchor:
            if not (slack or unsettled or shares) and self._blotter.is_final(began_ms):
                self._space.ledger.set_fact(ANCHOR, str(worth - made))
                self._agreed_ms = began_ms
            return ""
        expected = int(anchor) + made
        if not problem and abs(worth - expected) > slack + _CASH_DUST:
            problem = (
                f"the wallet holds ${worth / MICRO:,.2f} with its winnings, but the log comes to "
                f"${expected / MICRO:,.2f}"
            )
        if not problem:
            self._agreed_ms = began_ms
            if not slack and 0 < abs(worth - expected) <= _ROUNDING:
                self._space.ledger.set_fact(ANCHOR, str(worth - made))
        return problem

    def _maybe_redeemed(self, rules: Rules, position: PositionRecord, shares: Shares) -> int:
        """The website can redeem a window before its payout reaches the recording."""
        just_ended = 0 < self._clock.now_ms() - rules.end_s * 1000 < _UNSETTLED_MS
        gone = [ours for ours, theirs in zip((position.up, position.down), shares, strict=True) if not theirs]
        return max(gone, default=0) if just_ended else 0

    def _winnings(self, orders: list[Order], shares: Shares, *, settled: bool) -> int:
        """What a settled window's shares are still to bring in."""
        rules = orders[0].rules
        info = self._space.recordings.info(rules.start_s)
        if not (info and info.payout):
            return 0
        winnings = (shares[0] * info.payout.up + shares[1] * info.payout.down) // MICRO
        if winnings >= _SHARE_DUST:
            self._to_redeem[rules.start_s] = rules
        elif settled:
            self._to_redeem.pop(rules.start_s, None)  # listed again by a look that began before it was done
            for order in orders:
                self._blotter.update(order, redeemed=True)
        return winnings

    def _forget_old(self, now_ms: int) -> None:
        for window in {key[1] for key in self._blotter.orders}:
            orders = self._blotter.of_window(window)
            done = all(it.is_final(now_ms) and (it.redeemed or not it.matches) for it in orders)
            if done and now_ms - orders[0].rules.end_s * 1000 > WATCHED_MS:
                for order in orders:
                    self._blotter.forget(order)


def _may_change(order: Order) -> bool:
    given_up = order.ending is not None and order.ending.reason == "lost"
    return given_up or not order.is_closed or any(it.state != "confirmed" for it in order.matches.values())


def _doubtful_shares(order: Order, began_ms: int) -> int:
    """Those that the balances may or may not show yet."""
    if order.converts and not order.ending:
        return order.request.amount
    return sum(
        match.shares
        for match in order.matches.values()
        if (match.state == "matched" and order.is_pending) or match.changed_ms > began_ms - _LAG_MS
    )


def _other_shares(rules: Rules, position: PositionRecord, shares: Shares, slack: int) -> str:
    for name, ours, theirs in zip(("Up", "Down"), (position.up, position.down), shares, strict=True):
        if abs(ours - theirs) > slack + _SHARE_DUST:
            return (
                f"the wallet holds {theirs / MICRO:,.2f} {name} shares of {rules.slug}, but the log holds "
                f"{ours / MICRO:,.2f}"
            )
    return ""
