"""A listing as the Gamma API shows it at some moment."""

import json
from datetime import datetime
from typing import Any, Final
from zoneinfo import ZoneInfo

from ....engine.series import Series
from ....engine.units import MICRO, SPOT_SCALE, TICKS
from ..catalog import OUTCOMES, Listing, token_ids
from ..text import decimal, hash_of, iso

SERIES_ID: Final = "10684"
_STRIKE_LAG_MS: Final = 30_000


def title(listing: Listing, series: Series) -> str:
    start, end = (
        datetime.fromtimestamp(time_s, ZoneInfo("America/New_York"))
        for time_s in (listing.start_s, listing.rules.end_s)
    )
    span = "-".join(f"{moment:%I:%M%p}".lstrip("0") for moment in (start, end))
    name = "Bitcoin" if series.asset == "btc" else series.asset.upper()
    return f"{name} Up or Down - {start:%B} {start.day}, {span} ET"


def market(listing: Listing, series: Series, now_ms: int) -> dict[str, Any]:
    rules, closed = listing.rules, listing.payout is not None and now_ms >= listing.closed_on_gamma_ms
    prices = ["0.505", "0.495"]
    if listing.payout and closed:
        prices = [decimal(payout, MICRO) for payout in listing.payout]
    elif listing.payout and now_ms >= rules.end_s * 1000:  # near 1, and yet no result
        prices = [decimal(min(max(payout, 500), MICRO - 500), MICRO) for payout in listing.payout]
    stream = f"{series.asset}-usd" + f"-twap-{rules.twap_s}s-streams" * bool(rules.twap_s)
    fields: dict[str, Any] = {
        "id": str(rules.start_s),
        "slug": rules.slug,
        "question": title(listing, series),
        # A v2 condition id may come without its last byte.
        "conditionId": listing.condition_id if listing.version == "v1" else listing.condition_id[:-2],
        "questionID": hash_of(rules.slug),
        "version": listing.version,
        "clobTokenIds": json.dumps(token_ids(listing.condition_id, "v1")),
        "outcomes": json.dumps(OUTCOMES),
        "outcomePrices": json.dumps(prices),
        "startDate": iso(listing.listed_ms),
        "eventStartTime": iso(rules.start_s * 1000),
        "endDate": iso(rules.end_s * 1000),
        "active": True,
        "closed": closed,
        "acceptingOrders": not closed,
        "enableOrderBook": True,
        "resolutionSource": f"https://data.chain.link/streams/{stream}",
        "orderPriceMinTickSize": rules.tick / TICKS,
        "orderMinSize": rules.min_shares / MICRO,
        "makerBaseFee": 1000,
        "takerBaseFee": 1000,
        "negRisk": False,
        "feesEnabled": True,
        "feeSchedule": {
            "exponent": rules.fee.exponent,
            "rate": listing.fee_rate(now_ms),
            "takerOnly": True,
            "rebateRate": 0,
        },
        "sandbox": {
            name: getattr(rules, name)
            for name in ("synthetic", "sampled", "has_trades", "assumed_depth", "taker_delay_ms")
        },
    }
    if rules.twap_s:
        fields["cryptoMarketConfig"] = {
            "id": f"{series.asset}-{series.duration}-twap-{rules.twap_s}",
            "asset": series.asset,
            "duration": series.duration,
            "twapEnabled": True,
            "twapLookbackSeconds": rules.twap_s,
        }
    if listing.version == "v2":
        fields["positionIds"] = listing.tokens
    if closed:
        fields["umaResolutionStatus" if listing.version == "v1" else "resolutionStatus"] = "resolved"
        fields["closedTime"] = f"{iso(listing.resolved_ms)[:19].replace('T', ' ')}+00"
    return fields


def event(listing: Listing, series: Series, now_ms: int) -> dict[str, Any]:
    only = market(listing, series, now_ms)
    fields = {name: only[name] for name in ("id", "slug", "startDate", "endDate", "active", "closed")}
    fields |= {"ticker": only["slug"], "title": only["question"], "startTime": only["eventStartTime"]}
    fields |= {"seriesSlug": f"{series.asset}-up-or-down-{series.duration}", "markets": [only]}
    if listing.strike and now_ms >= listing.start_s * 1000 + _STRIKE_LAG_MS:
        final = {"finalPrice": listing.final / SPOT_SCALE} if listing.final and only["closed"] else {}
        fields["eventMetadata"] = {"priceToBeat": listing.strike / SPOT_SCALE, **final}
    return fields
