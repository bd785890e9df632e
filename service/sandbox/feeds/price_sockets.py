"""The protocols of the four price feeds: PolyBolt, RTDS, Binance and Coinbase."""

import asyncio
from collections import Counter, deque
from typing import Any, Final

import msgspec

from ....engine.events import Feed
from ....engine.units import SPOT_SCALE
from ..faults import Fault
from ..text import decimal, iso
from .prices import Point, PriceClient

_POLYBOLT_FEEDS: Final = {
    ("price.crypto", "chainlink"): Feed.CHAINLINK,
    ("price.crypto", "binance"): Feed.BINANCE,
    ("price.crypto", "pyth"): Feed.PYTH,
    ("price.crypto.twap", "chainlink"): Feed.CHAINLINK_TWAP,
}
_RTDS_FEEDS: Final = {
    "crypto_prices": Feed.BINANCE,
    "crypto_prices_chainlink": Feed.CHAINLINK,
    "crypto_prices_twap_sixty": Feed.CHAINLINK_TWAP,
    "crypto_prices_twap_thirty": None,
}


def _value(point: Point, exact: str) -> dict[str, Any]:
    return {"full_accuracy_value": exact, "timestamp": point.stamp_ms, "value": point.price / SPOT_SCALE}


def _eight_places(price: int) -> str:
    return f"{price // SPOT_SCALE}.{price % SPOT_SCALE:08}"


class _Filter(msgspec.Struct, frozen=True):
    symbol: str = ""
    provider: str = ""
    window_seconds: int | None = None


class _Channel(msgspec.Struct, frozen=True):
    channel: str
    filter: _Filter = _Filter()


class _Operation(msgspec.Struct):
    op: str
    rid: str = ""
    auth: dict[str, str] = {}
    chainlink_api_key: str = ""
    subscriptions: list[_Channel] = []


class PolyBolt:
    def __init__(self, client: PriceClient) -> None:
        self._client, self._socket = client, client.socket
        self._auth_frames = 0
        self._authed = self._has_key = False
        self._streams: dict[_Channel, asyncio.Task[None]] = {}
        self._seq: Counter[str] = Counter()

    async def serve(self) -> None:
        if not self._client.open(refusable=False):
            return None
        self._socket.spawn(self._ping())
        recent_ms: deque[int] = deque(maxlen=21)
        while True:
            request = msgspec.json.decode(await self._socket.receive(), type=_Operation)
            if request.op == "auth":
                self._auth(request)
            elif request.op == "ping":
                self._reply(request, "pong")
            elif request.op not in ("subscribe", "unsubscribe"):
                self._reply(request, "error", code="bad_op")
            elif not self._authed:
                self._reply(request, "error", code="auth_required")
            else:
                recent_ms.append(self._client.clock.now_ms())
                for channel in request.subscriptions:
                    self._change(request, channel)
            hasty = len(recent_ms) > 20 and recent_ms[-1] - recent_ms[0] < 1000
            if hasty or self._auth_frames > 8 or len(self._streams) > 64:
                return self._socket.close(4008, "policy violation")

    def _reply(self, request: _Operation, op: str, **fields: object) -> None:
        self._socket.send({"op": op, "rid": request.rid, **fields})

    def _auth(self, request: _Operation) -> None:
        self._auth_frames += 1
        if self._auth_frames == 1:
            self._has_key = bool(request.chainlink_api_key)
        if not all(request.auth.get(name) for name in ("apiKey", "secret", "passphrase")):
            self._reply(request, "error", code="auth_invalid")
        elif self._client.struck(Fault.FEED_REFUSED, self._client.number):
            self._socket.close(4001, "authentication failed")
        else:
            self._authed = True
            self._reply(request, "authed")

    def _change(self, request: _Operation, channel: _Channel) -> None:
        name, provider = channel.channel, channel.filter.provider
        if request.op == "unsubscribe":
            if stream := self._streams.pop(channel, None):
                stream.cancel()
            self._reply(request, "unsubscribed", channel=name)
        elif not provider:
            self._reply(request, "error", code="provider_required", status=4011, channel=name)
        elif (name, provider) not in _POLYBOLT_FEEDS:
            self._reply(request, "error", code="bad_filter", channel=name)
        elif provider == "chainlink" and not self._has_key:
            self._reply(request, "error", code="chainlink_key_required", status=4010, channel=name)
        else:
            feed = _POLYBOLT_FEEDS[name, provider]
            if feed is Feed.CHAINLINK and self._client.struck(Fault.FEED_OTHER_VENDOR, self._client.number):
                provider, feed = "binance", Feed.BINANCE
            self._reply(request, "subscribed", channel=name, provider=provider)
            if channel not in self._streams:
                self._streams[channel] = self._socket.spawn(self._stream(channel, provider, feed))

    async def _stream(self, channel: _Channel, provider: str, feed: Feed) -> None:
        client, name, wanted = self._client, channel.channel, channel.filter
        about: dict[str, Any] = {"source": provider, "symbol": wanted.symbol}
        if feed is Feed.CHAINLINK_TWAP:
            about["window_seconds"] = wanted.window_seconds

        def send(time_ms: int, payload: dict[str, Any], **extra: bool) -> None:
            self._seq[name] += 1
            head = {"v": 1, "channel": name, "seq": self._seq[name], "ts": time_ms, **extra}
            self._socket.send({**head, "payload": payload | about})

        now_ms, exists = client.clock.now_ms(), wanted.symbol == f"{client.asset}usd"
        past = client.prices.between(feed, now_ms - 120_000, now_ms) if exists else []
        send(
            now_ms,
            {"data": [_value(point, decimal(point.price, SPOT_SCALE)) for point in past]},
            snapshot=True,
        )
        if exists:
            async for point in client.follow(feed, now_ms):
                send(point.stamp_ms, _value(point, decimal(point.price, SPOT_SCALE)))

    async def _ping(self) -> None:
        while True:
            await self._client.clock.sleep(25)
            self._socket.ping()


class _Topic(msgspec.Struct, frozen=True):
    topic: str
    type: str = "update"
    filters: str = ""


class _Action(msgspec.Struct):
    action: str
    subscriptions: list[_Topic]


async def rtds(client: PriceClient) -> None:
    if not client.open():
        return
    client.socket.send_texts([b""])
    streams: dict[_Topic, asyncio.Task[None]] = {}
    while True:
        if (text := await client.socket.receive()).upper() == b"PING":
            continue  # no PONG comes
        request = msgspec.json.decode(text, type=_Action)
        if unknown := [wanted.topic for wanted in request.subscriptions if wanted.topic not in _RTDS_FEEDS]:
            client.socket.send({"body": {"message": f"topic: {unknown[0]} not found"}, "statusCode": 401})
            continue
        for wanted in request.subscriptions:
            if stream := streams.pop(wanted, None):
                stream.cancel()
            if request.action == "subscribe":
                streams[wanted] = client.socket.spawn(_rtds_stream(client, wanted))


async def _rtds_stream(client: PriceClient, wanted: _Topic) -> None:
    feed, now_ms = _RTDS_FEEDS[wanted.topic], client.clock.now_ms()
    symbol = f"{client.asset}usdt" if feed is Feed.BINANCE else f"{client.asset}/usd"
    exact_filter = f'{{"symbol":"{symbol}"}}'
    if feed is None or wanted.filters.replace(" ", "") not in ("", exact_filter):
        return
    about = {"symbol": symbol} | ({"window_s": 60} if feed is Feed.CHAINLINK_TWAP else {})

    def value(point: Point) -> dict[str, Any]:
        return _value(
            point, _eight_places(point.price) if feed is Feed.BINANCE else f"{point.price}{'0' * 10}"
        )

    past = [value(point) for point in client.prices.between(feed, now_ms - 60_000, now_ms)]
    label = wanted.topic
    if feed is not Feed.CHAINLINK_TWAP:  # spot history has no exact value, and Chainlink's is mislabelled
        past, label = [{key: point[key] for key in ("timestamp", "value")} for point in past], "crypto_prices"
    client.socket.send(
        {"payload": {"data": past, **about}, "timestamp": now_ms, "topic": label, "type": "subscribe"}
    )
    if " " not in wanted.filters:
        async for point in client.follow(feed, now_ms):
            head = {"connection_id": str(client.number), "timestamp": point.sent_ms, "topic": wanted.topic}
            client.socket.send({**head, "type": "update", "payload": value(point) | about})


async def binance(client: PriceClient, stream: str) -> None:
    symbol, _, kind = stream.partition("@")
    if not client.open() or symbol != f"{client.asset}usdt" or kind not in ("aggTrade", "bookTicker"):
        return
    async for point in client.follow(Feed.BINANCE, client.clock.now_ms()):
        number, price = point.stamp_ms // 10, _eight_places(point.price)
        if kind == "aggTrade":
            trade = {
                "a": number,
                "p": price,
                "q": "0.01000000",
                "f": number,
                "l": number,
                "T": point.stamp_ms,
            }
            client.socket.send(
                {"e": kind, "E": point.stamp_ms, "s": symbol.upper(), **trade, "m": True, "M": True}
            )
        else:
            ask = _eight_places(point.price + SPOT_SCALE // 100)
            client.socket.send(
                {"u": number, "s": symbol.upper(), "b": price, "B": "1.0", "a": ask, "A": "1.0"}
            )


class _Products(msgspec.Struct):
    type: str
    channel: str
    product_ids: list[str] = []


async def coinbase(client: PriceClient) -> None:
    if not client.open():
        return
    product, sent = f"{client.asset.upper()}-USD", 0

    def send(channel: str, time_ms: int, event: dict[str, Any]) -> None:
        nonlocal sent
        client.socket.send(
            {"channel": channel, "timestamp": iso(time_ms), "sequence_num": sent, "events": [event]}
        )
        sent += 1

    async def stream() -> None:
        async for point in client.follow(Feed.COINBASE, client.clock.now_ms()):
            bid, ask = (decimal(point.price + cents * SPOT_SCALE // 100, SPOT_SCALE) for cents in (0, 1))
            ticker = {"type": "ticker", "product_id": product, "price": bid, "best_bid": bid, "best_ask": ask}
            send("ticker", point.stamp_ms, {"type": "update", "tickers": [ticker]})

    streaming = None
    while True:
        request = msgspec.json.decode(await client.socket.receive(), type=_Products)
        send(
            "subscriptions", client.clock.now_ms(), {"subscriptions": {request.channel: request.product_ids}}
        )
        if (request.type, request.channel) == ("subscribe", "ticker") and product in request.product_ids:
            streaming = streaming or client.socket.spawn(stream())
