import json
import random

import numpy as np
import pytest

from papergate.engine.errors import UserError
from papergate.engine.events import Authority, Events, Feed, Kind, Side
from papergate.storage.home import Home
from papergate.storage.importers.importing import import_paths
from papergate.storage.recordings import JournalWriter, Recordings
from support import real_data
from support.needs import shared_path
from support.real_data import capture_line, market_object
from support.streams import SERIES, START_S, plain, window_events

SLUG, START_MS = SERIES.slug(START_S), START_S * 1000
HEADER = "slug,timestamp,up_bid,up_ask"


@pytest.fixture
def recordings(tmp_path):
    return Recordings(Home(tmp_path / "home"), SERIES)


def bring(recordings, files, renames=None):
    folder = recordings.home.root.with_name(recordings.home.root.name + "-files")
    folder.mkdir(exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("\n".join(line.rstrip() for line in lines))
    return import_paths(recordings.home, SERIES, [folder / name for name in files], renames)


def everything(recordings):
    return Events.concat([recordings.read(slot) for slot in recordings.slots()])


def of_kind(recordings, kind, *fields):
    rows = everything(recordings).rows
    rows["recv_ms"] -= START_MS
    rows["venue_ms"] -= START_MS
    return rows[rows["kind"] == kind][list(fields)].tolist()


def test_a_row_is_a_snapshot_with_its_own_time_rounded_against_the_trader(recordings):
    lines = [
        f"{HEADER},up_bid_size,up_ask_size,quote_time",
        f"{SLUG},{START_S + 1},0.57,0.58,10,20.5,{START_MS + 900}",
        f"{SLUG},{START_S + 2},0.5704,0.5794,10,0,",
        f"{SLUG},{START_S + 3},0,0.0104,,7,{START_MS + 900}",
        f"{SLUG},{START_S + 4},,1,,,",
    ]
    bring(recordings, {"quotes.csv": lines})
    assert of_kind(recordings, Kind.LEVEL, "recv_ms", "venue_ms", "side", "price", "size", "last") == [
        (1000, 900, Side.BID, 570, 10_000_000, False),
        (1000, 900, Side.ASK, 580, 20_500_000, True),
        (2000, 2000, Side.BID, 570, 10_000_000, True),
        (3000, 900, Side.ASK, 11, 7_000_000, True),
    ]
    assert of_kind(recordings, Kind.CLEAR, "last") == [(False,), (False,), (False,), (True,)]
    (info,) = recordings.catalog()
    assert (info.rules.sampled, info.rules.has_trades, info.rules.assumed_depth) == (True, False, None)
    assert (info.rules.origin, info.rules.fee.rate, info.gaps, info.unknown_ms) == (
        "imported",
        0.072,
        1,
        297_000,
    )


def test_what_a_table_repeats_is_not_received_before_it_could_be_known(recordings):
    rows = [f"{SLUG},{START_S + s},0.5,0.5,70000.5,70001,Down" for s in (-20, 0, 1, 299)]
    result = bring(recordings, {"quotes.csv": [f"{HEADER},spot,price_to_beat,outcome", *rows]})
    assert of_kind(recordings, Kind.STRIKE, "recv_ms", "price") == [(2500, 70001 * 10**8)]
    payouts = of_kind(recordings, Kind.PAYOUT, "recv_ms", "side", "price", "size")
    assert payouts == [(390_000, Authority.CLAIMED, 0, 1_000_000)]
    assert everything(recordings).rows["kind"][0] == Kind.RULES
    assert recordings.catalog()[0].rules.assumed_depth == 25_000_000
    assert (result.windows, result.down, result.crossed_rows) == (1, 1, 3)
    assert "25 shares are assumed" in result.summary()


def test_order_files_and_repetition_do_not_matter(recordings, tmp_path):
    rows = [
        f"{SERIES.slug(START_S + s // 300 * 300)},{START_S + s},0.4,0.{s + 5000},{s + 1}" for s in range(900)
    ]
    bring(recordings, {"all.csv": [f"{HEADER},spot", *rows]})
    random.Random(0).shuffle(rows)
    other, header = Recordings(Home(tmp_path / "other"), SERIES), "slug,t,up_bid,up_ask,spot"
    files = {
        "a.csv": [header, *rows[:400]],
        "b.csv": [header, *rows[400:], "eth-updown-5m-1776038400,1,2,3,4"],
    }
    assert bring(other, files, {"timestamp": "t"}).skipped_rows == 1
    again = bring(other, files, {"timestamp": "t"})
    assert (again.windows, again.skipped_windows) == (0, 3)
    assert plain(everything(other)) == plain(everything(recordings))


def test_a_recorded_window_is_left_alone_beside_a_running_recorder(recordings):
    with JournalWriter(recordings.home) as writer:
        writer.append(window_events(START_S, paid=False))
        result = bring(recordings, {"q.csv": [f"{HEADER},outcome", f"{SLUG},{START_S + 1},0.5,0.6,Up"]})
    assert result.skipped_windows == 1
    assert plain(everything(recordings)) == plain(window_events(START_S, paid=False))


GAMMA = capture_line(START_MS - 9000, "gamma", market_object(SLUG, "1", "2"))


def book(at_ms, token="1", stamp_ms=None):
    levels = {"bids": [{"price": "0.4", "size": "5"}], "asks": [{"price": "0.45", "size": "6"}]}
    stamp = str(START_MS + (stamp_ms or at_ms - 20))
    message = {"event_type": "book", "asset_id": token, "timestamp": stamp, **levels}
    return capture_line(START_MS + at_ms, "market", json.dumps(message))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["slug,timestamp,up_bid,offer", f"{SLUG},{START_S},0.5,0.6"], "--map up_ask=COLUMN"),
        ([HEADER, f"{SLUG},{START_S},0.5,0.6", f"{SLUG},{START_S},50,60"], "line 3, column 'up_bid'.*0 to 1"),
        ([HEADER, f"{SLUG},,0.5,0.6"], "line 2, column 'timestamp'"),
        ([HEADER, f"Total,{START_S},0.5,0.6"], "line 2.*not a slug"),
        ([HEADER, f"{SLUG}1,{START_S},0.5,0.6"], "line 2.*window's start"),
        ([HEADER, f"{SLUG},2026-04-13 02:00:01,0.5,0.6"], "outside their slug's window.*UTC"),
        (
            [f"{HEADER},outcome", f"{SLUG},{START_S},,,Up", f"{SLUG},{START_S},,,Down"],
            "line 3.*both outcomes",
        ),
        ([book(0)], "line 1.*gamma"),
        ([GAMMA, book(0), book(1)[:50]], "line 3"),
        ([GAMMA, book(0).replace('"market"', '"kraken"')], "line 2: unknown source"),
        ([GAMMA, book(0).replace(str(START_MS), str(START_S))], "line 2.*milliseconds"),
        ([GAMMA, book(100_000), book(0)], "line 3.*Sort"),
        ([capture_line(START_MS, "gamma", '{"slug": 1}')], "line 1: not a Gamma market"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_stored(recordings, lines, message):
    good = [HEADER, f"{SERIES.slug(START_S + 300)},{START_S + 301},0.5,0.6"]
    with pytest.raises(UserError, match=f"bad.txt.*{message}"):
        bring(recordings, {"good.csv": good, "bad.txt": lines})
    assert recordings.slots() == []


def test_a_table_of_other_markets_only_is_refused(recordings):
    with pytest.raises(UserError, match="no row is about a btc-updown-5m window"):
        bring(recordings, {"q.csv": [HEADER, f"eth-updown-5m-{START_S},{START_S},0.5,0.6"]})


def test_a_capture_in_several_files_is_merged_and_its_late_market_object_tells_nothing_early(recordings):
    price = json.dumps({"s": "BTCUSDT", "p": "70000.5", "T": START_MS + 1400})
    files = {
        "books.jsonl": [book(1000), book(2000, "2"), book(2500, "9"), book(60_000)],
        "prices.jsonl": [
            capture_line(START_MS + 1500, "binance", json.dumps(price)),
            capture_line(START_MS + 1600, "binance", '{"new": "shape"}'),
        ],
        "markets.jsonl": [capture_line(START_MS + 900_000, "gamma", market_object(SLUG, "1", "2", "Down"))],
    }
    result = bring(recordings, files)
    assert (result.windows, result.down, result.skipped_rows) == (1, 1, 1)
    assert of_kind(recordings, Kind.LEVEL, "price")[:4] == [(400,), (450,), (550,), (600,)]
    assert of_kind(recordings, Kind.SPOT, "recv_ms", "side") == [(1500, Feed.BINANCE)]
    assert of_kind(recordings, Kind.PAYOUT, "recv_ms", "side") == [(900_000, Authority.OFFICIAL)]
    assert of_kind(recordings, Kind.GAP, "recv_ms") == [(12_000,), (70_000,)]
    assert len(of_kind(recordings, Kind.UNPARSED, "size")) == 1
    at, rules = everything(recordings).noted()[0]
    assert (at, rules.sampled, rules.has_trades, rules.market_json) == (0, True, False, "")
    before = recordings.slots()
    assert bring(recordings, files).windows == 0 and recordings.slots() == before


def test_a_market_object_dated_before_its_result_tells_it_no_sooner_than_the_venue_would(recordings):
    market = json.loads(market_object(SLUG, "1", "2", "Down"))
    event = {"slug": SLUG, "markets": [market], "eventMetadata": {"priceToBeat": 70_000}}
    bring(recordings, {"c.jsonl": [capture_line(START_MS - 5000, "gamma", json.dumps(event)), book(1000)]})
    assert of_kind(recordings, Kind.STRIKE, "recv_ms") == [(2500,)]
    assert of_kind(recordings, Kind.PAYOUT, "recv_ms") == [(390_000,)]


def test_a_book_that_names_the_last_trade_is_no_trade_print(recordings):
    bring(recordings, {"c.jsonl": [GAMMA, book(1000).replace('"bids"', '"last_trade_price": "0.4", "bids"')]})
    assert not recordings.info(START_S).rules.has_trades


def test_a_capture_whose_clock_runs_early_is_put_back(recordings):
    bring(recordings, {"c.jsonl": [GAMMA, book(1000, stamp_ms=1019), book(2000, stamp_ms=2005)]})
    assert of_kind(recordings, Kind.CLEAR, "recv_ms", "venue_ms") == [(1019, 1019), (2019, 2005)]


def bring_real(recordings, tmp_path, name, **options):
    folder = real_data.ADAPTERS[name](shared_path(f"data/{name}"), tmp_path / name, **options)
    return import_paths(recordings.home, SERIES, [folder])


def count_rows(recordings, test):
    return sum(int(np.count_nonzero(test(recordings.read(slot).rows))) for slot in recordings.slots())


def test_the_raw_socket_imports_as_a_streamed_book(recordings, tmp_path):
    result = bring_real(recordings, tmp_path, "raw-ws-burst")
    assert (result.rows, result.skipped_rows) == (5544 + 2, 0)
    assert len(of_kind(recordings, Kind.TRADE, "size")) == 71
    assert of_kind(recordings, Kind.UNPARSED, "size") == []
    rules = recordings.info(1776808200).rules
    assert not rules.sampled and rules.has_trades


def test_full_depth_books_import(recordings, tmp_path):
    result = bring_real(recordings, tmp_path, "l2-books-apr", windows=slice(8, 10))
    assert result.windows == 2
    assert not any(window.rules.has_trades for window in recordings.catalog())
    assert count_rows(recordings, lambda rows: rows["kind"] == Kind.LEVEL) > 50 * result.rows


@pytest.mark.slow
def test_the_july_counts_come_out_and_official_outcomes_agree(recordings, tmp_path):
    result = bring_real(recordings, tmp_path, "quotes-1s-jul")
    assert (result.windows, result.up, result.down, result.rows, result.crossed_rows) == (
        233,
        111,
        122,
        69_721,
        0,
    )
    two_sided = count_rows(
        recordings, lambda r: (r["kind"] == Kind.LEVEL) & (r["side"] == Side.BID) & ~r["last"]
    )
    assert two_sided == 63_141
    claimed = {info.start_s: info.payout.up for info in recordings.catalog()}
    official = bring_real(recordings, tmp_path, "chainlink-day")
    assert (official.windows, official.skipped_windows) == (292 - 91, 91)
    shared = [i for i in recordings.catalog() if i.has_book and i.payout.authority == Authority.OFFICIAL]
    assert len(shared) == 91 and all(info.payout.up == claimed[info.start_s] for info in shared)


@pytest.mark.slow
def test_the_april_tick_counts_come_out(recordings, tmp_path):
    result = bring_real(recordings, tmp_path, "ticks-apr")
    assert (result.windows, result.up, result.down, result.unlabelled) == (2826, 1454, 1371, 1)
    assert (result.rows, result.crossed_rows) == (1_852_449, 2307 + 81_566)

    def inside(rows):
        return (rows["kind"] == Kind.CLEAR) & (rows["recv_ms"] // 300_000 * 300 == rows["window"])

    assert count_rows(recordings, inside) == 1_844_618


@pytest.mark.slow
def test_the_april_book_counts_come_out(recordings, tmp_path):
    result = bring_real(recordings, tmp_path, "l2-books-apr", depth=1)
    assert (result.windows, result.up, result.down) == (135, 60, 62)
    assert result.rows == 397_071 + 135 + 122  # with a market object each, and the outcomes
    days = [(info.start_s - START_S) // 86_400 for info in recordings.catalog() if info.has_book]
    assert np.bincount(days).tolist() == [62, 23, 0, 50]
