"""Reference prices from PolyBolt, RTDS, Binance and Coinbase, each labelled with its source."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Final, Literal, NamedTuple

import msgspec

from ...engine.events import EventBuffer, Feed, Kind
from ...engine.series import Series
from ...engine.units import SPOT_SCALE
from .frames import UNREADABLE, UnixMs
from .unparsed import Frame, UnparsedLog, WireError, text_of

PriceSource = Literal["polybolt", "rtds", "binance", "coinbase"]

TWAP_S: Final = 60  # what the venue settles on since 2026-08-14
EXCHANGE_STEP_MS: Final = 200  # an exchange's prices are thinned to the first in each step
MAX_AHEAD_MS: Final = 60_000  # a point from the future would hide every true one after it
RTDS_TWAP_TOPICS: Final = {30: "crypto_prices_twap_thirty", 60: "crypto_prices_twap_sixty"}

_VENDORS: Final = {"chainlink": Feed.CHAINLINK, "binance": Feed.BINANCE, "pyth": Feed.PYTH}


class Point(NamedTuple):
    venue_ms: int
    feed: Feed
    price: int


class Reading(NamedTuple):
    points: tuple[Point, ...] = ()
    authed: bool = False
    refusal: str = ""  # the feed's own words for what it will not serve


def spot_units(dollars: Decimal) -> int:
    if not dollars.is_finite() or not 1 / SPOT_SCALE < dollars < 10**10:
        raise WireError(f"{dollars} is not a price")
    return round(dollars * SPOT_SCALE)


class _Value(msgspec.Struct):
    timestamp: UnixMs | None = None
    value: Decimal | None = None
    full_accuracy_value: Decimal | None = None

    def point(self, feed: Feed, *, scaled: bool = False) -> Point:
        exact = self.full_accuracy_value
        if exact is not None and scaled:
            exact = exact.scaleb(-18)
        dollars = self.value if exact is None else exact
        if self.timestamp is None or dollars is None:
            raise WireError("a point lacks its time or value")
        point = Point(self.timestamp, feed, spot_units(dollars))
        if self.value is not None and abs(spot_units(self.value) - point.price) > point.price / 1000:
            raise WireError("value and full_accuracy_value disagree")
        return point


class _Payload(_Value, kw_only=True):
    symbol: str
    source: str = ""
    window_seconds: int = 0
    data: list[_Value] | None = None

    def points(self, feed: Feed, *, scaled: bool = False) -> Reading:
        values = [self] if self.data is None else self.data
        return Reading(tuple(sorted(value.point(feed, scaled=scaled) for value in values)))


class _PolyBolt(msgspec.Struct):
    op: str = ""
    code: str | int = ""
    channel: str = ""
    payload: _Payload | None = None


def _polybolt(frame: Frame, asset: str, twap_s: int) -> Reading:
    message = msgspec.json.decode(frame, type=_PolyBolt)
    if message.op == "error":
        return Reading(refusal=str(message.code) or "error")
    if message.op in ("authed", "subscribed", "unsubscribed", "pong"):
        return Reading(authed=message.op == "authed")
    payload = message.payload
    if payload is None or message.channel not in ("price.crypto", "price.crypto.twap"):
        raise WireError("unknown message")
    if payload.symbol != f"{asset}usd" or payload.data == []:
        return Reading()
    feed = _VENDORS.get(payload.source)
    if feed is not None and message.channel == "price.crypto":
        return payload.points(feed)
    if feed is not Feed.CHAINLINK:
        raise WireError(f"unknown source {payload.source!r}")
    return payload.points(Feed.CHAINLINK_TWAP) if payload.window_seconds == twap_s else Reading()


class _Rtds(msgspec.Struct):
    topic: str = ""
    payload: _Payload | None = None
    status: int = msgspec.field(default=0, name="statusCode")


def _rtds(frame: Frame, asset: str, twap_s: int) -> Reading:
    message = msgspec.json.decode(frame, type=_Rtds)
    if message.status >= 400:
        return Reading(refusal=f"status {message.status}")
    payload, topic = message.payload, message.topic
    if payload is None or topic not in (
        "crypto_prices",
        "crypto_prices_chainlink",
        *RTDS_TWAP_TOPICS.values(),
    ):
        raise WireError("unknown message")
    if payload.symbol == f"{asset}usdt" and topic == "crypto_prices":
        return payload.points(Feed.BINANCE)
    if payload.symbol != f"{asset}/usd":
        return Reading()
    if topic not in RTDS_TWAP_TOPICS.values():  # Chainlink's history comes under Binance's topic
        return payload.points(Feed.CHAINLINK, scaled=True)
    is_wanted = topic == RTDS_TWAP_TOPICS.get(twap_s)
    return payload.points(Feed.CHAINLINK_TWAP, scaled=True) if is_wanted else Reading()


class _Binance(msgspec.Struct):
    data: "_Binance | None" = None  # combined streams wrap each message
    symbol: str = msgspec.field(default="", name="s")
    price: Decimal | None = msgspec.field(default=None, name="p")
    time_ms: UnixMs | None = msgspec.field(default=None, name="T")
    book_update: int | None = msgspec.field(default=None, name="u")


def _binance(frame: Frame, asset: str, _twap_s: int) -> Reading:
    message = msgspec.json.decode(frame, type=_Binance)
    message = message.data or message
    if message.book_update is not None:  # a quote has no time, so it cannot be placed among the trades
        return Reading()
    if message.price is None or message.time_ms is None:
        raise WireError("unknown message")
    point = Point(message.time_ms, Feed.BINANCE, spot_units(message.price))
    return Reading((point,) if message.symbol == f"{asset.upper()}USDT" else ())


class _Ticker(msgspec.Struct):
    product_id: str
    price: Decimal


class _CoinbaseEvent(msgspec.Struct):
    tickers: list[_Ticker] = []


class _Coinbase(msgspec.Struct):
    channel: str = ""
    type: str = ""
    message: Any = ""
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    events: list[_CoinbaseEvent] = []


def _coinbase(frame: Frame, asset: str, _twap_s: int) -> Reading:
    message = msgspec.json.decode(frame, type=_Coinbase)
    if message.type == "error":
        return Reading(refusal=str(message.message) or "error")
    if message.channel in ("subscriptions", "heartbeats"):
        return Reading()
    if message.channel != "ticker" or message.timestamp is None:
        raise WireError("unknown message")
    time_ms = round(message.timestamp.timestamp() * 1000)
    tickers = [t for event in message.events for t in event.tickers if t.product_id == f"{asset.upper()}-USD"]
    return Reading(tuple(Point(time_ms, Feed.COINBASE, spot_units(t.price)) for t in tickers))


_READERS: Final[dict[PriceSource, Callable[[Frame, str, int], Reading]]] = {
    "polybolt": _polybolt,
    "rtds": _rtds,
    "binance": _binance,
    "coinbase": _coinbase,
}


class PriceParser:
    """One for all sources, so that a point which two of them carry, or history repeats, is written once."""

    def __init__(self, series: Series, unparsed: UnparsedLog | None = None, *, twap_s: int = TWAP_S) -> None:
        self._asset = series.asset
        self.twap_s = twap_s
        self._unparsed = unparsed or UnparsedLog()
        self._latest_step: dict[Feed, int] = {}

    def feed(self, source: PriceSource, frame: Frame, recv_ms: int, out: EventBuffer) -> Reading:
        """Write a frame's new points as SPOT rows, and give all that it said. Never raises."""
        try:
            reading = _READERS[source](frame, self._asset, self.twap_s)
            if any(point.venue_ms > recv_ms + MAX_AHEAD_MS for point in reading.points):
                raise WireError("a point is stamped in the future")
        except (*UNREADABLE, ArithmeticError) as error:
            if text_of(frame).strip() not in ("", "PONG"):
                self._unparsed.keep(source, error, frame, recv_ms, out)
            return Reading()
        for venue_ms, feed, price in reading.points:
            step = venue_ms if feed <= Feed.CHAINLINK_TWAP else venue_ms // EXCHANGE_STEP_MS
            if step > self._latest_step.get(feed, 0):
                self._latest_step[feed] = step
                out.add(Kind.SPOT, recv_ms, venue_ms=venue_ms, side=feed, price=price)
        return reading
