"""Alerts as a local webhook receives them, with time given by hand."""

import logging
from types import SimpleNamespace

import pytest
from filelock import FileLock

from papergate.engine.errors import UserError
from papergate.engine.log import Log, StopRecord
from papergate.service import alerts, vitals
from papergate.service.collectors.health import FeedHealth
from papergate.service.live.halts import write_halt
from papergate.service.runtime.lookout import Lookout
from papergate.service.runtime.outbox import Outbox
from papergate.service.runtime.supervisor import enrol
from papergate.service.studies.plan import forward_plans
from papergate.service.workspace import Workspace
from papergate.storage.database import ForwardLog, Verdicts
from support.cli import papergate, wait_for, write_files
from support.dashboard import pretend_running
from support.service import webhook

MIDNIGHT_S = 1_776_038_400
BOOK_DOWN = {"feeds": {"market": FeedHealth("down", 60_000, "refused")}}


class Rig:
    def __init__(self, space, hook):
        self.space, self.hook, self.now_s, self.dying, self.free_bytes = space, hook, MIDNIGHT_S, {}, 10**11
        self.restart()

    def restart(self):
        self.outbox = Outbox(self.space.home, alerts.channels(self.space.home))
        self.lookout = Lookout(self.space, self.outbox, lambda: self.dying)

    def wait(self, seconds, ledger=False, **state):
        """The titles that arrive while the service stays in that state."""
        heard = len(self.hook.titles)
        for step_s in (1, seconds / 2, seconds / 2):
            self.now_s += step_s
            pretend_running(self.space.home, int(self.now_s * 1000), **state)
            if ledger:
                self.lookout.read_ledger(self.now_s)
            self.lookout.look(self.now_s)
            self.outbox.deliver(0)
        return self.hook.titles[heard:]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    space = Workspace.open(write_files(tmp_path, {"papergate.toml": '[study.a]\nstrategy = "quoter"'}))
    with webhook() as hook:
        monkeypatch.setenv("PAPERGATE_ALERT_URLS", hook.url)
        rig = Rig(space, hook)
        monkeypatch.setattr(vitals.shutil, "disk_usage", lambda _: SimpleNamespace(free=rig.free_bytes))
        yield rig


@pytest.mark.parametrize(
    ("state", "titles", "words"),
    [
        (BOOK_DOWN, ["Order book feed down", "The order book feed is back"], "down: refused"),
        ({"price_source": None}, ["Price feeds down", "A price feed is back"], "No price feed"),
        ({"stand_in": True}, ["Settlement price feed down", "The settlement price feed is back"], "stand-in"),
        ({"write_error": "read-only"}, ["Recording stopped", "Recording has resumed"], "read-only"),
        ({"paper": {"error": "refused"}}, ["Database outage", "The database is back"], "refused"),
        ({"written_system_ms": 0}, ["The recorder is silent", "The recorder is back"], "hangs"),
        (
            {"paper": {"paused": True}},
            ["Paper trading is behind", "Paper trading has caught up"],
            "no orders",
        ),
    ],
)
def test_a_trouble_is_told_once_it_lasts_and_so_is_its_end(rig, state, titles, words):
    assert rig.wait(10, **state) + rig.wait(1000) == []
    assert rig.wait(1000, **state) == titles[:1]
    assert words in rig.hook.bodies[0]
    rig.restart()
    assert rig.wait(1000, **state) + rig.wait(10) + rig.wait(1000, **state) == []
    assert rig.wait(1000) == titles[1:]
    assert rig.wait(1000, **state) == titles[:1]


def test_a_live_process_that_died_is_told_of_until_it_is_back_or_halted(rig):
    home = rig.space.home
    rig.wait(1)
    with FileLock(home.live_lock):
        home.live_mark.touch()
        assert rig.wait(100) == []
    assert rig.wait(100) == ["Live trading was cut off"]
    write_halt(home, "by hand")
    assert rig.wait(100) == ["Live trading runs again, or was halted"]


def test_a_silent_recorder_is_no_sign_that_its_feed_is_back(rig):
    rig.wait(100, **BOOK_DOWN)
    assert rig.wait(1000, written_system_ms=0) == ["The recorder is silent"]


def test_a_full_disk_is_told_as_that_and_not_as_all_that_follows_from_it(rig):
    rig.free_bytes = 10**9
    assert rig.wait(1000) == ["Disk low"]
    rig.free_bytes = 0
    assert rig.wait(1000, written_system_ms=0, paper={"error": "full"}) == ["Recording stopped"]


def test_news_of_files_frames_and_dying_processes_is_told_once(rig):
    changed = {"unparsed": 3, "latest_unparsed": "market: no such event"}
    write_files(rig.space.home.set_aside, {"1.parquet": "", "2.parquet": ""})
    rig.dying = {"paper": "It keeps dying."}
    expected = ["The paper process keeps failing", "The venue changed shape", "A file was set aside"]
    assert rig.wait(10, **changed) == expected
    rig.restart()
    assert rig.wait(10, **changed | {"unparsed": 9}) == []
    write_files(rig.space.home.set_aside, {"0.journal": ""})
    assert rig.wait(10, unparsed=10, latest_unparsed="gamma: no fee") == expected[1:]
    assert "0.journal" in rig.hook.bodies[-1]


def test_verdicts_stops_and_the_digest_come_from_the_ledger(rig):
    space, plans = rig.space, forward_plans(rig.space.home, rig.space.config)
    enrol(space, plans, "sandbox", 0)
    verdicts, log = Verdicts(space.db), ForwardLog(space.db)
    run = log.start_run(now_ms=0, fill_model="1", warm_seq=0, first_seq=0).id

    def stop(spec):
        log.commit(run, 0, Log(stops=[StopRecord(variant=spec.id, time_ms=1, reason="1/0", place="a.py:7")]))

    verdicts.add_report(1, "a", "forward", "NOT_YET", {}, None)
    verdicts.add_report(2, "a", "replay", "NO_GO", {}, None)
    assert rig.wait(100, ledger=True) == ["Daily digest"]
    assert "a: 12 variants; NOT_YET" in rig.hook.bodies[0]
    verdicts.add_report(3, "a", "forward", "GO", {}, "a/thinned.html")
    stop(plans[0].specs[0])
    assert rig.wait(100, ledger=True) == ["a is now GO", "A strategy of a was stopped"]
    assert "a.py:7: 1/0" in rig.hook.bodies[-1]
    rig.restart()
    stop(plans[0].specs[1])
    assert rig.wait(100, ledger=True) == []
    verdicts.add_report(4, "a", "forward", "NOT_YET", {}, None)
    assert rig.wait(86_400, ledger=True) == ["a is now NOT_YET", "Daily digest"]


def test_the_digest_comes_even_without_a_database(rig):
    rig.space.home.database.mkdir()
    assert sorted(rig.wait(100, ledger=True)) == ["Daily digest", "Database outage"]
    assert all("database does not answer" in body for body in rig.hook.bodies)


def test_a_service_that_is_down_gets_its_alerts_later_and_the_other_none_twice(rig, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with webhook() as other:
        monkeypatch.setenv("PAPERGATE_ALERT_URLS", f"{rig.hook.url} {other.url}")
        rig.restart()
        other.status = 500
        rig.outbox.note({}, "First", "1")
        rig.outbox.note({}, "Second", "2")
        assert [rig.outbox.deliver(0), rig.outbox.deliver(1)] == [True, False]
        other.status = 200
        rig.restart()
        pretend_running(rig.space.home)
        with rig.lookout.watching():
            wait_for(lambda: len(other.titles) == 2)
        assert rig.hook.titles == other.titles == ["First", "Second"]
    assert not alerts.send(rig.space.home, "Third", "nobody listens at the second URL")
    assert "URL number 2" in caplog.text
    assert "hook-secret" not in caplog.text + (rig.space.home.root / "alerts.json").read_text()


def test_a_bad_url_is_refused_without_being_shown(rig, monkeypatch, caplog):
    monkeypatch.setenv("PAPERGATE_ALERT_URLS", f"{rig.hook.url} nosuch://hunter2")
    with pytest.raises(UserError, match="URL number 2") as refusal:
        alerts.check_urls(rig.space.home)
    assert "hunter2" not in caplog.text + str(refusal.value)


def test_a_damaged_memory_is_started_afresh_and_a_newer_one_refused(rig):
    write_files(rig.space.home.root, {"alerts.json": "{"})
    rig.restart()
    assert rig.wait(100, **BOOK_DOWN) == ["Order book feed down"]
    write_files(rig.space.home.root, {"alerts.json": '{"format": 2, "told": 5}'})
    with pytest.raises(UserError, match="newer papergate"):
        rig.restart()


def test_an_alert_that_is_always_rejected_holds_up_no_other(rig):
    heard = []
    outbox = Outbox(rig.space.home, [lambda title, body: title != "Odd" and not heard.append(title)])
    for title in ("Odd", "Revoked"):
        outbox.note({}, title, "")
    assert ([outbox.deliver(0), outbox.deliver(0)], heard) == ([False, False], ["Revoked"])


def test_a_body_too_long_for_the_service_comes_in_parts(rig):
    rig.outbox.note({}, "Long", "word\n" * 10_000)
    assert rig.outbox.deliver(0)
    assert len(rig.hook.bodies) > 1 and "".join(rig.hook.bodies).count("word") == 10_000


def test_a_familiar_odd_frame_does_not_mute_news_of_another_kind(rig):
    told = []
    for count, complaint in enumerate(["odd at byte 1", "odd at byte 22", "odd at byte 3", "no seq"], 1):
        rig.now_s += 86_400
        told.append(len(rig.wait(10, unparsed=count, latest_unparsed=f"market: {complaint}")))
    assert told == [1, 0, 0, 1]


def test_a_start_that_is_refused_is_told_once(rig):
    home = write_files(rig.space.home.root, {"papergate.toml": "[[["})
    assert [papergate("run", "--home", home).code for _ in range(2)] == [1, 1]
    assert rig.hook.titles == ["papergate cannot start, so nothing is recorded"]
    assert "not valid TOML" in rig.hook.bodies[0]
