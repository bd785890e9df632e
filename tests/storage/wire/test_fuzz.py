"""Real frames, damaged at random. No parser may fail, or give a row that is out of range."""

import json
from contextlib import suppress
from random import Random

import msgspec
import pytest

from papergate.engine.events import EventBuffer, Kind
from papergate.engine.series import Series
from papergate.storage.wire.frames import asset_ids
from papergate.storage.wire.listings import read_clob_market, read_listing, read_resolution, write_strike
from papergate.storage.wire.market import MarketParser
from papergate.storage.wire.prices import PriceParser
from papergate.storage.wire.unparsed import WireError
from support.needs import shared_path
from support.wire import T0, compact, real_burst

ODD = [
    None,
    True,
    -1,
    0,
    2**64,
    1e308,
    0.5,
    "",
    " ",
    "0",
    "1",
    "-0",
    "NaN",
    "sNaN",
    "inf",
    "1e999999",
    "1e-30",
]
ODD += ["9" * 5000, "\ud800", "\0", "²", [], {}, [[]], [{}], "[]", "0001-01-01T00:00:00+23:59", "resolved"]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged(dice, message):
    raw = compact(message)
    if dice.random() < 0.2:
        at = dice.randrange(len(raw))
        return raw[:at] + dice.randbytes(dice.randrange(3)) + raw[at + dice.choice([0, 1, 9, 10**6]) :]
    copy = json.loads(raw)
    holder, key = dice.choice(list(places(copy)))
    if dice.random() < 0.2:
        del holder[key]
    else:
        holder[key] = dice.choice(ODD)
    text = json.dumps(copy if dice.random() < 0.9 else [copy, message], ensure_ascii=False)
    return text if dice.random() < 0.5 else text.encode(errors="surrogatepass")


def samples(*patterns):
    for path in sorted(path for each in patterns for path in shared_path("data/frames").glob(each)):
        texts = path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()]
        yield from map(json.loads, texts)


def storable(out):
    events = out.take()
    msgspec.json.encode(events.notes)
    return events.rows


@pytest.fixture(params=[2_000, pytest.param(60_000, marks=pytest.mark.slow)])
def rounds(request):
    return request.param


def test_market_frames(rounds):
    dice, out, (rules, messages) = Random(rounds), EventBuffer(), real_burst()
    for message in messages:
        for entry in message.get("price_changes", [message]):
            entry |= {"epoch": "e", "seq": dice.randrange(3), "tick_size": "0.01"}
    by_type = {each["event_type"]: each for each in messages[:2000]}
    pool = [*by_type.values(), by_type["book"] | {"event_type": "tick_size_change", "new_tick_size": "0.001"}]
    for number in range(rounds):
        if number % 5 == 0:
            parser = MarketParser(rules)
            parser.feed(compact(by_type["book"]), T0, out)
        frame = damaged(dice, dice.choice(pool))
        parser.feed(frame, T0 + 1, out)
        asset_ids(frame)
        if number % 50 == 49:
            rows = storable(out)
            priced = rows[(rows["kind"] == Kind.LEVEL) | (rows["kind"] == Kind.TRADE)]
            assert ((priced["price"] >= 0) & (priced["price"] <= 1000) & (priced["size"] >= 0)).all()
            assert rows["last"][-1]


def test_price_frames(rounds):
    dice, out = Random(rounds), EventBuffer()
    ticker = {"tickers": [{"product_id": "BTC-USD", "price": "1"}]}
    pools = {name: list(samples(f"{name}*")) for name in ("polybolt", "rtds", "binance")}
    pools["coinbase"] = [{"channel": "ticker", "timestamp": "2027-01-01T00:00:00Z", "events": [ticker]}]
    for _ in range(rounds):
        source = dice.choice(list(pools))
        PriceParser(Series()).feed(source, damaged(dice, dice.choice(pools[source])), T0, out)
    rows = storable(out)
    assert {Kind.SPOT, Kind.UNPARSED} == set(rows["kind"])
    assert (rows["price"][rows["kind"] == Kind.SPOT] > 0).all()


def test_http_replies(rounds):
    dice, out, (market,) = Random(rounds), EventBuffer(), samples("gamma*08-22*")
    good = read_listing(compact(market), Series(), "venue")
    settled = market | {"closed": True, "umaResolutionStatus": "resolved", "outcomePrices": ["1", "0"]}
    event = {"markets": [settled], "eventMetadata": {"priceToBeat": 1.5}}
    tokens = [{"t": good.rules.up_id, "o": "Up"}, {"t": good.rules.down_id, "o": "Down"}]
    terms = {"t": tokens, "mts": 0.01, "mos": 5, "fd": {"r": 0.05, "e": 1, "to": True}}
    paid = {"data": [{"condition_id": market["conditionId"], "status": "resolved", "payouts": [0, 10**6]}]}
    payouts = set()
    for _ in range(rounds // 2):
        with suppress(WireError):
            if listing := read_listing(damaged(dice, event), Series(), "venue"):
                payouts.add(listing.payout)
                out.add_note(listing.rules, T0)
                write_strike(listing.rules, listing.strike or 1, T0, out)
        with suppress(WireError):
            out.add_note(read_clob_market(damaged(dice, terms), good.rules), T0)
        with suppress(WireError):
            payouts.add(read_resolution(damaged(dice, paid), good))
    assert len(storable(out))
    assert payouts == {None, (10**6, 0), (0, 10**6)}
