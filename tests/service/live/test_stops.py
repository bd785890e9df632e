"""What halts live trading, what only pauses it, and the size cap. The book is that of StillMarket."""

from unittest.mock import patch

import pytest

from papergate.engine.errors import UserError
from papergate.engine.units import MICRO
from papergate.service.live.client import Client, VenueError
from papergate.service.live.commands import cancel_everything, check_region
from papergate.service.live.halts import read_halt, write_halt
from papergate.service.live.keys import Keys
from papergate.service.live.lock import Permit
from papergate.service.live.trader import LiveTrader
from papergate.storage.database import DatabaseUnavailable, ForwardLog, Verdicts
from support.live import KEYS, rigged, scripted
from support.sandbox import ADDRESS, PRIVATE_KEY, bench, in_virtual_time, sdk_client

BUY = "w.buy('up', usd=6, limit=0.60)"
REST = "w.buy('up', shares=5, limit=0.50, post_only=True)"


async def assert_halted(rig, words):
    assert words in read_halt(rig.space.home)
    assert not rig.account.working
    assert words in await rig.stop()
    assert [words[1:] in alert for alert in rig.alerts] == [True]


@pytest.mark.parametrize(("size_usd", "spent_usd"), [(0.0, 3), (4.5, 4.5), (50, 6)])
@in_virtual_time
async def test_the_size_cap_starts_at_the_minimum_never_enlarges_and_binds_the_twin(
    tmp_path, size_usd, spent_usd
):
    async with rigged(tmp_path, **scripted({1: BUY})) as rig:
        rig.start(size_usd=size_usd)
        await rig.until(4)
        assert [fill.usd for fill in rig.fills() + rig.fills("twin")] == [spent_usd * MICRO] * 2


@in_virtual_time
async def test_a_halt_cancels_and_holds_across_restarts_until_it_is_lifted(tmp_path):
    async with rigged(tmp_path, **scripted({1: REST, 8: BUY, 301: BUY})) as rig:
        rig.start()
        await rig.until(4)
        assert rig.account.working
        write_halt(rig.space.home, "by hand")
        await rig.until(10)
        await assert_halted(rig, "by hand")
        assert [order.status for order in rig.orders() + rig.orders("twin")] == ["cancelled"] * 2
        rig.start()
        assert await rig.trading == "by hand"
        await rig.idle_until(290)
        rig.start(resume=True)
        await rig.until(304)
        assert [order.status for order in rig.orders()] == ["cancelled", "filled"]


@in_virtual_time
async def test_after_a_halt_the_venue_cancels_what_our_cancels_do_not(tmp_path):
    async with rigged(tmp_path, **scripted({1: REST})) as rig:
        rig.start()
        await rig.until(3)
        rig.venue.faults.chances["order_lost"] = 1
        write_halt(rig.space.home, "by hand")
        await rig.until(16)
        assert rig.account.orders and not rig.account.working


@in_virtual_time
async def test_resuming_does_not_lift_a_halt_that_was_ordered_meanwhile(tmp_path):
    async with rigged(tmp_path, **scripted({1: BUY})) as rig:
        write_halt(rig.space.home, "by hand")
        rig.start(resume=True)
        with patch("papergate.service.live.halts.halt_stamp", return_value=1):
            assert await rig.trading == "by hand"


@in_virtual_time
async def test_halting_with_a_key_cancels_at_the_venue_itself(tmp_path):
    async with rigged(tmp_path, **scripted({1: REST})) as rig:
        rig.start()
        await rig.until(3)
        await rig.kill()
        assert await cancel_everything(KEYS, rig.venue.url) == 1
        assert not rig.account.working


@pytest.mark.parametrize("what", ["cash", "shares", "order"])
@in_virtual_time
async def test_a_wallet_that_disagrees_with_the_log_halts(tmp_path, what):
    async with rigged(tmp_path, **scripted({1: BUY, 2: REST})) as rig:
        rig.start()
        await rig.until(8)
        up = rig.bench.listing.tokens[0]
        if what == "cash":
            rig.account.cash -= 20_000
        elif what == "shares":
            rig.account.shares[up] -= 20_000
        else:
            async with await sdk_client(rig.venue.url) as other:
                await other.post_order(
                    await other.create_limit_order(asset_id=up, price="0.1", size=20, side="BUY")
                )
        await rig.until(38)
        words = {
            "cash": "but the log comes to",
            "shares": "holds 9.98 Up shares",
            "order": "holds an open order",
        }
        await assert_halted(rig, words[what])


@in_virtual_time
async def test_an_order_that_the_daily_limit_has_no_room_for_halts(tmp_path):
    async with rigged(tmp_path, **scripted({1: BUY})) as rig:
        rig.start(daily_loss_usd=5)
        await rig.until(4)
        await assert_halted(rig, "daily loss limit")
        assert not rig.account.orders


@pytest.mark.slow
@in_virtual_time
async def test_the_days_losses_count_after_a_restart_even_if_their_payout_is_hours_old(tmp_path):
    async with rigged(tmp_path, **scripted({1: "w.buy(self.loser, usd=4.2, limit=0.6)", 9001: BUY})) as rig:
        loser = "down" if rig.bench.listing.payout[0] else "up"
        strategy = patch("papergate.engine.strategy.Strategy.loser", loser, create=True)
        with strategy:
            rig.start(daily_loss_usd=10)
            await rig.until(8)
        await rig.kill()
        await rig.idle_until(600)
        await rig.until(602)
        await rig.idle_until(8990)
        await rig.until(8992)
        rig.start(daily_loss_usd=10)
        await rig.until(9005)
        assert [it.settled for it in rig.positions() + rig.positions("twin")] == [True, True]
        await assert_halted(rig, "daily loss limit")
        rig.check_books()


@in_virtual_time
async def test_a_strategy_that_raises_halts(tmp_path):
    async with rigged(tmp_path, **scripted({1: REST, 3: "1 / 0"})) as rig:
        rig.start()
        await rig.until(8)
        await assert_halted(rig, "ZeroDivisionError")
        assert not rig.log.stops()


@in_virtual_time
async def test_an_order_that_cannot_be_stored_is_not_sent(tmp_path):
    async with rigged(tmp_path, **scripted({1: REST, 4: BUY})) as rig:
        rig.start()
        await rig.until(3.9)
        with patch.object(ForwardLog, "commit", side_effect=DatabaseUnavailable("the disk is full")):
            await rig.until(8)
        await assert_halted(rig, "the disk is full")
        assert len(rig.account.orders) == 1
        rig.start()  # still halted, it brings the log up to date
        await rig.trading
        assert [order.status for order in rig.orders()] == ["cancelled"]


@in_virtual_time
async def test_a_fault_of_our_own_halts_and_cancels(tmp_path):
    async with rigged(tmp_path, **scripted({1: REST})) as rig:
        rig.start()
        await rig.until(3)
        with patch.object(LiveTrader, "_reason_to_pause", side_effect=KeyError("bug")):
            await rig.until(6)
        await assert_halted(rig, "papergate itself failed")


@in_virtual_time
async def test_a_revoked_go_and_a_shortfall_each_halt(tmp_path):
    for name, judge in (("lapse", "the GO has lapsed"), ("falls_short", "it falls short")):
        async with rigged(tmp_path / name, **scripted({1: REST})) as rig:
            rig.start()
            await rig.until(3)
            with patch(f"papergate.service.live.trader.{name}", return_value=judge):
                Verdicts(rig.space.db).revoke(rig.variant, 1, "faded")
                await rig.until(16)
            await assert_halted(rig, judge)


@in_virtual_time
async def test_a_missing_approval_is_never_sent(tmp_path):
    async with rigged(tmp_path, **scripted({1: BUY})) as rig:
        rig.account.approved = False
        rig.start()
        with pytest.raises(UserError, match="never sends an approval"):
            await rig.trading
        rig.account.approved = True
        rig.start()
        await rig.until(0)
        rig.account.approved = False
        await rig.until(4)
        await assert_halted(rig, "lacks cash or an approval")
        assert not rig.account.chain_calls


@pytest.mark.slow
@in_virtual_time
async def test_a_deposit_wallet_needs_a_relayer_key_and_redeems_through_it(tmp_path):
    script = {1: "w.buy('up', usd=3, limit=0.6); w.buy('down', usd=3, limit=0.42)"}
    async with rigged(tmp_path, **scripted(script), v2_ids=1) as rig:
        rig.start(keys=Keys(PRIVATE_KEY))
        with pytest.raises(UserError, match="PAPERGATE_RELAYER_KEY"):
            await rig.trading
        rig.start(keys=Keys(PRIVATE_KEY, None, "relayer-key", ADDRESS))
        await rig.until(5)
        write_halt(rig.space.home, "by hand")
        await rig.trading
        rig.check_books()
        assert len(rig.fills()) == 2
        assert not any(rig.account.shares.values())


@in_virtual_time
async def test_a_stalled_recording_withdraws_resting_orders_and_old_moments_are_not_acted_on(tmp_path):
    async with rigged(tmp_path, **scripted({1: REST, 6: BUY, 20: BUY})) as rig:
        rig.start()
        await rig.until(3)
        await rig.idle_until(12)
        assert not rig.account.working
        await rig.until(23)
        assert [(it.decided_ms // 1000 % 300, it.status) for it in rig.orders()] == [
            (1, "cancelled"),
            (20, "filled"),
        ]
        assert await rig.stop() is None


@in_virtual_time
async def test_nothing_is_sent_without_a_heartbeat(tmp_path, caplog):
    async with rigged(tmp_path, **scripted({1: REST})) as rig:
        with patch.object(Client, "beat", side_effect=VenueError("down")):
            rig.start()
            await rig.until(4)
        assert not rig.orders() and not rig.trading.done()
        assert "A heartbeat failed: down" in caplog.text


@in_virtual_time
async def test_a_blocked_region_is_refused():
    async with bench(geoblocked=1) as blocked, bench() as free:
        await check_region(Permit("trial", "id", free.venue.url, None), free.venue.clock)
        with pytest.raises(UserError, match="does not allow trading from this region"):
            await check_region(Permit("trial", "id", blocked.venue.url, None), blocked.venue.clock)
