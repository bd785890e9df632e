"""The real service, hurt in each way that a server can hurt it."""

import socket
import time
from functools import partial

import httpx
import pytest

from papergate.engine.notes import Gap
from papergate.engine.series import Series
from papergate.service.paper.state import read_paper_state
from papergate.service.web.server import read_url
from support.cli import wait_for, write_files
from support.service import (
    STUDIES,
    Ordeal,
    Postgres,
    Service,
    filled_up,
    frozen,
    is_gone,
    sandbox,
    small_disk,
    webhook,
)

pytestmark = pytest.mark.slow
BROKEN = """from papergate import Strategy

class Broken(Strategy):
    def on_tick(self, w):
        return 1 / 0
"""


@pytest.fixture(scope="module")
def venue(tmp_path_factory):
    with sandbox(tmp_path_factory.mktemp("venue"), "--speed", 60) as url:
        yield url


@pytest.fixture
def service_at(venue, tmp_path):
    return partial(Service, url=venue, log=tmp_path / "log")


def assert_sound(ordeal):
    service = ordeal.service
    assert ordeal.fills
    assert ordeal.changed_fills() == []
    assert service.command("verify")["fills"] == len(service.fills())
    assert "Traceback" not in service.log.read_text()


def test_kills_lose_no_fill_and_leave_marked_gaps_and_no_orphans(service_at, tmp_path):
    with service_at(tmp_path / "home") as service:
        ordeal = Ordeal(service)
        for targets in (["paper", "recorder", "dashboard"], ["supervisor"], ["all"]):
            service.until_a_new_fill()
            ordeal.note_fills()
            with frozen(service.children()["paper"]):  # too stuck to notice that its parent has gone
                assert all(ordeal.kill(target) for target in targets)
        service.until_a_new_fill()
        children = service.children().values()
    assert service.process.returncode == 0
    assert all(map(is_gone, children))
    assert [is_marked for _, is_marked in ordeal.losses()] == [True] * 3
    assert_sound(ordeal)


def test_a_full_disk_even_across_a_restart(service_at, tmp_path):
    with small_disk(tmp_path / "disk", 32) as disk, webhook() as hook:
        with service_at(disk / "home", PAPERGATE_ALERT_URLS=hook.url) as service:
            ordeal = Ordeal(service)
            service.until_a_new_fill()
            ordeal.note_fills()
            with filled_up(disk):
                service.until(lambda: "journal cannot be written" in service.log.read_text())
                ordeal.kill("all")
                service.until(lambda: service.log.read_text().count("Recording into") == 2)
                service.until(lambda: "recorder" in service.children())
                assert "the disk is full" in service.command("status")["problems"][0]
            service.until_a_new_fill()
        assert any(isinstance(it, Gap) and it.source == "recorder" for _, it in service.events().noted())
        assert hook.titles.count("(sandbox) Disk low") == 1
        assert_sound(ordeal)


def test_postgres_down_at_the_start_and_again_later_and_a_move_to_sqlite(service_at, tmp_path):
    with Postgres() as server:
        with service_at(tmp_path / "home", database_url=server.url) as service:
            ordeal = Ordeal(service)
            service.until_recording()
            status = service.command("status")
            assert (status["fills"], "database does not answer" in status["problems"][-1]) == (None, True)
            server.start()
            service.until_a_new_fill()
            ordeal.note_fills()
            server.crash()
            service.until(lambda: read_paper_state(service.home).error)
            ordeal.kill("paper")
            service.until(lambda: read_paper_state(service.home).now_ms == 0)  # the new one waits too
            service.until_recording()
            server.start()
            service.until_a_new_fill()
            service.command("backup", tmp_path / "backup")
        assert not any(isinstance(it, Gap) and it.source == "recorder" for _, it in service.events().noted())
        assert server.PASSWORD not in service.log.read_text()
        assert_sound(ordeal)
    on_sqlite = partial(service.command, home=tmp_path / "moved", PAPERGATE_DATABASE_URL="")
    on_sqlite("restore", tmp_path / "backup")
    assert on_sqlite("verify")["fills"] >= len(ordeal.fills)


def test_commands_alerts_and_systemd_beside_a_running_service(service_at, tmp_path):
    start_s = Series().window_at(int(time.time() - 3600) * 1000)
    quotes = "slug,timestamp,up_bid,up_ask,outcome\n" + "".join(
        f"btc-updown-5m-{start_s},{start_s + second},0.5,0.51,Up\n" for second in range(300)
    )
    write_files(tmp_path, {"home/broken.py": BROKEN, "quotes.csv": quotes})
    studies = STUDIES + '[study.broken]\nstrategy = "broken.py:Broken"\n'
    with webhook() as hook, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "n"))
        systemd.settimeout(180)
        env = {"PAPERGATE_ALERT_URLS": hook.url, "NOTIFY_SOCKET": systemd.getsockname()}
        hook.open.clear()  # a webhook that hangs holds up nothing else
        with service_at(tmp_path / "home", studies=studies, **env) as service:
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1\nWATCHDOG=1", b"WATCHDOG=1"]
            service.until(lambda: "A strategy of broken was stopped" in service.log.read_text())
            assert Ordeal(service).kill("recorder")
            service.until_a_new_fill()
            hook.open.set()
            wait_for(lambda: "(sandbox) A strategy of broken was stopped" in hook.titles)
            service.until(lambda: read_url(service.home))
            service.until(lambda: httpx.get(f"{read_url(service.home)}/healthz", trust_env=False).is_success)
            assert service.command("import", tmp_path / "quotes.csv")["windows"] == 1
            assert service.command("report", "coin")["windows"] > 0
            assert service.command("replay", "coin")["windows"] > 0
            service.command("backup", tmp_path / "backup")
            status = service.command("status")
            assert (status["running"], status["imported"]) == (True, 1)
    assert "hook-secret" not in service.log.read_text()
    service.command("restore", tmp_path / "backup", home=tmp_path / "restored")
    with service_at(tmp_path / "restored", studies=studies) as restored:
        ordeal = Ordeal(restored)
        ordeal.note_fills()
        restored.until_a_new_fill()
    assert restored.log.read_text().count("A strategy of broken was stopped") == 1
    assert_sound(ordeal)
