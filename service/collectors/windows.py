"""Finding each window ahead of its start, and recording its rules and its book."""

import asyncio
from contextlib import suppress
from typing import Final
from urllib.parse import quote

from msgspec.structs import replace

from ...engine.notes import Rules
from ...storage.wire.listings import Listing, read_clob_market
from ...storage.wire.market import SOURCE
from .payouts import Payouts
from .relay import Relay
from .session import Session
from .sockets import Dropped, Silence, keep_connecting, listen
from .venue import Unreachable

# Seconds on the venue's clock, each with its floor in real seconds.
DISCOVER_AHEAD: Final = (90, 4)
SUBSCRIBE_AHEAD: Final = (30, 1.1)
LINGER: Final = (15, 1)  # a lagging socket has been seen 12 s behind
ASK_AGAIN: Final = (3, 0.05)
MAX_LAG: Final = (0.5, 0.1)

SILENCE_S: Final = 10
PING_S: Final = 10
LAST_SAMPLE_MS: Final = 2_000  # a sampled source may fall silent this long before the end
MAX_RECONNECT_WAIT_S: Final = 5
NO_FEE: Final = "the market states no fee, so a change of it may go unnoticed"
UNCHECKED: Final = "seq does not rise by one for each token, so a lost change cannot be told"


def subscription(rules: Rules) -> object:
    return {"type": "market", "assets_ids": [rules.up_id, rules.down_id], "custom_feature_enabled": True}


class _Connection:
    def __init__(self, session: Session, relay: Relay, rules: Rules) -> None:
        self.line = relay.open()
        self._session = session
        self._relay = relay
        self._health = session.feed(SOURCE)
        self._start_ms = rules.start_s * 1000
        self._silence = Silence(SILENCE_S)
        self._frame = b""  # the latest
        self._has_told = False

    def on_frame(self, frame: bytes) -> None:
        self._health.frames += 1
        self._frame = frame
        timeline = self._session.timeline
        self._relay.feed(self.line, frame, timeline.stamp_ms())
        timeline.has_passed(self.line.parser.levels.newest_ms)
        if self.line.fault:
            raise Dropped(self.line.fault)

    def check(self) -> None:
        now_ms, parser = self._session.timeline.stamp_ms(), self.line.parser
        self._relay.check(self.line, now_ms)
        if self.line.fault:
            raise Dropped(self.line.fault)
        if not (self._session.numbering.holds or self._has_told):
            self._has_told = True
            self._session.unparsed.keep(SOURCE, UNCHECKED, self._frame, now_ms, self._session.out)
        if now_ms >= self._start_ms or not self._frame:  # before its start, a book may well be quiet
            self._silence.check(parser.heard_ms() if parser.known else 0)


class Windows:
    def __init__(self, session: Session, payouts: Payouts, tasks: asyncio.TaskGroup) -> None:
        self._session = session
        self._timeline = session.timeline
        self._payouts = payouts
        self._tasks = tasks
        self._relays: dict[int, Relay] = {}
        self._fault = ""

    async def follow(self) -> None:
        series, timeline = self._session.series, self._timeline
        window = series.window_at(timeline.now_ms())
        while True:
            await timeline.sleep_until(window * 1000 - timeline.span_ms(*DISCOVER_AHEAD))
            self._tasks.create_task(self._record(window))
            window += series.duration_s

    def update_health(self) -> None:
        """The market feed is as well as the running window's book."""
        session = self._session
        relay = self._relays.get(session.series.window_at(self._timeline.now_ms()))
        if relay and relay.driver:
            session.heard_ms[SOURCE] = relay.driver.parser.heard_ms()
            session.set_state(SOURCE, "live")
        elif self._fault:
            session.set_state(SOURCE, "down", self._fault if relay else "the running window is not listed")

    async def _record(self, window: int) -> None:
        session, timeline = self._session, self._timeline
        while True:
            listing = await session.listing(window)
            if timeline.now_ms() >= (window + session.series.duration_s) * 1000:
                session.mark_gap("gamma", f"{session.series.slug(window)} was not found", window * 1000)
                return
            if listing:
                break
            if timeline.now_ms() >= window * 1000:
                self._fault = "the window was not listed in time"
            await asyncio.sleep(timeline.real_s(*ASK_AGAIN))
        rules = await self._with_clob_terms(listing.rules) or listing.rules
        rules = replace(rules, taker_delay_ms=max(rules.taker_delay_ms, session.settings.taker_delay_ms))
        if not listing.states_fee:
            session.unparsed.keep(
                "gamma", NO_FEE, rules.market_json, timeline.stamp_ms(), session.out, window
            )
        session.out.add_note(rules, timeline.stamp_ms(), window)
        self._payouts.chase(rules, listing)
        await timeline.sleep_until(window * 1000 - timeline.span_ms(*SUBSCRIBE_AHEAD))
        await self._record_book(rules)

    async def _record_book(self, rules: Rules) -> None:
        session, timeline, end_ms = self._session, self._timeline, rules.end_s * 1000

        def on_gap(reason: str, since_ms: int) -> None:
            if since_ms < end_ms - rules.sampled * LAST_SAMPLE_MS:
                session.mark_gap(SOURCE, reason, since_ms, rules.start_s)

        relay = self._relays[rules.start_s] = Relay(
            rules,
            session.out,
            session.unparsed,
            on_gap=on_gap,
            max_lag_ms=timeline.span_ms(*MAX_LAG),
            numbering=session.numbering,
        )
        work = [self._keep_socket(relay, rules) for _ in range(session.settings.sockets)]
        running = [self._tasks.create_task(each) for each in (*work, self._read_again(relay, rules))]
        await timeline.sleep_until(end_ms + timeline.span_ms(*LINGER))
        for task in running:
            task.cancel()
        if relay.driver and relay.complete_until_ms < end_ms - SILENCE_S * 1000:
            on_gap("no data up to the window's end", relay.complete_until_ms)
        session.health.failovers += relay.failovers
        del self._relays[rules.start_s]

    async def _keep_socket(self, relay: Relay, rules: Rules) -> None:
        session = self._session

        async def connection() -> None:
            listener = _Connection(session, relay, rules)
            self._fault = str(
                await listen(session, session.endpoints.market, [subscription(rules)], listener, PING_S)
            )
            line = listener.line
            relay.drop(line, self._fault, self._timeline.stamp_ms(), line.parser.heard_ms())
            if self._timeline.now_ms() >= rules.end_s * 1000:
                await asyncio.Event().wait()  # what is left of the window cannot be had any more
            session.feed(SOURCE).reconnects += 1

        await keep_connecting(session, connection, MAX_RECONNECT_WAIT_S)

    async def _with_clob_terms(self, rules: Rules) -> Rules | None:
        """None if the CLOB cannot be reached."""
        path = f"/clob-markets/{quote(rules.condition_id, safe='')}"
        with suppress(Unreachable):
            return (
                await self._session.fetch("clob", path, lambda body: read_clob_market(body, rules)) or rules
            )
        return None

    async def _read_again(self, relay: Relay, rules: Rules) -> None:
        """Terms can change between the listing and the start. Ask until both services have answered."""
        session, timeline = self._session, self._timeline
        await timeline.sleep_until(rules.start_s * 1000)
        session.twap_s = rules.twap_s
        while True:
            listing, from_clob = await asyncio.gather(
                session.listing(rules.start_s), self._with_clob_terms(rules)
            )
            fresh = _newer_terms(rules, listing, from_clob)
            if replace(fresh, market_json=rules.market_json) != rules:
                rules = fresh
                session.twap_s = rules.twap_s
                session.out.add_note(replace(rules, tick=relay.tick), timeline.stamp_ms(), rules.start_s)
            if listing:
                self._payouts.take_strike(listing)
                if from_clob:
                    return
            await asyncio.sleep(timeline.real_s(*ASK_AGAIN))


def _newer_terms(rules: Rules, listing: Listing | None, from_clob: Rules | None) -> Rules:
    """Either service may lag a change, so where they differ the dearer fee applies."""
    sources = [each for each in (from_clob, listing and listing.rules) if each]
    if len(sources) < 2:
        sources.append(rules)
    fee = max((each.fee for each in sources), key=lambda fee: fee.rate / 4**fee.exponent)
    latest = listing.rules if listing else rules
    return replace(
        rules,
        fee=fee,
        min_shares=max(each.min_shares for each in sources),
        twap_s=latest.twap_s,
        market_json=latest.market_json,
    )
