"""Reference prices from the best feed that is answering."""

import asyncio
import json
from collections.abc import Sequence
from typing import Final

from ...engine.events import Feed
from ...storage.wire.prices import RTDS_TWAP_TOPICS, PriceParser, PriceSource
from .health import FeedState
from .session import Session
from .sockets import Dropped, Silence, keep_connecting, listen

SILENCE_S: Final = 20
RTDS_PING_S: Final = 5
MAX_RECONNECT_WAIT_S: Final = 60
BARRED_CODES: Final = (4001, 4008)  # PolyBolt: bad credentials, or a limit broken
BARRED_REASONS: Final = ("refused: auth_invalid", "refused: chainlink_key_required")  # with no close
BARRED_WAIT_S: Final = 3_600


class PriceConnection:
    """One connection to a feed. It counts as live while fresh points of the wanted price come."""

    def __init__(self, session: Session, parser: PriceParser, source: PriceSource) -> None:
        self.heard_ms = 0
        self._session = session
        self._parser = parser
        self._source: PriceSource = source
        self._twap_s = parser.twap_s = session.twap_s
        settlement = Feed.CHAINLINK_TWAP if self._twap_s else Feed.CHAINLINK
        self._wanted = {"binance": Feed.BINANCE, "coinbase": Feed.COINBASE}.get(source, settlement)
        self._fresh_ms = session.timeline.span_ms(SILENCE_S, 4)
        self._silence = Silence(SILENCE_S)

    async def run(self) -> Dropped:
        session, asset = self._session, self._session.series.asset
        endpoints = session.endpoints
        match self._source:
            case "polybolt":
                key, secret, passphrase, chainlink_key = session.keys.revealed()
                credentials = {"apiKey": key, "secret": secret, "passphrase": passphrase}
                auth = {"op": "auth", "rid": "a1", "auth": credentials, "chainlink_api_key": chainlink_key}
                return await listen(session, endpoints.polybolt, [auth], self)
            case "rtds":
                filters = json.dumps({"symbol": f"{asset}/usd"}, separators=(",", ":"))  # a space mutes it
                topics = filter(None, ("crypto_prices_chainlink", RTDS_TWAP_TOPICS.get(self._twap_s)))
                # One request each, since an unknown topic voids all that are asked with it.
                requests = [
                    {
                        "action": "subscribe",
                        "subscriptions": [{"topic": t, "type": "update", "filters": filters}],
                    }
                    for t in topics
                ]
                return await listen(session, endpoints.rtds, requests, self, RTDS_PING_S)
            case "binance":
                return await listen(session, f"{endpoints.binance}/ws/{asset}usdt@aggTrade", [], self)
            case "coinbase":
                request = {"type": "subscribe", "product_ids": [f"{asset.upper()}-USD"], "channel": "ticker"}
                return await listen(session, endpoints.coinbase, [request], self)

    def on_frame(self, frame: bytes) -> object | None:
        session = self._session
        recv_ms = session.timeline.stamp_ms()
        session.feed(self._source).frames += 1
        reading = self._parser.feed(self._source, frame, recv_ms, session.out)
        if reading.refusal:
            raise Dropped(f"refused: {reading.refusal}")
        for point in reading.points:
            is_fresh = point.venue_ms > max(self.heard_ms, session.timeline.now_ms() - self._fresh_ms)
            if point.feed is self._wanted and is_fresh:
                self.heard_ms = session.heard_ms[self._source] = point.venue_ms
                self.on_price()
        return self._polybolt_subscription() if reading.authed else None

    def on_price(self) -> None:
        """A fresh point of the wanted price has come."""

    def check(self) -> None:
        self._silence.check(self.heard_ms)

    def _polybolt_subscription(self) -> object:
        spot = {"symbol": f"{self._session.series.asset}usd", "provider": "chainlink"}
        channels: list[object] = [{"channel": "price.crypto", "filter": spot}]
        if self._twap_s:
            channels.append(
                {"channel": "price.crypto.twap", "filter": {**spot, "window_seconds": self._twap_s}}
            )
        return {"op": "subscribe", "rid": "s1", "subscriptions": channels}


class _Superseded(Dropped):
    """The connection is no longer the one that is wanted, through no fault of its own."""


class _RankedConnection(PriceConnection):
    def __init__(
        self, session: Session, parser: PriceParser, source: PriceSource, chain: "FeedChain"
    ) -> None:
        super().__init__(session, parser, source)
        self._chain = chain

    def on_price(self) -> None:
        self._chain.set_state(self._source, "live")

    def check(self) -> None:
        if "live" in self._chain.better_states(self._source) or self._twap_s != self._session.twap_s:
            raise _Superseded("superseded")
        super().check()


class FeedChain:
    """Feeds in order of preference. One runs only while all before it are down, and those keep trying."""

    def __init__(self, session: Session, parser: PriceParser, sources: Sequence[PriceSource]) -> None:
        self._session = session
        self._parser = parser
        self._sources: list[PriceSource] = list(dict.fromkeys(sources))
        self._changed = asyncio.Event()

    def start(self, tasks: asyncio.TaskGroup) -> None:
        for source in self._sources:
            if source == "polybolt" and (missing := self._session.keys.missing()):
                self.set_state(source, "off", f"needs {', '.join(missing)}")
            else:
                self.set_state(source, "standby")
                tasks.create_task(self._keep(source))

    def live(self) -> PriceSource | None:
        for source in self._sources:
            if self._session.feed(source).state == "live":
                return source
        return None

    def better_states(self, source: PriceSource) -> set[FeedState]:
        return {self._session.feed(better).state for better in self._sources[: self._sources.index(source)]}

    def set_state(self, source: PriceSource, state: FeedState, detail: str = "") -> None:
        if (feed := self._session.feed(source)).state != state or feed.detail != detail:
            self._session.set_state(source, state, detail)
            self._changed.set()
            self._changed.clear()

    async def _keep(self, source: PriceSource) -> None:
        session = self._session

        async def connection() -> None:
            while not self.better_states(source) <= {"down", "off"}:
                self.set_state(source, "standby")
                await self._changed.wait()
            if session.feed(source).state == "standby":
                self.set_state(source, "connecting")
            listener = _RankedConnection(session, self._parser, source, self)
            dropped = await listener.run()
            if isinstance(dropped, _Superseded):
                return
            if listener.heard_ms:
                session.mark_gap(source, str(dropped), listener.heard_ms)
            self.set_state(source, "down", str(dropped))
            session.feed(source).reconnects += 1
            if dropped.close_code in BARRED_CODES or str(dropped) in BARRED_REASONS:
                await session.timeline.clock.sleep(BARRED_WAIT_S)

        await keep_connecting(session, connection, MAX_RECONNECT_WAIT_S)
