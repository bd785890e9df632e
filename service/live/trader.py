"""Runs live trading: lets the engine decide only while all is well, and otherwise pauses or halts."""

import asyncio
import logging
import math
import threading
from contextlib import suppress
from typing import Final

from ...engine.errors import UserError
from ...storage.database import DatabaseUnavailable, Dispatches, Verdicts
from .. import alerts
from ..clock import Clock
from ..reports.wording import as_sentence
from ..workspace import Workspace
from .audit import ANCHOR, Auditor
from .blotter import Blotter, Ending
from .books import Books
from .broker import LiveBroker
from .client import Client, VenueError
from .gap import RESUMED, falls_short
from .halts import lift_halt, read_halt, write_halt
from .lock import Permit, lapse

WALLET: Final = "live wallet"
BEHIND_MS: Final = 2_000  # of real time: no decisions on an older market
BLIND_MS: Final = 5_000  # and from here on, no resting orders either
LONG_PAUSE_MS: Final = 600_000
UNJUDGED_WINDOWS: Final = 3
LEAVING_S: Final = 15  # to see the cancels through, when told to stop
WINDING_DOWN_S: Final = 1_200  # for payouts and redemptions, after a halt

logger = logging.getLogger("papergate.live")


class _Done(Exception):
    """Ends every task of the trader."""


class LiveTrader:
    def __init__(self, space: Workspace, permit: Permit, client: Client, clock: Clock) -> None:
        self._space, self._permit, self._client, self._clock = space, permit, client, clock
        self._blotter = Blotter(Dispatches(space.db).watched())
        self._halted: str | None = None
        self._leaving = False
        self._pause: str | None = "starting"
        self._tell_at_ms = clock.now_ms() + LONG_PAUSE_MS * clock.speed
        self._judged_ms = 0
        self._alerts: list[asyncio.Future[bool]] = []

    async def check_wallet(self) -> None:
        ledger, wallet = self._space.ledger, self._client.wallet
        earlier = ledger.fact(WALLET)
        if earlier not in (None, wallet) and self._is_open():
            raise UserError(f"wallet {earlier} has open orders or winnings. Use its keys once more.")
        if not self._client.can_redeem:
            raise UserError(
                "this wallet redeems its winnings through Polymarket's relayer. Set PAPERGATE_RELAYER_KEY "
                "and PAPERGATE_RELAYER_ADDRESS."
            )
        try:
            cash = await self._client.cash()
        except VenueError as error:
            raise UserError(f"the wallet's balance cannot be read: {error}. Try again.") from None
        if not any(cash.allowances.values()):
            raise UserError(
                f"wallet {wallet} has not approved trading, and papergate never sends an approval. "
                "Enable trading on Polymarket first."
            )
        if earlier != wallet:
            ledger.set_fact(ANCHOR, "")
            ledger.set_fact(WALLET, wallet)

    def resume(self) -> None:
        """The user has looked: take the wallet as it stands, and give up what the venue never explained."""
        if not lift_halt(self._space.home, self._permit.lifts):
            return
        now_ms = self._clock.now_ms()
        for order in self._blotter.orders.values():
            if order.stuck and not order.is_final(now_ms):
                self._blotter.update(order, written_off=True, ending=order.ending or Ending("missed", "lost"))
        self._space.ledger.set_fact(ANCHOR, "")
        self._space.ledger.set_fact(RESUMED, str(self._space.series.window_at(now_ms)))

    async def run(self, stop: threading.Event) -> str | None:
        """Until stopped, or until a halt has been wound down. Gives the reason for that."""
        self._books = Books(self._space, self._permit, self._blotter, self._clock)
        try:
            async with asyncio.TaskGroup() as tasks:
                parts = self._client, self._blotter
                self._broker = LiveBroker(*parts, self._clock, tasks, self._store, self._halt)
                reconciler = self._broker.reconciler
                self._auditor = Auditor(self._space, *parts, reconciler, self._clock, self._store, self._halt)
                for work in (
                    self._follow(),
                    self._judge(),
                    self._auditor.keep_looking(),
                    self._auditor.keep_redeeming(),
                ):
                    tasks.create_task(work)
                await self._tend(stop)
                raise _Done
        except* _Done:
            pass
        except* Exception as errors:
            error = errors.exceptions[0]
            if not isinstance(error, UserError | OSError):
                logger.error("Live trading failed.", exc_info=error)
            self._halt(f"papergate itself failed: {str(error).rstrip('.') or type(error).__name__}")
        if self._halted or not self._all_closed():
            with suppress(VenueError):  # the heartbeat's end does the same
                await self._client.cancel_all()
        await asyncio.gather(*self._alerts)
        with suppress(DatabaseUnavailable):
            self._books.close()
        return self._halted

    def _halt(self, reason: str) -> None:
        if self._halted is None:
            self._halted = reason
            try:
                write_halt(self._space.home, reason)
            except OSError as error:
                logger.error("The halt could not be stored: %s", error)
            self._alert("has halted", f"{as_sentence(reason)} Its orders are being cancelled.")

    def _alert(self, news: str, body: str) -> None:
        title, loop = f"Live trading of {self._permit.study} {news}", asyncio.get_running_loop()
        self._alerts.append(loop.run_in_executor(None, alerts.send, self._space.home, title, body))

    def _store(self) -> bool:
        """Whether orders may be sent."""
        try:
            self._books.store()
        except DatabaseUnavailable as error:
            self._halt(f"orders cannot be stored: {str(error).rstrip('.')}")
        if reason := self._books.objection or read_halt(self._space.home):
            self._halt(reason)
        return not (self._halted or self._leaving) and self._broker.is_guarded

    def _all_closed(self) -> bool:
        return all(order.is_closed for order in self._blotter.orders.values())

    def _is_open(self) -> bool:
        unredeemed = any(order.matches and not order.redeemed for order in self._blotter.orders.values())
        return unredeemed or not self._all_closed()

    async def _tend(self, stop: threading.Event) -> None:
        """Stores the log, and returns once it is time to end."""
        loop, tick_s = asyncio.get_running_loop(), max(1 / self._clock.speed, 0.1)
        while not (stop.is_set() or self._halted):
            self._store()
            await asyncio.sleep(tick_s)
        self._leaving = True
        self._broker.stop_beating()
        self._books.stop_deciding()
        self._broker.withdraw_all()
        if self._halted:
            with suppress(VenueError):
                await self._client.cancel_all()
            logger.info("Waiting for open positions to settle and be redeemed. Ctrl-C leaves now.")
            until_s = loop.time() + max(WINDING_DOWN_S / self._clock.speed, LEAVING_S)
            while not stop.is_set() and loop.time() < until_s:
                self._store()
                if not (self._is_open() or self._books.awaits_payouts()):
                    break
                await asyncio.sleep(2 * tick_s)
        for _ in range(round(LEAVING_S / tick_s)):
            if self._all_closed():
                break
            await asyncio.sleep(tick_s)

    async def _follow(self) -> None:
        books, poll_s = self._books, self._space.config.feeds.flush_ms / 10_000
        while True:
            books.hear()
            if books.session is None:
                self._note_pause("earlier orders are being reconciled with the venue")
                self._broker.withdraw_all()
                self._store()
                if self._blotter.is_final(self._clock.now_ms()) and not books.has_unstored:
                    books.open(self._broker)
                await self._clock.sleep(0 if books.session else 1)
                continue
            waiting, behind_ms = books.look_ahead()
            self._note_pause(self._reason_to_pause(behind_ms))
            (books.session.engine.pause if self._pause else books.session.engine.resume)()
            if self._pause and not (BEHIND_MS < behind_ms < BLIND_MS):
                self._broker.withdraw_all()
            await asyncio.sleep(0 if waiting and books.session.step() else poll_s)

    def _reason_to_pause(self, behind_ms: int) -> str | None:
        unjudged_ms = UNJUDGED_WINDOWS * self._space.series.duration_s * 1000 * self._clock.speed
        if self._halted or self._leaving:
            return "it is ending"
        if behind_ms > BEHIND_MS:
            return "the recording is behind"
        if not self._broker.is_guarded:
            return "the venue has not answered a heartbeat"
        if not self._auditor.agrees:
            return "the wallet is being compared with the log"
        return "the gate is being asked" if self._clock.now_ms() - self._judged_ms > unjudged_ms else None

    def _note_pause(self, reason: str | None) -> None:
        if reason != self._pause and not self._leaving:
            logger.info(f"No new orders: {reason}." if reason else "Trading.")
        self._pause, now_ms = reason, self._clock.now_ms()
        if not reason or self._halted:
            self._tell_at_ms = now_ms + LONG_PAUSE_MS * self._clock.speed
        elif now_ms > self._tell_at_ms:
            self._tell_at_ms = math.inf
            self._alert("is paused", f"{as_sentence(reason)} It goes on by itself once that is over.")

    async def _judge(self) -> None:
        """Once a window, the gate and the gap. In between, whether a report has revoked the GO."""
        space, permit, judged = self._space, self._permit, 0
        while not self._halted:
            now_ms = self._clock.now_ms()
            window, standing = space.series.window_at(now_ms), Verdicts(space.db).standing(permit.study)
            if window != judged or permit.variant not in {go.variant for go in standing}:
                if info := space.recordings.info(window):
                    with suppress(VenueError):
                        await self._client.warm(info.rules)
                if reason := await asyncio.to_thread(self._objection, now_ms):
                    self._halt(reason)
                judged, self._judged_ms = window, now_ms
            await self._clock.sleep(10)

    def _objection(self, now_ms: int) -> str | None:
        return lapse(self._space, self._permit) or falls_short(self._space.db, self._permit.variant, now_ms)
