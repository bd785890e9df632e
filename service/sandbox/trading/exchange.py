"""The life of an order at the sandbox: from its arrival through matching to its trades' settlement."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, Final

from ....engine.amounts import ON_CHAIN_MS
from ....engine.broker import Accepted, Answer, Closed, Filled, OrderKey
from ..catalog import Catalog, Listing
from ..faults import Fault
from ..text import uuid_of
from ..timing import sleep_until
from . import views
from .accounts import Account, Accounts, Order, Trade
from .chain import Chain
from .matching import Matcher
from .requests import Posted
from .terms import Refused, admit
from .user_socket import UserSockets

_STEP_MS: Final = 50


class _Market:
    def __init__(self, listing: Listing, matcher: Matcher) -> None:
        self.listing, self.matcher = listing, matcher
        self.working: dict[OrderKey, Order] = {}
        self.running = False


class Exchange:
    def __init__(self, catalog: Catalog, tasks: set[asyncio.Task[None]]) -> None:
        self.catalog, self.clock, self.faults = catalog, catalog.clock, catalog.faults
        self.accounts = Accounts()
        self.chain = Chain(catalog, self.accounts)
        self.user_sockets = UserSockets(self.accounts, self.clock, self.faults)
        self.heartbeat_s = 10.0  # of the clock; a test in fast time may need more
        self._tasks = tasks  # the server ends them
        self._markets: dict[int, _Market] = {}

    def submit(self, account: Account, posted: Posted) -> Order:
        """Raises Refused. Otherwise the order is on its way, and `answered` is set once it rests or ends."""
        listing = self.catalog.by_token(posted.order.token_id)
        now_ms = self.clock.now_ms()
        if not listing or listing.resolved(now_ms):
            raise Refused(f"the orderbook {posted.order.token_id:.80} does not exist")
        market = self._market(listing, now_ms)
        self._advance(market, now_ms)
        order = admit(account, listing, posted, market.matcher.tick, now_ms)
        account.orders[order.id] = account.working[order.id] = market.working[order.request.key] = order
        market.matcher.submit(order.request)
        if not market.running:
            market.running = True
            self._spawn(self._run(market))
        return order

    async def cancel(self, orders: Iterable[Order]) -> None:
        """Returns once each is closed or the cancel has failed, as it does during the taker delay."""
        now_ms = self.clock.now_ms()
        asked = [(order, self._markets[order.listing.start_s]) for order in orders if not order.closed]
        for order, market in asked:
            market.matcher.cancel(order.request.key, now_ms)
        while any(not order.closed and not market.matcher.has_passed(now_ms) for order, market in asked):
            await self._step()

    def beat(self, account: Account) -> None:
        async def cancel_when_silent() -> None:
            await self.clock.sleep(self.heartbeat_s)
            account.heartbeat_id, account.heartbeat, doomed = "", None, list(account.working.values())
            while not all(order.closed for order in doomed):
                await self.cancel(doomed)

        if account.heartbeat:
            account.heartbeat.cancel()
        account.heartbeat = self._spawn(cancel_when_silent())
        account.heartbeat_id = uuid_of(account.address, account.heartbeat_id, self.clock.now_ms())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _step(self) -> None:
        await sleep_until(self.clock, self.clock.now_ms() + _STEP_MS)

    def _market(self, listing: Listing, now_ms: int) -> _Market:
        if listing.start_s not in self._markets:
            self._markets = {
                start_s: market
                for start_s, market in self._markets.items()
                if market.running or now_ms < market.listing.rules.end_s * 1000 + 300_000
            }
            matcher = Matcher(listing.rules, self.catalog.source.window(listing.start_s))
            self._markets[listing.start_s] = _Market(listing, matcher)
        return self._markets[listing.start_s]

    async def _run(self, market: _Market) -> None:
        while market.working:
            await self._step()
            self._advance(market, now_ms := self.clock.now_ms())
            if market.listing.resolved(now_ms):
                for key in market.working:
                    market.matcher.cancel(key, now_ms)
        market.running = False

    def _advance(self, market: _Market, now_ms: int) -> None:
        for answers in market.matcher.advance(now_ms):
            self._apply(market, market.working[answers[0].key], answers)

    def _apply(self, market: _Market, order: Order, answers: list[Answer]) -> None:
        account, answer = order.account, answers[0]
        if isinstance(answer, Accepted):
            order.rested = True
            self._tell_of_order(order, "PLACEMENT")
        elif isinstance(answer, Closed):
            order.closed = answer
            del account.working[order.id], market.working[answer.key]
            if answer.status != "refused":
                self._tell_of_order(
                    order, "UPDATE" if answer.status in ("filled", "partial") else "CANCELLATION"
                )
        else:
            fills = [fill for fill in answers if isinstance(fill, Filled)]
            trade = Trade(uuid_of(order.id, len(order.trades)), order, fills)
            order.left = max(order.left - (trade.usd if order.buys else trade.shares), 0)
            order.trades.append(trade)
            account.trades.append(trade)
            account.pending.add(trade)
            self._tell_of_trade(trade, "MATCHED")
            if order.rested:
                self._tell_of_order(order, "UPDATE")
            self._spawn(self._settle(trade, len(account.trades)))
            return
        order.answered.set()

    async def _settle(self, trade: Trade, number: int) -> None:
        account, window = trade.order.account, trade.order.listing.start_s
        mined_ms = trade.fills[0].time_ms + ON_CHAIN_MS
        await sleep_until(self.clock, mined_ms)
        fails = self.faults.strike(Fault.TRADE_FAILED, mined_ms, number, window=window)
        revives = None if fails else self.faults.strike(Fault.TRADE_REVIVED, mined_ms, number, window=window)
        if fails or revives:
            self._tell_of_trade(trade, "FAILED")
        if revives:
            await self.clock.sleep(revives.uniform(1, 20))
        if not fails:
            cash, shares = trade.flows()
            account.cash += cash
            account.shares[trade.order.token] += shares
            self._tell_of_trade(trade, "CONFIRMED")
        account.pending.remove(trade)

    def _tell_of_order(self, order: Order, kind: str) -> None:
        self.user_sockets.publish(
            order.account, views.order_view(order) | {"event_type": "order", "type": kind}
        )

    def _tell_of_trade(self, trade: Trade, status: str) -> None:
        trade.status, trade.updated_ms = status, self.clock.now_ms()
        event = views.trade_view(trade) | {"event_type": "trade", "type": "TRADE"}
        self.user_sockets.publish(trade.order.account, event)
