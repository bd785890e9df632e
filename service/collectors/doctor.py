"""The checks behind `papergate doctor`. They only read, so they may run beside the service."""

import asyncio
import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Final, Literal

import msgspec

from ...engine.notes import Rules
from ...engine.series import Series
from ...storage.home import Home
from ...storage.wire.market import SOURCE, MarketParser
from ...storage.wire.prices import PriceParser, PriceSource
from ...storage.wire.unparsed import UnparsedLog
from ..clock import Clock
from .health import Health
from .prices import PriceConnection
from .session import Session
from .settings import Endpoints, FeedKeys, RecorderSettings
from .sockets import Dropped, Silence, listen
from .timeline import Interrupted, Timeline
from .venue import Http, Unreachable
from .windows import SILENCE_S, subscription

CLOCK_SAMPLES: Final = 5
MAX_OFFSET_MS: Final = 1_000
MAX_ROUND_TRIP_MS: Final = 150  # half the default latency, which must also cover the venue's own work
MAX_FSYNC_MS: Final = 500
DAY_BYTES: Final = 350_000_000  # a day of recordings at the venue's usual rate

_NETWORK: Final = "Check the network, DNS and any firewall or proxy, then look at status.polymarket.com."
_UPGRADE: Final = "The venue may have changed its messages. Upgrade papergate."


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    level: Literal["ok", "warn", "fail"]  # fail: recording will not work
    detail: str
    advice: str = ""


async def examine(
    home: Home,
    series: Series,
    endpoints: Endpoints,
    clock: Clock,
    settings: RecorderSettings,
    keys: FeedKeys | None = None,
) -> list[Finding]:
    """Try everything that the recorder needs."""
    keys = keys or FeedKeys()
    async with Http(endpoints, clock) as http:
        unparsed = UnparsedLog(keys.revealed())
        session = Session(series, endpoints, settings, keys, http, Timeline(clock), unparsed, Health())
        findings = await _clock(session)  # first, since the others go by the venue's time
        sources: list[PriceSource] = [*settings.settlement_feeds, *settings.exchange_feeds]
        market, prices, region, disk = await asyncio.gather(
            _market(session),
            asyncio.gather(*(_price(session, source) for source in sources)),
            _region(session),
            asyncio.to_thread(_disk, home),
        )
    live = [finding.check for finding in prices if finding.level == "ok"]
    findings += [*market, *prices, _price_source(live, settings), region, disk]
    if unparsed.count:
        detail = f"{unparsed.count} not understood, the last from {unparsed.latest}"
        findings.append(Finding("messages", "warn", detail, _UPGRADE))
    return findings


async def _clock(session: Session) -> list[Finding]:
    timeline, round_trips_ms, cause = session.timeline, list[float](), ""
    for _ in range(CLOCK_SAMPLES):
        await timeline.wait_for_turn_of_second()
        sent_ms = timeline.local_ms()
        try:
            timeline.observe(sent_ms, await session.http.venue_time_s())
        except (Unreachable, Interrupted) as error:
            cause = str(error)
        else:
            round_trips_ms.append((timeline.local_ms() - sent_ms) / timeline.clock.speed)
    if not round_trips_ms:
        return [Finding("clock", "fail", f"the CLOB does not tell its time: {cause}", _NETWORK)]
    low_ms, high_ms = timeline.offset_bounds_ms()
    detail = f"the venue's clock is {low_ms:+.0f} to {high_ms:+.0f} ms from this machine's"
    offset = Finding("clock", "ok", detail)
    if low_ms > MAX_OFFSET_MS or high_ms < -MAX_OFFSET_MS:
        advice = "Recordings are corrected for it, but live orders are not. Run `timedatectl set-ntp true`."
        offset = Finding("clock", "warn", detail, advice)
    round_trip_ms = median(round_trips_ms)
    round_trip = Finding("round trip", "ok", f"{round_trip_ms:.0f} ms to the CLOB")
    if round_trip_ms > MAX_ROUND_TRIP_MS:
        advice = f"Set each study's latency_ms to {2 * round_trip_ms:.0f} or more, or run nearer to London."
        round_trip = Finding("round trip", "warn", round_trip.detail, advice)
    return [offset, round_trip]


async def _market(session: Session) -> list[Finding]:
    window = session.series.window_at(session.timeline.now_ms() + SILENCE_S * 1000)
    slug, listing = session.series.slug(window), await session.listing(window)
    if listing is None:
        if (gamma := session.feed("gamma")).state == "down":
            return [Finding("gamma", "fail", gamma.detail, _UPGRADE if session.unparsed.count else _NETWORK)]
        advice = "Check the asset and duration in papergate.toml, or try again in five minutes."
        return [Finding("gamma", "fail", f"{slug} is not listed", advice)]
    rules = listing.rules
    session.twap_s = rules.twap_s
    listed = Finding("gamma", "ok", f"{slug} is listed, with a fee rate of {rules.fee.rate}")
    probe = _BookProbe(session, rules)
    dropped = await listen(session, session.endpoints.market, [subscription(rules)], probe)
    book = Finding(SOURCE, "ok", f"a book of {len(probe.parser.levels.sizes)} levels came")
    if not probe.parser.known:
        book = Finding(SOURCE, "fail", f"no book came: {dropped}", _NETWORK)
    try:
        await session.resolution(listing)
        payouts = Finding("data", "ok", "the payout service answers")
    except Unreachable as error:
        payouts = Finding("data", "warn", str(error), "Payouts will come from Gamma, a few minutes later.")
    return [listed, book, payouts]


class _BookProbe:
    def __init__(self, session: Session, rules: Rules) -> None:
        self.parser = MarketParser(rules, session.unparsed)
        self._session = session
        self._silence = Silence(SILENCE_S)

    def on_frame(self, frame: bytes) -> None:
        self.parser.feed(frame, self._session.timeline.stamp_ms(), self._session.out)
        if self.parser.known:
            raise Dropped("done")

    def check(self) -> None:
        self._silence.check(0)


class _PriceProbe(PriceConnection):
    def on_price(self) -> None:
        raise Dropped("done")


async def _price(session: Session, source: PriceSource) -> Finding:
    if source == "polybolt" and (missing := session.keys.missing()):
        advice = f"To record the settlement price from the supported feed, set {', '.join(missing)}."
        return Finding(source, "warn", "not used, for want of keys", advice)
    probe = _PriceProbe(session, PriceParser(session.series, session.unparsed), source)
    dropped = await probe.run()
    if probe.heard_ms:
        return Finding(source, "ok", "a fresh price came")
    advice = {
        "polybolt": "Check the four keys. The Chainlink key is granted apart from the other three.",
        "rtds": "The venue is retiring this feed. Set the keys for polybolt.",
    }.get(source, "Exchanges refuse some countries. One exchange feed that answers is enough.")
    return Finding(source, "warn", session.unparsed.redact(str(dropped)), advice)


def _price_source(live: list[str], settings: RecorderSettings) -> Finding:
    if not live:
        return Finding("prices", "warn", "no feed answers", "Strategies that need a price will not trade.")
    if live[0] in settings.settlement_feeds:
        return Finding("prices", "ok", f"the settlement price comes from {live[0]}")
    advice = "Payouts stay official. For the settlement price itself, set the keys for polybolt."
    return Finding("prices", "warn", f"{live[0]} stands in for the settlement price", advice)


class _Geoblock(msgspec.Struct):
    blocked: bool
    country: str = "an unknown country"


async def _region(session: Session) -> Finding:
    try:
        reply = msgspec.json.decode(await session.http.get("site", "/api/geoblock") or b"", type=_Geoblock)
    except (Unreachable, msgspec.DecodeError) as error:
        return Finding(
            "region", "warn", f"unknown: {error}", "Only live trading needs this. Try again later."
        )
    if reply.blocked:
        advice = "Recording and paper trading work here. Live trading is not allowed and will not start."
        return Finding("region", "warn", f"the venue takes no orders from {reply.country}", advice)
    return Finding("region", "ok", f"the venue takes orders from {reply.country}")


def _disk(home: Home) -> Finding:
    folder: Path = next(each for each in (home.root, *home.root.absolute().parents) if each.exists())
    try:
        free_bytes = shutil.disk_usage(folder).free
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            began_s = time.perf_counter()
            file.write(bytes(4096))
            os.fsync(file.fileno())
            fsync_ms = (time.perf_counter() - began_s) * 1000
    except OSError as error:
        advice = "Free some space, mend its permissions, or choose another --home."
        return Finding("disk", "fail", f"{folder} cannot be written: {error.strerror}", advice)
    days = free_bytes // DAY_BYTES
    detail = (
        f"{free_bytes / 1e9:.1f} GB free, about {days} days of recordings; a write takes {fsync_ms:.0f} ms"
    )
    if days < 30:
        return Finding("disk", "warn" if days else "fail", detail, "A verdict takes weeks. Free some space.")
    if fsync_ms > MAX_FSYNC_MS:
        return Finding("disk", "warn", detail, "Slow writes delay paper orders. Use a faster disk.")
    return Finding("disk", "ok", detail)
