"""What the collectors share during one unbroken stretch of recording."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final, TypeVar
from urllib.parse import quote

from ...engine.events import EventBuffer
from ...engine.notes import Gap
from ...engine.series import Series
from ...storage.wire.listings import Listing, Payout, read_listing, read_resolution
from ...storage.wire.prices import TWAP_S
from ...storage.wire.sequence import Numbering
from ...storage.wire.unparsed import UnparsedLog, WireError
from .health import FeedHealth, FeedState, Health
from .settings import Endpoints, FeedKeys, RecorderSettings
from .timeline import Timeline
from .venue import Http, Service, Unreachable

T = TypeVar("T")

log: Final = logging.getLogger("papergate.recorder")


@dataclass(slots=True)
class Session:
    series: Series
    endpoints: Endpoints
    settings: RecorderSettings
    keys: FeedKeys
    http: Http
    timeline: Timeline
    unparsed: UnparsedLog
    health: Health
    twap_s: int = TWAP_S  # what the running window settles on
    numbering: Numbering = field(default_factory=Numbering)
    out: EventBuffer = field(default_factory=EventBuffer)
    heard_ms: dict[str, int] = field(default_factory=dict[str, int])  # each feed's latest data

    def feed(self, name: str) -> FeedHealth:
        return self.health.feeds.setdefault(name, FeedHealth())

    def set_state(self, name: str, state: FeedState, detail: str = "") -> None:
        feed = self.feed(name)
        detail = self.unparsed.redact(detail)[:200]
        if state == "down" and feed.state != "down":
            log.warning("%s is down: %s", name, detail)
        elif state == "live" and feed.state == "down":
            log.info("%s is back", name)
        feed.state, feed.detail = state, detail

    def mark_gap(self, source: str, reason: str, since_ms: int, window: int = 0) -> None:
        recv_ms = self.timeline.stamp_ms()
        gap = Gap(source, self.unparsed.redact(reason)[:200], min(since_ms, recv_ms))
        self.out.add_note(gap, recv_ms, window)
        self.health.gaps += 1
        log.warning("gap in %s: %s", self.series.slug(window) if window else source, gap.reason)

    async def fetch(self, service: Service, path: str, read: Callable[[bytes], T]) -> T | None:
        """What `read` makes of a reply. None if it is absent or not understood. Raises Unreachable."""
        try:
            body = await self.http.get(service, path)
        except Unreachable as error:
            self.set_state(service, "down", str(error))
            raise
        self.heard_ms[service] = self.timeline.now_ms()
        self.feed(service).frames += 1
        try:
            found = read(body) if body else None
        except WireError as error:
            self.unparsed.keep(service, error, body or b"", self.timeline.stamp_ms(), self.out)
            self.set_state(service, "down", f"its reply is not understood: {error}")
            return None
        self.set_state(service, "live")
        return found

    async def listing(self, window: int) -> Listing | None:
        """What Gamma says of a window, if it answers. Only the event has the price to beat."""
        for kind in ("events", "markets"):
            try:
                listing = await self.fetch(
                    "gamma",
                    f"/{kind}/slug/{self.series.slug(window)}",
                    lambda body: read_listing(body, self.series, self.endpoints.origin),
                )
            except Unreachable:
                continue
            if listing and listing.rules.start_s == window:
                return listing
        return None

    async def resolution(self, listing: Listing) -> Payout | None:
        """The payout according to the Data API. Raises Unreachable."""
        path = f"/v2/resolutions?condition={quote(listing.rules.condition_id, safe='')}"
        return await self.fetch("data", path, lambda body: read_resolution(body, listing))
