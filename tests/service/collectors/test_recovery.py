"""What goes wrong with the machine: restarts, its disk and its clock."""

import asyncio
import errno
import threading
import time
from dataclasses import replace

import pytest

from papergate.engine.errors import UserError
from papergate.engine.events import Kind
from papergate.engine.notes import Gap, Rules
from papergate.service.clock import Clock
from papergate.service.collectors.recorder import record
from papergate.service.collectors.settings import Endpoints, RecorderSettings
from papergate.service.collectors.venue import Http, Unreachable
from papergate.service.sandbox.faults import Fault, Faults
from papergate.service.sandbox.remote import sandbox_clock
from papergate.service.sandbox.server import serve
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.storage.home import Home
from papergate.storage.recordings import JournalWriter, Recordings
from support.recorder import NO_PRICES, START, Rig, play


def reasons(rig):
    return [gap.reason for gap in rig.notes(Gap) if gap.source == "recorder"]


def lags_ms(rig, after_s):
    rows = rig.events().rows
    rows = rows[(rows["kind"] == Kind.TRADE) & (rows["venue_ms"] > (START + after_s) * 1000)]
    return rows["recv_ms"] - rows["venue_ms"]


def test_a_restart_is_a_gap_and_the_window_is_taken_up_again(tmp_path):
    async def script(rig):
        for until_s in (20, 50):
            async with rig.recording(**NO_PRICES):
                await rig.until(until_s)
            await rig.clock.sleep(10)

    rig = play(tmp_path, script)
    audit = rig.audit(until_s=49)
    assert audit.is_faithful and 10_000 <= audit.unknown_ms < 12_000
    assert reasons(rig) == ["the recorder was not running"]
    assert [rules.start_s for rules in rig.notes(Rules)].count(START) == 2


def test_a_second_recorder_is_refused(tmp_path):
    async def script(rig):
        async with rig.recording(**NO_PRICES):
            await rig.clock.sleep(1)
            with pytest.raises(UserError, match="another papergate"):
                await record(
                    rig.home, rig.series, rig.endpoints, rig.clock, RecorderSettings(), asyncio.Event()
                )

    play(tmp_path, script)


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("all_proxy", "socks://me:hunter2@127.0.0.1:1")
    monkeypatch.delenv("no_proxy", raising=False)
    with pytest.raises(UserError, match="ALL_PROXY") as refusal:
        Http(Endpoints(), Clock())
    assert "hunter2" not in str(refusal.value)


def test_a_full_disk_costs_a_marked_gap(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    async def script(rig):
        async with rig.recording(**NO_PRICES):
            await rig.until(20)
            with monkeypatch.context() as patched:
                patched.setattr("os.fsync", refuse)
                await rig.until(40)
                assert "No space left" in rig.health().write_error
            await rig.until(70)

    rig = play(tmp_path, script)
    audit = rig.audit(until_s=69)
    assert audit.is_faithful and 19_000 <= audit.unknown_ms < 24_000
    assert reasons(rig) == ["the journal cannot be written: No space left on device"]
    assert not rig.health().write_error


@pytest.mark.parametrize("error_s", [-90.3, 0.6, 3600.8])
def test_receipts_follow_the_venue_whatever_the_system_clock_says(tmp_path, error_s):
    async def script(rig):
        wrong = replace(rig.clock, system_s=lambda: rig.clock.system_s() + error_s)
        async with rig.recording(clock=wrong, **NO_PRICES, sockets=1):
            await rig.until(40)

    rig = play(tmp_path, script, from_s=-10)
    assert rig.health().clock_offset_ms == pytest.approx(-error_s * 1000, abs=50)
    assert 0 <= lags_ms(rig, 0).min() <= lags_ms(rig, 0).max() < 150


def test_a_wrong_clock_at_a_start_without_network_leaves_no_trace(tmp_path, monkeypatch):
    async def unreachable(_):
        raise Unreachable("no route")

    async def script(rig):
        fast = replace(rig.clock, system_s=lambda: rig.clock.system_s() + 8 * 3600)
        monkeypatch.setattr(Http, "venue_time_s", unreachable)
        async with rig.recording(clock=fast, **NO_PRICES, sockets=1):
            await rig.until(-30)
            assert "does not tell its time: no route" in rig.health().write_error
            monkeypatch.undo()
            await rig.until(20)

    rig = play(tmp_path, script, from_s=-150)
    assert not rig.health().write_error
    assert 0 <= lags_ms(rig, 0).min() <= lags_ms(rig, 0).max() < 150


def test_recordings_that_end_in_the_future_are_waited_for(tmp_path):
    async def earlier(rig):
        async with rig.recording(**NO_PRICES, sockets=1):
            await rig.until(40)

    async def script(rig):
        async with rig.recording(**NO_PRICES, sockets=1):
            await rig.until(30)
            assert "after the venue's present time" in rig.health().write_error
            assert rig.recordings.end_seq() == end_seq
            await rig.until(60)

    end_seq = play(tmp_path, earlier, from_s=30).recordings.end_seq()
    rig = play(tmp_path, script, from_s=0)
    assert not rig.health().write_error and lags_ms(rig, 45).max() < 150


def test_receipts_keep_up_with_the_frames_when_the_time_service_lags(tmp_path, monkeypatch):
    async def script(rig):
        async def lagging(_):
            return rig.clock.now_ms() // 1000 - 3

        monkeypatch.setattr(Http, "venue_time_s", lagging)
        async with rig.recording(**NO_PRICES, sockets=1):
            await rig.until(20)

    rows = play(tmp_path, script, from_s=-10).events().rows
    newest_ms = (rows["venue_ms"] * (rows["kind"] == Kind.LEVEL)).tolist()
    pulses = [(at, row["recv_ms"]) for at, row in enumerate(rows) if row["kind"] == Kind.PULSE]
    assert max(newest_ms) and all(recv_ms >= max(newest_ms[: at + 1]) for at, recv_ms in pulses)


@pytest.mark.parametrize(("step_s", "gaps"), [(-120, 0), (120, 1)])
def test_a_stepped_clock_does_not_bend_the_timeline(tmp_path, step_s, gaps):
    async def script(rig):
        true_s = rig.clock.system_s
        stepped = replace(rig.clock, system_s=lambda: true_s() + step_s * (true_s() > START + 10))
        async with rig.recording(clock=stepped, **NO_PRICES, sockets=1):
            await rig.until(60)

    rig = play(tmp_path, script)
    assert rig.audit(until_s=59).is_faithful and len(reasons(rig)) == gaps
    assert 0 <= lags_ms(rig, 25).min() <= lags_ms(rig, 25).max() < 150


def test_a_suspend_that_stops_the_steady_clock_is_a_gap(tmp_path):
    async def script(rig):
        async with rig.recording(**NO_PRICES):
            await rig.until(10.5)
            awake_s = rig.clock.system_s
            object.__setattr__(rig.clock, "system_s", lambda: awake_s() + 100)  # the venue's clock too
            await rig.clock.sleep(40)

    rig = play(tmp_path, script)
    audit = rig.audit(until_s=149)
    assert audit.is_faithful and 100_000 <= audit.unknown_ms < 104_000
    assert "the machine slept" in reasons(rig)[0]
    assert lags_ms(rig, 0).min() >= 0


def test_a_network_that_goes_away_is_a_gap(tmp_path):
    async def script(rig):
        async with rig.recording(sockets=1, exchange_feeds=()):
            while not rig.struck(Fault.SUSPEND):
                await rig.clock.sleep(1)
            rig.faults.chances.clear()
            await rig.clock.sleep(int(rig.struck(Fault.SUSPEND)[0].detail.split()[1]) + 90)

    rig = play(
        tmp_path, script, faults=Faults(2, {Fault.SUSPEND: 1}), source=SyntheticMarket(density=0), from_s=0
    )
    assert {"market", "rtds"} <= {gap.source for gap in rig.notes(Gap)}
    assert (rig.health().feeds["market"].state, rig.health().price_source) == ("live", "rtds")


def test_in_real_time_neither_a_slow_disk_nor_a_long_history_holds_up_the_sockets(tmp_path, monkeypatch):
    disk_answers, append = threading.Event(), JournalWriter.append
    monkeypatch.setattr(Recordings, "unsettled", lambda _: disk_answers.wait(120) and [])
    monkeypatch.setattr(JournalWriter, "append", lambda *args: disk_answers.wait(120) and append(*args))

    async def main():
        clock = Clock(20, START * 1000, int(time.time() * 1000))
        async with serve(SyntheticMarket(seed=1), clock) as venue:
            assert await asyncio.to_thread(sandbox_clock, venue.url) == clock
            rig = Rig(Home(tmp_path), venue)
            async with rig.recording(flush_ms=50, **NO_PRICES):
                while not (rig.health() and rig.health().frames > 100):
                    await asyncio.sleep(0.05)
                assert rig.recordings.end_seq() == 0
                disk_answers.set()
        return rig

    assert Kind.LEVEL in asyncio.run(main()).events().rows["kind"]
