import asyncio
import socket
import time

import msgspec
import psutil
import pytest

from papergate.engine.errors import UserError
from papergate.service.collectors.health import Health, write_health
from papergate.service.config import Config
from papergate.service.runtime import child, kept_alive, roles, systemd
from papergate.service.runtime.dashboard import place_dashboard
from papergate.service.runtime.enrolment import Enrolment
from papergate.service.runtime.kept_alive import KeptAlive
from papergate.service.workspace import Workspace
from papergate.storage.home import Home
from papergate.storage.recordings import JournalWriter
from support import virtual_time
from support.cli import wait_for, write_files
from support.needs import ROOT
from support.roles import dies, hangs_once
from support.streams import counted, history


@pytest.fixture(autouse=True)
def children_find_their_roles(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))


def test_a_stuck_process_is_replaced(tmp_path, caplog):
    starts = tmp_path / "starts"
    starts.touch()
    process = KeptAlive(hangs_once, starts, patience_s=0.5)
    wait_for(lambda: process.tend() or len(starts.read_text().split()) > 1)
    restarted_at = time.monotonic()
    wait_for(lambda: process.tend() or process.beat_at > restarted_at)
    process.stop()
    assert "hangs_once process is stuck" in caplog.text
    assert not any(psutil.pid_exists(int(pid)) for pid in starts.read_text().split())


def test_a_process_that_keeps_dying_is_named(monkeypatch):
    monkeypatch.setattr(kept_alive, "LONGEST_BACK_OFF_S", 0)
    process = KeptAlive(dies)
    assert "dies process keeps dying; last time it ended with code 7" in wait_for(
        lambda: process.tend() or process.trouble()
    )


def test_a_child_that_cannot_start_or_never_reads_raises_nothing(monkeypatch, caplog):
    monkeypatch.setattr(child.sys, "executable", "false")
    broken = child.Child(dies, bytes(10_000_000))
    broken.stop()
    assert broken.exit_code
    assert not broken.heard()
    monkeypatch.setattr(child.sys, "executable", "/no/such/python")
    KeptAlive(dies).tend()
    assert "could not be started" in caplog.text


def test_the_recorder_proves_alive_only_while_its_journal_grows(tmp_path, monkeypatch):
    beats, home = [], Home(tmp_path)
    monkeypatch.setattr(roles, "beat", lambda: beats.append(roles.time.monotonic()))

    async def script():
        monkeypatch.setattr(roles, "time", type("Time", (), {"monotonic": asyncio.get_running_loop().time}))
        beating = asyncio.create_task(roles._beat_while_recording(home, Config()))
        await asyncio.sleep(1000)
        with JournalWriter(home) as journal:
            journal.append(counted(0, 1))
        await asyncio.sleep(10)
        beating.cancel()

    virtual_time.run(script())
    assert max(at for at in beats if at < 999) == pytest.approx(roles.JOURNAL_STILL_S, abs=2)
    assert beats[-1] > 1000


@pytest.mark.parametrize(("age_s", "is_spared"), [(0, True), (600, False)])
def test_a_recorder_that_says_why_it_waits_is_not_restarted(tmp_path, age_s, is_spared):
    waiting = Health(written_system_ms=int((time.time() - age_s) * 1000), write_error="no route")
    write_health(Home(tmp_path), msgspec.json.encode(waiting))
    assert roles._is_held_up(Home(tmp_path)) == is_spared


def test_systemd_is_fed_only_when_every_loop_has_proved_alive_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        manager.setblocking(False)
        watchdog = systemd.Watchdog()
        for expected in (b"READY=1\nWATCHDOG=1", b"WATCHDOG=1"):
            time.sleep(0.02)
            stuck_at = time.monotonic()
            watchdog.feed([stuck_at, stuck_at])
            assert manager.recv(99) == expected
            watchdog.feed([time.monotonic(), stuck_at])
            with pytest.raises(BlockingIOError):
                manager.recv(99)


@pytest.mark.parametrize(
    ("market", "words"),
    [('asset = "eth"', "a home of its own"), ('sandbox = "http://127.0.0.1:1"', "real venue")],
)
def test_the_recordings_alone_refuse_another_series_or_venue(tmp_path, market, words):
    space = Workspace.open(write_files(tmp_path, {"papergate.toml": f"[market]\n{market}"}))
    space.home.database.mkdir()
    with JournalWriter(space.home) as journal:
        journal.append(history(1))
    with pytest.raises(UserError, match=words):
        Enrolment(space, [], None, None)


def test_a_host_from_the_environment_needs_a_token_too(monkeypatch):
    monkeypatch.setenv("PAPERGATE_WEB_HOST", "0.0.0.0")
    with pytest.raises(UserError, match="PAPERGATE_WEB_TOKEN"):
        place_dashboard(Config())
