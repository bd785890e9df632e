"""The HTTP routes that need no credentials: Gamma, the CLOB's public part, the Data API and the website."""

from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Final, TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ....engine.units import MICRO, SPOT_SCALE, TICKS
from ..catalog import LISTED_AHEAD_MS, OUTCOMES, Listing
from ..faults import Fault
from ..text import decimal, iso
from . import gamma
from .market_socket import Tapes

_KEYSET_SPAN_S: Final = 7 * 86_400  # how far back a listing without a lower bound reaches
_EMPTY: Final[dict[str, object]] = {
    "/gamma/events": [],
    "/gamma/markets": [],
    "/data/v2/resolutions": {"data": []},
}
_Time = Annotated[datetime, msgspec.Meta(tz=True)]
_Query = TypeVar("_Query")


class _Keyset(msgspec.Struct):
    series_id: str = gamma.SERIES_ID
    closed: bool | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=100)] = 20
    end_date_min: _Time | None = None
    end_date_max: _Time | None = None
    after_cursor: int = 0
    offset: None = None


class _Trades(msgspec.Struct):
    condition: str
    limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 100
    cursor: Annotated[int, msgspec.Meta(ge=0)] = 0


class _OpenPrice(msgspec.Struct, rename="camel"):
    event_start_time: _Time


def query(request: Request, shape: type[_Query]) -> _Query:
    return msgspec.convert(dict(request.query_params), shape, strict=False)


def found(listing: Listing | None) -> Listing:
    if not listing:
        raise HTTPException(404, "market not found")
    return listing


class Reads:
    def __init__(self, tapes: Tapes) -> None:
        self._tapes, self._catalog = tapes, tapes.catalog
        self._clock, self._faults, self._series = (
            tapes.catalog.clock,
            tapes.catalog.faults,
            tapes.catalog.source.series,
        )
        self._requests: Counter[str] = Counter()

    def routes(self) -> list[Route]:
        answers: dict[str, Callable[[Request], object]] = {
            "/gamma/events/keyset": self._keyset,
            "/gamma/markets/keyset": lambda request: {
                "markets": self._search(request, gamma.market, "false")
            },
            "/gamma/events/slug/{slug}": lambda request: self._by_slug(request, gamma.event),
            "/gamma/markets/slug/{slug}": lambda request: self._by_slug(request, gamma.market),
            "/gamma/events": lambda request: self._search(request, gamma.event, None),
            "/gamma/markets": lambda request: self._search(request, gamma.market, "false"),
            "/clob/time": lambda _: self._clock.now_ms() // 1000,
            "/clob/book": self._book,
            "/clob/clob-markets/{condition}": self._clob_market,
            "/clob/markets-by-token/{token}": self._market_by_token,
            "/data/v2/resolutions": self._resolutions,
            "/data/v2/trades": self._trades,
            "/site/api/crypto/crypto-price": self._open_price,
            "/site/api/geoblock": self._geoblock,
        }
        return [Route(path, self._unreliably(path, answer)) for path, answer in answers.items()]

    def _unreliably(
        self, path: str, answer: Callable[[Request], object]
    ) -> Callable[..., Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            self._requests[path] += 1
            occasion = self._clock.now_ms(), path, self._requests[path]
            if self._faults.strike(Fault.HTTP_429, *occasion):
                raise HTTPException(429, "Too Many Requests", {"Retry-After": "1"})
            if dice := self._faults.strike(Fault.HTTP_5XX, *occasion):
                return Response("<html>upstream error</html>", dice.choice([500, 502, 503, 504]))
            reply = answer(request)
            empty = _EMPTY.get(path)
            if self._faults.strike(Fault.EMPTY_REPLY, *occasion):
                return Response(media_type="application/json") if empty is None else JSONResponse(empty)
            return JSONResponse(reply)

        return endpoint

    def _page_size(self, limit: int, cursor: int) -> int:
        dice = self._faults.strike(Fault.SHORT_PAGE, self._clock.now_ms(), cursor)
        return dice.randint(1, max(1, limit // 2)) if dice else limit

    def _by_slug(self, request: Request, show: Callable[..., dict[str, Any]]) -> dict[str, Any]:
        listing = found(self._catalog.by_slug(request.path_params["slug"]))
        return show(listing, self._series, self._clock.now_ms())

    def _search(self, request: Request, show: Callable[..., dict[str, Any]], closed: str | None) -> object:
        given = request.query_params
        listings = [
            *map(self._catalog.by_slug, given.getlist("slug")),
            *(self._catalog.by_condition(text.ljust(66, "0")) for text in given.getlist("condition_ids")),
            *map(self._catalog.by_token, given.getlist("clob_token_ids")),
        ]
        shown = [show(listing, self._series, self._clock.now_ms()) for listing in listings if listing]
        closed = given.get("closed", closed)
        return [item for item in shown if closed is None or item["closed"] == (closed.lower() == "true")]

    def _keyset(self, request: Request) -> object:
        asked, now_ms, duration_s = query(request, _Keyset), self._clock.now_ms(), self._series.duration_s
        low_s, high_s = now_ms // 1000 - _KEYSET_SPAN_S, (now_ms + LISTED_AHEAD_MS) // 1000
        if asked.end_date_min:
            low_s = max(low_s, int(asked.end_date_min.timestamp()) - duration_s)
        if asked.end_date_max:
            high_s = min(high_s, int(asked.end_date_max.timestamp()) - duration_s)
        first_s = -(-max(low_s, asked.after_cursor + 1) // duration_s) * duration_s
        starts_s = range(first_s, high_s + 1, duration_s) if asked.series_id == gamma.SERIES_ID else range(0)
        events = (
            gamma.event(one, self._series, now_ms) for one in map(self._catalog.listed, starts_s) if one
        )
        wanted = (event for event in events if asked.closed in (None, event["closed"]))
        page = list(islice(wanted, self._page_size(asked.limit, asked.after_cursor)))
        return {"events": page, "next_cursor": page[-1]["id"] if next(wanted, None) else None}

    def _book(self, request: Request) -> object:
        listing = found(self._catalog.by_token(token := request.query_params.get("token_id", "")))
        if not (tape := self._tapes.current(listing)).known:
            raise HTTPException(404, "No orderbook exists for the requested token id")
        book = tape.book(listing.tokens.index(token), opening=True)
        del book["event_type"]
        return book | {"min_order_size": decimal(listing.rules.min_shares, MICRO), "neg_risk": False}

    def _clob_market(self, request: Request) -> object:
        listing = found(self._catalog.by_condition(request.path_params["condition"]))
        return {
            "c": listing.condition_id,
            "t": [{"t": token, "o": label} for token, label in zip(listing.tokens, OUTCOMES, strict=True)],
            "mts": self._tapes.current(listing).tick / TICKS,
            "mos": listing.rules.min_shares / MICRO,
            "fd": {"r": listing.fee_rate(self._clock.now_ms()), "e": listing.rules.fee.exponent, "to": True},
            "itode": listing.rules.taker_delay_ms > 0,
            "nr": False,
            "v": listing.version,
        }

    def _market_by_token(self, request: Request) -> object:
        listing = found(self._catalog.by_token(request.path_params["token"]))
        first, second = sorted(listing.tokens)  # the primary token is not always Up
        return {"condition_id": listing.condition_id, "primary_token_id": first, "secondary_token_id": second}

    def _resolutions(self, request: Request) -> object:
        conditions = ",".join(request.query_params.getlist("condition")).split(",")
        return {
            "data": [
                {
                    "condition_id": listing.condition_id,
                    "status": "resolved",
                    "payouts": listing.payout,
                    "resolved_at": iso(listing.resolved_ms // 1000 * 1000),
                }
                for listing in map(self._catalog.by_condition, conditions)
                if listing and listing.resolved(self._clock.now_ms())
            ]
        }

    def _trades(self, request: Request) -> object:
        asked = query(request, _Trades)
        listing = found(self._catalog.by_condition(asked.condition))
        prints = list(self._tapes.current(listing).prints)
        end = min(asked.cursor or len(prints), len(prints))  # newest first, so later trades shift no page
        start = max(0, end - self._page_size(asked.limit, asked.cursor))
        rows = [
            {
                "side": trade.side,
                "token_id": listing.tokens[trade.outcome],
                "condition_id": listing.condition_id,
                "size": trade.size / MICRO,
                "price": trade.price / TICKS,
                "timestamp": trade.time_ms // 1000,
                "slug": listing.rules.slug,
                "outcome": OUTCOMES[trade.outcome],
                "outcome_index": trade.outcome,
                "transaction_hash": trade.transaction_hash,
            }
            for trade in reversed(prints[start:end])
        ]
        paging = {"limit": asked.limit, "has_more": start > 0, "next_cursor": str(start) if start else None}
        return {"data": rows, "pagination": paging}

    def _open_price(self, request: Request) -> object:
        listing = found(self._catalog.listed(int(query(request, _OpenPrice).event_start_time.timestamp())))
        known_s = self._clock.now_ms() // 1000 - 2
        return {
            "openPrice": listing.strike / SPOT_SCALE
            if listing.strike and known_s >= listing.start_s
            else None,
            "closePrice": listing.final / SPOT_SCALE
            if listing.final and known_s >= listing.rules.end_s
            else None,
        }

    def _geoblock(self, request: Request) -> object:
        blocked = self._faults.strike(Fault.GEOBLOCKED, self._clock.now_ms()) is not None
        address = request.client and request.client.host
        return {"blocked": blocked, "ip": address, "country": "US" if blocked else "IE", "region": ""}
