"""Asking for each window's official payout until there is one."""

import asyncio
from contextlib import suppress
from typing import Final

from ...engine.notes import Rules
from ...storage.recordings import Recordings
from ...storage.wire.listings import Listing, Payout, write_payout, write_strike
from .session import Session
from .venue import Unreachable

FIRST_ASK_S: Final = 50  # after the window's end; the venue has not been seen to close one sooner
MIN_WAIT_S: Final = 15
MAX_WAIT_S: Final = 3_600
AT_ONCE: Final = 4


class Payouts:
    def __init__(self, session: Session, tasks: asyncio.TaskGroup) -> None:
        self._session = session
        self._tasks = tasks
        self._chased: dict[int, Rules] = {}
        self._listings: dict[int, Listing] = {}
        self._strikes: dict[int, int] = {}
        self._turn = asyncio.Semaphore(AT_ONCE)

    def overdue(self) -> int:
        now_s = self._session.timeline.now_ms() / 1000
        return sum(rules.end_s <= now_s for rules in self._chased.values())

    async def resume(self, recordings: Recordings) -> None:
        """Chase what was recorded earlier. Without a cache, finding it means reading every recording."""
        for rules in await asyncio.to_thread(recordings.unsettled):
            if rules.origin == self._session.endpoints.origin:
                self.chase(rules, None)

    def chase(self, rules: Rules, listing: Listing | None) -> None:
        if listing:
            self._listings[rules.start_s] = listing
        if rules.start_s not in self._chased:
            self._chased[rules.start_s] = rules
            self._tasks.create_task(self._chase(rules))

    def take_strike(self, listing: Listing) -> None:
        session, window = self._session, listing.rules.start_s
        if listing.strike and window in self._chased and self._strikes.get(window) != listing.strike:
            self._strikes[window] = listing.strike
            write_strike(listing.rules, listing.strike, session.timeline.stamp_ms(), session.out)

    async def _chase(self, rules: Rules) -> None:
        timeline, window = self._session.timeline, rules.start_s
        await timeline.sleep_until((rules.end_s + FIRST_ASK_S) * 1000)
        while (payout := await self._ask(rules)) is None:
            late_s = timeline.now_ms() / 1000 - rules.end_s
            await asyncio.sleep(timeline.real_s(min(max(late_s / 10, MIN_WAIT_S), MAX_WAIT_S), 0.25))
        write_payout(window, payout, timeline.stamp_ms(), self._session.out)
        for held in (self._chased, self._listings, self._strikes):
            held.pop(window, None)

    async def _ask(self, rules: Rules) -> Payout | None:
        """The Data API knows first. Gamma is the fallback, and has the order of outcomes and the strike."""
        session, window = self._session, rules.start_s
        async with self._turn:
            fresh = await session.listing(window)
            if fresh and fresh.rules.condition_id == rules.condition_id:
                self._listings[window] = fresh
                self.take_strike(fresh)
            listing = self._listings.get(window)
            if listing is None or listing.payout:
                return listing and listing.payout
            with suppress(Unreachable):
                return await session.resolution(listing)
            return None
