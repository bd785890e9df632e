"""Never twice, never unknown: one fault at a time, and then all at once. The book is that of StillMarket."""

import logging
from unittest.mock import patch

import pytest
from starlette.exceptions import HTTPException

from papergate.engine.units import MICRO
from papergate.service.live.client import Client, VenueError
from papergate.service.sandbox.faults import Fault
from papergate.service.sandbox.trading.routes import Routes
from papergate.storage.database import Dispatches
from support.live import rigged, scripted
from support.live_runs import play
from support.sandbox import PRIVATE_KEY, in_virtual_time

BUY = "w.buy('up', usd=6, limit=0.60)"
REST = "self.order = w.buy('up', shares=10, limit=0.58, post_only=True)"


def outcomes(rig):
    return [(order.status, order.reason, order.filled / MICRO) for order in rig.orders()]


@in_virtual_time
async def test_an_order_is_stored_before_the_venue_sees_it(tmp_path):
    async with rigged(tmp_path, **scripted({1: BUY})) as rig:
        submit, stored = rig.venue.exchange.submit, []

        def submitting(account, posted):
            stored.extend(it.detail["id"] for it in Dispatches(rig.space.db).watched())
            assert outcomes(rig) == [("sent", "", 0)]
            return submit(account, posted)

        rig.venue.exchange.submit = submitting
        rig.start()
        await rig.until(5)
        assert stored == list(rig.account.orders) != []


@pytest.mark.parametrize("fault", ["order_timeout", "order_5xx"])
@in_virtual_time
async def test_an_order_without_a_reply_or_events_is_found_by_asking(tmp_path, fault):
    async with rigged(tmp_path, **scripted({1: BUY}), **{fault: 1, "user_socket_closed": 1}) as rig:
        rig.start()
        await rig.until(16)
        assert outcomes(rig) == [("filled", "", 10)]
        assert len(rig.account.orders) == 1


@in_virtual_time
async def test_an_order_that_never_arrived_keeps_its_reservation_and_is_not_sent_again(tmp_path):
    async with rigged(tmp_path, **scripted({1: BUY, 20: BUY}), order_lost=1) as rig:
        rig.start()
        await rig.until(2)
        rig.venue.faults.chances.clear()
        await rig.until(30)
        assert outcomes(rig) == [("unknown", "", 0), ("refused", "max_loss", 0)]
        await rig.until(80)
        assert outcomes(rig)[0] == ("missed", "lost", 0)
        assert not rig.account.orders


@pytest.mark.parametrize(("fault", "finally_held"), [("trade_failed", 0), ("trade_revived", 10 * MICRO)])
@in_virtual_time
async def test_a_failed_trade_is_reversed_and_a_later_confirmation_restores_it(tmp_path, fault, finally_held):
    async with rigged(tmp_path, **scripted({1: BUY}), **{fault: 1, "repeated_event": 1}) as rig:
        rig.start()
        held = []
        for second in range(3, 30):
            await rig.until(second + 0.5)
            held.append(rig.positions()[0].up)
        assert (held[0], min(held), held[-1]) == (10 * MICRO, 0, finally_held)
        assert [fill.reversed for fill in rig.fills()] == [not finally_held]
        assert rig.positions("twin")[0].up == 10 * MICRO


@in_virtual_time
async def test_a_hedge_frees_no_room_under_the_loss_limit_until_it_is_confirmed(tmp_path):
    script = {1: BUY, 6: "w.buy('down', usd=4.2, limit=0.42)", 12: BUY}
    async with rigged(tmp_path, **scripted(script)) as rig:
        with patch("papergate.service.sandbox.trading.exchange.ON_CHAIN_MS", 20_000):
            rig.start()
            await rig.until(15)
        assert outcomes(rig)[2] == ("refused", "max_loss", 0)
        assert rig.orders("twin")[2].status == "filled"


@in_virtual_time
async def test_a_trade_that_comes_back_after_a_restart_is_restored(tmp_path):
    async with rigged(tmp_path, **scripted({1: BUY}), trade_failed=1) as rig:
        rig.start()
        await rig.until(10)
        await rig.kill()
        await rig.idle_until(80)
        rig.start()
        await rig.until(85)
        assert rig.positions()[0].up == 0
        [trade] = rig.account.trades
        trade.status = "CONFIRMED"
        rig.account.cash += trade.flows()[0]
        rig.account.shares[trade.order.token] += trade.flows()[1]
        await rig.until(130)
        assert [(it.up, it.cash) for it in rig.positions()] == [(10 * MICRO, trade.flows()[0])]
        assert await rig.stop() is None


@pytest.mark.slow
@in_virtual_time
async def test_a_cancel_that_lost_the_race_is_a_fill(tmp_path):
    script = {90: REST, 99: "w.cancel(self.order)"}
    async with rigged(
        tmp_path,
        **scripted(script),
    ) as rig:
        cancel = Client.cancel

        async def slow(*arguments):
            await rig.clock.sleep(2)
            await cancel(*arguments)

        with patch.object(Client, "cancel", slow):
            rig.start()
            await rig.until(105)
        [order] = rig.orders()
        assert order.cancel_ms
        assert [it.status for it in rig.orders("twin")] == ["cancelled"]
        assert outcomes(rig) == [("filled", "", 10)]


@in_virtual_time
async def test_a_dead_process_leaves_no_resting_order_and_its_window_is_not_traded_again(tmp_path):
    async with rigged(tmp_path, **scripted({1: REST, 45: REST})) as rig:
        rig.start()
        await rig.until(25)
        assert len(rig.account.working) == 1
        await rig.kill()
        await rig.until(37)
        assert not rig.account.working
        rig.start()
        await rig.until(50)
        assert outcomes(rig) == [("cancelled", "", 0)]
        assert [order.status for order in rig.orders("twin")] == ["cancelled"]


@in_virtual_time
async def test_a_window_traded_before_it_opens_is_not_traded_again_after_a_restart(tmp_path):
    study = scripted({-50: BUY, -20: BUY})
    study["code"] = study["code"].replace("    script:", "    lead_s = 60\n    script:")
    async with rigged(tmp_path, **study, second=-70) as rig:
        rig.start()
        await rig.until(-40)
        await rig.kill()
        rig.start()
        await rig.until(-10)
        assert len(rig.account.orders) == 1


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (VenueError("slow down", 429, wait_s=5), "rate_limit"),
        (VenueError("restarting", 425, "restarting", 5), "restarting"),
        (VenueError("post-only", 503, "post_only", 5), "post_only_mode"),
    ],
)
@in_virtual_time
async def test_it_waits_as_long_as_the_venue_asks(tmp_path, error, reason):
    async with rigged(tmp_path, **scripted({1: BUY, 4: BUY, 9: BUY})) as rig:
        rig.start()
        with patch.object(Client, "post", side_effect=error) as post:
            await rig.until(8)
        await rig.until(11)
        assert post.call_count == 1
        assert outcomes(rig) == [("refused", reason, 0), ("refused", reason, 0), ("filled", "", 10)]


@in_virtual_time
async def test_a_split_without_a_reply_is_traced_by_the_balances(tmp_path):
    convert = Client.convert

    async def unanswered(*arguments):
        await convert(*arguments)
        raise VenueError("timed out")

    async with rigged(tmp_path, **scripted({1: "w.split(5)"})) as rig:
        with patch.object(Client, "convert", unanswered):
            rig.start()
            await rig.until(10)
        assert outcomes(rig) == [("filled", "", 5)]
        assert rig.account.chain_calls == ["splitPosition"]


@pytest.mark.parametrize(("order", "ending"), [(BUY, "missed"), (f"{REST}; w.cancel_all()", "cancelled")])
@in_virtual_time
async def test_an_order_that_the_venue_calls_unmatched_for_good_comes_to_an_end(tmp_path, order, ending):
    async with rigged(tmp_path, **scripted({1: order.replace("0.60", "0.50")}), order_5xx=1) as rig:
        with patch("papergate.service.sandbox.trading.views._status", return_value="UNMATCHED"):
            rig.start()
            await rig.until(2)
            rig.venue.faults.chances.clear()
            await rig.until(10 if ending == "missed" else 75)
        assert [order.status for order in rig.orders()] == [ending]


@pytest.mark.slow
@in_virtual_time
async def test_winnings_are_redeemed_once_though_the_venue_caches_balances(tmp_path):
    balance, cached = Routes._balance, {}

    async def stale(routes, account, request):
        token = request.query_params.get("token_id")
        if request.url.path.endswith("update") or token not in cached:
            cached[token] = await balance(routes, account, request)
        return cached[token]

    with patch.object(Routes, "_balance", stale):
        async with rigged(tmp_path, **scripted({1: "w.split(5)"})) as rig:
            rig.start()
            await rig.until(5)
            await rig.idle_until(600)
            await rig.until(800)
            assert rig.account.chain_calls == ["splitPosition", "redeemPositions"]
            assert await rig.stop() is None


@pytest.mark.slow
@in_virtual_time
async def test_redeeming_an_earlier_runs_winnings_does_not_cost_the_running_window_its_exit(tmp_path):
    async with rigged(tmp_path, **scripted({1: BUY, 301: BUY, 590: "w.sell('up', limit=0.58)"})) as rig:
        rig.start()
        await rig.until(8)
        await rig.stop()
        await rig.idle_until(285)
        rig.start()
        await rig.until(595)
        assert [fill.action for fill in rig.fills()] == ["buy", "buy", "sell"]


@in_virtual_time
async def test_no_secret_reaches_the_log_the_alert_or_the_home(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    async with rigged(tmp_path, **scripted({1: BUY, 6: "w.buy('up', usd=2, limit=0.60)"})) as rig:
        account = rig.account
        secrets = [PRIVATE_KEY[2:], account.key, account.secret, account.passphrase]

        def echoing(*_):
            raise HTTPException(403, f"not allowed: {' '.join(secrets[1:])}")

        rig.start()
        await rig.until(5)
        rig.venue.exchange.submit = echoing
        await rig.until(9)
        assert "not allowed: *** *** ***" in await rig.stop()
    assert "buy 10.00 Up at 0.600, matched" in caplog.text
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not [it for it in secrets if it.encode() in written or it in caplog.text + str(rig.alerts)]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_seeded_runs_with_kills_timeouts_and_failed_trades(tmp_path, seed):
    happened = play(tmp_path, seed)
    assert any(name.startswith("kills") for name in happened)
    assert any(f"fault: {fault}" in happened for fault in Fault)


@pytest.mark.slow
def test_the_seeded_runs_catch_a_broker_that_sends_again_blindly(tmp_path):
    post = Client.post

    async def stubborn(client, signed):
        try:
            return await post(client, signed)
        except VenueError:
            return await post(client, signed)

    with patch.object(Client, "post", stubborn), pytest.raises(AssertionError, match="posted twice"):
        play(tmp_path, 0)
