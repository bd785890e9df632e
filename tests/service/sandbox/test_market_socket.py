import asyncio
import json
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise

import pytest
from polymarket.models.clob.market_events import parse_market_event
from websockets.exceptions import ConnectionClosed

from papergate.engine.events import EventBuffer, Kind
from papergate.engine.series import Series
from papergate.service.sandbox.recorded import RecordedMarket
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.storage.home import Home
from papergate.storage.importers.importing import import_paths
from papergate.storage.recordings import Recordings
from papergate.storage.wire.listings import read_listing
from papergate.storage.wire.market import MarketParser
from support.needs import shared_path
from support.real_data import quotes_1s_jul
from support.sandbox import START_S, bench, in_virtual_time


def subscription(venue):
    return {"type": "market", "assets_ids": venue.listing.tokens, "custom_feature_enabled": True}


async def listen(venue, until=500):
    """Every event up to the close or that second, and the socket."""
    events = []
    async with venue.socket("market", subscription(venue)) as socket:
        with suppress(ConnectionClosed):
            while venue.second < until:
                await socket.send("PING")
                with suppress(TimeoutError):
                    async with asyncio.timeout(10):
                        while True:
                            text = await socket.recv()
                            frame = json.loads(text) if text[0] in "[{" else {"event_type": text}
                            events += frame if isinstance(frame, list) else [frame]
        return events, socket.close_code


def changes(events, token):
    return [
        entry for event in events for entry in event.get("price_changes", []) if entry["asset_id"] == token
    ]


def follow(events, token):
    """The plainest possible client. Gives how many books it could check, and how often it was crossed."""
    book, checked, crossed = None, 0, 0
    for event in events:
        if event["event_type"] == "book" and event["asset_id"] == token and (event["bids"] or event["asks"]):
            stated = {
                side: {Decimal(level["price"]): level["size"] for level in event[key]}
                for side, key in (("BUY", "bids"), ("SELL", "asks"))
            }
            assert list(stated["BUY"]) == sorted(stated["BUY"])
            assert list(stated["SELL"]) == sorted(stated["SELL"], reverse=True)
            assert book in (None, stated)
            book, checked = stated, checked + 1
        for entry in changes([event], token):
            book[entry["side"]][Decimal(entry["price"])] = entry["size"]
            if entry["size"] == "0":
                del book[entry["side"]][Decimal(entry["price"])]
            crossed += max(book["BUY"], default=0) >= min(book["SELL"], default=1)
    return checked, crossed


@pytest.mark.parametrize("chances", [{}, {"crossed_book": 1, "v2_ids": 1}])
@in_virtual_time
async def test_a_window_from_subscription_to_resolution(chances):
    async with bench(**chances) as venue:
        events, code = await listen(venue)
    assert code == 1000
    for event in events:
        if event["event_type"] != "PONG":
            assert parse_market_event(event).type == event["event_type"]
    assert len(Counter(event["event_type"] for event in events)) == 8
    for token in venue.listing.tokens:
        checked, crossed = follow(events, token)
        assert checked > 10
        assert (crossed > 0) == bool(chances)
        assert {after["seq"] - before["seq"] for before, after in pairwise(changes(events, token))} == {1}
    winner = venue.listing.tokens[SyntheticMarket().summary(START_S).payout[1] > 0]
    assert events[-1]["winning_asset_id"] == winner


@in_virtual_time
async def test_our_parser_gets_back_the_trades_of_the_source():
    async with bench() as venue:
        reply = await venue.http.get(f"/gamma/events/slug/btc-updown-5m-{START_S}")
        events, _ = await listen(venue)
    parser, out = MarketParser(read_listing(reply.text, Series(), "venue").rules), EventBuffer()
    for event in events:
        if event["event_type"] != "PONG":
            parser.feed(json.dumps(event), int(event["timestamp"]), out)
    got, truth = out.take(), SyntheticMarket().window(START_S)
    assert not got.noted()
    heard, made = (
        rows[(rows["kind"] == Kind.TRADE) & (rows["venue_ms"] >= START_S * 1000)][
            ["venue_ms", "side", "price", "size"]
        ]
        for rows in (got.rows, truth.rows)
    )
    assert heard.tolist() == made.tolist() != []


@in_virtual_time
async def test_the_protocols_small_print():
    async with bench(second=10) as venue:
        for first in ("PING", "{", {"assets_ids": []}):
            async with venue.socket("market", first) as socket:
                await socket.wait_closed()
                assert socket.close_code == 1008
        async with venue.socket("market", {"type": "market", "assets_ids": ["1", "x" * 99]}) as socket:
            assert await socket.recv() == "[]"
            for operation in ("subscribe", "subscribe", "unsubscribe", "subscribe"):
                await socket.send(json.dumps({"operation": operation, "assets_ids": venue.listing.tokens}))
            frames = []
            with pytest.raises(ConnectionClosed):
                async for text in socket:
                    frames.append(json.loads(text))
        assert sum(isinstance(frame, list) for frame in frames) == 2
        assert not any("spread" in frame for frame in frames)
        assert venue.second == pytest.approx(135, abs=1)  # a silent client is dropped


@pytest.mark.parametrize(("fault", "code"), [("slow_consumer", 1013), ("silent_close", 1006)])
@in_virtual_time
async def test_closes(fault, code):
    async with bench(**{fault: 1}) as venue:
        assert (await listen(venue))[1] == code
        assert venue.injected(fault)[0].at_ms == pytest.approx(venue.venue.clock.now_ms(), abs=20)


@in_virtual_time
async def test_a_frozen_socket_still_answers_pings():
    async with bench(frozen_socket=1) as venue:
        events, _ = await listen(venue, until=300)
    assert max(int(event.get("timestamp", 0)) for event in events) <= venue.injected("frozen_socket")[0].at_ms
    assert events[-1] == events[-2] == {"event_type": "PONG"}


@in_virtual_time
async def test_a_stalled_socket_is_late_but_loses_nothing():
    async with (
        bench(second=0, seed=1, stalled_socket=1) as venue,
        venue.socket("market", subscription(venue)) as socket,
    ):
        events, lags_ms = json.loads(await socket.recv()), []
        while venue.second < 315:
            if (text := await socket.recv()) != "PONG":
                events.append(json.loads(text))
                lags_ms.append(venue.venue.clock.now_ms() - int(events[-1]["timestamp"]))
                if len(events) % 30 == 0:
                    await socket.send("PING")
    assert 1_000 < max(lags_ms) <= 12_100
    assert follow(events, venue.listing.tokens[0])[0] > 10


@in_virtual_time
async def test_a_frozen_token_leaves_the_other():
    async with bench(frozen_token=1) as venue:
        events, _ = await listen(venue, until=300)
    up, down = (len(changes(events, token)) for token in venue.listing.tokens)
    assert up < down if venue.injected("frozen_token")[0].detail.endswith("Up") else down < up


@pytest.mark.parametrize(
    ("fault", "step"), [("sequence_gap", 2), ("repeated_frame", 0), ("reordered_frame", -1)]
)
@in_virtual_time
async def test_frame_faults_are_as_logged_and_repeat_with_the_seed(fault, step):
    runs = []
    for seed in (1, 1, 2):
        async with bench(seed=seed, **{fault: 0.02}) as venue:
            events, _ = await listen(venue, until=60)
        runs.append([entry["seq"] for entry in changes(events, venue.listing.tokens[0])])
        struck = sum(entry.detail.endswith("price_change") for entry in venue.injected(fault))
        assert 0 < [after - before for before, after in pairwise(runs[-1])].count(step) <= struck
    assert runs[0] == runs[1] != runs[2]


@in_virtual_time
async def test_a_new_epoch_strange_frames_and_a_lost_resolution():
    async with bench(new_epoch=1, unknown_frame=0.01, lost_resolution=1) as venue:
        events, code = await listen(venue)
    kinds = Counter(event["event_type"] for event in events)
    assert len({entry["epoch"] for entry in changes(events, venue.listing.tokens[0])}) == 2
    assert kinds["auction_state"] + kinds["INVALID OPERATION"] == len(venue.injected("unknown_frame")) > 0
    assert (kinds["market_resolved"], code) == (0, 1000)


@in_virtual_time
async def test_a_suspend_silences_and_then_kills_a_socket():
    async with bench(second=0, suspend=1) as venue:
        events, code = await listen(venue, until=1000)
        suspend = venue.injected("suspend")[0]
        assert code == 1006
        assert max(int(event.get("timestamp", 0)) for event in events) <= suspend.at_ms
        assert venue.venue.clock.now_ms() >= suspend.at_ms + 20_000


@in_virtual_time
async def test_real_july_quotes_are_served_as_samples(tmp_path):
    home, table = Home(tmp_path / "home"), tmp_path / "table"
    table.mkdir()
    quotes_1s_jul(shared_path("data/quotes-1s-jul"), table, windows=2)
    import_paths(home, Series(), [table])
    source = RecordedMarket(Recordings(home, Series()), Series())
    async with bench(source, start_s=source.first_s) as venue:
        reply = await venue.http.get(f"/gamma/markets/slug/btc-updown-5m-{source.first_s}")
        async with venue.socket("binance/ws/btcusdt@aggTrade") as spot:
            events, _ = await listen(venue, until=310)
            price = Decimal(json.loads(await spot.recv())["p"])
        assert (
            await venue.http.get(f"/gamma/markets/slug/btc-updown-5m-{source.first_s - 300}")
        ).status_code == 404
    rules, rows = read_listing(reply.text, Series(), "venue").rules, source.window(source.first_s).rows
    assert (rules.sampled, rules.has_trades, rules.synthetic, rules.origin) == (True, False, False, "sandbox")
    assert (rules.fee.rate, rules.twap_s, rules.taker_delay_ms) == (0.07, 0, 250)
    books = [event for event in events if event["event_type"] == "book" and event["asset_id"] == rules.up_id]
    stamps = rows["venue_ms"][rows["kind"] == Kind.CLEAR].tolist()
    assert [int(book["timestamp"]) for book in books][: len(stamps)] == stamps
    assert not changes(events, rules.up_id)
    assert int(price * 10**8) == rows["price"][rows["kind"] == Kind.SPOT][0]
