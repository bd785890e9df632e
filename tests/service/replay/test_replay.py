import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pandas as pd
import pytest

import papergate as api
from papergate.engine.core import Engine
from papergate.engine.series import Series
from papergate.engine.simulation.broker import SimulatedBroker
from papergate.service.replay import runner, stretch, study, workers
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.service.studies import watchdog
from papergate.service.studies.plan import find_plan
from papergate.service.workspace import Workspace
from papergate.storage.home import Home
from papergate.storage.recordings import add_imported
from support.cli import papergate, write_files

START_S = 1_780_000_200
CONFIG = '[study.mine]\nstrategy = "mine.py:Mine"\nholdout = %s\ngrid = { at_s = %s }\n'
STRATEGY = """from collections import defaultdict
from papergate import Strategy

print("loaded")

class Mine(Strategy):
    at_s: int = 10
    counts = None

    def on_tick(self, w):
        if w.elapsed_s == self.at_s:
            self.counts = self.counts or defaultdict(lambda: 0)
            self.counts["windows"] += 1
            w.buy(w.up, usd=5 + self.counts["windows"] % 4, limit=0.95)
        while self.at_s < 0:
            pass
"""


def add_windows(folder, first, count):
    market = SyntheticMarket(1, density=0, spot_step_s=60)
    add_imported(
        Home(folder), Series(), [market.window(START_S + 300 * it) for it in range(first, first + count)]
    )


def make_home(folder, windows=12, holdout=0, at_s=(10, 20, 30)):
    write_files(folder, {"papergate.toml": CONFIG % (holdout, list(at_s)), "mine.py": STRATEGY})
    add_windows(folder, 0, windows)
    return folder


def in_one_pass(folder):
    """Each position's result from one engine that is never saved or split."""
    space = Workspace.open(folder)
    engine = Engine(
        [it.variant() for it in find_plan(space.home, space.config, "mine").specs], SimulatedBroker()
    )
    for slot in space.recordings.slots():
        engine.feed(space.recordings.read(slot))
    engine.finish()
    return {(it.variant, space.series.slug(it.window)): it.pnl / 1e6 for it in engine.drain().positions}


def replayed(folder, **options):
    positions = api.replay("mine", home=folder, **options).positions
    return {(it.variant, it.slug): it.pnl for it in positions.itertuples()}


@pytest.fixture
def work(monkeypatch):
    """Replays on threads in short stretches. Lists the variants and slots of each."""
    done = []

    @contextmanager
    def threads():
        with ThreadPoolExecutor(2) as executor:
            yield workers.Workers(executor, 2, lambda slots: slots)

    def advance(specs, *arguments):
        result = stretch.advance(specs, *arguments)
        done.append(len(specs) * result.slots)
        return result

    monkeypatch.setattr(study, "local_workers", threads)
    monkeypatch.setattr(stretch, "MAX_RECORDS", 10)
    monkeypatch.setattr(runner, "advance", advance)
    return done


def test_only_what_is_new_is_computed_and_it_equals_one_pass(tmp_path, work):
    make_home(tmp_path, 24)
    assert replayed(tmp_path) == in_one_pass(tmp_path) != {}
    slots = sum(work) // 3

    work.clear()
    assert replayed(tmp_path) == in_one_pass(tmp_path)
    assert work == []

    (tmp_path / "papergate.toml").write_text(CONFIG % (0, [10, 20, 30, 40]))
    assert replayed(tmp_path) == in_one_pass(tmp_path)
    assert sum(work) == slots

    work.clear()
    add_windows(tmp_path, 24, 2)
    assert replayed(tmp_path) == in_one_pass(tmp_path)
    assert sum(work) == 4 * (3 + 2)

    add_windows(tmp_path, -2, 2)  # older windows change the state with which all later ones begin
    assert replayed(tmp_path) == in_one_pass(tmp_path)


def test_an_interrupted_replay_resumes(tmp_path, work):
    space = Workspace.open(make_home(tmp_path, 24))

    def interrupt(stage, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.StudyReplay(space, find_plan(space.home, space.config, "mine"), progress=interrupt).results()
    work.clear()
    assert replayed(tmp_path) == in_one_pass(tmp_path)
    assert 0 < sum(work) < 3 * 24 * 0.6


def test_a_hang_off_the_main_thread_stops_that_variant_alone(tmp_path, work, monkeypatch):
    monkeypatch.setattr(watchdog, "LOOK_S", 0.05)
    variants = api.replay("mine", home=make_home(tmp_path, 2, at_s=(10, -1))).variants.set_index("at_s")
    assert variants.stopped[-1].startswith("mine.py:1")
    assert (variants.stopped[10], variants.traded[10]) == ("", 2)


SHARING = """import functools, logging, random
import numpy as np
from papergate import Strategy

class Mean:
    count = 0

closes, last, prices, mean, dice, LIMITS = {}, 0, np.zeros(3), Mean(), random.Random(1), {"up": 0.95}
square = functools.cache(lambda x: x * x)

class Mine(Strategy):
    at_s: int = 10
    _own = []
    count = 0

    def on_tick(self, w):
        global last, new
        %s
"""


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("closes[w.start_s] = w.up.mid", "closes"),
        ("last = w.start_s", "last"),
        ("new = 1", "new"),
        ("prices[0] += 1", "prices"),
        ("mean.count += 1", "mean"),
        ("dice.random()", "dice"),
        ("Mine.count += 1", "Mine.count"),
        ("Mean.count += 1", "Mean.count"),
    ],
)
def test_state_that_would_carry_the_future_to_another_variant_is_refused(tmp_path, work, line, name):
    write_files(make_home(tmp_path, 1), {"mine.py": SHARING % line})
    for _ in range(2):  # a cluster's workers outlive a replay, with what it left in them
        with pytest.raises(api.UserError, match=f"mine.py:Mine changes {name} "):
            replayed(tmp_path)


def test_constants_caches_and_fields_are_no_shared_state(tmp_path, work):
    line = 'self._own.append(square(w.elapsed_s)); self.count += 1; w.buy("up", usd=5, limit=LIMITS["up"])'
    write_files(make_home(tmp_path, 1), {"mine.py": SHARING % line})
    assert len(replayed(tmp_path)) == 3


def test_the_holdout_is_sealed_from_every_study_and_opens_once(tmp_path, work):
    make_home(tmp_path, holdout=0.25)
    report = papergate("replay", "mine", "--home", tmp_path, "--json").json
    assert (report["windows"], report["trials"]) == (9, 3)
    other = api.replay("late_favourite", home=tmp_path, holdout=0, grid={"after_s": [200]})
    assert len(other.pnl) == 9

    opened = papergate("holdout", "mine", report["variant"][:8], "--home", tmp_path, "--json").json
    assert (opened["windows"], opened["variant"]) == (3, report["variant"])
    assert opened["verdict"] != "GO"

    (tmp_path / "papergate.toml").write_text(
        (CONFIG % (0.25, [10, 20, 30])).replace("study.mine", "study.anew")
    )
    again = papergate("holdout", "anew", report["variant"], "--home", tmp_path)
    assert again.code == 1
    assert "spent" in again.err


def test_windows_that_were_replayed_before_they_were_sealed_test_nothing(tmp_path, work):
    api.replay("late_favourite", home=make_home(tmp_path, holdout=0.25), holdout=0, grid={"after_s": [200]})
    variant = api.replay("mine", home=tmp_path).variants.index[0]
    assert "replayed before it was sealed" in papergate("holdout", "mine", variant, "--home", tmp_path).err

    add_windows(tmp_path, 12, 2)
    (tmp_path / "papergate.toml").write_text((CONFIG % (0.25, [50])).replace("study.mine", "study.later"))
    variant = api.replay("later", home=tmp_path).variants.index[0]
    assert papergate("holdout", "later", variant, "--home", tmp_path, "--json").json["windows"] == 2


def test_worker_processes_give_the_same_and_print_nothing_into_the_result(tmp_path, capfd):
    report = papergate("replay", "mine", "--home", make_home(tmp_path), "--json").json
    expected = in_one_pass(tmp_path)
    assert report["pnl_usd"] == pytest.approx(sum(expected.values()), abs=0.01)
    assert capfd.readouterr().out == ""
    log = pd.read_csv(io.StringIO(papergate("export", "log", "--replay", "--home", tmp_path).out))
    assert dict(zip(zip(log.variant, log.slug, strict=True), log.pnl, strict=True)) == pytest.approx(expected)
    assert papergate("gate", "mine", "--home", tmp_path).code != 0


def test_a_class_without_a_file_is_refused_with_the_cure(tmp_path):
    strategy = type("Mine", (api.Strategy,), {"__module__": "__main__"})
    with pytest.raises(api.UserError, match="writefile"):
        api.replay(strategy, home=tmp_path)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_identical_results(tmp_path, monkeypatch):
    import psutil
    from distributed import LocalCluster

    make_home(tmp_path, 60)
    monkeypatch.setattr(workers, "MAX_SENT_ROWS", 5_000)
    space, killed = Workspace.open(tmp_path), threading.Event()
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster:

        def kill_midway(stage, done, total):
            if done > total / 3 and not killed.is_set():
                killed.set()
                threading.Timer(0.02, psutil.Process(cluster.workers[0].pid).kill).start()

        plan = find_plan(space.home, space.config, "mine")
        study.StudyReplay(space, plan, cluster.scheduler_address, kill_midway).results()
    assert killed.is_set()
    assert replayed(tmp_path) == in_one_pass(tmp_path)
