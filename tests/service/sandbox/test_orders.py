"""The order endpoints, driven by the official SDK."""

import asyncio
from dataclasses import fields, replace
from decimal import Decimal

import pytest
from polymarket import RateLimitError, RequestRejectedError, TransportError
from polymarket._internal.environment import get_environment_config
from polymarket._internal.hmac import build_hmac_signature
from polymarket.errors import OrderHeartbeatMismatchError

from papergate.engine.units import MICRO
from papergate.service.live.client import sandbox_environment
from papergate.service.sandbox.trading.signing import wallets_of
from support.sandbox import ADDRESS, START_S, in_virtual_time, sdk_client, trading


def taking(venue, client, usd="30.20", limit="0.61", outcome=0, order_type="FAK"):
    return client.create_market_order(
        asset_id=venue.listing.tokens[outcome], side="BUY", amount=usd, max_price=limit, order_type=order_type
    )


def resting(venue, client, price="0.58", size="10", side="BUY", outcome=0, **options):
    return client.create_limit_order(
        asset_id=venue.listing.tokens[outcome], price=price, size=size, side=side, **options
    )


async def balances(venue, client):
    cash = await client.get_balance_allowance(asset_type="COLLATERAL")
    shares = await client.get_balance_allowance(asset_type="CONDITIONAL", asset_id=venue.listing.tokens[0])
    return cash.balance, shares.balance


def statuses(events):
    return [event.status for event in events if hasattr(event, "trader_side")]


def test_every_url_of_the_sdk_is_replaced():
    config = get_environment_config(sandbox_environment("http://127.0.0.1:9"))
    urls = [value for field in fields(config) if "://" in str(value := getattr(config, field.name))]
    assert len(urls) == 16
    assert all(url.startswith(("http://127.0.0.1:9/", "ws://127.0.0.1:9/ws/")) for url in urls)


@pytest.mark.parametrize(("signature_type", "v2_ids"), [(0, 0), (1, 0), (2, 1), (3, 0), (3, 1)])
@in_virtual_time
async def test_a_sweep_from_each_kind_of_wallet(signature_type, v2_ids):
    wallet = next(address for address, kind in wallets_of(ADDRESS).items() if kind == signature_type)
    async with trading(wallet=wallet, v2_ids=v2_ids) as (venue, client, events):
        signed = await taking(venue, client)
        reply = await client.post_order(signed)
        assert signed.signature_type == signature_type
        assert (reply.status, reply.making_amount, reply.taking_amount) == ("matched", Decimal("30.2"), 50)
        assert venue.second >= 10.15
        assert await balances(venue, client) == (10_000 * MICRO, 0)
        await venue.until(15)
        # Fees: 30 * 0.05 * 0.60 * 0.40 and 20 * 0.05 * 0.61 * 0.39.
        assert await balances(venue, client) == (10_000 * MICRO - 30_200_000 - 360_000 - 237_900, 50 * MICRO)
        [trade] = (await client.list_account_trades().first_page()).items
        assert (trade.id, trade.taker_order_id) == (*reply.trade_ids, reply.order_id)
        assert [maker.matched_amount for maker in trade.maker_orders] == [30, 20]
        assert statuses(events) == ["MATCHED", "CONFIRMED"]
        assert (await client.get_order(order_id=reply.order_id)).original_size == Decimal("30.2")


@in_virtual_time
async def test_misses_and_refusals():
    async with trading() as (venue, client, _):
        good = await taking(venue, client, usd="18", limit="0.60")
        await client.post_order(good)
        other = await sdk_client(venue.venue.url, private_key="0x" + "22" * 32, wallet=None)
        cases = [
            ("Duplicated", good),
            ("invalid signature", replace(good, maker_amount=19 * MICRO)),
            ("invalid signature", replace(good, signature="0x00")),
            ("maker address", await taking(venue, other)),
            ("no orders found", await taking(venue, client, limit="0.60")),  # those 30 are taken
            ("fully filled", await taking(venue, client, usd="100", order_type="FOK")),
            (r"min size: \$1", await taking(venue, client, usd="0.99")),
            ("lower than the minimum", await resting(venue, client, size="4.99")),
            ("not enough balance", await resting(venue, client, size="20000")),
            ("not enough balance", await resting(venue, client, side="SELL")),  # not mined yet
            ("invalid expiration", await resting(venue, client, expiration=START_S + 100)),
            ("does not exist", replace(good, token_id="7")),
        ]
        await other.close()
        for message, signed in cases:
            with pytest.raises(RequestRejectedError, match=message):
                await client.post_order(signed)
        crossing = await client.post_order(await resting(venue, client, price="0.61", post_only=True))
        assert crossing.code == "post_only_would_cross"
        assert len(venue.account.trades) == 1


@in_virtual_time
async def test_requests_need_the_right_credentials():
    async with trading() as (venue, client, _):
        keys = client.credentials

        async def status(signed_path="/auth/api-keys", secret=keys.secret, **changed):
            signature = build_hmac_signature(secret=secret, timestamp=1, method="GET", path=signed_path)
            headers = {"POLY_ADDRESS": ADDRESS, "POLY_API_KEY": keys.key, "POLY_PASSPHRASE": keys.passphrase}
            headers |= {"POLY_TIMESTAMP": "1", "POLY_SIGNATURE": signature, **changed}
            return (await venue.http.get("/clob/auth/api-keys", headers=headers)).status_code

        assert await status() == 200
        assert (
            await status("/order") == await status(secret="AAAA") == await status(POLY_TIMESTAMP="2") == 401
        )
        assert await status(POLY_PASSPHRASE="x") == await status(POLY_ADDRESS="x") == 401
        login = {
            "POLY_ADDRESS": ADDRESS,
            "POLY_NONCE": "0",
            "POLY_TIMESTAMP": "1",
            "POLY_SIGNATURE": "0x" + "1b" * 65,
        }
        assert (await venue.http.post("/clob/auth/api-key", headers=login)).status_code == 401
        wrong = {"apiKey": keys.key, "secret": "x", "passphrase": keys.passphrase}
        async with venue.socket("user", {"type": "user", "auth": wrong}) as socket:
            await socket.wait_closed()
        assert socket.close_code == 1008


@in_virtual_time
async def test_resting_orders_queue_expire_cancel_and_end_with_the_market():
    async with trading(short_page=1) as (venue, client, events):
        signed = [
            await resting(venue, client, size="80"),
            await resting(venue, client, price="0.5", expiration=START_S + 200),
            await resting(venue, client, price="0.3", outcome=1, post_only=True),
        ]
        queued, expiring, forgotten = [reply.order_id for reply in await client.post_orders(signed)]
        assert [order.id async for order in client.list_open_orders().iter_items()] == [
            queued,
            expiring,
            forgotten,
        ]
        await venue.until(139)
        [fill] = next(event for event in events if statuses([event])).maker_orders
        assert (fill.order_id, fill.matched_amount, fill.price) == (queued, 50, Decimal("0.58"))
        assert await balances(venue, client) == (9_971 * MICRO, 50 * MICRO)
        assert (await client.get_order(order_id=expiring)).status == "LIVE"
        await venue.until(141)
        cancelled = await client.cancel_orders(order_ids=[queued, expiring, "0x1"])
        assert (cancelled.canceled, set(cancelled.not_canceled)) == ((queued,), {expiring, "0x1"})
        await venue.until(460)
        assert {event.id: event.status for event in events if not statuses([event])} == {
            queued: "CANCELED",
            expiring: "CANCELED_EXPIRED_ORDER",
            forgotten: "CANCELED_MARKET_RESOLVED",
        }


@in_virtual_time
async def test_a_cancel_fails_during_the_taker_delay():
    async with trading() as (venue, client, _):
        posting = asyncio.create_task(
            client.post_order(await resting(venue, client, price="0.60", size="40"))
        )
        await asyncio.sleep(0.05)
        assert not (await client.cancel_all()).canceled
        reply = await posting
        assert (reply.status, reply.taking_amount) == ("matched", 30)
        assert (await client.cancel_market_orders(market=venue.listing.condition_id)).canceled == (
            reply.order_id,
        )


@in_virtual_time
async def test_silence_after_a_heartbeat_cancels_everything():
    async with trading() as (venue, client, _):
        await client.post_order(await resting(venue, client))
        beat_id = ""
        for second in (30, 35, 44):
            await venue.until(second)
            beat_id = (await client.send_order_heartbeat(heartbeat_id=beat_id)).heartbeat_id
        with pytest.raises(OrderHeartbeatMismatchError) as mismatch:
            await client.send_order_heartbeat(heartbeat_id="")
        assert mismatch.value.heartbeat_id == beat_id
        await venue.until(53.9)
        assert venue.account.working
        await venue.until(54.5)
        assert not venue.account.working


@in_virtual_time
async def test_rate_limits():
    async with trading() as (venue, client, _):
        junk = replace(await resting(venue, client), token_id="7")
        for _ in range(4):
            await client.post_orders([junk] * 15)
        with pytest.raises(RateLimitError):
            await client.post_order(junk)
        await venue.until(11)
        assert len(await client.post_orders([junk] * 15)) == 15


@in_virtual_time
async def test_a_restart_then_post_only_mode_and_other_restrictions():
    async with trading(second=0, engine_restart=1) as (venue, client, _):
        junk, seen = replace(await resting(venue, client), token_id="7"), []
        for second in range(0, 300, 9):
            await venue.until(second)
            with pytest.raises(RequestRejectedError) as refusal:
                await client.post_order(junk)
            if refusal.value.restriction not in (None, *seen):
                seen.append(refusal.value.restriction)
                if seen[-1] == "post_only":
                    assert (await client.post_order(await resting(venue, client, post_only=True))).ok
        assert seen == ["restarting", "post_only"]
        venue.venue.faults.chances = {"cancel_only": 1}
        while refusal.value.restriction != "cancel_only" and venue.second < 600:
            await venue.until(venue.second + 9)
            with pytest.raises(RequestRejectedError) as refusal:
                await client.post_order(junk)
        assert refusal.value.restriction == "cancel_only"
        assert not (await venue.get("/site/api/geoblock"))["blocked"]
        venue.venue.faults.chances = {"geoblocked": 1}
        assert (await venue.get("/site/api/geoblock"))["blocked"]
        with pytest.raises(RequestRejectedError, match="region"):
            await client.post_order(junk)


@pytest.mark.parametrize(
    ("fault", "error", "trades"),
    [
        ("order_timeout", TransportError, 1),
        ("order_5xx", RequestRejectedError, 1),
        ("order_lost", (TransportError, RequestRejectedError), 0),
    ],
)
@in_virtual_time
async def test_an_order_whose_result_is_unknown_to_its_sender(fault, error, trades):
    async with trading(**{fault: 1}) as (venue, client, _):
        with pytest.raises(error):
            await client.post_order(await taking(venue, client))
        assert len((await client.list_account_trades().first_page()).items) == trades
        assert len(venue.injected(fault)) == 1


@pytest.mark.parametrize(
    ("fault", "told", "shares"),
    [
        ("trade_failed", ["FAILED", "MATCHED"], 0),
        ("trade_revived", ["CONFIRMED", "FAILED", "MATCHED"], 50),
        ("repeated_event", ["CONFIRMED", "CONFIRMED", "MATCHED", "MATCHED"], 50),
        ("late_event", ["CONFIRMED", "MATCHED"], 50),
        ("early_event", ["CONFIRMED", "MATCHED"], 50),
        ("user_socket_closed", [], 50),
    ],
)
@in_virtual_time
async def test_what_the_user_socket_tells_under_faults(fault, told, shares):
    async with trading(**{fault: 1}) as (venue, client, events):
        await client.post_order(await taking(venue, client))
        assert bool(events) == (fault == "early_event")
        await asyncio.sleep(0.5)
        assert bool(events) == (fault not in ("late_event", "user_socket_closed"))
        await venue.until(40)
        assert sorted(statuses(events)) == told
        cash, held = await balances(venue, client)
        assert (cash < 10_000 * MICRO, held) == (bool(shares), shares * MICRO)
        hashes = {event.transaction_hash for event in events if event.status == "CONFIRMED"}
        assert len(hashes) == told.count("CONFIRMED")
