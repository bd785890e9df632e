import inspect
import pickle
import threading

import numpy as np
import pytest
import sqlalchemy as sa

from papergate.engine.events import EventBuffer, Events, Kind
from papergate.service.clock import Clock
from papergate.service.paper import verify as verifying
from papergate.service.paper.trader import PaperTrader
from papergate.service.runtime.supervisor import enrol
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.service.studies import slowness, watchdog
from papergate.service.studies.plan import forward_plans
from papergate.service.workspace import Workspace
from papergate.storage.database import DatabaseUnavailable, ForwardLog
from papergate.storage.recordings import JournalWriter
from support.cli import papergate, write_files
from support.tapes import START, Tape

START_S = 1_800_000_000
CONFIG = '[study.mine]\nstrategy = "mine.py:Mine"\ngrid = { fault = %s }\n'
STRATEGY = """from papergate import Strategy

class Mine(Strategy):
    fault: str = ""
    seen = 0

    def on_tick(self, w):
        if w.elapsed_s == 20:
            self.seen += 1
            w.buy(w.up, usd=4 + self.seen, limit=0.97)
        if w.elapsed_s == 100 and self.fault == "raise":
            return 1 / 0
        while w.elapsed_s == 100 and self.fault == "hang":
            pass

    def on_settle(self, result):
        self.paid = [*getattr(self, "paid", []), result.start_s]
"""


class Rig:
    """A recorder and a paper trader, stepped by hand on a system clock that the test sets."""

    def __init__(self, folder, faults='[""]', registered_s=-100):
        self.space = Workspace.open(
            write_files(folder, {"papergate.toml": CONFIG % faults, "mine.py": STRATEGY})
        )
        self.now_ms = (START_S - 130) * 1000
        self.clock = Clock(system_s=lambda: self.now_ms / 1000)
        self.market = Events.concat(list(SyntheticMarket(3).stream(START_S, 4)))
        self.log = ForwardLog(self.space.db)
        self.journal = JournalWriter(self.space.home)
        self.enrol(registered_s)
        self.restart()

    def enrol(self, second):
        self.space = Workspace.open(self.space.home.root)
        plans = forward_plans(self.space.home, self.space.config)
        enrol(self.space, plans, "sandbox", (START_S + second) * 1000)
        self.ids = [spec.id for plan in plans for spec in plan.specs]

    def restart(self):
        self.trader = PaperTrader(self.space, self.clock, threading.Event())

    def play(self, until_s, *, trading=True, late_ms=0):
        while self.now_ms < (START_S + until_s) * 1000:
            first, last = np.searchsorted(self.market.rows["recv_ms"], [self.now_ms, self.now_ms + 2000])
            self.now_ms += 2000
            pulse = EventBuffer()
            pulse.add(Kind.PULSE, self.now_ms, size=self.now_ms - late_ms)
            self.journal.append(Events.concat([self.market[first:last], pulse.take()]))
            if trading:
                self.trader.step()
                if self.now_ms // 2000 % 30 == 0:
                    self.trader.commit()
        if trading:
            self.trader.commit()

    def windows(self, records):
        return [(it.window - START_S) // 300 for it in records]

    def verify(self):
        return papergate("verify", "--home", self.space.home.root)


@pytest.fixture
def rig(tmp_path):
    rigs = []
    yield lambda **options: rigs.append(Rig(tmp_path, **options)) or rigs[-1]
    for made in rigs:
        made.journal.close()


def test_the_log_follows_from_the_recordings_and_any_change_to_it_shows(rig):
    paper = rig()
    paper.play(800, late_ms=123)
    assert paper.windows(paper.log.positions()) == [0, 1, 2]
    assert {order.delay_ms for order in paper.log.orders()} == {2123}  # 2 s in its batch, and then late
    assert paper.verify().code == 0

    for change, words in [
        ("UPDATE fills SET price = price - 10", "price is"),
        ("DELETE FROM positions", "missing from the log"),
    ]:
        with paper.space.db.write() as connection:
            connection.execute(sa.text(change))
        ran = paper.verify()
        assert ran.code == 1
        assert words in ran.out


def test_a_window_that_began_before_registration_is_not_traded(rig):
    paper = rig(registered_s=5)
    paper.play(400)
    assert paper.windows(paper.log.orders()) == [1]


def test_a_restart_keeps_positions_and_state_and_doubles_nothing(rig):
    paper = rig()
    paper.play(650)
    paper.restart()
    paper.play(1400)
    assert [order.usd for order in paper.log.orders()] == [5e6, 6e6, 7e6, 8e6]
    assert [it.settled for it in paper.log.positions()] == [True] * 4
    assert paper.verify().code == 0


def test_what_a_strategy_made_of_a_payout_is_stored_with_it(rig):
    paper = rig()
    paper.play(590)
    assert paper.log.positions()[0].settled
    assert pickle.loads(paper.log.accounts()[paper.ids[0]].state)["paid"] == [START_S]


def test_catching_up_sends_no_orders_but_settles_what_was_held(rig):
    paper = rig()
    paper.play(60)
    paper.play(700, trading=False)
    paper.restart()
    paper.play(1000)
    assert paper.windows(paper.log.orders()) == [0, 3]
    assert paper.log.positions()[0].settled
    assert paper.verify().code == 0


def test_a_variant_removed_from_the_config_still_settles_and_stays_a_trial(rig):
    paper = rig()
    paper.play(60)
    paper.space.home.config.write_text("")
    paper.enrol(60)
    paper.restart()
    paper.play(500)
    assert [it.settled for it in paper.log.positions()] == [True]
    assert paper.space.ledger.trials() == 1


def test_a_strategy_that_raises_or_hangs_is_stopped_alone(rig, monkeypatch):
    monkeypatch.setattr(watchdog, "LOOK_S", 0.05)
    monkeypatch.setattr(watchdog, "PATIENCE", 4)
    paper = rig(faults='["", "raise", "hang"]')
    with watchdog.interrupting_hangs():
        paper.play(500)
    paper.restart()
    paper.play(700)
    sound, raising, hanging = paper.ids
    places = {stop.variant: stop.place for stop in paper.log.stops()}
    assert places[raising] == "mine.py:12"
    assert places[hanging] in ("mine.py:13", "mine.py:14")
    assert paper.windows(paper.log.orders([sound])) == [0, 1, 2]
    assert [it.settled for it in paper.log.positions([raising, hanging])] == [True, True]
    assert paper.verify().code == 0


@pytest.mark.parametrize("behind", [False, True])
def test_a_slow_strategy_is_named_and_stopped_if_it_keeps_the_others_behind(rig, caplog, behind):
    paper = rig()
    with paper.space.home.config.open("a") as config:
        config.write('[study.good]\nstrategy = "random_control"\ngrid = { at_s = [20] }\n')
    paper.enrol(-100)
    paper.restart()
    paper.play(60)
    paper.play(70, late_ms=9000 * behind)

    class Looked:
        @property
        def elapsed_s(self):
            paper.trader.slowness.look(inspect.currentframe())

    strategy = forward_plans(paper.space.home, paper.space.config)[0].specs[0].code.load()()
    for _ in range(slowness.REVIEW_LOOKS):
        strategy.on_tick(Looked())
    paper.play(400)
    slow, good = paper.ids
    assert "mine.py:8 delays all orders" in caplog.text
    assert {it.variant: it.place for it in paper.log.stops()}.get(slow) == ("mine.py:8" if behind else None)
    assert paper.windows(paper.log.orders([slow])) == ([0] if behind else [0, 1])
    assert paper.windows(paper.log.orders([good])) == [0, 1]
    assert paper.verify().code == 0


def test_code_that_took_the_process_down_is_not_run_again(rig):
    paper = rig()
    trace = 'Fatal Python error: Segmentation fault\n\nCurrent thread:\n  File "mine.py", line 9 in on_tick\n'
    (paper.space.home.run / "paper.trace").write_text(trace)
    paper.restart()
    paper.play(60)
    assert [stop.place for stop in paper.log.stops()] == ["mine.py:9"]
    assert paper.log.orders() == []


def test_a_commit_whose_answer_was_lost_is_repeated_and_counts_once(rig, monkeypatch):
    paper, commit, failures = rig(), ForwardLog.commit, []

    def flaky(log, run, cursor, changes, *rest):
        commit(log, run, cursor, changes, *rest)
        if changes.fills and not failures:
            failures.append(cursor)
            raise DatabaseUnavailable("gone")

    monkeypatch.setattr(ForwardLog, "commit", flaky)
    paper.play(460)
    assert failures
    assert paper.verify().code == 0


def test_a_log_of_another_fill_model_is_named_and_not_passed(rig, monkeypatch):
    paper = rig()
    paper.play(60)
    monkeypatch.setattr(verifying, "FILL_MODEL", 999)
    ran = paper.verify()
    assert ran.code == 1
    assert "Not comparable: run 1" in ran.out


def test_export_and_a_restored_backup_give_the_same_fills(rig, tmp_path_factory):
    paper, elsewhere = rig(), tmp_path_factory.mktemp("elsewhere")
    paper.play(460)
    home = paper.space.home.root
    fills = papergate("export", "fills", "--home", home).out
    header, first, *_ = (line.split(",") for line in fills.splitlines())
    stored = paper.log.fills()[0]
    assert header[:7] == ["study", "variant", "slug", "side", "price", "shares", "fee"]
    assert first[:4] == ["mine", paper.ids[0], f"btc-updown-5m-{START_S}", "up"]
    assert list(map(float, first[4:7])) == [stored.price / 1e3, stored.shares / 1e6, stored.fee / 1e6]
    assert papergate("status", "--home", home, "--json").json["fills"] == len(fills.splitlines()) - 1

    assert papergate("backup", elsewhere / "copy", "--home", home).code == 0
    assert "not empty" in papergate("backup", elsewhere / "copy", "--home", home).err
    assert papergate("restore", elsewhere / "copy", "--home", elsewhere / "new").code == 0
    assert papergate("export", "fills", "--home", elsewhere / "new").out == fills
    assert papergate("verify", "--home", elsewhere / "new", "--json").json["fills"] == len(paper.log.fills())


def test_verify_waits_for_an_order_that_a_late_payout_decides(tmp_path):
    space = Workspace.open(write_files(tmp_path, {"papergate.toml": '[study.q]\nstrategy = "quoter"\n'}))
    enrol(space, forward_plans(space.home, space.config), "sandbox", (START - 300) * 1000)
    tape = Tape().book(-60, {0.48: 100}, {0.52: 100}).alive(-60, 100).gap(100.1).pays(0, 1499.5)
    with JournalWriter(space.home) as journal:
        journal.append(tape.pulse(1510).pulse(3000).events())
    PaperTrader(space, Clock(), threading.Event(), from_start=True).trade_history(lambda seq: None)
    verified = verifying.verify(space)
    assert verified.fills and verified.differences == []
