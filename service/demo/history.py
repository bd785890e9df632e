"""A demo's home, and the generated past that gives its first report something to say."""

import threading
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
FIRST_S: Final = 1_797_724_800  # a fixed day, since the market depends on it and every demo should be alike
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
    registered_ms = (FIRST_S - series.duration_s) * 1000
    enrol(space, plans, "sandbox", registered_ms)
    with JournalWriter(space.home) as journal:  # it packs finished slots in the background meanwhile
        if not journal.end_seq:
            market = SyntheticMarket(SEED, series, density=0, edge=PLANTED_EDGE, spot_step_s=10)
            for done, events in enumerate(market.stream(FIRST_S, HISTORY_WINDOWS)):
                journal.append(events)
                progress("Generating synthetic history", done, HISTORY_WINDOWS)
        trader = PaperTrader(space, Clock(), threading.Event(), from_start=True)
        trader.trade_history(lambda seq: progress("Paper-trading it", seq, journal.end_seq))
    ledger.set_fact("demo", "yes")
    for done, plan in enumerate(plans):
        progress("Reporting on it", done, len(plans))
        space.report(plan.name)
