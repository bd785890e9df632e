"""The orders of a paper run, sent through the SDK with the same latency, get the same fills."""

import asyncio
from contextlib import suppress
from decimal import Decimal

import pytest
from polymarket import RequestRejectedError

from papergate.engine.broker import Cancel
from papergate.engine.core import Engine
from papergate.engine.simulation.broker import SimulatedBroker
from papergate.engine.strategies import BUILT_IN
from papergate.engine.strategy import Strategy
from papergate.engine.units import MICRO, TICKS
from papergate.engine.variant import Settings, Variant
from papergate.service.sandbox.synthetic import SyntheticMarket
from support.sandbox import START_S, in_virtual_time, trading


class Restless(Strategy):
    """Every kind of order, at prices near the touch."""

    def on_tick(self, w):
        token, dice = w.random.choice([w.up, w.down]), w.random
        if w.elapsed_s % 6 or not token.ask or not token.bid or not 0.1 < token.ask < 0.9:
            return
        if dice.random() < 0.2:
            w.cancel_all()
        kind, nudge = dice.choice(["FAK", "FOK", "GTC", "GTC"]), dice.choice([-0.01, 0, 0.03])
        if w.position(token) > 20:
            w.sell(token, shares=20, limit=round(token.bid - nudge, 2), order_type=kind)
        else:
            w.buy(token, shares=dice.choice([25, 300]), limit=round(token.ask + nudge, 2), order_type=kind)


class Wiretap(SimulatedBroker):
    def __init__(self):
        super().__init__()
        self.sent = []

    def submit(self, request, book):
        self.sent.append(request)
        return super().submit(request, book)

    def cancel(self, cancel, book):
        self.sent.append(cancel)
        return super().cancel(cancel, book)


async def sign(client, listing, request):
    asset_id, price = listing.tokens[request.side == "down"], Decimal(request.limit) / TICKS
    amount, buys = Decimal(request.amount) / MICRO, request.action == "buy"
    if request.order_type == "GTC":
        size = amount / price if buys else amount
        side = request.action.upper()
        return await client.create_limit_order(
            asset_id=asset_id, price=price, size=size, side=side, post_only=request.post_only
        )
    terms = (
        {"side": "BUY", "amount": amount, "max_price": price}
        if buys
        else {"side": "SELL", "shares": amount, "min_price": price}
    )
    return await client.create_market_order(asset_id=asset_id, order_type=request.order_type, **terms)


@pytest.mark.parametrize(
    ("strategy", "density", "seed"),
    [
        (Restless, 20_000, 1),
        (Restless, 0, 2),
        *(pytest.param(Restless, 2_000, seed, marks=pytest.mark.slow) for seed in range(3, 9)),
        pytest.param(BUILT_IN["quoter"], 160_000, 1, marks=pytest.mark.slow),
    ],
)
@in_virtual_time
async def test_paper_and_the_sandbox_agree(strategy, density, seed):
    market, broker = SyntheticMarket(seed, density=density), Wiretap()
    engine = Engine([Variant("v", strategy, settings=Settings(max_loss_usd=5_000))], broker)
    engine.feed(market.window(START_S))
    engine.finish()
    log = engine.drain()
    async with trading(market, second=-5) as (venue, client, _):
        arrived = {}

        async def send(message):
            await venue.until((message.sent_ms + message.latency_ms) / 1000 - START_S)
            if isinstance(message, Cancel):
                order = next(
                    one
                    for one in venue.account.orders.values()
                    if one.posted.order.salt == arrived[message.key]
                )
                await client.cancel_order(order_id=order.id)
            else:
                signed = await sign(client, venue.listing, message)
                arrived[message.key] = signed.salt
                with suppress(RequestRejectedError):
                    await client.post_order(signed)

        await asyncio.gather(*map(send, broker.sent))
        await venue.until(330)
        numbers = {salt: key[2] for key, salt in arrived.items()}
        account = venue.account
    live = [
        (numbers[trade.order.posted.order.salt], fill.time_ms, fill.price, fill.shares, fill.maker)
        for trade in account.trades
        for fill in trade.fills
    ]
    assert sorted(live) == sorted((f.order, f.time_ms, f.price, f.shares, f.maker) for f in log.fills)
    [position] = log.positions
    held = [account.shares[token] for token in venue.listing.tokens]
    assert (account.cash - 10_000 * MICRO, *held) == (position.cash, position.up, position.down)
    assert len(live) >= 3
