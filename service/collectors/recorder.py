"""The recorder: runs the collectors and makes what they receive durable.

Whatever breaks the stream as a whole (a full disk, a suspend) is handled as a start is: mark a gap, find the
venue's time, and collect everything afresh.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Final

import msgspec
from tenacity import AsyncRetrying, retry_if_exception_type, wait_random_exponential

from ...engine.events import Kind
from ...engine.notes import Gap
from ...engine.rules import dated_rules
from ...engine.series import Series
from ...storage.home import Home
from ...storage.recordings import JournalWriter, Recordings
from ...storage.wire.market import SOURCE
from ...storage.wire.prices import PriceParser
from ...storage.wire.sequence import Numbering
from ...storage.wire.unparsed import UnparsedLog
from ..clock import Clock
from .health import Health, write_health
from .payouts import Payouts
from .prices import FeedChain
from .session import Session, log
from .settings import Endpoints, FeedKeys, RecorderSettings
from .timeline import Interrupted, Timeline
from .venue import Http, Unreachable
from .windows import Windows

HEALTH_EVERY_S: Final = 1
RESTART_WAIT_S: Final = 1
MEASURE_EVERY: Final = (30, 2)  # seconds on the venue's clock, and the floor in real seconds
MAX_MEASURES: Final = 8  # in one round
MAX_AHEAD_MS: Final = 5_000  # receipts err late, but not by this much
MAX_WAITING_ROWS: Final = 500_000  # about 100 MB, held for a disk that does not answer


async def record(
    home: Home,
    series: Series,
    endpoints: Endpoints,
    clock: Clock,
    settings: RecorderSettings,
    stop: asyncio.Event,
    keys: FeedKeys | None = None,
) -> None:
    """Record the series into the home's journal until `stop` is set."""
    loop = asyncio.get_running_loop()
    with ThreadPoolExecutor(1, "journal") as disk:  # one thread, so that writes keep their order
        writer = await loop.run_in_executor(disk, JournalWriter, home)
        try:
            async with Http(endpoints, clock) as http, asyncio.TaskGroup() as tasks:
                secrets = keys or FeedKeys()
                health, unparsed = Health(), UnparsedLog(secrets.revealed())
                numbering = Numbering(settings.check_sequence)

                def new_session() -> Session:
                    twap_s = dated_rules(series, series.window_at(clock.now_ms()), endpoints.origin).twap_s
                    timeline = Timeline(clock, writer.last_recv_ms)
                    shared = (unparsed, health, twap_s, numbering)
                    return Session(series, endpoints, settings, secrets, http, timeline, *shared)

                recorder = _Recorder(home, writer, disk, new_session)
                running = [tasks.create_task(recorder.run(stop)), tasks.create_task(recorder.report_health())]
                await stop.wait()
                for task in running:
                    task.cancel()
            await recorder.finish()
        finally:
            with suppress(OSError):  # the next start recovers the journal as it is
                await loop.run_in_executor(disk, writer.close)


class _Recorder:
    def __init__(
        self, home: Home, writer: JournalWriter, disk: ThreadPoolExecutor, new_session: Callable[[], Session]
    ) -> None:
        self._home = home
        self._writer = writer
        self._disk = disk
        self._new_session = new_session
        self._session = new_session()
        self._collecting: tuple[Windows, Payouts, FeedChain, FeedChain] | None = None
        self._writing: asyncio.Future[None] | None = None

    async def run(self, stop: asyncio.Event) -> None:
        reason = "the recorder was not running"
        while not stop.is_set():
            try:
                await self._begin(reason)
                # In a task of its own: before Python 3.13 a failed task group leaves its task cancelling.
                reason = await asyncio.create_task(self._collect())
                log.warning("recording was interrupted: %s", reason)
            except Interrupted:
                pass  # the gap is not written yet, so its reason still stands
            self._session.out.take()  # these rows may have lost their neighbours, or bear wrong times
            for name, feed in self._session.health.feeds.items():
                if feed.state == "live":
                    self._session.set_state(name, "connecting")
            with suppress(OSError):
                await asyncio.shield(self._writing or asyncio.sleep(0))
            await asyncio.sleep(RESTART_WAIT_S)
            self._session = self._new_session()

    async def finish(self) -> None:
        """Write what is left, unless the batch before it was lost."""
        with suppress(Interrupted, OSError):
            await (self._writing or asyncio.sleep(0))
            if self._session.out.rows:
                await self._flush()

    async def _begin(self, reason: str) -> None:
        """Write nothing on the system's clock: a slow one flatters orders, a fast one cannot be undone."""
        session, timeline = self._session, self._session.timeline
        session.feed(SOURCE)
        await AsyncRetrying(
            retry=retry_if_exception_type(Unreachable),
            wait=wait_random_exponential(multiplier=0.25, max=10),
            sleep=lambda venue_s: asyncio.sleep(timeline.real_s(venue_s, 0.05)),
        )(self._measure_clock)
        if (ahead_ms := self._writer.last_recv_ms - timeline.now_ms()) > MAX_AHEAD_MS:
            session.health.write_error = (
                f"the recordings end {ahead_ms // 1000} s after the venue's present time. "
                "Wait that long, or choose another --home."
            )
            log.warning("Nothing is being recorded: %s", session.health.write_error)
            await timeline.sleep_until(self._writer.last_recv_ms)
        if self._writer.end_seq:
            gap = Gap("recorder", reason, self._writer.last_recv_ms)
            session.out.add_note(gap, session.timeline.stamp_ms())
            await self._flush()
            session.health.gaps += 1

    async def _collect(self) -> str:
        """Run until recording is interrupted, and say why it was."""
        session, reason = self._session, ""
        try:
            async with asyncio.TaskGroup() as tasks:
                payouts = Payouts(session, tasks)
                windows = Windows(session, payouts, tasks)
                parser = PriceParser(session.series, session.unparsed)
                settlement = FeedChain(session, parser, session.settings.settlement_feeds)
                exchange = FeedChain(session, parser, session.settings.exchange_feeds)
                self._collecting = (windows, payouts, settlement, exchange)
                tasks.create_task(windows.follow())
                tasks.create_task(payouts.resume(Recordings(self._home, session.series)))
                tasks.create_task(self._keep_time())
                tasks.create_task(self._keep_flushing())
                settlement.start(tasks)
                exchange.start(tasks)
        except* Interrupted as interruptions:
            reason = str(interruptions.exceptions[0])
        finally:
            self._collecting = None
        return reason

    async def _measure_clock(self) -> None:
        session = self._session
        sent_ms = session.timeline.local_ms()
        try:
            session.timeline.observe(sent_ms, await session.http.venue_time_s())
        except Unreachable as error:
            if not session.timeline.is_measured:
                session.set_state("clob", "down", str(error))
                session.health.write_error = f"the venue does not tell its time: {error}"
            raise
        session.heard_ms["clob"] = session.timeline.now_ms()
        session.set_state("clob", "live")

    async def _keep_time(self) -> None:
        timeline = self._session.timeline
        while True:
            for _ in range(MAX_MEASURES):
                await timeline.wait_for_turn_of_second()
                try:
                    await self._measure_clock()
                except Unreachable:
                    break
                if timeline.is_settled:
                    break
            await asyncio.sleep(timeline.real_s(*MEASURE_EVERY))

    async def _keep_flushing(self) -> None:
        steady_s, every_s = asyncio.get_running_loop().time, self._session.settings.flush_ms / 1000
        while True:
            due_s = steady_s() + every_s
            await self._flush()
            await asyncio.sleep(due_s - steady_s())

    async def _flush(self) -> None:
        session = self._session
        session.timeline.check_system_clock()
        session.out.add(Kind.PULSE, session.timeline.stamp_ms(), size=session.timeline.clock.system_ms())
        loop = asyncio.get_running_loop()
        self._writing = loop.run_in_executor(self._disk, self._writer.append, session.out.take())
        while not self._writing.done():
            await asyncio.wait([self._writing], timeout=1)
            if len(session.out.rows) > MAX_WAITING_ROWS:
                session.health.write_error = "the disk does not answer"
                raise Interrupted(session.health.write_error)
        try:
            self._writing.result()
        except OSError as error:
            session.health.write_error = f"the journal cannot be written: {error.strerror or error}"
            raise Interrupted(session.health.write_error) from error
        session.health.write_error = ""

    async def report_health(self) -> None:
        while True:
            with suppress(OSError):  # a full disk shows as a stale file
                await asyncio.to_thread(write_health, self._home, msgspec.json.encode(self._health()))
            await asyncio.sleep(HEALTH_EVERY_S)

    def _health(self) -> Health:
        session = self._session
        health, timeline = session.health, session.timeline
        health.price_source, health.stand_in = None, True
        if self._collecting:
            windows, payouts, settlement, exchange = self._collecting
            windows.update_health()
            health.unsettled = payouts.overdue()
            health.price_source, health.stand_in = settlement.live() or exchange.live(), not settlement.live()
        health.written_system_ms, health.now_ms = timeline.clock.system_ms(), timeline.now_ms()
        health.clock_offset_ms = round(sum(timeline.offset_bounds_ms()) / 2) if timeline.is_measured else None
        for name, heard_ms in session.heard_ms.items():
            session.feed(name).age_ms = max(health.now_ms - heard_ms, 0)
        health.frames = sum(feed.frames for feed in health.feeds.values())
        health.reconnects = sum(feed.reconnects for feed in health.feeds.values())
        health.unparsed, health.latest_unparsed = session.unparsed.count, session.unparsed.latest
        return health
