"""`papergate status` in words."""

import time

from ..status import Status


def describe(status: Status) -> str:
    coverage = "" if status.coverage is None else f", {status.coverage:.1%} of the last day covered"
    kinds = f"{status.imported:,} imported, {status.unsettled:,} await a payout"
    stored = {"Fills": status.fills, "Reports": status.reports, "Trials": status.trials}
    rows = [
        ("Home", status.home + (" (synthetic demo)" if status.synthetic else "")),
        ("Service", "running" if status.running else "not running"),
        ("Windows", f"{status.windows:,} ({kinds}){coverage}"),
        *((label, "not known" if count is None else f"{count:,}") for label, count in stored.items()),
        *_service_rows(status),
        *(("Set aside", name) for name in status.set_aside),
        *([("Live", "running")] if status.live and not status.halt else []),
        *([("Live", f"halted: {status.halt}")] if status.halt else []),
        *(("Problem", sentence) for sentence in status.problems),
    ]
    for study in status.studies:
        stopped = f", {study.stopped} stopped" if study.stopped else ""
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime((study.reported_ms or 0) / 1000))
        verdict = f"{study.verdict} at {when}" if study.verdict else "no forward report yet"
        rows.append(("Study", f"{study.name}: {study.variants:,} variants{stopped}; {verdict}"))
    return "\n".join(f"{label:<10} {text}" for label, text in rows)


def _service_rows(status: Status) -> list[tuple[str, str]]:
    rows: list[tuple[str, str]] = []
    if health := status.recorder:
        counts = f"{health.frames:,} frames, {health.gaps:,} gaps, {health.unparsed:,} not understood"
        rows.append(("Recorder", counts))
        rows.append(("Feeds", ", ".join(f"{name} {feed.state}" for name, feed in health.feeds.items())))
        label = " (a stand-in: the venue settles on Chainlink)" if health.stand_in else ""
        rows.append(("Price", f"{health.price_source}{label}" if health.price_source else "none yet"))
    if (paper := status.paper) and not paper.error:
        trading = f"{paper.variants:,} variants, {paper.delay_ms} ms of our own delay"
        rows.append(("Paper", "catching up, sending no orders" if paper.paused else trading))
    if status.free_bytes is not None:
        rows.append(("Disk", f"{status.free_bytes / 1e9:,.1f} GB free"))
    return rows
