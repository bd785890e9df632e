import json
from random import Random

import pytest
from msgspec.structs import replace

from papergate.engine.events import EventBuffer, Kind, Side
from papergate.engine.notes import Gap
from papergate.storage.wire.frames import asset_ids
from papergate.storage.wire.market import MarketParser
from papergate.storage.wire.sequence import Numbering
from papergate.storage.wire.unparsed import MAX_KEPT_A_MINUTE, MAX_KEPT_CHARS, UnparsedLog
from support.needs import shared_path
from support.wire import (
    RULES,
    T0,
    book,
    books,
    change,
    compact,
    final_book,
    kinds,
    parse,
    real_burst,
    stated_book,
    trade,
)

OPENING = book(0, [(0.4, 10), (0.5, 20)], [(0.6, 30)])
OPENED = ["CLEAR", "LEVEL", "LEVEL", "LEVEL"]
M = 1_000_000


def sample(name):
    return json.loads(shared_path(f"data/frames/market_ws_{name}.json").read_text())


def is_crossed(levels):
    bids, asks = ([price for of, price in levels if of == side] for side in Side)
    return max(bids, default=0) >= min(asks, default=1000)


def test_real_changes_alone_rebuild_every_later_snapshot():
    rules, messages = real_burst()
    snapshots = [
        each for each in messages if each["event_type"] == "book" and each["asset_id"] == rules.up_id
    ]
    changes = [each for each in messages if each["event_type"] == "price_change"]
    assert len(snapshots) > 60
    for snapshot in snapshots[1::14]:
        before = [each for each in changes if int(each["timestamp"]) <= int(snapshot["timestamp"])]
        events = parse(map(compact, [snapshots[0], *before]), rules)
        assert final_book(events) == stated_book(snapshot, rules.up_id)


def test_real_burst_is_read_whole_and_never_crossed():
    rules, messages = real_burst()
    events = parse(map(compact, messages), rules)
    assert not events.notes
    assert (kinds(events).count("TRADE"), kinds(events).count("CLEAR")) == (71, 1)
    assert len(events) < len(messages)
    assert not any(map(is_crossed, books(events)))


def test_real_match_does_not_cross_and_ends_on_its_closing_book():
    messages = sample("crossing_burst_2026-09-29")
    up_id = messages[0]["asset_id"]
    (down_id,) = asset_ids(compact(messages)) - {up_id}
    events = parse([compact(messages[:-1])], replace(RULES, up_id=up_id, down_id=down_id))
    assert not any(map(is_crossed, books(events)))
    assert final_book(events) == stated_book(messages[-1], up_id)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("book_2026-08-13", (Kind.LEVEL, Side.BID, 70, 182_528_550_000)),
        ("last_trade_price_old", (Kind.TRADE, Side.BID, 491, 85_360_000)),
        ("tick_size_change_old", (Kind.TICK, 0, 1, 0)),
    ],
)
def test_real_samples(name, row):
    message = sample(name)
    events = parse([compact(message)], replace(RULES, up_id=message["asset_id"]))
    assert row in events.rows[["kind", "side", "price", "size"]].tolist()
    assert not events.notes


def test_routine_frames_give_nothing():
    foreign = trade(1, "BUY", 0.5, 1, token="9")
    assert not len(parse(["PONG", "[]", b"", foreign, compact(sample("new_market_sanitized"))]))


def test_down_is_the_mirror_of_up():
    events = parse([book(0, [(0.4, 30)], [(0.5, 20), (0.6, 10)], token="2"), trade(1, "BUY", 0.5, 3, "2")])
    assert final_book(events) == final_book(parse([OPENING]))
    assert events.rows[["kind", "side", "price", "size"]][-1].item() == (Kind.TRADE, Side.BID, 500, 3 * M)


def test_mirrored_and_repeated_frames_count_once():
    bid, print_ = change(1, "BUY", 0.5, 25), trade(2, "BUY", 0.6, 5, transaction_hash="a")
    twin = trade(2, "BUY", 0.6, 5, transaction_hash="b")
    assert kinds(parse([OPENING, bid, bid, print_, print_, twin])) == [*OPENED, "LEVEL", "TRADE", "TRADE"]


def test_a_snapshot_gives_only_its_differences_and_at_least_one_row():
    events = parse([OPENING, book(5, [(0.5, 20)], [(0.6, 30)]), book(9, [(0.5, 20)], [(0.6, 30)])])
    assert events.rows[["price", "size", "last"]][4:].tolist() == [(400, 0, True), (500, 20 * M, True)]


def test_a_sampled_source_gives_each_snapshot_whole():
    frames = [OPENING, OPENING, book(1000, [(0.4, 10), (0.5, 20)], [(0.6, 30)])]
    assert kinds(parse(frames, replace(RULES, sampled=True))) == OPENED * 2


def test_a_late_snapshot_does_not_bring_back_what_is_gone():
    frames = [OPENING, change(9, "SELL", 0.6, 0), book(5, [(0.5, 20)], [(0.6, 30)])]
    assert final_book(parse(frames)) == {(Side.BID, 500): 20 * M}


def test_stated_best_prices_prune_a_level_whose_removal_was_lost():
    assert (Side.BID, 500) not in final_book(parse([OPENING, change(1, "BUY", 0.3, 1, best=(0.4, 0.6))]))


def test_the_order_of_arrival_does_not_matter():
    dice = Random(1)
    frames = [change(at, "BUY", dice.choice([0.3, 0.4, 0.5]), dice.randrange(3)) for at in range(1, 60)]
    expected = final_book(parse([OPENING, *frames]))
    for _ in range(20):
        assert final_book(parse([OPENING, *dice.sample(frames * 2, 2 * len(frames))])) == expected


def test_resolution_pays_the_winning_token():
    resolved = {"event_type": "market_resolved", "winning_asset_id": "2", "timestamp": str(T0)}
    assert parse([compact(resolved)]).rows[["kind", "price", "size"]].tolist() == [(Kind.PAYOUT, 0, M)]


def sequenced(*numbers, spell=int):
    opening = book(0, [(0.5, 20)], epoch="e", seq=spell(10))
    return [opening, *(change(n, "BUY", 0.4, n, epoch="e", seq=spell(n)) for n in numbers)]


@pytest.mark.parametrize("spell", [int, str])
def test_a_skipped_number_is_a_gap_only_if_it_stays_away(spell):
    assert "GAP" not in kinds(parse(sequenced(11, 13, 12, 14, 14, 15, spell=spell), step_ms=200))
    lossy = sequenced(11, 13, 14, 15, 16, spell=spell)
    assert kinds(parse(lossy, step_ms=200))[-2:] == ["LEVEL", "GAP"]
    assert "GAP" not in kinds(parse(lossy, step_ms=200, numbering=Numbering(False)))


def test_a_rule_is_given_up_if_it_never_holds_and_kept_once_it_has():
    numbering = Numbering()

    def is_gap():
        return "GAP" in kinds(parse(sequenced(11, 13, 15, 17), step_ms=200, numbering=numbering))

    assert [is_gap() for _ in range(20)] == [True] * 11 + [False] * 9
    numbering.credit += 1_000_000  # eight minutes without a skip
    assert all(is_gap() for _ in range(100))


def test_numbers_order_the_changes_of_one_millisecond():
    first, second = (change(5, "BUY", 0.5, size, epoch="e", seq=seq) for size, seq in ((1, 11), (2, 12)))
    late_snapshot = book(5, [(0.5, 1)], epoch="e", seq=11)
    assert final_book(parse([*sequenced(), second, first, late_snapshot])) == {(Side.BID, 500): 2 * M}


def test_an_overtaken_change_does_not_prune_by_its_old_best_prices():
    first = change(5, "BUY", 0.4, 1, best=(0.5, 1), epoch="e", seq=11)
    second = change(5, "BUY", 0.55, 2, best=(0.55, 1), epoch="e", seq=12)
    assert (Side.BID, 550) in final_book(parse([*sequenced(), second, first]))


def test_a_new_epoch_is_a_gap_until_its_snapshot():
    frames = [*sequenced(11), change(20, "BUY", 0.4, 1, epoch="f", seq=1), book(21, epoch="f", seq=1)]
    assert kinds(parse(frames))[-2:] == ["GAP", "CLEAR"]
    assert kinds(parse([*sequenced(11), book(21, epoch="f", seq=1)]))[-2:] == ["GAP", "CLEAR"]


def test_a_wrong_time_cannot_freeze_a_level():
    frames = [OPENING, change(9_000_000, "BUY", 0.5, 1), change(2, "BUY", 0.5, 2), book(3, [(0.5, 2)])]
    events = parse(frames)
    assert "GAP" in kinds(events)
    assert final_book(events) == {(Side.BID, 500): 2 * M}


@pytest.mark.parametrize(
    ("frame", "is_gap"),
    [
        (change(1, "BUY", 0.5, 5)[:70], True),
        (b"\xff\xfe", True),
        ("[" * 100_000, True),
        (change(1, "BUY", 0.5005, 5), True),
        (change(1, "BUY", 0.5, -5), True),
        (change(1, "BUY", 0.5, "NaN"), True),
        (change(1, "HOLD", 0.5, 5), True),
        (change(1, "BUY", 0.5, 5, epoch="e", seq="x"), True),
        ('{"event_type":"depth","bids":[]}', True),
        ('{"event_type":"greeting"}', False),
        (trade(1, "BUY", 7, 5), False),
        (trade(1, "BUY", 0.5, "many"), False),
    ],
    ids=range(12),
)
def test_a_broken_frame_is_kept_and_is_a_gap_if_it_may_have_changed_the_book(frame, is_gap):
    events = parse([OPENING, frame, change(2, "BUY", 0.5, 7)])
    assert kinds(events)[4:] == ["UNPARSED", "GAP" if is_gap else "LEVEL"]


def test_a_snapshot_from_before_a_gap_does_not_end_it():
    events = parse([OPENING, change(9, "BUY", 0.5, 7), "{", book(5, [(0.5, 20)])])
    assert isinstance(events.notes[-1], Gap)
    assert kinds(events)[-1] == "GAP"


def test_one_bad_member_does_not_lose_an_array():
    assert kinds(parse([f'[{{"event_type":"greeting"}},{OPENING}]'])) == ["UNPARSED", *OPENED]


def test_unparsed_frames_are_bounded_and_hold_no_secret():
    log, out = UnparsedLog(["hunter2"]), EventBuffer()
    parser = MarketParser(RULES, log)
    for _ in range(100):
        parser.feed('{"event_type":"hunter2","echo":"%s"}' % ("hunter2" * 5_000), T0, out)
    parser.feed("{", T0 + 60_000, out)
    notes = out.take().notes
    assert (log.count, len(notes)) == (101, MAX_KEPT_A_MINUTE + 1)
    assert len(notes[0].frame) == MAX_KEPT_CHARS
    assert "hunt" not in repr(notes)
