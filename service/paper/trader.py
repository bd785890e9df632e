"""Follows the journal with every forward variant, and commits the log together with its cursor."""

import logging
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Final, Literal

import msgspec
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_when_event_set, wait_exponential

from ...engine.errors import UserError
from ...engine.log import StopRecord
from ...engine.simulation.broker import SimulatedBroker
from ...engine.variant import FILL_MODEL
from ...storage.database import DatabaseUnavailable, ForwardLog, Mark
from ..clock import Clock
from ..studies.slowness import Slowness
from ..studies.specs import StoredSpecs, shadow_multiple
from ..studies.watchdog import interrupting_hangs, tracing_fatal_faults
from ..workspace import Workspace
from .roster import Entrant, find_entrants, find_unfit
from .session import Session, warm_up_seq
from .state import PaperState, write_paper_state
from .timing import Lag

PAUSE_BEHIND_MS: Final = 5_000
RESUME_BEHIND_MS: Final = 2_500
POLL_S: Final = 0.005
COMMIT_EVERY_S: Final = 1.0

logger = logging.getLogger("papergate.paper")


class PaperTrader:
    """Starting is recovering: it takes up each account where the log left it, in a new run."""

    def __init__(
        self,
        space: Workspace,
        clock: Clock,
        stop: threading.Event,
        *,
        from_start: bool = False,
        alive: Callable[[], None] = lambda: None,
    ) -> None:
        self._space, self._clock, self._stop, self._alive = space, clock, stop, alive
        self._log = ForwardLog(space.db)
        self._lag = Lag(clock)
        self._delays_ms: deque[int] = deque(maxlen=500)
        self._marks: list[Mark] = []
        self._trading: set[str] = set()
        self._states: dict[str, bytes] = {}
        self._saved_window = 0
        self._commit_at = 0.0
        self._paused = False
        self._pauses = 0  # since the last review of slowness
        self.slowness = Slowness()
        self._measuring = True

        recordings, specs, now_ms = space.recordings, StoredSpecs(space.ledger), clock.now_ms()
        last = self._log.last_run()
        first_seq = last.cursor if last else 0 if from_start else recordings.end_seq()
        if first_seq > recordings.end_seq():
            raise UserError(
                f"the log is ahead of the recordings in {space.home.root}, so they do not belong together. "
                "Restore both from one backup, or give this home a database of its own."
            )
        warm_seq = warm_up_seq(recordings, first_seq)
        self._log.close_working(now_ms)
        self._specs = specs
        self._trace = space.home.run / "paper.trace"
        self._unfit = find_unfit(specs, self._trace, now_ms)
        self._entrants = find_entrants(specs, self._log, {stop.variant for stop in self._unfit})
        self._session = Session(recordings, specs, SimulatedBroker(), self._delay_ms, warm_seq, first_seq)
        self._run = self._log.start_run(
            now_ms=now_ms, fill_model=str(FILL_MODEL), warm_seq=warm_seq, first_seq=first_seq
        ).id

    def follow(self) -> None:
        """Trade on events as they are recorded, until stopped."""
        self.commit()
        with interrupting_hangs(self.slowness.look), tracing_fatal_faults(self._trace) as still_alive:
            while not self._stop.is_set():
                if not self.step():
                    time.sleep(POLL_S)
                if time.monotonic() >= self._commit_at:
                    still_alive()
                    self.commit(still_alive)
        while self.step():
            pass
        self.commit(is_last=True)

    def step(self) -> bool:
        """Take the next batch, if one is there."""
        events = self._session.peek()
        if not len(events):
            return False
        self._lag.follow(events)
        behind_ms = self._lag.since_ms(self._session.engine.now_ms)
        paused = behind_ms > (RESUME_BEHIND_MS if self._paused else PAUSE_BEHIND_MS)
        if paused != self._paused:
            self._paused = paused
            self._pauses += paused
            self._mark("pause" if paused else "resume")
        if self.slowness.due:
            self._review_slowness()
        self._admit()
        return self._session.step()

    def trade_history(self, progress: Callable[[int], None]) -> None:
        """Trade the whole journal as if each event had just come. For generated history alone."""
        self._measuring = False
        self._admit(everyone=True)
        while self._session.step():
            if time.monotonic() >= self._commit_at:
                self.commit()
                progress(self._session.seq)
        self.commit()

    def _mark(
        self,
        kind: Literal["pause", "resume", "join", "pace", "stop"],
        variant: str = "",
        reason: str = "",
        data: bytes = b"",
    ) -> None:
        mark = Mark(self._session.seq, kind, variant, reason, data)
        self._session.apply(mark)
        self._marks.append(mark)

    def _review_slowness(self) -> None:
        """One slow strategy must not keep all the others from trading."""
        slowest, pauses, self._pauses = self.slowness.review(), self._pauses, 0
        if slowest is None:
            return
        cause = f"it took {slowest.share:.0%} of the last five minutes"
        logger.warning("The strategy at %s delays all orders: %s", slowest.place, cause)
        if slowest.saturated and pauses > 1:  # every start has one
            for variant in sorted(self._trading):
                if self._specs[variant].code.package == slowest.package:
                    self._mark("stop", variant, f"too slow: {cause}", slowest.place.encode())

    def _admit(self, *, everyone: bool = False) -> None:
        """A variant joins once the stream has passed its registration, so all its windows are forward."""
        waiting: list[Entrant] = []
        for entrant in self._entrants:
            if everyone or entrant.not_before_ms <= self._session.engine.now_ms:
                self._mark("join", entrant.variant, data=msgspec.msgpack.encode(entrant.joining))
                if entrant.joining.trades:
                    self._trading.add(entrant.variant)
            else:
                waiting.append(entrant)
        self._entrants = waiting

    def _delay_ms(self, variant: str, window: int, number: int, decided_ms: int) -> int:
        if not self._measuring:
            return self._session.pace_ms
        self._delays_ms.append(self._lag.since_ms(decided_ms))
        return self._delays_ms[-1]

    def commit(self, still_alive: Callable[[], None] = lambda: None, *, is_last: bool = False) -> None:
        is_new_window = self._begin_window()
        log = self._session.drain()
        # A payout is booked once, so what `on_settle` made of it must be stored with it.
        is_paid = any(window.payout_up is not None for window in log.windows)
        states = self._changed_states() if is_new_window or is_paid or is_last else {}
        log.stops += self._unfit

        def waiting(attempt: RetryCallState) -> None:
            error = str(attempt.outcome and attempt.outcome.exception())
            if attempt.attempt_number == 1:
                logger.error("Paper trading waits for the database: %s", error)
            self._tell(error)
            still_alive()

        Retrying(
            retry=retry_if_exception_type(DatabaseUnavailable),
            wait=wait_exponential(0.2, max=5),
            stop=stop_when_event_set(self._stop),
            before_sleep=waiting,
            reraise=True,
        )(self._log.commit, self._run, self._session.seq, log, self._marks, states)
        self._marks, self._unfit = [], []
        self._commit_at = time.monotonic() + COMMIT_EVERY_S
        self._note_stops(log.stops)
        self._tell()

    def _begin_window(self) -> bool:
        """True once a window, when it also sets the shadows' pace."""
        window = self._space.series.window_at(self._session.engine.now_ms)
        if window == self._saved_window:
            return False
        self._saved_window = window
        if self._delays_ms and (pace_ms := statistics.median_high(self._delays_ms)) != self._session.pace_ms:
            self._mark("pace", reason=str(pace_ms))
        return True

    def _changed_states(self) -> dict[str, bytes]:
        changed: dict[str, bytes] = {}
        for variant in self._trading:
            try:
                state = self._session.engine.save_state(variant)
            except UserError as error:
                state = b""
                if self._states.get(variant) != state and shadow_multiple(variant) is None:
                    logger.warning("Variant %s would start afresh after a restart: %s", variant, error)
            if self._states.get(variant) != state:
                changed[variant] = self._states[variant] = state
        return changed

    def _note_stops(self, stops: list[StopRecord]) -> None:
        self._trading -= {stop.variant for stop in stops}
        for place, reason in {(it.place, it.reason) for it in stops if shadow_multiple(it.variant) is None}:
            logger.error("A strategy was stopped at %s: %s", place, reason)

    def _tell(self, error: str = "") -> None:
        state = PaperState(
            written_system_ms=self._clock.system_ms(),
            now_ms=self._session.engine.now_ms,
            variants=sum(shadow_multiple(variant) is None for variant in self._trading),
            paused=self._paused,
            delay_ms=self._session.pace_ms,
            error=error,
        )
        write_paper_state(self._space.home, state)
        self._alive()
