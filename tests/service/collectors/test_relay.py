import json
from collections import Counter
from random import Random

import pytest

from papergate.engine.events import EventBuffer, Kind
from papergate.service.collectors.relay import Relay
from papergate.storage.wire.sequence import Numbering
from papergate.storage.wire.unparsed import UnparsedLog
from support.wire import RULES, T0, book, change, compact, final_book, kinds, parse, real_burst, trade

OPENING = book(0, [(0.5, 20)], [(0.6, 30)])


class Pair:
    def __init__(self, rules=RULES):
        self.out, self.gaps = EventBuffer(), []
        on_gap = lambda reason, since_ms: self.gaps.append(since_ms - T0)  # noqa: E731
        self.relay = Relay(
            rules, self.out, UnparsedLog(), on_gap=on_gap, max_lag_ms=500, numbering=Numbering()
        )
        self.first, self.second = self.relay.open(), self.relay.open()

    def feed(self, line, *frames, at=0):
        for frame in frames:
            self.relay.feed(line, frame, T0 + at)

    def drop_first(self, at=100):
        self.relay.drop(self.first, "cut", T0 + at, T0 + at)


def trades(events):
    return Counter(
        events.rows[events.rows["kind"] == Kind.TRADE][["venue_ms", "side", "price", "size"]].tolist()
    )


def sizes(events):
    return (events.rows["size"][events.rows["kind"] == Kind.LEVEL] // 1_000_000).tolist()


@pytest.mark.parametrize("seed", range(6))
def test_failover_on_real_frames_ends_on_the_same_book_and_trades(seed):
    dice, (rules, messages) = Random(seed), real_burst()
    frames = [compact(message) for message in messages[:1500]]
    cut, lead = dice.randrange(300, 1200), dice.randrange(-200, 200)
    pair = Pair(rules)
    pair.feed(pair.first, *frames[:cut])
    pair.feed(pair.second, *frames[: cut + lead])
    pair.drop_first()
    pair.feed(pair.second, *frames[cut + lead :])
    recorded, whole = pair.out.take(), parse(frames, rules)
    assert (pair.gaps, pair.relay.failovers, kinds(recorded).count("CLEAR")) == ([], 1, 1)
    assert final_book(recorded) == final_book(whole)
    assert trades(recorded) == trades(whole)


@pytest.mark.parametrize("seen_by_second", range(5))
def test_each_change_is_written_once_whichever_socket_is_ahead(seen_by_second):
    frames, pair = [change(at, "BUY", 0.5, at) for at in (1, 2, 3, 4)], Pair()
    pair.feed(pair.first, OPENING, *frames[:2])
    pair.feed(pair.second, OPENING, *frames[:seen_by_second])
    pair.drop_first()
    pair.feed(pair.second, *frames[seen_by_second:])
    assert sizes(pair.out.take()) == [20, 30, 1, 2, 3, 4]


def test_two_equal_trades_stay_two():
    twins, pair = [trade(1, "BUY", 0.6, 5, transaction_hash=name) for name in "ab"], Pair()
    pair.feed(pair.first, OPENING, twins[0])
    pair.feed(pair.second, OPENING, *twins)
    pair.drop_first()
    assert kinds(pair.out.take()).count("TRADE") == 2


def test_a_standby_that_stays_ahead_takes_over():
    pair = Pair()
    pair.feed(pair.first, OPENING)
    pair.feed(pair.second, OPENING, change(1, "BUY", 0.5, 1))
    pair.feed(pair.second, change(400, "BUY", 0.5, 2), at=400)
    assert pair.relay.driver is pair.first
    pair.feed(pair.second, change(600, "BUY", 0.5, 3), at=600)
    recorded = pair.out.take()
    assert sizes(recorded) == [20, 30, 1, 2, 3]
    assert recorded.rows[["recv_ms", "venue_ms"]][-3].item() == (T0 + 600, T0 + 1)


def test_a_standby_that_joined_after_the_driver_froze_leaves_a_gap():
    pair = Pair()
    pair.feed(pair.first, OPENING, change(5, "BUY", 0.5, 1))
    pair.feed(pair.second, book(50, [(0.5, 9)]), at=50)
    pair.drop_first()
    assert pair.gaps == [5]
    assert kinds(pair.out.take())[-2:] == ["CLEAR", "LEVEL"]


NUMBERED = book(0, [(0.5, 20)], [(0.6, 30)], epoch="e", seq=0)


def numbered(number):
    return change(number, "SELL", 0.6 + number / 100, number, epoch="e", seq=number)


def test_changes_wait_for_one_that_was_skipped_and_follow_it():
    pair = Pair()
    pair.feed(pair.first, NUMBERED, numbered(2), numbered(3), at=10)
    assert sizes(pair.out.take()) == [20, 30]
    pair.feed(pair.first, numbered(1), at=40)
    late = pair.out.take()
    assert (sizes(late), set(late.rows["recv_ms"]), pair.gaps) == ([1, 2, 3], {T0 + 40}, [])


@pytest.mark.parametrize("is_cut", [False, True])
def test_nothing_after_a_lost_change_is_recorded_before_its_gap(is_cut):
    pair = Pair()
    pair.feed(pair.first, NUMBERED, numbered(1))
    pair.feed(pair.first, numbered(3), numbered(4), at=10)
    if is_cut:
        pair.drop_first()
    else:
        pair.feed(pair.first, numbered(5), at=300)
    assert sizes(pair.out.take()) == [20, 30, 1]
    assert len(pair.gaps) == 1 and pair.gaps[0] <= 1


def test_a_change_that_the_driver_lost_comes_from_the_standby_in_its_place():
    pair = Pair()
    pair.feed(pair.first, NUMBERED, numbered(1), numbered(3))
    pair.feed(pair.second, NUMBERED, *map(numbered, (1, 2, 3, 4)))
    pair.feed(pair.first, numbered(4), at=300)
    assert (sizes(pair.out.take()), pair.gaps) == ([20, 30, 1, 2, 3, 4], [])


def without_down(frame):
    message = json.loads(frame)
    del message["price_changes"][1]
    return json.dumps(message)


@pytest.mark.parametrize(("second_joins_at", "gaps", "trades_kept"), [(1, [], 1), (3, [1], 0)])
def test_trades_on_a_frozen_token_come_from_the_standby_or_leave_a_gap(second_joins_at, gaps, trades_kept):
    """The driver's book stays right through Up's entries, and it is lost before the silence is noticed."""
    pair = Pair()
    pair.feed(pair.first, NUMBERED)
    pair.feed(pair.first, numbered(1), *(without_down(numbered(at)) for at in (2, 3, 4)), at=20)
    asks = [(0.6, 30), *((round(0.6 + at / 100, 2), at) for at in range(1, second_joins_at + 1))]
    pair.feed(pair.second, book(second_joins_at, [(0.5, 20)], asks, epoch="e", seq=second_joins_at), at=20)
    if second_joins_at < 2:
        pair.feed(pair.second, trade(2, "BUY", 0.5, 5, token="2"), at=20)
    pair.feed(pair.second, *map(numbered, range(second_joins_at + 1, 7)), at=20)
    pair.feed(pair.first, "INVALID OPERATION", at=30)
    assert (pair.gaps, kinds(pair.out.take()).count("TRADE")) == (gaps, trades_kept)


def test_a_new_driver_that_is_behind_does_not_date_a_level_back():
    pair = Pair()
    pair.feed(pair.first, OPENING, change(9, "BUY", 0.5, 7))
    pair.feed(pair.second, OPENING)
    pair.drop_first()
    pair.feed(pair.second, book(5, [(0.5, 20)], [(0.6, 30)]))
    rows = pair.out.take().rows
    assert (rows["venue_ms"][rows["size"] == 7_000_000] - T0).tolist() == [9]
