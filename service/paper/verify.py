"""Runs the engine again over the journal, and compares what it logs with what was logged."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Final

import msgspec

from ...engine.log import WORKING, FillRecord, Log, OrderRecord, PositionRecord
from ...engine.simulation.broker import SimulatedBroker
from ...engine.variant import FILL_MODEL
from ...storage.database import RESTART_REASON, ForwardLog, Run
from ..studies.specs import StoredSpecs, is_live
from ..studies.watchdog import interrupting_hangs
from ..workspace import Workspace
from .session import Session

FINAL_AFTER_S: Final = 900  # past its end and its last change, a settled window's records stay as they are
MAX_LISTED: Final = 20

Record = OrderRecord | FillRecord | PositionRecord
Key = tuple[str, str, int]  # kind, variant, number


class Verification(msgspec.Struct):
    agree: bool = True
    windows: int = 0
    orders: int = 0
    fills: int = 0
    still_open: int = 0  # windows that the running service was writing to
    different: int = 0
    differences: list[str] = []
    not_comparable: list[str] = []

    def differ(self, what: str) -> None:
        self.agree = False
        self.different += 1
        if len(self.differences) < MAX_LISTED:
            self.differences.append(what)


def verify(space: Workspace, progress: Callable[[int, int], None] = lambda done, total: None) -> Verification:
    return _Verifier(space, progress).run()


def _keyed(log: Log) -> Iterator[tuple[Key, Record]]:
    yield from ((("order", it.variant, it.number), it) for it in log.orders)
    yield from ((("fill", it.variant, it.number), it) for it in log.fills)
    yield from ((("position", it.variant, 0), it) for it in log.positions)


class _Window:
    def __init__(self) -> None:
        self.records: dict[Key, Record] = {}
        self.running: set[str] = set()
        self.settled = False
        self.changed_ms = 0

    def add(self, log: Log) -> "_Window":
        self.records.update((key, it) for key, it in _keyed(log) if not is_live(it.variant))
        for seen in log.windows:
            self.running.update(it for it in seen.variants if not is_live(it))
            self.settled |= seen.payout_up is not None
        return self


class _Verifier:
    def __init__(self, space: Workspace, progress: Callable[[int, int], None]) -> None:
        self._space, self._progress = space, progress
        self._log = ForwardLog(space.db)
        self._runs = [run for run in self._log.runs() if run.mode == "paper"]
        self._specs = StoredSpecs(space.ledger)
        self._replayed: defaultdict[int, _Window] = defaultdict(_Window)
        self._done: set[int] = set()
        self._result = Verification()
        self._logged = lru_cache(maxsize=64)(self._read)

    def run(self) -> Verification:
        result, windows = self._result, set[int]()
        for run in self._runs:
            span = range(*self._log.span(run.id), self._space.series.duration_s)
            windows.update(span)
            if run.fill_model != str(FILL_MODEL):
                self._done.update(span)
                result.not_comparable.append(
                    f"run {run.id} ({len(span):,} windows) used fill model {run.fill_model}, not {FILL_MODEL}"
                )
        now_ms = max([self._rerun(run) for run in self._runs if run.fill_model == str(FILL_MODEL)], default=0)
        for window in sorted((windows | self._replayed.keys()) - self._done):
            logged = self._read(window)
            if not self._is_final(window, now_ms) and self._log.last_run() != self._runs[-1]:
                result.still_open += 1
            else:
                self._compare(window, logged)
        result.agree &= bool(result.windows or not result.not_comparable)
        return result

    def _rerun(self, run: Run) -> int:
        recordings = self._space.recordings
        session = Session(
            recordings, self._specs, SimulatedBroker(), self._delay_ms, run.warm_seq, run.first_seq
        )
        with interrupting_hangs():
            for mark in [*(it for it in self._log.marks(run.id) if it.seq <= run.cursor), None]:
                until_seq = mark.seq if mark else run.cursor
                while session.seq < until_seq:
                    if not session.step(until_seq):
                        self._result.differ(f"run {run.id}: the recordings end before the log does")
                        return session.engine.now_ms
                    self._take(session)
                    self._progress(
                        session.seq - self._runs[0].first_seq, self._runs[-1].cursor - self._runs[0].first_seq
                    )
                if mark:
                    session.apply(mark)
        self._take(session)
        return session.engine.now_ms

    def _take(self, session: Session) -> None:
        log, by_window = session.drain(), defaultdict[int, Log](Log)
        for part in ("orders", "fills", "positions", "windows"):
            for record in getattr(log, part):
                getattr(by_window[record.window], part).append(record)
        for window in by_window.keys() - self._done:
            self._replayed[window].add(by_window[window]).changed_ms = session.engine.now_ms
        for window in [it for it in self._replayed if self._is_final(it, session.engine.now_ms)]:
            self._compare(window, self._logged(window))

    def _is_final(self, window: int, now_ms: int) -> bool:
        replayed = self._replayed[window]
        last_s = max(window + self._space.series.duration_s, replayed.changed_ms // 1000)
        return replayed.settled and now_ms // 1000 > last_s + FINAL_AFTER_S

    def _read(self, window: int) -> _Window:
        return _Window().add(self._log.read(window, window + 1))

    def _delay_ms(self, variant: str, window: int, number: int, decided_ms: int) -> int:
        order = self._logged(window).records.get(("order", variant, abs(number)))
        if not isinstance(order, OrderRecord):
            return 0
        return order.delay_ms if number > 0 else order.cancel_delay_ms

    def _compare(self, window: int, logged: _Window) -> None:
        replayed, result = self._replayed.pop(window, _Window()), self._result
        slug = self._space.series.slug(window)
        self._done.add(window)
        result.windows += bool(logged.records or logged.running)
        result.orders += sum(kind == "order" for kind, _, _ in logged.records)
        result.fills += sum(kind == "fill" for kind, _, _ in logged.records)
        if replayed.running != logged.running:
            result.differ(f"{slug}: other variants were running in the log than in the replay")
        for key in sorted(replayed.records.keys() | logged.records.keys()):
            if difference := _difference(logged.records.get(key), replayed.records.get(key)):
                kind, variant, number = key
                result.differ(
                    f"{slug}, variant {variant}, {kind}{f' {number}' if number else ''}: {difference}"
                )


def _difference(logged: Record | None, replayed: Record | None) -> str:
    if logged == replayed:
        return ""
    if logged is None or replayed is None:
        return "missing from the log" if logged is None else "logged, but the recordings do not give it"
    names = list(logged.__struct_fields__)
    cut_short = isinstance(logged, OrderRecord) and logged.reason == RESTART_REASON
    if cut_short and isinstance(replayed, OrderRecord) and replayed.status in WORKING:
        names = [name for name in names if name not in {"status", "reason", "closed_ms"}]
    values = ((name, getattr(logged, name), getattr(replayed, name)) for name in names)
    return "; ".join(f"{name} is {a} in the log and {b} in the replay" for name, a, b in values if a != b)
