"""No container engine or running systemd is at hand, so these read the files with the tools' own parsers."""

import json
import os
import re
import shutil
import subprocess
import tomllib

import pytest

from papergate.service.config import WebConfig
from papergate.service.runtime import kept_alive, supervisor
from papergate.service.runtime.child import GRACE_S
from support.cli import COMMAND
from support.needs import ROOT, missing

DEPLOY = ROOT / "deploy"
TOKEN = {"PAPERGATE_WEB_TOKEN": "0123456789abcdef"}
UNIT = (DEPLOY / "papergate.service").read_text()
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


def tool(name, *arguments, **env):
    path = shutil.which(name) or missing(f"needs {name} on PATH")
    env = {"PATH": os.environ["PATH"], **env}
    return subprocess.run([path, *map(str, arguments)], capture_output=True, text=True, env=env)


def compose(*files, **env):
    named = [part for name in files for part in ("-f", DEPLOY / name)]
    return tool("docker-compose", "--env-file", os.devnull, *named, "config", "--format", "json", **env)


def test_compose_needs_a_token_and_publishes_on_loopback_alone():
    assert "PAPERGATE_WEB_TOKEN" in compose("compose.yaml").stderr
    (service,) = json.loads(compose("compose.yaml", **TOKEN).stdout)["services"].values()
    assert [(it["host_ip"], it["target"]) for it in service["ports"]] == [("127.0.0.1", WebConfig().port)]
    assert service["build"]["context"] == str(ROOT)
    assert (ROOT / service["build"]["dockerfile"]).is_file()
    assert service["read_only"]
    (volume,) = service["volumes"]
    for written in ("PAPERGATE_HOME", "NUMBA_CACHE_DIR"):
        assert f"{written}={volume['target']}/" in DOCKERFILE


def test_postgres_is_optional_unpublished_and_takes_any_password():
    files = ("compose.yaml", "compose.postgres.yaml")
    assert "POSTGRES_PASSWORD" in compose(*files, **TOKEN).stderr
    services = json.loads(compose(*files, **TOKEN, POSTGRES_PASSWORD="p@ss/word").stdout)["services"]
    ours, theirs = (services[name]["environment"] for name in ("papergate", "postgres"))
    assert ours["PGPASSWORD"] == theirs["POSTGRES_PASSWORD"] == "p@ss/word"
    assert ours["PAPERGATE_DATABASE_URL"] == "postgresql://{0}@postgres/{0}".format(theirs["POSTGRES_USER"])
    assert "ports" not in services["postgres"]


def test_the_image_runs_as_a_user_and_is_given_every_package():
    assert re.findall(r"^USER (\d+)", DOCKERFILE, re.M) == ["10001"]
    assert all("/" not in image for image in re.findall(r"^FROM (\S+)", DOCKERFILE, re.M))
    let_in = set(re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    folders = {name.split(".")[1] for name in project["tool"]["setuptools"]["packages"] if "." in name}
    assert folders | {"pyproject.toml", "__init__.py", project["project"]["readme"]} <= let_in


@pytest.fixture
def unit(tmp_path):
    """With this installation's command, since systemd checks that it exists."""
    path = tmp_path / "papergate.service"
    path.write_text(UNIT.replace("/opt/papergate/bin/papergate", COMMAND))
    return path


def test_systemd_accepts_the_unit_and_would_refuse_a_misspelt_one(unit):
    ran = tool("systemd-analyze", "verify", "--recursive-errors=no", unit)
    assert (ran.returncode, ran.stderr) == (0, "")
    unit.write_text(unit.read_text().replace("WatchdogSec", "WatchdogSecs"))
    assert "WatchdogSecs" in tool("systemd-analyze", "verify", "--recursive-errors=no", unit).stderr


def test_systemd_rates_the_unit_as_hardened(unit):
    ran = tool("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_systemd_waits_longer_than_the_supervisor():
    seconds = {key: int(value) for key, value in re.findall(r"^(\w+)Sec=(\d+)$", UNIT, re.M)}
    assert seconds["Watchdog"] > supervisor.PAPER_PATIENCE_S + kept_alive.FIRST_BEAT_S
    assert seconds["TimeoutStart"] > kept_alive.FIRST_BEAT_S
    assert seconds["TimeoutStop"] > 3 * GRACE_S
