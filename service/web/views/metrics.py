"""The service's figures for Prometheus, read afresh at each scrape."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ....engine.errors import UserError
from ....storage.database import ForwardLog
from ...collectors.health import read_health
from ...paper.state import read_paper_state
from ..site import Here, Site
from .health import vitals
from .studies import study_cards

router = APIRouter()


def _gauge(name: str, meaning: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"papergate_{name}", meaning, value)


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"papergate_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> Metric:
    family = GaugeMetricFamily(f"papergate_{name}", meaning, labels=[label])
    for key, value in values.items():
        if value is not None:
            family.add_metric([key], value)
    return family


def _seconds(time_ms: int | None) -> float | None:
    return None if time_ms is None else time_ms / 1000


@dataclass(frozen=True)
class _Service(Collector):
    site: Site

    def collect(self) -> Iterator[Metric]:
        try:
            stored = list(self._stored())
        except UserError:
            stored = []
        now = vitals(self.site)
        yield _gauge(
            "healthy", "1 while recording and paper trading work.", bool(stored) and not now.problems
        )
        yield _gauge("database_up", "1 while the database answers.", bool(stored))
        yield _gauge("recording", "1 while the recorder runs and can write.", now.recording)
        yield _gauge("disk_free_bytes", "Free space where the home lies.", now.free_bytes)
        yield _gauge("paper_variants", "Variants that are paper-trading.", now.trading)
        yield _gauge("paper_delay_seconds", "Usual time from an event to an order.", _seconds(now.delay_ms))
        yield _gauge("unsettled_windows", "Ended windows with no payout yet.", now.unsettled)
        yield _gauges(
            "feed_up", "1 while a feed is live.", "feed", {f.name: f.state == "live" for f in now.feeds}
        )
        ages_s = {feed.name: _seconds(feed.age_ms) for feed in now.feeds}
        yield _gauges("feed_age_seconds", "Time since a feed's last data.", "feed", ages_s)
        if health := read_health(self.site.space.home):
            yield _counter("frames", "Frames received.", health.frames)
            yield _counter("unparsed_frames", "Frames that were not understood.", health.unparsed)
            yield _counter("gaps", "Gaps in the recording.", health.gaps)
            yield _counter("reconnects", "Sockets opened again.", health.reconnects)
            yield _counter("failovers", "Changes from one market socket to the other.", health.failovers)
            yield _gauge(
                "clock_offset_seconds", "The venue's clock less ours.", _seconds(health.clock_offset_ms)
            )
        if paper := read_paper_state(self.site.space.home):
            yield _gauge("paper_paused", "1 while paper trading catches up.", paper.paused)
        yield from stored

    def _stored(self) -> Iterator[Metric]:
        counts = ForwardLog(self.site.space.db).counts()
        yield _counter("orders", "Paper orders in the log.", counts.orders)
        yield _gauge("fills", "Paper fills in the log, less those reversed.", counts.fills)
        yield _gauge("trials", "Every variant ever run or declared.", self.site.space.ledger.trials())
        cards = [card for card in study_cards(self.site) if card.forward and not card.retired]
        verdicts = GaugeMetricFamily(
            "papergate_study_verdict", "1 for its verdict.", labels=["study", "verdict"]
        )
        for card in cards:
            for verdict in ("GO", "NOT_YET", "NO_GO"):
                verdicts.add_metric([card.name, verdict], card.verdict == verdict)
        yield verdicts
        for name, meaning, values in (
            ("progress_ratio", "Progress towards GO.", {it.name: it.progress for it in cards}),
            ("days_remaining", "Expected days until GO.", {it.name: it.days_remaining for it in cards}),
            ("stopped_variants", "Variants that were stopped.", {it.name: it.stopped for it in cards}),
            (
                "report_time_seconds",
                "When it was last reported on.",
                {c.name: _seconds(c.reported_ms) for c in cards},
            ),
        ):
            yield _gauges(f"study_{name}", meaning, "study", values)


@router.get("/metrics", response_class=Response)
def metrics(site: Here) -> Response:
    """Prometheus's text format."""
    return Response(generate_latest(_Service(site)), media_type=CONTENT_TYPE_PLAIN_0_0_4)
