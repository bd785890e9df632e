"""Real market frames parsed and applied to the book: papergate beside nautilus-trader's Polymarket handler.

    uv venv --python 3.12 peer && uv pip install --python peer 'nautilus-trader[polymarket]==1.231.0'
    peer/bin/python tests/benchmarks/frames.py

Both run in the peer's interpreter, in turns, on the same 11 s of frames (../shared/data/raw-ws-burst).
Version 1 is the last whose handler can be called from Python. It is the real data client with no connection,
keeping a book for each token and publishing to a message bus that has no listener. It cannot read
`best_bid_ask`, so neither side is given those frames. papergate's time includes making the array of rows.
"""

import asyncio
import importlib.util
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))
sys.modules["papergate"] = importlib.util.module_from_spec(  # the checkout, with no need to install it
    importlib.util.spec_from_file_location(
        "papergate", ROOT / "__init__.py", submodule_search_locations=[str(ROOT)]
    )
)

from nautilus_trader.adapters.polymarket.common.parsing import parse_polymarket_instrument  # noqa: E402
from nautilus_trader.adapters.polymarket.config import PolymarketDataClientConfig  # noqa: E402
from nautilus_trader.adapters.polymarket.data import PolymarketDataClient  # noqa: E402
from nautilus_trader.cache.cache import Cache  # noqa: E402
from nautilus_trader.common.component import LiveClock, MessageBus  # noqa: E402
from nautilus_trader.common.providers import InstrumentProvider  # noqa: E402
from nautilus_trader.model.identifiers import TraderId  # noqa: E402

from papergate.engine.events import EventBuffer  # noqa: E402
from papergate.storage.wire.market import MarketParser  # noqa: E402
from support.wire import compact, final_book, real_burst  # noqa: E402

ROUNDS = 25


def nautilus(rules, condition_id, frames):
    clock, cache, loop = LiveClock(), Cache(), asyncio.new_event_loop()
    bus = MessageBus(TraderId("BENCH-1"), clock)
    bus.register("DataEngine.process", lambda data: None)
    config = PolymarketDataClientConfig(base_url_ws="ws://127.0.0.1:9/")
    client = PolymarketDataClient(loop, None, bus, cache, clock, InstrumentProvider(), config, None)
    market = {
        "condition_id": condition_id,
        "question": rules.slug,
        "minimum_tick_size": 0.01,
        "minimum_order_size": 5,
        "end_date_iso": "2026-04-22T00:00:00Z",
        "maker_base_fee": 0,
        "taker_base_fee": 0,
    }
    for token, outcome in ((rules.down_id, "Down"), (rules.up_id, "Up")):
        instrument = parse_polymarket_instrument(market, token, outcome, 0)
        cache.add_instrument(instrument)
        client._add_subscription_order_book_deltas(instrument.id)
    began_s = time.process_time()
    for frame in frames:
        client._handle_raw_ws_message(frame)
    took_s = time.process_time() - began_s
    loop.close()
    book = client._local_books[instrument.id]
    return took_s, (round(float(book.best_bid_price()) * 1000), round(float(book.best_ask_price()) * 1000))


def papergate(rules, frames):
    parser, out, recv_ms = MarketParser(rules), EventBuffer(), rules.end_s * 1000
    began_s = time.process_time()
    for frame in frames:
        parser.feed(frame, recv_ms, out)
    events = out.take()
    took_s = time.process_time() - began_s
    assert not events.notes
    bids, asks = ([price for of, price in final_book(events) if of == side] for side in (0, 1))
    return took_s, (max(bids), min(asks))


def with_sequence(messages):
    """The same frames as the venue is announced to send them since December 2026."""
    counts = {}
    for message in messages:
        is_change = message["event_type"] == "price_change"
        for entry in message.get("price_changes", [message] * (message["event_type"] == "book")):
            counts[entry["asset_id"]] = counts.get(entry["asset_id"], 0) + is_change
            entry |= {
                "hash": "",
                "epoch": "0b0e7c7e-5c1f-4a52-9d57-2f6a3c1d8e90",
                "seq": counts[entry["asset_id"]],
            }
    return messages


def main():
    print(f"{'frames per CPU second':32}{'nautilus':>10}{'papergate':>11}{'ratio':>7}")
    for name, prepare in (("as captured", list), ("with epoch and seq added", with_sequence)):
        rules, messages = real_burst()
        condition_id = messages[0]["market"]
        kept = [m for m in messages if m["market"] == condition_id and m["event_type"] != "best_bid_ask"]
        frames = [compact(message) for message in prepare(kept)]
        runs = [(nautilus(rules, condition_id, frames), papergate(rules, frames)) for _ in range(ROUNDS)]
        (peer_s, peer_top), (our_s, our_top) = map(min, zip(*runs, strict=True))
        assert peer_top == our_top, (peer_top, our_top)
        print(f"{name:32}{len(frames) / peer_s:10,.0f}{len(frames) / our_s:11,.0f}{peer_s / our_s:7.2f}")


if __name__ == "__main__":
    main()
