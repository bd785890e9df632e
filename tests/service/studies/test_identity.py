import pytest

from papergate.service.studies.plan import find_plan, forward_plans
from papergate.service.studies.specs import StoredSpecs
from papergate.service.workspace import Workspace
from support.cli import write_files

FILES = {
    "papergate.toml": '[study.a]\nstrategy = "s/mine.py:Mine"\ngrid = { edge = [1, 2] }\n',
    "s/mine.py": "import helpers\nfrom papergate import Strategy\n\nclass Mine(Strategy):\n"
    "    edge: float = 0\n    def level(self):\n        return helpers.level()\n",
    "s/helpers.py": "def level():\n    from deep.down import LEVEL\n    return LEVEL\n",
    "s/deep/down.py": "from .base import BASE\nLEVEL = BASE + 1\n",
    "s/deep/base.py": "BASE = 1\n",
    "s/unused.py": "",
}


def plan(folder, **changes):
    space = Workspace.open(write_files(folder, FILES | changes.get("files", {})))
    return space, find_plan(space.home, space.config, changes.get("name", "a"))


def ids(folder, **changes):
    return [spec.id for spec in plan(folder, **changes)[1].specs]


@pytest.mark.parametrize(
    "change",
    [
        {"s/mine.py": FILES["s/mine.py"] + "# an edit\n"},
        {"s/deep/base.py": "BASE = 2\n"},
        *(
            {"papergate.toml": FILES["papergate.toml"] + line}
            for line in (
                "seed = 1",
                "max_loss_usd = 12",
                "bankroll_usd = 500",
                "latency_ms = 301",
                'price_source = "binance"',
                "gate = { min_days = 8 }",
            )
        ),
    ],
)
def test_whatever_can_change_a_result_or_a_verdict_makes_new_variants(tmp_path, change):
    assert not set(ids(tmp_path / "before")) & set(ids(tmp_path / "after", files=change))


def test_names_schedules_and_spelling_do_not(tmp_path):
    config = '[study.b]\nstrategy = "s/other.py:Mine"\ngrid = { edge = [1.0, 2, 2] }\nreport = "1d"\n'
    config += "max_loss_usd = 11\ngate = { min_days = 7 }\n"
    files = {
        "papergate.toml": config,
        "s/other.py": FILES["s/mine.py"].replace("\n", "\r\n"),
        "s/unused.py": "1",
    }
    assert ids(tmp_path / "after", files=files, name="b") == ids(tmp_path / "before")


def test_each_study_runs_its_own_stored_helpers(tmp_path):
    space, first = plan(tmp_path)
    first.register(space.ledger, space.recordings, 0, forward=True)
    _, edited = plan(tmp_path, files={"s/deep/base.py": "BASE = 40\n"})
    edited.register(space.ledger, space.recordings, 1, forward=True)
    (tmp_path / "s/helpers.py").unlink()

    stored = StoredSpecs(space.ledger)
    assert [stored[it.specs[0].id].code.load().level(None) for it in (first, edited)] == [2, 41]
    assert stored[first.specs[1].id] == first.specs[1]
    assert space.ledger.trials() == 4


def test_a_shadow_of_a_variant_without_latency_is_still_stressed(tmp_path):
    _, instant = plan(tmp_path, files={"papergate.toml": FILES["papergate.toml"] + "latency_ms = 0"})
    assert [instant.specs[0].shadow(times).settings.latency_ms for times in (0, 2, 4)] == [0, 200, 400]


def test_a_home_without_a_config_runs_starters_that_leave_the_error_budget_to_the_user(tmp_path):
    space = Workspace.open(tmp_path)
    plans = forward_plans(space.home, space.config)
    for starter in plans:
        starter.register(space.ledger, space.recordings, 0, forward=True)
    assert [it.name for it in plans] == ["late_favourite", "spot_lag", "random_control"]
    assert 0 < sum(trial.weight for trial in space.ledger.variants()) < 0.03
