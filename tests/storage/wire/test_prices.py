import json

import pytest

from papergate.engine.events import EventBuffer, Feed
from papergate.engine.notes import Unparsed
from papergate.engine.series import Series
from papergate.storage.wire.prices import PriceParser
from support.needs import shared_path

NOW_MS = 1_798_761_600_000


def read(source, frames, **options):
    parser, out = PriceParser(Series(), **options), EventBuffer()
    readings = [parser.feed(source, frame, NOW_MS, out) for frame in frames]
    events = out.take()
    return events.notes or events.rows[["side", "venue_ms", "price"]].tolist(), readings


def lines(name):
    return shared_path(f"data/frames/{name}.jsonl").read_text().splitlines()


def test_real_polybolt_frames():
    names = ["authed", "subscribed", "crypto_price_snapshot", "crypto_price_update", "crypto_twap_snapshot"]
    names += ["crypto_twap_update", "crypto_price_snapshot"]
    points, readings = read(
        "polybolt", [shared_path(f"data/frames/polybolt_{n}.json").read_text() for n in names]
    )
    assert [reading.authed for reading in readings] == [True] + [False] * 6
    assert len(points) == 8
    assert points[3] == (Feed.CHAINLINK, 1791355667000, 8_429_083_378_431)
    assert points[7] == (Feed.CHAINLINK_TWAP, 1791355667000, 8_429_157_738_084)


def test_real_rtds_frames():
    points, readings = read("rtds", ["", *lines("rtds_2026-09-05")])
    assert points == [
        (Feed.BINANCE, 1788600389000, 7_969_773_000_000),
        (Feed.CHAINLINK, 1788600388000, 7_969_694_817_429),
        (Feed.CHAINLINK_TWAP, 1788600388000, 7_969_757_531_747),
    ]
    assert readings[-1].refusal == "status 401"


def test_only_the_average_that_settles_is_taken():
    points, _ = read("rtds", lines("rtds_2026-09-05")[2:4], twap_s=30)
    assert points == [(Feed.CHAINLINK_TWAP, 1788600388000, 7_969_747_456_562)]


def test_real_binance_frames():
    assert read("binance", lines("binance_spot_2026-11-02"))[0] == [
        (Feed.BINANCE, 1793627732786, 77976 * 10**8)
    ]


def test_an_exchange_is_thinned_to_five_prices_a_second():
    frames = [json.dumps({"s": "BTCUSDT", "p": "1", "T": NOW_MS + at}) for at in range(0, 1000, 10)]
    assert [point[1] - NOW_MS for point in read("binance", frames)[0]] == [0, 200, 400, 600, 800]


def test_a_handmade_coinbase_frame():
    events = [{"type": "update", "tickers": [{"product_id": "BTC-USD", "price": "90000.01"}]}]
    frame = json.dumps({"channel": "ticker", "timestamp": "2027-01-01T00:00:00.123456789Z", "events": events})
    assert read("coinbase", [frame])[0] == [(Feed.COINBASE, NOW_MS + 123, 9_000_001_000_000)]


def polybolt(**payload):
    fields = {"symbol": "btcusd", "source": "chainlink", "timestamp": NOW_MS, "value": 9.5, **payload}
    return json.dumps({"channel": "price.crypto", "payload": fields})


def test_another_vendor_is_labelled_as_itself():
    assert read("polybolt", [polybolt(source="pyth")])[0] == [(Feed.PYTH, NOW_MS, 950_000_000)]


@pytest.mark.parametrize(
    "payload",
    [
        {"source": "acme"},
        {"value": 0},
        {"full_accuracy_value": "NaN"},
        {"full_accuracy_value": "9500"},
        {"timestamp": NOW_MS + 3_600_000},
    ],
)
def test_a_doubtful_price_is_kept_as_unparsed(payload):
    (note,), _ = read("polybolt", [polybolt(**payload)])
    assert isinstance(note, Unparsed)
