import asyncio
import json
from contextlib import suppress
from decimal import Decimal

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from papergate.engine.events import EventBuffer, Feed, Kind
from papergate.engine.series import Series
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.storage.wire.prices import PriceParser
from support.needs import shared_path
from support.sandbox import START_S, bench, in_virtual_time

LOGIN = {"op": "auth", "rid": "a1", "auth": {"apiKey": "k", "secret": "s", "passphrase": "p"}}
KEYED_LOGIN = LOGIN | {"chainlink_api_key": "c"}


def twap(**changed):
    wanted = {"symbol": "btcusd", "window_seconds": 60, "provider": "chainlink"} | changed
    return {
        "op": "subscribe",
        "rid": "s1",
        "subscriptions": [{"channel": "price.crypto.twap", "filter": wanted}],
    }


def topics(*names, filters='{"symbol":"btc/usd"}'):
    wanted = [{"topic": name, "type": "update", "filters": filters} for name in names]
    return {"action": "subscribe", "subscriptions": wanted}


FEEDS = {
    "polybolt": (Feed.CHAINLINK_TWAP, "polybolt", KEYED_LOGIN, twap()),
    "rtds": (Feed.CHAINLINK_TWAP, "rtds", topics("crypto_prices_twap_sixty")),
    "binance": (Feed.BINANCE, "binance/ws/btcusdt@aggTrade"),
    "coinbase": (
        Feed.COINBASE,
        "coinbase",
        {"type": "subscribe", "product_ids": ["BTC-USD"], "channel": "ticker"},
    ),
}


async def hear(venue, seconds, path, *frames):
    texts = []
    async with venue.socket(path, *frames) as socket:
        with suppress(TimeoutError, ConnectionClosed):
            async with asyncio.timeout(seconds):
                while True:
                    texts.append(await socket.recv())
        return texts, socket.close_code


def shape(value):
    if isinstance(value, dict):
        return {key: shape(inner) for key, inner in value.items()}
    return [shape(value[0])] if isinstance(value, list) else type(value)


@pytest.mark.parametrize("name", FEEDS)
@in_virtual_time
async def test_each_feed_carries_the_sources_prices_across_a_boundary(name):
    feed, *request = FEEDS[name]
    async with bench(second=-5) as venue:
        texts, _ = await hear(venue, 12, *request)
    parser, out = PriceParser(Series()), EventBuffer()
    for text in texts:
        parser.feed(name, text, START_S * 1000 + 7000, out)
    heard = out.take()
    assert not heard.noted()
    truth = {
        (row["venue_ms"], row["price"])
        for start_s in (START_S - 300, START_S)
        for row in SyntheticMarket().window(start_s).rows
        if row["kind"] == Kind.SPOT and row["side"] == feed
    }
    points = set(heard.rows[["venue_ms", "price"]].tolist())
    assert {point for point in truth if abs(point[0] - START_S * 1000) <= 4000} <= points <= truth


@in_virtual_time
async def test_frames_have_the_shape_of_real_ones():
    def sample(name):
        return shared_path(f"data/frames/{name}").read_text()

    async with bench() as venue:
        polybolt, rtds, binance = [(await hear(venue, 3, *FEEDS[name][1:]))[0] for name in list(FEEDS)[:3]]
    names = ("authed", "subscribed", "crypto_twap_snapshot", "crypto_twap_update")
    for text, name in zip(polybolt, names, strict=False):
        assert shape(json.loads(text)) == shape(json.loads(sample(f"polybolt_{name}.json")))
    real = [shape(json.loads(line)) for line in sample("rtds_2026-09-05.jsonl").splitlines()]
    assert [shape(json.loads(text)) for text in rtds[1:3]] == [real[4], real[3]]
    real_trade = json.loads(sample("binance_spot_2026-11-02.jsonl").splitlines()[0])["data"]
    assert shape(json.loads(binance[0])) == shape(real_trade)


@pytest.mark.parametrize(
    ("frames", "code"),
    [
        ([twap()], "auth_required"),
        ([LOGIN | {"auth": {}}], "auth_invalid"),
        ([LOGIN, KEYED_LOGIN, twap()], "chainlink_key_required"),
        ([KEYED_LOGIN, twap(provider="")], "provider_required"),
    ],
)
@in_virtual_time
async def test_polybolt_errors_leave_the_socket_open(frames, code):
    async with bench() as venue:
        texts, closed = await hear(venue, 3, "polybolt", *frames)
    assert (json.loads(texts[-1])["code"], closed) == (code, None)


@in_virtual_time
async def test_polybolt_limits_and_rtds_quirks():
    async with bench() as venue:
        assert (await hear(venue, 3, "polybolt", *[LOGIN] * 9))[1] == 4008
        assert (await hear(venue, 3, "polybolt", KEYED_LOGIN, *[twap()] * 21))[1] == 4008
        spaced, _ = await hear(
            venue, 3, "rtds", "PING", topics("crypto_prices_chainlink", filters='{"symbol": "btc/usd"}')
        )
        voided, _ = await hear(venue, 3, "rtds", topics("crypto_prices_chainlink", "nonsense"))
    assert [text and json.loads(text)["topic"] for text in spaced] == ["", "crypto_prices"]
    assert [text and json.loads(text)["statusCode"] for text in voided] == ["", 401]


@pytest.mark.parametrize("missing", [0, 1])
@in_virtual_time
async def test_the_point_at_the_start_is_the_price_to_beat(missing):
    async with bench(second=40, missing_strike=missing) as venue:
        texts, _ = await hear(venue, 1, *FEEDS["polybolt"][1:])
        event = await venue.get(f"/gamma/events/slug/btc-updown-5m-{START_S}")
    points = {
        point["timestamp"]: point["full_accuracy_value"] for point in json.loads(texts[2])["payload"]["data"]
    }
    if missing:
        assert START_S * 1000 not in points and "eventMetadata" not in event
    else:
        assert Decimal(points[START_S * 1000]) * 10**8 == SyntheticMarket().summary(START_S).strike
        assert float(points[START_S * 1000]) == event["eventMetadata"]["priceToBeat"]


@in_virtual_time
async def test_feed_faults():
    async with bench(second=0) as venue:
        faults = venue.venue.faults
        for fault, status in (("feed_refused", 403), ("feed_vanished", 404)):
            faults.chances = {fault: 1}
            with pytest.raises(InvalidStatus, match=str(status)):
                await hear(venue, 1, "rtds")
        faults.feeds, faults.chances = {"polybolt"}, {"feed_refused": 1}
        assert (await hear(venue, 1, "rtds")) == ([""], None)
        assert (await hear(venue, 1, *FEEDS["polybolt"][1:]))[1] == 4001
        faults.chances = {"feed_other_vendor": 1}
        spot = json.dumps(twap(window_seconds=None)).replace(".twap", "")
        texts, _ = await hear(venue, 2, "polybolt", KEYED_LOGIN, spot)
        assert json.loads(texts[1])["provider"] == json.loads(texts[-1])["payload"]["source"] == "binance"
        faults.chances = {"feed_closed": 1}
        assert (await hear(venue, 300, *FEEDS["polybolt"][1:]))[1] in (4002, 4003)
        faults.chances = {"feed_frozen": 1}
        texts, closed = await hear(venue, 310, *FEEDS["polybolt"][1:])
        assert closed is None and json.loads(texts[-1])["ts"] <= venue.injected("feed_frozen")[0].at_ms
        faults.feeds, faults.chances = {"binance"}, {"feed_skips": 0.5}
        texts, _ = await hear(venue, 40, *FEEDS["binance"][1:])
        assert 0 < len(texts) == 40 - len(venue.injected("feed_skips")) < 40
