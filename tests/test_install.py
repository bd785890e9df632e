import json
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

from support.needs import ROOT

FOLDERS = ("engine", "service", "storage", "validation")
STRATEGY = """from engine import AFTER_S  # the user's own engine.py, which ours must not shadow
from papergate import Strategy

class Mine(Strategy):
    def on_tick(self, w):
        if w.elapsed_s == AFTER_S:
            w.buy(w.up, usd=5, limit=0.95)
"""


def source_files():
    files = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))
    return {path.relative_to(ROOT) for path in files if path.is_file() and "__pycache__" not in path.parts}


def run(*command, cwd=None):
    ran = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    holding_code = {".".join(["papergate", *it.parent.parts]) for it in source_files() if it.suffix == ".py"}
    assert holding_code - set(listed) == set()


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_outside_the_checkout_it_runs_the_demo_and_a_users_strategy(tmp_path, way):
    tree, home, scripts = tmp_path / "some-checkout", tmp_path / "home", tmp_path / "venv/bin"
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info"))
    if way == "wheel":
        run(sys.executable, "-m", "build", "--wheel", tree)
        (target,) = (tree / "dist").iterdir()
        packed = {name for name in zipfile.ZipFile(target).namelist() if ".dist-info/" not in name}
        expected = {*map(str, source_files()), "__init__.py", "py.typed"}
        assert packed == {f"papergate/{name}" for name in expected}
    else:
        run("git", "init", "-q", cwd=tree)
        run("git", "add", ".", cwd=tree)
        run(
            "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "All", cwd=tree
        )
        target = f"git+{tree.as_uri()}"
    run(sys.executable, "-m", "venv", scripts.parent)
    run(scripts / "pip", "install", "-q", target)
    shutil.rmtree(tree)

    def papergate(*arguments):
        return json.loads(run(scripts / "papergate", *arguments, "--home", home, "--json", cwd=tmp_path))

    assert [it["verdict"] == "GO" for it in papergate("demo", "--exit")["reports"]] == [True, False]
    (home / "mine.py").write_text(STRATEGY)
    (home / "engine.py").write_text("AFTER_S = 30\n")
    with (home / "papergate.toml").open("a") as config:
        config.write('\n[study.mine]\nstrategy = "mine.py:Mine"\n')
    assert papergate("replay", "mine")["shares"] > 0
