"""The dashboard's own charts, in the report's terms so that its macros draw them."""

from collections.abc import Iterable, Sequence

from ..reports.charts.specs import Axis, Layer, Plot, Rule, layer
from .views.moments import Second
from .views.orders import Order
from .views.variants import VariantView
from .views.windows import Market, WindowView

_ROOM_FOR_DOTS = layer("dots", "", [])  # dots widen a time axis, and the two charts must line up


def _across(view: WindowView) -> Axis:
    return Axis(label="Seconds into the window", unit="count", include=[0, view.end_s - view.start_s])


def _cursor(market: Market) -> list[Rule]:
    return (
        [Rule(axis="x", at=market.at_s, name="", tone="muted")]
        if market.at_s < len(market.seconds) - 1
        else []
    )


def price_to_beat(market: Market) -> float | None:
    return market.seconds[-1].price_to_beat


def price_chart(view: WindowView, market: Market) -> Plot | None:
    spots = [second.spot for second in market.seconds]
    if not any(spots):
        return None
    # Not through `layer`, which would round a price to five digits.
    line = Layer(shape="line", name="Price", x=list(range(len(spots))), y=list(spots))
    to_beat = price_to_beat(market)
    rules = [] if to_beat is None else [Rule(axis="y", at=to_beat, name="Price to beat")]
    source = "the imported file" if market.price_source == "imported" else market.price_source
    up = Axis(label=f"Price from {source}", unit="usd")
    return Plot(x=_across(view), y=up, layers=[line, _ROOM_FOR_DOTS], rules=rules + _cursor(market))


def _mid(second: Second) -> float | None:
    quotes = [quote for quote in (second.up_bid, second.up_ask) if quote is not None]
    return sum(quotes) / len(quotes) if quotes else None


def _dots(view: WindowView, moments: Iterable[tuple[Order, int, float]]) -> tuple[list[float], list[float]]:
    """One for each second and price, in terms of Up."""
    points = {
        (round(time_ms / 1000) - view.start_s, round(price if order.side == "up" else 1 - price, 2))
        for order, time_ms, price in moments
    }
    return [at_s for at_s, _ in sorted(points)], [price for _, price in sorted(points)]


def _gap_band(view: WindowView, market: Market) -> list[Layer]:
    last_s, edges = len(market.seconds) - 1, list[float]()
    stretches = [
        (
            hole.since_ms / 1000 - view.start_s,
            hole.until_ms / 1000 - view.start_s if hole.until_ms else last_s,
        )
        for hole in market.gaps
        if hole.in_book
    ]
    stretches += [(it.at_s, it.at_s + 1) for it in market.seconds if not it.known]
    for since_s, until_s in sorted((max(a, 0), min(max(b, a + 1), last_s)) for a, b in stretches):
        if edges and since_s <= edges[-1]:
            edges[-1] = max(edges[-1], until_s)
        else:
            edges += [since_s, until_s, until_s]
        edges[-2] = edges[-1]
    low, high = ([edge, edge, None] * (len(edges) // 3) for edge in (0, 1))
    return [layer("band", "Gap in the recording", edges, low=low, high=high, tone="second")] if edges else []


def book_chart(view: WindowView, market: Market) -> Plot:
    trades: Sequence[Order] = [order for order in view.orders if order.action in ("buy", "sell")]
    fills = _dots(view, ((order, fill.time_ms, fill.price) for order in trades for fill in order.fills))
    misses = _dots(
        view, ((order, order.decided_ms, order.limit) for order in trades if order.status == "missed")
    )
    layers = [
        *_gap_band(view, market),
        _ROOM_FOR_DOTS,
        layer("line", "Mid price", range(len(market.seconds)), map(_mid, market.seconds)),
        *([layer("dots", "Fill", *fills, tone="limit")] if fills[0] else []),
        *([layer("dots", "Miss, at its limit", *misses, tone="second")] if misses[0] else []),
    ]
    up = Axis(label="Chance of Up: 60% is Up at 60¢, or Down at 40¢", unit="share", include=[0, 1])
    return Plot(x=_across(view), y=up, layers=layers, rules=_cursor(market))


def curve_chart(view: VariantView) -> Plot:
    return Plot(
        x=Axis(label="", unit="time"),
        y=Axis(label="Net result so far", unit="usd", include=[0]),
        layers=[layer("line", "", view.curve_times_s, view.curve_usd)],
    )
