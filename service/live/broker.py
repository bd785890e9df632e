"""The live broker: each order is signed, stored and then sent, once."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import Final

import msgspec
from polymarket.models.clob.user_events import UserTradePayload

from ...engine.broker import Answer, Broker, Cancel, Request
from ...engine.events import Row
from ...engine.market.book import Book
from ...engine.simulation.broker import SimulatedBroker
from ..clock import Clock
from . import news
from .blotter import LIVE, Blotter, Ending, Order
from .client import Client, VenueError
from .reconcile import Reconciler

HEARTBEAT_S: Final = 4  # the venue cancels everything after 10 s without one
UNGUARDED_MS: Final = 9_000
LATE_MS: Final = 2_000  # of real time; an older decision is not acted on
_HALTING: Final = {
    "credentials": "the venue no longer accepts the API credentials",
    "blocked": "the venue does not let this account or region trade",
    "invalid": "the venue calls our orders invalid, so its rules may have changed",
}

logger = logging.getLogger("papergate.live")


class LiveBroker(Broker):
    """Its answers gather in the blotter. `store` makes that durable, and says whether orders may go out."""

    def __init__(
        self,
        client: Client,
        blotter: Blotter,
        clock: Clock,
        tasks: asyncio.TaskGroup,
        store: Callable[[], bool],
        halt: Callable[[str], None],
    ) -> None:
        self._client, self._blotter, self._clock, self._tasks = client, blotter, clock, tasks
        self._store, self._halt = store, halt
        self.reconciler = Reconciler(client, blotter, clock, halt)
        self._beat_ms = 0
        self._barred: tuple[int, str] = 0, ""  # until when, and why
        self._beating = tasks.create_task(self._beat())
        for work in (self._listen(), self.reconciler.run()):
            tasks.create_task(work)

    @property
    def is_guarded(self) -> bool:
        """The venue would cancel our orders if this process died."""
        return self._clock.now_ms() - self._beat_ms < UNGUARDED_MS * self._clock.speed

    def submit(self, request: Request, book: Book) -> Sequence[Answer]:
        if request.key in self._blotter.orders:
            raise RuntimeError(f"order {request.key} was submitted twice")
        order = Order(request, msgspec.structs.replace(book.rules, market_json=""))
        self._blotter.add(order)
        self.reconciler.in_flight.add(request.key)
        self._tasks.create_task(self._dispatch(order, self._clock.now_ms()))
        return ()

    def cancel(self, cancel: Cancel, book: Book) -> Sequence[Answer]:
        if order := self._blotter.orders.get(cancel.key):
            self._withdraw(order, "cancelled")
        return ()

    def on_second(self, book: Book, now_ms: int) -> Sequence[Answer]:
        """The venue's shortest expiry can be later than the one asked for."""
        for order in self._blotter.of_window(book.rules.start_s):
            if order.request.expires_ms is not None and order.request.expires_ms <= now_ms:
                self._withdraw(order, "expired")
        return ()

    def stop_beating(self) -> None:
        """The venue then cancels whatever our own cancels fail to."""
        self._beating.cancel()

    def withdraw_all(self) -> None:
        for order in self._blotter.orders.values():
            self._withdraw(order, "cancelled")

    def _withdraw(self, order: Order, why: str) -> None:
        """The reconciler repeats the cancel until the order has ended."""
        if not (order.unwanted or order.ending or order.takes):
            self._blotter.update(order, unwanted=why)
            if order.request.key not in self.reconciler.in_flight:
                self._tasks.create_task(self.reconciler.cancel([order]))

    async def _dispatch(self, order: Order, asked_ms: int) -> None:
        if order.converts:
            async with self._client.chain:  # waiting for it can make the order late
                await self._convert(order, asked_ms)
        else:
            await self._send(order, asked_ms)
        self.reconciler.in_flight.discard(order.request.key)
        if order.unwanted and not order.ending:
            await self.reconciler.cancel([order])

    def _clear(self, order: Order, asked_ms: int, order_id: str) -> bool:
        """Store the order as sent, unless something speaks against sending it now."""
        self._blotter.update(order, id=order_id, posted_ms=self._clock.now_ms())
        permitted, now_ms = self._store(), self._clock.now_ms()
        barred_ms, why = self._barred
        if not permitted:
            objection = "halted"
        elif now_ms - asked_ms > LATE_MS * self._clock.speed:
            objection = "late"
        elif now_ms < barred_ms and not (why == "post_only_mode" and order.request.post_only):
            objection = why
        else:
            return True
        self._blotter.update(order, ending=Ending("refused", objection))
        return False

    async def _send(self, order: Order, asked_ms: int) -> None:
        try:
            order_id, signed = await self._client.sign(order.request, order.rules)
        except VenueError as error:
            logger.warning("An order could not be signed: %s", error)
            self._blotter.update(order, ending=Ending("refused", "unsigned"))
            return
        if not self._clear(order, asked_ms, order_id):
            return
        posted_ms = self._clock.now_ms()
        try:
            reply = await self._client.post(signed)
        except VenueError as error:
            self._note_failure(order, error)
            held = order.ending is not None and order.ending.reason == "price"
            if not held:
                return
        else:
            if reply.order_id != order_id:
                self._blotter.update(order, id=reply.order_id)
                self._halt("the venue names orders in a new way, so one without a reply could not be traced")
            news.note_reply(self._blotter, order, reply)
            held = reply.status == "matched"
        on_the_way_ms = self._clock.now_ms() - posted_ms - held * order.rules.taker_delay_ms
        self._blotter.update(order, latency_ms=posted_ms - asked_ms + max(on_the_way_ms, 0) // 2)

    def _note_failure(self, order: Order, error: VenueError) -> None:
        ending = news.refusal(error)
        if ending is None:
            logger.warning("Order %s has no clear reply (%s). Asking the venue about it.", order.id, error)
            self._blotter.update(order, unknown=True)
            return
        self._blotter.update(order, ending=order.ending or ending)
        if ending.status == "refused" and ending.reason != "post_only":
            logger.warning("The venue refused an order: %s", error)
        if error.restriction or error.status == 429:
            self._barred = self._clock.now_ms() + round(1000 * min(error.wait_s or 1, 300)), ending.reason
        if ending.reason in _HALTING:
            self._halt(f"{_HALTING[ending.reason]} ({error})")
        elif ending.reason == "balance" and order.request.action == "buy":  # shares may just not be mined yet
            self._halt("the wallet lacks cash or an approval. Fund it, or approve trading on Polymarket")

    async def _convert(self, order: Order, asked_ms: int) -> None:
        if not self._clear(order, asked_ms, ""):
            return
        try:
            done = await self._client.convert(order.request, order.rules)
        except VenueError as error:
            logger.warning(
                "A %s has no clear result (%s). Watching the balances.", order.request.action, error
            )
            self._blotter.update(order, unknown=True)
            return
        self._blotter.note_conversion(order, done, self._clock.now_ms())

    async def _beat(self) -> None:
        while True:
            began_ms = self._clock.now_ms()
            try:
                async with asyncio.timeout(HEARTBEAT_S):
                    await self._client.beat()
                self._beat_ms = began_ms
            except (VenueError, TimeoutError) as error:
                logger.warning("A heartbeat failed: %s", str(error) or "no reply in time")
            await self._clock.sleep(max(HEARTBEAT_S - (self._clock.now_ms() - began_ms) / 1000, 1))

    async def _listen(self) -> None:
        while True:
            try:
                async for event in self._client.events():
                    if isinstance(event, UserTradePayload):
                        news.note_trade(self._blotter, event, self._clock.now_ms())
                    else:
                        news.note_state(self._blotter, event)
            except VenueError as error:
                logger.warning("The user socket is down (%s). Orders are followed by asking.", error)
            await self._clock.sleep(10)


class Pair(Broker):
    """One engine for both: the live variant's orders go to the venue, and its twin's to the simulator."""

    def __init__(self, live: Broker) -> None:
        self._live, self._paper = live, SimulatedBroker()

    def submit(self, request: Request, book: Book) -> Sequence[Answer]:
        return (self._live if request.key[0].endswith(LIVE) else self._paper).submit(request, book)

    def cancel(self, cancel: Cancel, book: Book) -> Sequence[Answer]:
        return (self._live if cancel.key[0].endswith(LIVE) else self._paper).cancel(cancel, book)

    def on_row(self, book: Book, why: int, row: Row) -> Sequence[Answer]:
        return self._paper.on_row(book, why, row)

    def on_second(self, book: Book, now_ms: int) -> Sequence[Answer]:
        return [*self._live.on_second(book, now_ms), *self._paper.on_second(book, now_ms)]

    def on_payout(self, book: Book, up: int) -> None:
        self._paper.on_payout(book, up)

    def on_release(self, book: Book) -> None:
        self._paper.on_release(book)
