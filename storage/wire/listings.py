"""What the venue says of a window over HTTP: its terms, its price to beat and its payout."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Final, Literal, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from ...engine.events import Authority, EventBuffer, Feed, Kind
from ...engine.notes import Fee, Origin, Rules
from ...engine.rules import dated_rules
from ...engine.series import Series
from ...engine.units import MICRO
from .frames import TICKS_OF, UNREADABLE, Shares
from .prices import spot_units
from .unparsed import Frame, WireError, text_of

T = TypeVar("T")
Payout = tuple[int, int]  # what an Up and a Down share pay, in millionths

_Time = Annotated[datetime, msgspec.Meta(tz=True)]
_Rate = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Exponent = Annotated[int, msgspec.Meta(ge=0, le=8)]
_Tick = Annotated[float, msgspec.Meta(ge=0.001, le=0.1)]
_CONDITION_CHARS: Final = 66


class Listing(NamedTuple):
    rules: Rules
    up_first: bool  # the order of outcomes, which /v2/resolutions follows
    payout: Payout | None = None  # only once it is official
    strike: int | None = None
    states_fee: bool = True


class _FeeSchedule(msgspec.Struct, rename="camel"):
    rate: _Rate
    exponent: _Exponent = 1
    taker_only: bool = True


class _CryptoConfig(msgspec.Struct, rename="camel"):
    twap_enabled: bool
    twap_lookback_seconds: Annotated[int, msgspec.Meta(ge=0, le=86_400)] | None = None


class _Metadata(msgspec.Struct, rename="camel"):
    price_to_beat: Decimal | None = None


class _Event(msgspec.Struct, rename="camel"):
    markets: list[msgspec.Raw] | None = None
    event_metadata: _Metadata | None = None


class _SandboxTerms(msgspec.Struct):
    """Our sandbox adds these to a market object, to say what the market behind it can show."""

    synthetic: bool
    sampled: bool
    has_trades: bool
    assumed_depth: int | None
    taker_delay_ms: int


class _Market(msgspec.Struct, rename="camel"):
    slug: str
    condition_id: str
    outcomes: str | list[str]
    outcome_prices: str | list[str] | None = None
    clob_token_ids: str | list[str] | None = None
    position_ids: str | list[str] | None = None
    version: Literal["v1", "v2"] | None = None
    event_start_time: _Time | None = None
    end_date: _Time | None = None
    order_price_min_tick_size: _Tick | None = None
    order_min_size: Shares | None = None
    closed: bool | None = None
    uma_resolution_status: str | None = None
    resolution_status: str | None = None
    fee_schedule: _FeeSchedule | None = None
    crypto_market_config: _CryptoConfig | None = None
    events: list[_Event] | None = None
    sandbox: _SandboxTerms | None = None


def _decode(body: Frame | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape, strict=False)
    except UNREADABLE as error:
        raise WireError(str(error)) from None


def _pair(field: str | list[str] | None, name: str, shape: type[T]) -> tuple[T, T]:
    """Gamma holds most of its arrays as JSON inside a string."""
    try:
        return _decode(field if isinstance(field, str) else msgspec.json.encode(field), tuple[shape, shape])
    except WireError as error:
        raise WireError(f"{name}: {error}") from None


def _up_then_down(pair: tuple[T, T], up_first: bool) -> tuple[T, T]:
    return pair if up_first else (pair[1], pair[0])


def _payout(pair: Payout, up_first: bool) -> Payout:
    if min(pair) < 0 or not MICRO - 1 <= sum(pair) <= MICRO:
        raise WireError(f"the payouts {pair} do not add up to a dollar")
    return _up_then_down(pair, up_first)


def _fee(dated: Fee, rate: float, exponent: int, taker_only: bool) -> Fee:
    if not taker_only:
        raise WireError("makers pay a fee here, which this version cannot reckon")
    return replace(dated, rate=rate, exponent=exponent)


def _rules(market: _Market, series: Series, start_s: int, origin: Origin, up_first: bool) -> Rules:
    rules = dated_rules(series, start_s, origin, version=market.version or "v1")
    for stated_time, expected_s in ((market.event_start_time, start_s), (market.end_date, rules.end_s)):
        if stated_time and stated_time.timestamp() != expected_s:
            raise WireError(f"the time {stated_time.isoformat()} does not fit the slug {market.slug}")
    ids = _pair(market.position_ids if market.version == "v2" else market.clob_token_ids, "token ids", str)
    if ids[0] == ids[1]:
        raise WireError("Up and Down have the same token id")
    stated: dict[str, Any] = dict(zip(("up_id", "down_id"), _up_then_down(ids, up_first), strict=True))
    short_v2 = len(market.condition_id) == _CONDITION_CHARS - 2
    stated["condition_id"] = market.condition_id + "00" * short_v2
    if schedule := market.fee_schedule:
        stated["fee"] = _fee(rules.fee, schedule.rate, schedule.exponent, schedule.taker_only)
    if config := market.crypto_market_config:
        stated["twap_s"] = (config.twap_lookback_seconds or rules.twap_s) if config.twap_enabled else 0
    if market.order_price_min_tick_size and not market.closed:  # a closed market shows the tick it ended on
        stated["tick"] = TICKS_OF[market.order_price_min_tick_size]
    if market.order_min_size is not None:
        stated["min_shares"] = round(market.order_min_size * MICRO)
    if market.sandbox:
        stated |= msgspec.structs.asdict(market.sandbox)
        stated["origin"] = "sandbox" if origin == "venue" else origin
    return replace(rules, **stated)


def read_listing(body: Frame, series: Series, origin: Origin) -> Listing | None:
    """Read a Gamma market or event, bare or as the first of an array. Raises WireError.

    None if the reply is empty, or is about something other than a window of this series.
    """
    if text_of(body).lstrip().startswith("["):
        members = _decode(body, list[msgspec.Raw])
        if not members:
            return None
        body = bytes(members[0])
    event = _decode(body, _Event)
    if event.markets is not None:
        if not event.markets:
            return None
        body = bytes(event.markets[0])
    market = _decode(body, _Market)
    start_s = series.window_of(market.slug)
    if start_s is None:
        return None
    labels = tuple(label.lower() for label in _pair(market.outcomes, "outcomes", str))
    if sorted(labels) != ["down", "up"]:
        raise WireError(f"the outcomes are {labels}, not Up and Down")
    up_first = labels[0] == "up"
    rules = replace(_rules(market, series, start_s, origin, up_first), market_json=text_of(body))
    payout = None
    statuses = (market.uma_resolution_status, market.resolution_status)
    if market.closed and any(status and status.lower() == "resolved" for status in statuses):
        first, second = _pair(market.outcome_prices, "outcomePrices", Decimal)
        if not (first.is_finite() and second.is_finite() and 0 <= first <= 1 and 0 <= second <= 1):
            raise WireError("outcomePrices are not from 0 to 1")
        payout = _payout((int(first * MICRO), int(second * MICRO)), up_first)
    metadata = (each.event_metadata for each in (event, *(market.events or ())) if each.event_metadata)
    strike = next((spot_units(each.price_to_beat) for each in metadata if each.price_to_beat), None)
    return Listing(rules, up_first, payout, strike, market.fee_schedule is not None)


def write_strike(rules: Rules, strike: int, recv_ms: int, out: EventBuffer) -> None:
    feed = Feed.CHAINLINK_TWAP if rules.twap_s else Feed.CHAINLINK
    out.add(Kind.STRIKE, recv_ms, window=rules.start_s, side=feed, price=strike)


def write_payout(window: int, payout: Payout, recv_ms: int, out: EventBuffer) -> None:
    out.add(Kind.PAYOUT, recv_ms, window=window, side=Authority.OFFICIAL, price=payout[0], size=payout[1])


class _ClobFee(msgspec.Struct):
    r: _Rate
    e: _Exponent = 1
    to: bool = True


class _ClobToken(msgspec.Struct):
    t: str
    o: str


class _ClobMarket(msgspec.Struct):
    t: list[_ClobToken]
    mts: _Tick | None = None
    mos: Shares | None = None
    fd: _ClobFee | None = None


def read_clob_market(body: Frame, rules: Rules) -> Rules:
    """The rules with the matching engine's own terms, which Gamma's cache may lag. Raises WireError."""
    market = _decode(body, _ClobMarket)
    if {token.o.lower(): token.t for token in market.t} != {"up": rules.up_id, "down": rules.down_id}:
        raise WireError("the CLOB and Gamma disagree on which token is Up")
    return replace(
        rules,
        tick=TICKS_OF[market.mts] if market.mts else rules.tick,
        min_shares=rules.min_shares if market.mos is None else round(market.mos * MICRO),
        fee=_fee(rules.fee, market.fd.r, market.fd.e, market.fd.to) if market.fd else rules.fee,
    )


class _Resolution(msgspec.Struct):
    status: str
    condition_id: str | None = None
    payouts: list[int] | None = None


class _Resolutions(msgspec.Struct):
    data: list[_Resolution]


def read_resolution(body: Frame, listing: Listing) -> Payout | None:
    """The payout in a reply of /v2/resolutions, or None while it is pending. Raises WireError."""
    for row in _decode(body, _Resolutions).data:
        condition_id = (row.condition_id or "").lower().ljust(_CONDITION_CHARS, "0")
        if condition_id == listing.rules.condition_id.lower() and row.status.lower() == "resolved":
            if row.payouts is None or len(row.payouts) != 2:
                raise WireError("a resolution must have two payouts")
            return _payout((row.payouts[0], row.payouts[1]), listing.up_first)
    return None
