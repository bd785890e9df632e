"""The market sockets, discovery and payouts against the sandbox and its faults."""

import pytest

from papergate.engine.events import Feed, Kind
from papergate.engine.notes import Gap, Rules, Unparsed
from papergate.engine.series import Series
from papergate.service.collectors.settings import Endpoints
from papergate.service.sandbox.faults import Fault, Faults
from papergate.service.sandbox.feeds import gamma
from papergate.service.sandbox.feeds.tape import Tape
from papergate.service.sandbox.synthetic import SyntheticMarket
from support.recorder import NO_PRICES, START, play

SOCKET_FAULTS = [Fault.SLOW_CONSUMER, Fault.SILENT_CLOSE, Fault.FROZEN_SOCKET, Fault.FROZEN_TOKEN]
SPARSE = SyntheticMarket(seed=1, density=0)


def recorded(folder, chances, until_s=320, source=None, from_s=-40, seed=3, **settings):
    async def script(rig):
        async with rig.recording(**NO_PRICES | settings):
            await rig.until(until_s)

    rig = play(folder, script, faults=Faults(seed, chances), source=source, from_s=from_s)
    assert all(rig.struck(fault) for fault in chances)
    return rig


def payout_of(rig):
    payout = rig.recordings.info(START).payout
    return payout and (payout.up, payout.down)


def test_a_window_is_recorded_whole_and_settled(tmp_path):
    rig = recorded(tmp_path, {}, 480, settlement_feeds=("polybolt", "rtds"), exchange_feeds=("binance",))
    audit, info, health = rig.audit(), rig.recordings.info(START), rig.health()
    assert audit.is_faithful and audit.changes > 1000 and audit.trades > 10
    assert (info.unknown_ms, info.gaps, info.rules.origin, info.rules.synthetic) == (0, 0, "sandbox", True)
    assert payout_of(rig) == rig.venue.catalog.listing(START).payout
    rows = rig.events().rows
    assert rows["kind"][rows["window"] == START][0] == Kind.RULES
    assert rows["kind"][-1] == Kind.PULSE
    assert (rows["recv_ms"] >= rows["venue_ms"]).all()
    assert set(rows["side"][rows["kind"] == Kind.SPOT]) == {Feed.CHAINLINK, Feed.CHAINLINK_TWAP, Feed.BINANCE}
    strikes = rows["price"][(rows["kind"] == Kind.STRIKE) & (rows["window"] == START)]
    assert strikes.tolist() == [rig.venue.catalog.listing(START).strike]
    assert (health.price_source, health.stand_in, health.gaps, health.unparsed) == ("rtds", False, 0, 0)
    assert (health.feeds["market"].state, health.feeds["polybolt"].state) == ("live", "off")


def test_only_the_real_endpoints_count_as_the_venue():
    assert Endpoints().origin == "venue"
    assert Endpoints(binance="ws://127.0.0.1:1").origin == "sandbox"


@pytest.mark.parametrize(
    "fault", [*(pytest.param(each, marks=pytest.mark.slow) for each in SOCKET_FAULTS[:3]), SOCKET_FAULTS[3]]
)
def test_with_two_sockets_a_drop_costs_no_event(tmp_path, fault):
    rig = recorded(tmp_path, {fault: 1})
    audit = rig.audit()
    assert audit.is_faithful and not audit.gaps
    assert rig.health().failovers


@pytest.mark.slow
@pytest.mark.parametrize("fault", [*SOCKET_FAULTS, Fault.NEW_EPOCH])
def test_with_one_socket_what_a_drop_costs_is_marked(tmp_path, fault):
    audit = recorded(tmp_path, {fault: 1}, sockets=1).audit()
    assert audit.is_faithful and audit.gaps and audit.unknown_ms < 30_000


@pytest.mark.slow
def test_repeated_frames_and_crossed_books_change_nothing(tmp_path):
    audit = recorded(tmp_path, {Fault.REPEATED_FRAME: 0.2, Fault.CROSSED_BOOK: 1}, sockets=1).audit()
    assert audit.is_faithful and not audit.gaps


@pytest.mark.slow
@pytest.mark.parametrize("sockets", [1, 2])
def test_a_stalled_socket_loses_nothing_unmarked(tmp_path, sockets):
    assert recorded(tmp_path, {Fault.STALLED_SOCKET: 1}, sockets=sockets).audit().is_faithful


def test_reordered_frames_leave_no_wrong_level(tmp_path):
    audit = recorded(tmp_path, {Fault.REORDERED_FRAME: 0.05}, 100, sockets=1).audit(until_s=95)
    assert audit.changes and not (audit.wrong_levels or audit.gaps or audit.extra_trades)


@pytest.mark.parametrize("is_checked", [True, False])
def test_a_lost_frame_is_a_gap_unless_the_check_is_off(tmp_path, is_checked):
    rig = recorded(tmp_path, {Fault.SEQUENCE_GAP: 0.01}, 100, sockets=1, check_sequence=is_checked)
    audit = rig.audit(until_s=95)
    assert audit.is_faithful == bool(audit.gaps) == is_checked


@pytest.mark.parametrize("step", [2, 5_000])
def test_a_venue_that_numbers_otherwise_is_recorded_and_the_user_told(tmp_path, monkeypatch, step):
    spell = Tape._price_change

    def numbered_otherwise(tape, *change):
        tape._seq += step - 1
        return spell(tape, *change)

    monkeypatch.setattr(Tape, "_price_change", numbered_otherwise)
    rig = recorded(tmp_path, {}, 100)
    audit = rig.audit(until_s=95)
    assert audit.is_faithful and audit.unknown_ms < 20_000
    assert "seq does not rise by one" in rig.health().latest_unparsed


def test_unknown_frames_are_kept_and_recording_goes_on(tmp_path):
    rig = recorded(tmp_path, {Fault.UNKNOWN_FRAME: 0.01}, 100)
    assert rig.audit(until_s=95).is_faithful
    assert len(rig.notes(Unparsed)) >= rig.health().unparsed > 0
    assert rig.health().latest_unparsed.startswith("market: ")


@pytest.mark.slow
def test_sampled_snapshots_survive_a_failover_one_for_one(tmp_path):
    rig = recorded(tmp_path, {Fault.SLOW_CONSUMER: 1}, source=SPARSE)
    ours, theirs = (each.rows for each in (rig.recordings.window(START), SPARSE.window(START)))
    assert rig.recordings.info(START).rules.sampled and rig.health().failovers
    assert not rig.notes(Gap)
    assert ours["venue_ms"][ours["kind"] == Kind.CLEAR].tolist() == (
        theirs["venue_ms"][theirs["kind"] == Kind.CLEAR].tolist()
    )


def test_a_fee_that_changes_before_the_start_is_read_again(tmp_path):
    rig = recorded(tmp_path, {Fault.FEE_CHANGE: 1}, 5, from_s=-100)
    assert [rules.fee.rate for rules in rig.notes(Rules) if rules.start_s == START] == [0.07, 0.05]


def test_a_market_that_is_listed_late_is_joined_at_once(tmp_path):
    rig = recorded(tmp_path, {Fault.LATE_LISTING: 1}, 110, seed=1)
    late_ms = rig.venue.catalog.listing(START).listed_ms - START * 1000
    audit = rig.audit(until_s=108)
    assert audit.is_faithful and 0 < late_ms <= audit.unknown_ms < late_ms + 4_000


def test_a_window_that_is_never_found_is_marked(tmp_path):
    async def script(rig):
        async with rig.recording(**NO_PRICES, sockets=1):
            await rig.until(-95)  # the venue has told its time, and the window is not yet asked for
            rig.faults.chances[Fault.EMPTY_REPLY] = 1
            await rig.until(310)

    rig = play(tmp_path, script, source=SPARSE, from_s=-100)
    assert f"btc-updown-5m-{START} was not found" in [gap.reason for gap in rig.notes(Gap)]
    assert rig.health().feeds["market"].state == "down"


@pytest.mark.parametrize(
    "chances",
    [
        dict.fromkeys([Fault.V2_IDS, Fault.FRACTIONAL_PAYOUT, Fault.MISSING_STRIKE], 1),
        dict.fromkeys([Fault.HTTP_429, Fault.HTTP_5XX, Fault.EMPTY_REPLY], 0.25),
    ],
)
def test_the_official_payout_is_found(tmp_path, chances):
    rig = recorded(tmp_path, chances, 560, source=SPARSE, from_s=240, sockets=1)
    assert payout_of(rig) == rig.venue.catalog.listing(START).payout
    assert rig.audit().is_faithful


def test_a_payout_does_not_hang_on_the_resolution_event(tmp_path):
    async def script(rig):
        async with rig.recording(**NO_PRICES, sockets=1):
            await rig.until(480)

    rig = play(tmp_path, script, faults=Faults(3, {Fault.LOST_RESOLUTION: 1}), source=SPARSE, from_s=280)
    assert payout_of(rig) == rig.venue.catalog.listing(START).payout


def test_a_late_payout_is_chased_across_a_restart(tmp_path):
    async def script(rig):
        async with rig.recording(**NO_PRICES, sockets=1):
            await rig.until(480)
        assert payout_of(rig) is None and rig.health().unsettled == 1
        await rig.until(rig.venue.catalog.listing(START).resolved_ms / 1000 - START - 10)
        async with rig.recording(**NO_PRICES, sockets=1):
            await rig.clock.sleep(5)
        assert payout_of(rig) is None
        await rig.clock.sleep(10)
        async with rig.recording(**NO_PRICES, sockets=1):
            await rig.clock.sleep(5)

    rig = play(tmp_path, script, faults=Faults(3, {Fault.LATE_PAYOUT: 1}), source=SPARSE, from_s=280)
    assert payout_of(rig) == rig.venue.catalog.listing(START).payout


def test_another_asset_and_duration(tmp_path):
    source = SyntheticMarket(seed=1, series=Series("eth", "15m"))
    rig = recorded(tmp_path, {}, 30, source=source, exchange_feeds=("coinbase",))
    assert rig.recordings.info(START).rules.slug == f"eth-updown-15m-{START}"
    assert rig.audit(until_s=28).is_faithful and rig.health().price_source == "coinbase"


def test_a_longer_taker_delay_can_be_set_and_a_fee_that_is_not_stated_is_told(tmp_path, monkeypatch):
    def renamed(*arguments):
        fields = market(*arguments)
        fields["feeTerms"] = fields.pop("feeSchedule")
        return fields

    async def script(rig):
        async with rig.recording(taker_delay_ms=400, **NO_PRICES):
            await rig.until(10)

    market = gamma.market
    monkeypatch.setattr(gamma, "market", renamed)
    rig = play(tmp_path, script)
    assert {rules.taker_delay_ms for rules in rig.notes(Rules)} == {400}
    assert "states no fee" in rig.health().latest_unparsed
