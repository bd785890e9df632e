"""The commands as a user runs them: a sandbox, the service and live trading, each in a process of its own."""

import re

import pytest

from papergate.service.workspace import Workspace
from papergate.storage.database import ForwardLog
from support.cli import papergate, started, wait_for
from support.live import earned
from support.sandbox import ADDRESS, PRIVATE_KEY

KEYS = {"PAPERGATE_PRIVATE_KEY": PRIVATE_KEY, "PAPERGATE_WALLET": ADDRESS}
PATIENT = """
import os
from papergate import Strategy

class Trial(Strategy):
    def on_tick(self, w):
        assert "PAPERGATE_PRIVATE_KEY" not in os.environ
        if w.elapsed_s % 10 == 0 and not w.orders:
            w.buy(w.favourite, shares=5, limit=0.01, post_only=True)
"""


@pytest.mark.slow
def test_live_is_killed_restarted_and_halted_beside_a_running_service(tmp_path):
    home, said = tmp_path / "home", tmp_path / "live.log"
    with started("sandbox", "--port", 0, "--speed", 10, "--home", home, log=tmp_path / "sandbox.log"):
        url = wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+", (tmp_path / "sandbox.log").read_text()))[
            0
        ]
        variant = earned(home, "sandbox", code=PATIENT, url=url)
        space = Workspace.open(home)
        log = ForwardLog(space.db)
        live = "live", "trial", "--home", home, "--daily-loss", 20, "--confirm", variant

        def real_orders():
            return log.orders([f"{variant}@live"])

        with started("run", "--home", home, log=tmp_path / "run.log"):
            wait_for(space.recordings.end_seq)
            with started(*live, log=said, env=KEYS) as trading:
                wait_for(lambda: trading.poll() or "open" in [order.status for order in real_orders()])
                assert trading.poll() is None, said.read_text()
                assert "was killed" not in papergate("status", "--home", home).out
                trading.kill()
            assert "was killed" in papergate("status", "--home", home).out
            with started(*live, log=said, env=KEYS) as trading:
                wait_for(lambda: trading.poll() or said.read_text().count("Its wallet is") == 2)
                assert "already running" in papergate(*live).err
                assert papergate("halt", "--home", home).code == 0
                assert trading.wait(150) == 4, said.read_text()
            assert not space.home.live_mark.exists()
            assert "is halted" in papergate(*live).err
    assert {order.status for order in real_orders()} <= {"cancelled", "refused", "filled"}
    assert "Traceback" not in said.read_text()
    assert PRIVATE_KEY[2:] not in said.read_text()
