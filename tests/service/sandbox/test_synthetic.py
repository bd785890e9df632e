import numpy as np
import pytest

from papergate.engine.events import Events, Feed, Kind, Side
from papergate.engine.series import Series
from papergate.engine.units import MICRO, SPOT_SCALE
from papergate.service.sandbox.synthetic import PLANTED_EDGE, REAL_DENSITY, SyntheticMarket

START_S = 1_798_000_200


def touches(events):
    """After each frame of the book: its time, best bid, best ask and the size at that ask."""
    book, tick = ({}, {}), 10
    for _, venue_ms, _, kind, side, last, price, size in events.rows.tolist():
        if kind == Kind.TICK:
            tick = price
        elif kind == Kind.CLEAR:
            book = ({}, {})
        elif kind == Kind.LEVEL:
            assert price % tick == 0
            if size:
                book[side][price] = size
            else:
                del book[side][price]
            if last:
                ask = min(book[Side.ASK], default=1000)
                yield venue_ms, max(book[Side.BID], default=0), ask, book[Side.ASK].get(ask, 0)


def spot(events, feed):
    rows = events.rows
    return rows[(rows["kind"] == Kind.SPOT) & (rows["side"] == feed)]


def history(count, **options):
    """Bid, ask and spot by window and second, and whether Up won."""
    market = SyntheticMarket(density=0, **options)
    bids, asks, spots, ups = np.zeros((count, 301)), np.ones((count, 301)), np.zeros((count, 300)), []
    for number in range(count):
        start_s = START_S + 300 * number
        events = market.window(start_s)
        levels = events.rows[events.rows["kind"] == Kind.LEVEL]
        for side, quotes in ((Side.BID, bids), (Side.ASK, asks)):
            rows = levels[levels["side"] == side]
            quotes[number, rows["recv_ms"] // 1000 + 1 - start_s] = rows["price"] / 1000
        spots[number] = spot(events, Feed.BINANCE)["price"]
        ups.append(events.rows[-1]["price"] / MICRO)
    return bids, asks, spots, np.array(ups)


def t_score(bids, asks, ups, second, buy_up, wanted=True):
    profit = np.where(buy_up, ups - asks[:, second], bids[:, second] - ups)[np.where(wanted)[0]]
    return profit.mean() / profit.std() * np.sqrt(len(profit))


def test_a_window_depends_only_on_seed_and_start():
    first = SyntheticMarket(seed=3).window(START_S)
    SyntheticMarket(seed=3).window(START_S + 86_400 * 400)
    assert np.array_equal(first.rows, SyntheticMarket(seed=3).window(START_S).rows)
    assert not np.array_equal(spot(first, 0), spot(SyntheticMarket(seed=4).window(START_S), 0))


def test_the_walk_and_its_average_run_on_across_windows_and_blocks():
    market, block_s = SyntheticMarket(density=0), START_S // (4096 * 300) * 4096 * 300
    stream = Events.concat(list(market.stream(block_s - 600, 4)))
    ticks, twap = spot(stream, Feed.CHAINLINK)["price"], spot(stream, Feed.CHAINLINK_TWAP)["price"]
    assert np.all(np.diff(stream.rows["recv_ms"]) >= 0)
    assert len(stream) == sum(len(market.window(block_s + 300 * n)) for n in range(-2, 2))
    assert np.abs(np.diff(ticks)).max() < 60 * SPOT_SCALE
    assert [ticks[at - 59 : at + 1].sum() // 60 for at in range(59, 1200)] == twap[59:].tolist()
    summary = market.summary(block_s)
    assert (summary.strike, summary.final) == (twap[600], twap[900])
    assert summary.payout == ((MICRO, 0) if twap[900] >= twap[600] else (0, MICRO))


@pytest.mark.parametrize("duration", ["5m", "15m", "1h"])
def test_a_live_book_is_never_crossed_or_stale_and_agrees_with_the_samples(duration):
    series, start_s = Series("eth", duration), START_S // 3600 * 3600
    live = np.array(list(touches(SyntheticMarket(5, series, density=1).window(start_s))))
    sampled = np.array(list(touches(SyntheticMarket(5, series, density=0).window(start_s))))
    assert np.all(live[:, 1] < live[:, 2])
    assert np.diff(live[:, 0]).max() <= 1000
    at = np.searchsorted(live[:, 0], sampled[:, 0] + 99, "right") - 1
    assert np.array_equal(live[at, 1:3], sampled[:, 1:3])


def test_real_density_looks_like_the_real_book():
    events = SyntheticMarket(density=REAL_DENSITY).window(START_S)
    quotes = np.array(list(touches(events)))
    middle = quotes[(quotes[:, 1] > 100) & (quotes[:, 2] < 900)]
    assert len(events) == pytest.approx(REAL_DENSITY, rel=0.05)
    assert np.all(middle[:, 2] - middle[:, 1] == 10)
    assert np.percentile(middle[:, 3] / MICRO, [10, 50, 90]) == pytest.approx([27, 232, 879], rel=0.25)
    assert np.mean(events.rows["kind"] == Kind.TRADE) == pytest.approx(71 / 5544, rel=0.5)


def test_no_simple_rule_earns_before_fees():
    bids, asks, spots, ups = history(3000)
    mids, everywhere = (bids + asks) / 2, np.ones(len(ups), bool)
    for second in (10, 60, 150, 200, 250, 280):
        signals = {
            "up": everywhere,
            "favourite": mids[:, second] > 0.5,
            "spot lag": spots[:, second] > spots[:, second - 1],
            "spot against the open": spots[:, second] > spots[:, 0],
            "momentum": mids[:, second] > mids[:, second - 10],
            "streak": np.roll(ups, 1) == 1,
        }
        for name, buy_up in signals.items():
            for side in (buy_up, ~buy_up):
                assert t_score(bids, asks, ups, second, side, everywhere) < 3, (name, second)
    for low in np.arange(0, 1, 0.2):
        band = (mids[:, 200] >= low) & (mids[:, 200] < low + 0.2)
        assert ups[band].mean() == pytest.approx(mids[band, 200].mean(), abs=1.5 / np.sqrt(band.sum()))


def test_the_planted_edge_pays_the_late_favourite_only_and_can_end():
    bids, asks, _, ups = history(1600, edge=PLANTED_EDGE, edge_until_s=START_S + 300 * 800)
    early, coin = np.arange(1600) < 800, np.random.default_rng(0).random(1600) < 0.5
    for second in (180, 240):
        favourite = bids[:, second] >= 0.5
        assert t_score(bids, asks, ups, second, favourite, early) > 4
        assert t_score(bids, asks, ups, second, favourite, ~early) < 2.5
        assert t_score(bids, asks, ups, second, coin, early) < 2.5
