"""What is wrong with a running service, in the words that the dashboard, `status` and the alerts share."""

import shutil
from dataclasses import dataclass, field
from typing import Final

from ..storage.home import Home
from .collectors.health import FeedHealth, Health, read_health
from .live.halts import read_halt
from .locks import is_trading_live
from .paper.state import PaperState, read_paper_state
from .reports.wording import as_sentence

PAPER_SILENT_MS: Final = 30_000
RECONNECT_MS: Final = 15_000  # a dropped socket is routine, and is back by then
LOW_BYTES: Final = 2_000_000_000  # some days of recordings
FULL_BYTES: Final = 1_000_000


@dataclass(slots=True)
class Condition:
    """Sentences by subject. `problems` mean that evidence is being lost now. `notices` are worth knowing."""

    free_bytes: int
    set_aside: list[str]
    recorder: Health | None = None  # this and the next are None while that process is silent
    paper: PaperState | None = None
    problems: dict[str, str] = field(default_factory=dict[str, str])
    notices: dict[str, str] = field(default_factory=dict[str, str])


def disk_is_full(home: Home) -> bool:
    return shutil.disk_usage(home.root).free < FULL_BYTES


def files_set_aside(home: Home) -> list[str]:
    return sorted(path.name for path in home.set_aside.glob("*"))


def database_problem(error: object) -> str:
    return f"The database does not answer: {error}"


def live_problem(home: Home) -> str:
    """A killed process cannot say so itself."""
    if not home.live_mark.exists() or is_trading_live(home) or read_halt(home):
        return ""
    return (
        "`papergate live` was killed or has crashed, so nothing sells or redeems its positions. "
        "Start it again, or run `papergate halt`."
    )


def read_condition(home: Home, system_ms: int) -> Condition:
    """From small files alone, so it is quick even while the database hangs."""
    now = Condition(shutil.disk_usage(home.root).free, files_set_aside(home))
    health, paper = read_health(home), read_paper_state(home)
    if health and not health.is_stale(system_ms):
        now.recorder = health
        _judge_recorder(health, now)
    else:
        now.problems["recorder"] = f"The recorder has {'stopped or hangs' if health else 'not started yet'}."
    if paper and system_ms - paper.written_system_ms <= PAPER_SILENT_MS:
        now.paper = paper
        if paper.error:
            now.problems["database"] = f"Paper trading cannot store its log: {paper.error}"
        elif paper.paused:
            now.notices["behind"] = (
                "Paper trading is catching up with the recording, and sends no orders until it has."
            )
    else:
        now.problems["paper"] = f"Paper trading has {'stopped or hangs' if paper else 'not started yet'}."
    if now.free_bytes < FULL_BYTES:  # the processes cannot write their state, so theirs may still look well
        now.problems = {"journal": "Nothing is being recorded: the disk is full. Free some space."}
    if now.free_bytes < LOW_BYTES:
        now.notices["disk"] = (
            f"Only {now.free_bytes / 1e6:,.0f} MB of disk are free. Recording stops when none is."
        )
    if problem := live_problem(home):
        now.notices["live"] = problem
    if now.set_aside:
        now.notices["set_aside"] = (
            f"Damaged files were set aside ({len(now.set_aside)}), the latest being {now.set_aside[-1]}."
        )
    return now


def _judge_recorder(health: Health, now: Condition) -> None:
    if health.write_error:
        now.problems["journal"] = f"Nothing is being recorded: {health.write_error}"
    market = health.feeds.get("market", FeedHealth())
    if market.state != "live" and (market.age_ms is None or market.age_ms > RECONNECT_MS):
        detail = f"{market.detail and ': '}{market.detail}"
        now.problems["book"] = as_sentence(f"The order book feed is {market.state}{detail}")
    if health.price_source is None:
        now.problems["price"] = "No price feed is live."
    elif health.stand_in:
        now.notices["stand_in"] = (
            f"The price comes from {health.price_source}, a stand-in for the one the venue settles on."
        )
    if health.unparsed:
        now.notices["unparsed"] = (
            f"Messages that were not understood: {health.unparsed:,}. The venue may have changed. "
            f"The latest: {health.latest_unparsed[:200]}"
        )
