import subprocess
import sys

import pytest

from support.cli import COMMAND, papergate, snapshot, write_files

STUDY = '[study.late]\nstrategy = "late.py:Late"\n'
LATE = "from papergate import Strategy\n\nclass Late(Strategy):\n    after_s: int = 240\n"


@pytest.mark.parametrize(
    ("config", "code", "words"),
    [
        (STUDY + "latency = 300", LATE, ["papergate.toml", "study.late.latency", "Write latency_ms instead"]),
        ("[studies.late]\n", LATE, ["papergate.toml", "Write study instead"]),
        (STUDY + "grid = { after_s = 180 }", LATE, ["study.late.grid.after_s", "brackets"]),
        (STUDY + "grid = { after_s = [] }", LATE, ["study.late.grid.after_s", "at least 1"]),
        (
            STUDY + 'grid = { after_s = [180, "soon"] }',
            LATE,
            ["papergate.toml", "study.late", "after_s", "soon"],
        ),
        (STUDY + "grid = { after = [180] }", LATE, ["study.late", "after", "after_s"]),
        (STUDY + "grid = { after_s = [1] }\nparams = { after_s = 2 }", LATE, ["both grid and params"]),
        (STUDY + "max_loss_usd = nan", LATE, ["study.late.max_loss_usd", "finite"]),
        (STUDY + "gate = { alpha = 0.9 }", LATE, ["study.late.gate", "alpha is 0.9"]),
        (STUDY + "gate = { min_day = 9 }", LATE, ["Write min_days instead"]),
        (STUDY + 'report = "hourly"', LATE, ["hourly", '"1h"']),
        (STUDY + 'report = "0 8 * * 0"', LATE, ["weekdays as names"]),
        (STUDY + 'report = "0 8 1 * mon"', LATE, ["not both"]),
        (STUDY + 'report = "0 0 31 2 *"', LATE, ["no such day"]),
        (STUDY + "grid = {", LATE, ["papergate.toml", "not valid TOML"]),
        (STUDY.replace("late.py", "gone.py"), LATE, ["study.late", "gone.py", "does not exist"]),
        (STUDY.replace(":Late", ":Lately"), LATE, ["no class Lately", "Late"]),
        (STUDY.replace("study.late", 'study."../up"'), LATE, ["cannot name a study"]),
        (STUDY + '[market]\nsandbox = "https://example.com"', LATE, ["market.sandbox", "127.0.0.1"]),
        (STUDY, LATE + "def broken(:\n", ["late.py, line 5"]),
        (STUDY, LATE + "import no_such_library\n", ["late.py, line 5", "no_such_library"]),
        (STUDY, "class Late: ...\n", ["is no strategy"]),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(tmp_path, config, code, words):
    before = snapshot(write_files(tmp_path, {"papergate.toml": config, "late.py": code}))
    ran = papergate("replay", "late", "--home", tmp_path, "--json")
    assert (ran.code, ran.out) == (1, "")
    assert [word for word in words if word not in ran.err] == [], ran.err
    assert snapshot(tmp_path) == before


def test_a_huge_grid_is_refused_before_it_is_built(tmp_path):
    grid = ", ".join(f"p{axis} = {list(range(100))}" for axis in range(8))
    write_files(tmp_path, {"papergate.toml": STUDY + f"grid = {{ {grid} }}", "late.py": LATE})
    assert "may have 1 to 10,000" in papergate("replay", "late", "--home", tmp_path).err


def test_a_config_saved_by_notepad_reads_the_same(tmp_path):
    (tmp_path / "papergate.toml").write_bytes(b"\xef\xbb\xbf" + STUDY.replace("\n", "\r\n").encode())
    (tmp_path / "late.py").write_text(LATE)
    assert "no recordings" in papergate("replay", "late", "--home", tmp_path).err


def test_init_writes_a_usable_study_and_never_overwrites(tmp_path):
    assert len(papergate("init", "--home", tmp_path, "--json").json["written"]) == 2
    assert "no recordings" in papergate("replay", "late", "--home", tmp_path).err
    (tmp_path / "papergate.toml").write_text("# mine")
    assert "exists already" in papergate("init", "--home", tmp_path).err
    assert (tmp_path / "papergate.toml").read_text() == "# mine"


def test_the_demo_refuses_a_home_with_real_data(tmp_path):
    papergate("trials", "--declare", 5, "--home", tmp_path)
    before = snapshot(tmp_path)
    assert "holds real data" in papergate("demo", "--exit", "--home", tmp_path).err
    assert snapshot(tmp_path) == before


def test_a_home_keeps_to_one_series(tmp_path):
    papergate("trials", "--home", tmp_path)
    (tmp_path / "papergate.toml").write_text('[market]\nasset = "eth"')
    assert "this home holds btc 5m" in papergate("status", "--home", tmp_path).err


def test_status_of_a_new_home_creates_nothing(tmp_path):
    status = papergate("status", "--home", tmp_path / "new", "--json").json
    assert (status["windows"], status["fills"], status["reports"]) == (0, 0, 0)
    assert not (tmp_path / "new").exists()


def test_a_refusal_is_one_line_without_a_traceback(tmp_path):
    ran = subprocess.run([COMMAND, "gate", "nope", "--home", tmp_path], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, len(ran.stderr.splitlines())) == (1, "", 1)


def test_help_and_status_leave_the_heavy_libraries_alone(tmp_path):
    papergate("trials", "--home", tmp_path)
    script = (
        "import sys; from papergate.service.cli.main import app\n"
        f"app(['status', '--home', {str(tmp_path)!r}], standalone_mode=False)\n"
        "print(sorted({'pandas', 'scipy', 'numba', 'pyarrow', 'alembic', 'httpx'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True).endswith("[]\n")
