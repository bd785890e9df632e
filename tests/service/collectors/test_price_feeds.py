import logging

import pytest

from papergate.engine.events import Feed, Kind
from papergate.engine.notes import Gap
from papergate.service.collectors.settings import FeedKeys
from papergate.service.sandbox.faults import Fault, Faults
from papergate.service.sandbox.feeds.price_sockets import PolyBolt
from papergate.service.sandbox.synthetic import SyntheticMarket
from support.recorder import KEYS, play

SPARSE = SyntheticMarket(seed=1, density=0)


def stamps(rig, feed):
    rows = rig.events().rows
    return rows["venue_ms"][(rows["kind"] == Kind.SPOT) & (rows["side"] == feed)].tolist()


def states(rig):
    return [rig.health().feeds[name].state for name in ("polybolt", "rtds", "binance", "coinbase")]


def test_keys_come_from_the_environment_and_stay_hidden(monkeypatch):
    monkeypatch.setenv("PAPERGATE_CHAINLINK_API_KEY", "hunter2")
    assert "hunter2" in FeedKeys().revealed() and "hunter2" not in repr(FeedKeys())


def test_with_keys_the_supported_feed_is_used_and_no_key_is_stored(tmp_path, caplog):
    async def script(rig):
        async with rig.recording(keys=KEYS):
            await rig.until(10)

    with caplog.at_level(logging.INFO, "websockets.server"), caplog.at_level(logging.DEBUG):
        rig = play(tmp_path, script, from_s=0)
    assert states(rig) == ["live", "standby", "live", "standby"]
    written = caplog.text + repr(rig.events().notes) + repr(rig.health())
    assert not any(secret in written for secret in KEYS.revealed())


def test_a_stand_in_is_labelled_and_the_better_feeds_are_taken_up_again(tmp_path):
    async def script(rig):
        async with rig.recording(keys=KEYS, sockets=1):
            await rig.until(15)
            assert states(rig) == ["down", "down", "down", "live"]
            assert (rig.health().price_source, rig.health().stand_in) == ("coinbase", True)
            assert stamps(rig, Feed.COINBASE) and not stamps(rig, Feed.CHAINLINK_TWAP)
            rig.faults.chances.clear()
            await rig.until(100)

    faults = Faults(3, {Fault.FEED_VANISHED: 1}, feeds={"polybolt", "rtds", "binance"})
    rig = play(tmp_path, script, faults=faults, source=SPARSE, from_s=0)
    assert states(rig) == ["live", "standby", "live", "standby"]
    assert (rig.health().price_source, rig.health().stand_in) == ("polybolt", False)


def test_refused_keys_are_not_tried_again_at_once(tmp_path):
    async def script(rig):
        async with rig.recording(keys=KEYS, sockets=1):
            await rig.until(90)

    faults = Faults(3, {Fault.FEED_REFUSED: 1}, feeds={"polybolt"})
    rig = play(tmp_path, script, faults=faults, source=SPARSE, from_s=0)
    assert len(rig.struck(Fault.FEED_REFUSED)) == 1
    assert rig.health().price_source == "rtds" and "4001" in rig.health().feeds["polybolt"].detail


def test_nor_are_keys_that_are_refused_on_an_open_socket(tmp_path, monkeypatch):
    async def script(rig):
        async with rig.recording(keys=KEYS, sockets=1, exchange_feeds=()):
            await rig.until(90)

    monkeypatch.setattr(
        PolyBolt, "_auth", lambda bolt, asked: bolt._reply(asked, "error", code="auth_invalid")
    )
    health = play(tmp_path, script, source=SPARSE, from_s=0).health()
    assert (health.price_source, health.feeds["polybolt"].reconnects) == ("rtds", 1)


@pytest.mark.parametrize("fault", [Fault.FEED_FROZEN, Fault.FEED_CLOSED])
def test_a_feed_that_stops_is_marked_and_its_history_fills_the_hole(tmp_path, fault):
    async def script(rig):
        async with rig.recording(sockets=1, exchange_feeds=()):
            while not rig.struck(fault):
                await rig.clock.sleep(1)
            rig.faults.chances.clear()
            await rig.clock.sleep(40)

    rig = play(tmp_path, script, faults=Faults(3, {fault: 1}), source=SPARSE, from_s=200)
    seconds = [stamp // 1000 for stamp in stamps(rig, Feed.CHAINLINK_TWAP)]
    assert seconds == list(range(seconds[0], seconds[-1] + 1))
    assert seconds[-1] > rig.clock.now_ms() / 1000 - 5
    assert "rtds" in [gap.source for gap in rig.notes(Gap)]


def test_missing_seconds_do_not_end_a_feed(tmp_path):
    async def script(rig):
        async with rig.recording(sockets=1):
            await rig.until(60)

    rig = play(tmp_path, script, faults=Faults(3, {Fault.FEED_SKIPS: 0.3}), source=SPARSE, from_s=0)
    assert rig.struck(Fault.FEED_SKIPS)
    assert (rig.health().price_source, rig.health().feeds["rtds"].reconnects) == ("rtds", 0)


def test_another_vendors_spot_is_not_recorded_as_chainlink(tmp_path):
    async def script(rig):
        async with rig.recording(keys=KEYS, sockets=1, exchange_feeds=()):
            await rig.until(10)

    rig = play(tmp_path, script, faults=Faults(3, {Fault.FEED_OTHER_VENDOR: 1}), source=SPARSE, from_s=0)
    assert stamps(rig, Feed.BINANCE) and not stamps(rig, Feed.CHAINLINK)
