"""A demo's home, and the generated past that gives its first report something to say."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Final

from ...engine.errors import UserError
from ...storage.home import Home
from ...storage.recordings import JournalWriter
from ..clock import Clock
from ..paper.trader import PaperTrader
from ..runtime.supervisor import enrol
from ..sandbox.synthetic import PLANTED_EDGE, SyntheticMarket
from ..studies.plan import Plan
from ..workspace import Workspace

SEED: Final = 0
HISTORY_WINDOWS: Final = 600


def claim(home: Home) -> None:
    if not home.demo_mark.exists():
        for held in (home.config, home.database, home.journal, home.recordings, home.reports):
            if held.exists():
                raise UserError(
                    f"{home.root} holds real data ({held.name}), and the demo would add synthetic data. "
                    "Give --home an empty folder, or leave --home out."
                )
        home.root.mkdir(parents=True, exist_ok=True)
        home.demo_mark.write_text("`papergate demo` made this home. Every number in it is synthetic.\n")
    if not home.config.exists():
        home.config.write_bytes(Path(__file__).with_name("papergate.toml").read_bytes())


def prepare(space: Workspace, plans: Sequence[Plan], progress: Callable[[str, int, int], None]) -> None:
    """Generate and trade the past, or whatever an interrupt left of that."""
    series, ledger = space.series, space.ledger
    if ledger.fact("demo") == "yes":
        enrol(space, plans, "sandbox", space.now_ms())
        return
    first_s = series.window_at(time.time_ns() // 1_000_000) - HISTORY_WINDOWS * series.duration_s
    registered_ms = (first_s - series.duration_s) * 1000
    enrol(space, plans, "sandbox", registered_ms)
    with JournalWriter(space.home) as journal:  # it packs finished slots in the background meanwhile
        if not journal.end_seq:
            market = SyntheticMarket(SEED, series, density=0, edge=PLANTED_EDGE, spot_step_s=10)
            for done, events in enumerate(market.stream(first_s, HISTORY_WINDOWS)):
                journal.append(events)
                progress("Generating synthetic history", done, HISTORY_WINDOWS)
        trader = PaperTrader(space, Clock(), threading.Event(), from_start=True)
        trader.trade_history(lambda seq: progress("Paper-trading it", seq, journal.end_seq))
    ledger.set_fact("demo", "yes")
