"""Decides what the user must hear of, in threads of its own, so that the supervisor never waits for it."""

import logging
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Final, NamedTuple

from ...engine.errors import UserError
from ...storage.database import Trial, Verdicts
from ..cli.status_text import describe
from ..reports import archive
from ..status import read_status
from ..vitals import Condition, database_problem, read_condition
from ..workspace import Workspace
from .kept_alive import DYING_WITHIN_S
from .outbox import Outbox

LOOK_S: Final = 2.0
LEDGER_S: Final = 10.0
REDELIVER_S: Final = 60.0
FIRST_DIGEST_S: Final = 60.0  # after the start, by when the feeds are up
DAY_S: Final = 86_400
UNPARSED_AGAIN_DAYS: Final = 7  # for the same complaint; another about the same source waits for the next day

logger = logging.getLogger("papergate.alerts")


class Spell(NamedTuple):
    """A trouble that is told once it has lasted `after_s`, and whose end once it has stayed away `over_s`."""

    title: str
    over: str
    after_s: float = 60
    over_s: float = 60


SPELLS: Final = {
    "book": Spell("Order book feed down", "The order book feed is back"),
    "price": Spell("Price feeds down", "A price feed is back"),
    "stand_in": Spell("Settlement price feed down", "The settlement price feed is back", 300, 300),
    "journal": Spell("Recording stopped", "Recording has resumed", 20),
    "database": Spell("Database outage", "The database is back"),
    "disk": Spell("Disk low", "The disk has room again", 0, 900),
    "behind": Spell("Paper trading is behind", "Paper trading has caught up", 900, 300),
    "live": Spell("Live trading was cut off", "Live trading runs again, or was halted", 10, 10),
    # The supervisor has had time to restart these by then.
    "recorder": Spell("The recorder is silent", "The recorder is back", 300),
    "paper": Spell("Paper trading is silent", "Paper trading is back", 300),
} | {
    f"dying {name}": Spell(f"The {name} process keeps failing", f"The {name} process is steady", 0, over_s)
    for name, over_s in (
        *((it, DYING_WITHIN_S) for it in ("recorder", "paper", "dashboard")),
        ("report", DAY_S),
    )
}
_FEEDS: Final = {"book", "price", "stand_in"}


class Lookout:
    def __init__(self, space: Workspace, outbox: Outbox, dying: Callable[[], Mapping[str, str]]) -> None:
        self._space, self._outbox, self._dying = space, outbox, dying
        self._changed_s: dict[str, float] = {}  # since when a spell has been other than the user was told
        self._database_error = ""
        self._unparsed = 0
        self._first_look_s: float | None = None

    @contextmanager
    def watching(self) -> Generator[None]:
        stop, outbox = threading.Event(), self._outbox

        def repeat(step: Callable[[], object], every_s: float) -> None:
            while not stop.is_set():
                try:
                    step()
                except Exception:
                    logger.exception("Alerts are held up")
                    stop.wait(REDELIVER_S)
                stop.wait(every_s)

        def deliver(position: int) -> None:
            if not outbox.deliver(position):
                stop.wait(REDELIVER_S)

        steps = [(lambda: self.look(time.time()), LOOK_S), (lambda: self.read_ledger(time.time()), LEDGER_S)]
        steps += [(partial(deliver, position), 0.5) for position in range(len(outbox.channels))]
        threads = [threading.Thread(target=repeat, args=step, daemon=True) for step in steps]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            deadline = time.monotonic() + 2  # for an alert in flight to be noted as delivered
            for thread in threads:
                thread.join(max(deadline - time.monotonic(), 0))

    def look(self, now_s: float) -> None:
        """At all that needs no database."""
        now = read_condition(self._space.home, int(now_s * 1000))
        present = now.problems | now.notices | {f"dying {name}": it for name, it in self._dying().items()}
        if self._database_error:
            present.setdefault("database", database_problem(self._database_error))
        for subject in SPELLS.keys() - self._unknown(now, present):
            self._follow(subject, present.get(subject, ""), now_s)
        self._tell_unparsed(now, int(now_s // DAY_S))
        if new := [name for name in now.set_aside if not self._outbox.told(f"set aside {name}")]:
            names = ", ".join(new[:10])
            body = f"Damaged, and kept in {self._space.home.set_aside}: {names}. What was lost is now a gap."
            self._outbox.note({f"set aside {name}": "yes" for name in new}, "A file was set aside", body)
        self._outbox.save()

    def _unknown(self, now: Condition, present: Mapping[str, str]) -> set[str]:
        """Spells that another trouble hides or explains. They neither begin nor end meanwhile."""
        unknown: set[str] = set()
        if "journal" in present:
            unknown |= {*_FEEDS, "recorder", "paper", "database", "behind"}
        elif now.recorder is None:
            unknown |= {*_FEEDS, "journal"}
        if "price" in present or not self._space.config.feeds.settlement_feeds:
            unknown.add("stand_in")
        if "database" in present:
            unknown |= {"paper", "behind", "dying report"}
        for subject in unknown:
            self._changed_s.pop(subject, None)
        return unknown

    def _follow(self, subject: str, sentence: str, now_s: float) -> None:
        spell, told = SPELLS[subject], self._outbox.told(subject)
        if bool(sentence) == bool(told):
            self._changed_s.pop(subject, None)
            return
        since_s = self._changed_s.setdefault(subject, now_s)
        if now_s - since_s >= (spell.after_s if sentence else spell.over_s):
            when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(since_s))
            del self._changed_s[subject]
            if sentence:
                self._outbox.note({subject: when}, spell.title, sentence)
            else:
                self._outbox.note({subject: ""}, spell.over, f"The trouble lasted from {told} to {when}.")

    def _tell_unparsed(self, now: Condition, today: int) -> None:
        if now.recorder is None:
            return
        before, self._unparsed = self._unparsed, now.recorder.unparsed
        if self._unparsed not in (0, before):
            kind = "unparsed " + re.sub(r"\d+", "", now.recorder.latest_unparsed)[:100]
            source = kind.partition(":")[0]
            kind_days, source_days = (today - int(self._outbox.told(it) or 0) for it in (kind, source))
            if kind_days >= UNPARSED_AGAIN_DAYS and source_days > 0:
                told = dict.fromkeys((kind, source), str(today))
                self._outbox.note(told, "The venue changed shape", now.notices["unparsed"])

    def read_ledger(self, now_s: float) -> None:
        """Verdicts and stops, whichever process stored them, and the digest."""
        try:
            for study in self._space.ledger.studies():
                if study.forward and not study.retired:
                    self._tell_verdict(study.name)
                    self._tell_stops(study.name, self._space.ledger.variants(study.name))
            self._database_error = ""
        except (UserError, OSError) as error:
            self._database_error = str(error)
        self._first_look_s = self._first_look_s or now_s
        today = time.strftime("%Y-%m-%d", time.gmtime(now_s))
        if today > self._outbox.told("digest") and now_s - self._first_look_s >= FIRST_DIGEST_S:
            status = read_status(self._space)
            headlines = [f"{it.name}: {said}" for it in status.studies if (said := self._headline(it.html))]
            self._outbox.note({"digest": today}, "Daily digest", "\n".join([describe(status), *headlines]))

    def _headline(self, page: str | None) -> str:
        with suppress(UserError, OSError):  # the alert can do without it
            if page:
                return archive.load((self._space.home.reports / page).with_suffix(".json")).headline
        return ""

    def _tell_verdict(self, study: str) -> None:
        subject = f"verdict {study}"
        before = self._outbox.told(subject) or "NOT_YET"
        for report in Verdicts(self._space.db).reports(study, "forward", limit=1):
            if report.verdict != before:
                body = f"It was {before}. {self._headline(report.path)}".strip()
                self._outbox.note({subject: report.verdict}, f"{study} is now {report.verdict}", body)

    def _tell_stops(self, study: str, trials: list[Trial]) -> None:
        """One alert for each faulty line of code, however many variants reach it in turn."""
        reasons: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        current = [trial for trial in trials if trial.current]
        for trial in current:
            if trial.stop:
                reasons[trial.registration, trial.stop.place].append(trial.stop.reason)
        for (registration, place), why in reasons.items():
            if not self._outbox.told(subject := f"stop {registration} {place}"):
                body = f"{len(why)} of its {len(current)} variants so far, at {place}: {why[0][:500]}"
                self._outbox.note({subject: "yes"}, f"A strategy of {study} was stopped", body)
