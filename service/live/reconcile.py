"""Asks the venue about every order that is not final, since any reply or event may be lost."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Final

from ...engine.broker import OrderKey
from ..clock import Clock
from . import news
from .blotter import Blotter, Ending, Order
from .client import Client, VenueError

LOST_AFTER_MS: Final = 60_000  # an order that the venue has not heard of by then never arrived
UNMINED_AFTER_MS: Final = 240_000
STUCK_AFTER_MS: Final = 300_000
_ROUTINE_MS: Final = 5_000

logger = logging.getLogger("papergate.live")


class Reconciler:
    def __init__(self, client: Client, blotter: Blotter, clock: Clock, halt: Callable[[str], None]) -> None:
        self._client, self._blotter, self._clock, self._halt = client, blotter, clock, halt
        self.in_flight: set[OrderKey] = set()  # not answered yet, and no business of ours until then
        self._asked_ms: dict[OrderKey, int] = {}
        self._doubted_ms: dict[OrderKey, int] = {}
        self._cancelled: set[OrderKey] = set()

    async def run(self) -> None:
        while True:
            if due := self._due():
                try:
                    await self._ask(due)
                except VenueError as error:
                    logger.warning("The venue did not say what became of our orders: %s", error)
            await self._clock.sleep(1)

    async def cancel(self, orders: Sequence[Order]) -> None:
        """The reply is not taken for an ending: only the order's own state says how much it had matched."""
        with suppress(VenueError):
            await self._client.cancel([order.id for order in orders])
            self._cancelled.update(order.request.key for order in orders)

    async def read_trades(self, orders: Sequence[Order]) -> None:
        if orders:
            since_s = min(order.request.sent_ms for order in orders) // 1000 - 10
            for trade in await self._client.trades(since_s):
                news.note_trade(self._blotter, trade, self._clock.now_ms())

    def _due(self) -> list[Order]:
        """An order in doubt is asked about after a second, and then less and less often."""
        now_ms, orders = self._clock.now_ms(), self._blotter.orders
        unfinished = {
            key: it for key, it in orders.items() if key not in self.in_flight and not it.is_final(now_ms)
        }
        self._asked_ms = {key: self._asked_ms.get(key, now_ms) for key in unfinished}
        self._doubted_ms = {
            key: self._doubted_ms.get(key, now_ms) for key, it in unfinished.items() if _in_doubt(it)
        }
        self._cancelled &= unfinished.keys()
        due: list[Order] = []
        for key, order in unfinished.items():
            doubted_ms = now_ms - self._doubted_ms.get(key, now_ms)
            if doubted_ms > STUCK_AFTER_MS * self._clock.speed:
                self._blotter.update(order, stuck=True)
                self._halt(f"the venue has not said what became of order {key[2]} in {order.rules.slug}")
            hurried = key in self._doubted_ms and not order.is_closed
            if now_ms - self._asked_ms[key] >= (min(doubted_ms // 4, 10_000) if hurried else _ROUTINE_MS):
                self._asked_ms[key] = now_ms
                due.append(order)
        return due

    async def _ask(self, orders: list[Order]) -> None:
        blotter, missing = self._blotter, list[Order]()
        for order in orders:
            if not order.posted_ms:
                blotter.update(order, ending=Ending("refused", "never_sent"))
        if unwanted := [order for order in orders if order.unwanted and not order.ending]:
            await self.cancel(unwanted)
        for order in orders:
            if order.id and not order.is_closed:
                if state := await self._client.order(order.id):
                    news.note_state(blotter, state)
                # Said of an order that rests after the taker delay, but also of one that died in it.
                if not state or (order.unwanted and news.status_of(state) == "UNMATCHED"):
                    missing.append(order)
        await self.read_trades(orders)
        for order in missing:
            overdue = self._clock.now_ms() - order.posted_ms > LOST_AFTER_MS * self._clock.speed
            if overdue and not order.ending and order.request.key in self._cancelled:
                blotter.update(order, ending=Ending("cancelled") if order.rests else Ending("missed", "lost"))
            else:  # should it turn up after all, it must not stay
                blotter.update(order, unwanted=order.unwanted or "cancelled")
        for order in orders:
            if order.converts and not order.ending:
                await self._trace_conversion(order)

    async def _trace_conversion(self, order: Order) -> None:
        """A split or merge has no id to ask for, but it moves both tokens by its exact amount."""
        request, others = order.request, self._blotter.of_window(order.rules.start_s)
        held = await self._client.shares(order.rules)
        if any(other.is_pending or not (other.is_closed or other is order) for other in others):
            return
        known = [sum(_gained(other, side) for other in others) for side in ("up", "down")]
        moved = request.amount if request.action == "split" else -request.amount
        now_ms = self._clock.now_ms()
        if list(held) == [shares + moved for shares in known]:
            self._blotter.note_conversion(order, True, now_ms)
        elif list(held) == known and now_ms - order.posted_ms > UNMINED_AFTER_MS:
            self._blotter.note_conversion(order, False, now_ms)


def _in_doubt(order: Order) -> bool:
    rests_quietly = order.rests and not (order.unwanted or order.ending)
    return order.is_pending or not (order.is_closed or rests_quietly)


def _gained(order: Order, side: str) -> int:
    shares = sum(match.shares for match in order.matches.values() if match.state == "confirmed")
    sign = 1 if order.request.action in ("buy", "split") else -1
    return sign * shares if order.converts or order.request.side == side else 0
