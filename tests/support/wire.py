"""Market-socket frames made by hand from the venue's documented shapes, and the real burst."""

import gzip
import json

from papergate.engine.events import EventBuffer, Kind
from papergate.engine.rules import dated_rules
from papergate.engine.series import Series
from papergate.storage.wire.market import MarketParser
from support.needs import shared_path

WINDOW = 1_798_761_600
T0 = WINDOW * 1000
RULES = dated_rules(Series(), WINDOW, "venue", up_id="1", down_id="2")


def book(at, bids=(), asks=(), token="1", **extra):
    sides = {
        name: [{"price": str(price), "size": str(size)} for price, size in levels]
        for name, levels in (("bids", bids), ("asks", asks))
    }
    return json.dumps({"event_type": "book", "asset_id": token, "timestamp": str(T0 + at), **sides, **extra})


def change(at, side, price, size, best=None, **extra):
    """A change to the Up book with its mirror. `best` is Up's best bid and ask."""
    up = {"asset_id": "1", "side": side, "price": str(price), "size": str(size), **extra}
    down = {**up, "asset_id": "2", "side": "SELL" if side == "BUY" else "BUY", "price": f"{1 - price:g}"}
    if best:
        up |= {"best_bid": str(best[0]), "best_ask": str(best[1])}
        down |= {"best_bid": f"{1 - best[1]:g}", "best_ask": f"{1 - best[0]:g}"}
    return json.dumps({"event_type": "price_change", "timestamp": str(T0 + at), "price_changes": [up, down]})


def trade(at, side, price, size, token="1", **extra):
    fields = {"asset_id": token, "side": side, "price": str(price), "size": str(size), **extra}
    return json.dumps({"event_type": "last_trade_price", "timestamp": str(T0 + at), **fields})


def parse(frames, rules=RULES, recv_ms=T0 + 60_000, step_ms=1, **options):
    parser, out = MarketParser(rules, **options), EventBuffer()
    for number, frame in enumerate(frames):
        parser.feed(frame, recv_ms + number * step_ms, out)
    return out.take()


def kinds(events):
    return [Kind(kind).name for kind in events.rows["kind"]]


def books(events):
    """The book, as {(side, price): size}, after each frame that touched it."""
    levels = {}
    for _, _, _, kind, side, last, price, size in events.rows.tolist():
        if kind == Kind.CLEAR:
            levels = {}
        elif kind == Kind.LEVEL:
            levels = {key: held for key, held in {**levels, (side, price): size}.items() if held}
        if last and kind in (Kind.CLEAR, Kind.LEVEL):
            yield levels


def final_book(events):
    return list(books(events))[-1]


def stated_book(message, up_id):
    """What a `book` message says, in terms of Up."""
    flip = message["asset_id"] != up_id
    return {
        (side ^ flip, abs(1000 * flip - round(float(level["price"]) * 1000))): round(
            float(level["size"]) * 1e6
        )
        for side, name in enumerate(("bids", "asks"))
        for level in message[name]
    }


def compact(message):
    return json.dumps(message, separators=(",", ":")).encode()


def real_burst():
    """The rules of the window in the real capture, and every message in it."""
    folder = shared_path("data/raw-ws-burst")
    market = json.loads((folder / "markets.json").read_text())["current"]
    ids = {"up_id": market["upTokenId"], "down_id": market["downTokenId"]}
    with gzip.open(folder / "market-ws.jsonl.gz") as lines:
        messages = [json.loads(line)["payload"] for line in lines]
    return dated_rules(Series(), market["startTs"], "imported", **ids), messages
