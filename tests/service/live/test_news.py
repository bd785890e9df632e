"""The venue's words in forms and orders that the sandbox does not produce."""

from itertools import permutations
from unittest.mock import patch

import pytest
from polymarket.models.clob.user_events import UserOrderPayload, UserTradePayload

from papergate.engine.broker import Closed, Filled, Request
from papergate.engine.rules import dated_rules
from papergate.engine.series import Series
from papergate.service.live.blotter import Blotter, Order
from papergate.service.live.client import Client, VenueError
from papergate.service.live.news import note_state, note_trade, refusal
from support.live import KEYS
from support.sandbox import START_S, in_virtual_time, trading

MARKET = {"market": "0x" + "ab" * 32, "owner": "someone", "side": "BUY"}


def resting():
    """A bid for 10 Up at 0.40."""
    request = Request(("v@live", START_S, 1), "buy", "up", "GTC", True, 400, 4_000_000, None, 0, 0)
    blotter, order = Blotter([]), Order(request, dated_rules(Series(), START_S, "sandbox"))
    blotter.add(order)
    blotter.update(order, id="ours", posted_ms=1)
    return blotter, order


def state(status, matched):
    sizes = {"original_size": "10", "size_matched": matched, "price": "0.4"}
    return UserOrderPayload(id="ours", asset_id="1", type="UPDATE", status=status, **sizes, **MARKET)


def trade(status):
    """A buyer of Down sweeps a stranger's bid and ours."""
    makers = [
        {"order_id": "theirs", "matched_amount": "90", "price": "0.41", "asset_id": "1", **MARKET},
        {"order_id": "ours", "matched_amount": "4", "price": "0.4", "asset_id": "1", **MARKET},
    ]
    top = {
        "taker_order_id": "taker",
        "asset_id": "2",
        "size": "94",
        "price": "0.6",
        "match_time": str(START_S),
    }
    return UserTradePayload(id="t", status=status, maker_orders=makers, **top, **MARKET)


def test_events_in_any_order_and_twice_come_to_the_same_and_survive_a_restart():
    events = [
        state("LIVE", "0"),
        state("CANCELED_by_user", "4"),
        *map(trade, ("MINED", "FAILED", "CONFIRMED")),
    ]
    for heard in permutations(events):
        blotter, order = resting()
        for event in heard * 2:
            if isinstance(event, UserTradePayload):
                note_trade(blotter, event, 5)
            else:
                note_state(blotter, event)
            assert order.matches or not order.is_closed
        _, fill, closed = answers = Blotter(blotter.take_dispatches()).take_answers()
        assert answers == blotter.take_answers()
        assert isinstance(fill, Filled)
        assert (fill.price, fill.shares, fill.maker, fill.confirmed) == (400, 4_000_000, True, True)
        assert closed == Closed(key=order.request.key, status="cancelled", matched=4_000_000)


def test_a_trade_that_names_our_order_twice_is_two_fills():
    blotter, order = resting()
    once = trade("MATCHED")
    twice = once.model_copy(update={"maker_orders": once.maker_orders * 2})
    for event in (twice, twice):
        note_trade(blotter, event, 5)
    assert order.matched == 8_000_000


def test_a_redemption_is_stored_but_is_no_news_for_an_engine():
    blotter, order = resting()
    note_trade(blotter, trade("CONFIRMED"), 5)
    assert blotter.take_answers() and blotter.take_dispatches()
    blotter.update(order, redeemed=True)
    assert blotter.take_dispatches() and not blotter.take_answers()


def test_an_event_about_a_part_fill_does_not_end_a_resting_order():
    blotter, order = resting()
    note_trade(blotter, trade("MATCHED"), 5)
    note_state(blotter, state("MATCHED", "4"))
    assert not order.is_closed


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "order 0x1 is invalid. Duplicated."),
        (400, "context canceled"),
        (200, "Unknown order failure"),
        (408, "timeout"),
        (500, "not enough balance"),
        (503, "service unavailable"),
        (0, "the reply did not match the expected shape"),
    ],
)
def test_a_failure_that_is_not_understood_is_no_proof_of_a_refusal(status, message):
    assert refusal(VenueError(message, status)) is None


@in_virtual_time
async def test_only_a_404_or_a_null_means_that_the_venue_has_no_such_order():
    async with trading() as (_, sdk, _):
        client = Client(sdk, KEYS)
        assert await client.order("0x1") is None
        with patch.object(sdk._ctx.secure_clob, "get_json", side_effect=[None, {"id": None}]):
            assert await client.order("0x1") is None
            with pytest.raises(VenueError):
                await client.order("0x1")
