"""The main job as a user does it, through real processes and sockets."""

import io
import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from support import real_data
from support.cli import COMMAND, papergate, started, wait_for, write_files
from support.needs import shared_path

pytestmark = pytest.mark.slow


def test_real_july_windows_go_from_the_sandbox_to_a_report_and_replay_to_the_same_log(tmp_path):
    source, home, printed = tmp_path / "source", tmp_path / "home", tmp_path / "printed"
    real_data.quotes_1s_jul(shared_path("data/quotes-1s-jul"), tmp_path / "quotes", windows=12)
    assert papergate("import", tmp_path / "quotes", "--home", source, "--json").json["windows"] == 12

    def status():
        return papergate("status", "--home", home, "--json").json

    with started("sandbox", "--recordings", "--port", 0, "--speed", 60, "--home", source, log=printed):
        url = wait_for(lambda: re.search(r"http://\S+", printed.read_text()))[0]
        study = '[study.late]\nstrategy = "late_favourite"\nreport = "5m"\n'
        write_files(home, {"papergate.toml": f'[market]\nsandbox = "{url}"\n[web]\nport = 0\n{study}'})
        with started("run", "--home", home, log=printed):
            wait_for(lambda: (it := status())["windows"] - it["unsettled"] >= 6 and it["reports"] >= 2)
            assert "already running" in papergate("run", "--home", home).err
            assert papergate("verify", "--home", home).code == 0
            assert papergate("replay", "late", "--home", home, "--json").json["windows"] > 0
    assert "Traceback" not in printed.read_text()

    verified = papergate("verify", "--home", home, "--json").json
    assert verified["agree"]
    assert verified["fills"] == status()["fills"] > 0
    assert verified["still_open"] == 0

    gate = papergate("gate", "late", "--home", home, "--json")
    assert (gate.code, gate.json["verdict"]) == (3, "NOT_YET")
    assert gate.json["overlap"] == gate.json["overlap"] | {"count": 0, "purged": False}

    fills = pd.read_csv(io.StringIO(papergate("export", "fills", "--home", home).out)).dropna(subset="payout")
    quotes = pd.read_csv(next((tmp_path / "quotes").iterdir()))
    winners = quotes.dropna(subset="outcome").groupby("slug").outcome.first().str.lower()
    assert len(fills) > 0
    assert (fills.payout == (fills.side == fills.slug.map(winners))).all()


def test_a_200_variant_study_on_the_april_windows(tmp_path):
    real_data.ticks_apr(shared_path("data/ticks-apr"), tmp_path / "quotes")
    home = tmp_path / "home"
    assert papergate("import", tmp_path / "quotes", "--home", home, "--json").json["windows"] == 2826
    prices = [percent / 100 for percent in range(50, 100, 5)]
    grid = f"after_s = {list(range(90, 290, 10))}, min_price = {prices}"
    study = f'[study.late]\nstrategy = "late_favourite"\nholdout = 0\ngrid = {{ {grid} }}\n'
    write_files(home, {"papergate.toml": study})

    report = papergate("replay", "late", "--home", home, "--json").json
    assert (report["windows"], report["trials"]) == (2826, 200)
    assert report["verdict"] != "GO"
    assert 0 <= report["pbo"] <= 1
    assert report["fan"]["p05"] < report["fan"]["median"] < report["fan"]["p95"]
    page = Path(report["html"]).read_text()
    assert "Assumed depth" in page
    assert "Purge and embargo were skipped" in page


def test_the_demo_tells_an_edge_from_duds_and_resumes(tmp_path):
    def demo(windows):
        command = [COMMAND, "demo", "--home", tmp_path, "--windows", str(windows), "--exit"]
        ran = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "Traceback" not in ran.stderr
        assert "Synthetic" in ran.stdout
        return papergate("status", "--home", tmp_path, "--json").json

    first, second = demo(1), demo(2)
    assert second["windows"] >= first["windows"] + 2
    assert second["trials"] == first["trials"]
    assert papergate("gate", "edge", "--home", tmp_path).code == 0
    assert papergate("gate", "duds", "--home", tmp_path).code == 3
    assert papergate("verify", "--home", tmp_path).code == 0
    assert "synthetic" in papergate("import", tmp_path, "--home", tmp_path).err
