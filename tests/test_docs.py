"""The manual's examples run, and its links, commands and options exist."""

import re
import subprocess
import sys
import tomllib

import pytest

from papergate.service.config import Config
from support.cli import papergate
from support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")))
    ran = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("page", pages_with("toml"))
def test_config_examples_are_valid(page):
    assert all(Config.model_validate(tomllib.loads(block)) for block in blocks(page, "toml"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_exist(page):
    text = page.read_text()
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for command, rest in set(
        re.findall(r"(?:`|^|bin/)papergate ([a-z]+)([^`\n#&|]*)", "\n".join(_code(text)), re.M)
    ):
        usage = papergate(command, "--help")
        assert usage.code == 0, command
        assert [option for option in re.findall(r"--[a-z-]+", rest) if option not in usage.out] == [], command


def _code(text):
    return re.findall(r"^```sh\n.*?^```|`[^`\n]+`", text, re.DOTALL | re.MULTILINE)


def test_ci_runs_the_readmes_test_command():
    (command,) = [line for block in blocks(PAGES[0], "sh") for line in block.splitlines() if "pytest" in line]
    assert command in (ROOT / ".ci/run").read_text().replace("install -q", "install")
