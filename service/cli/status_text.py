"""`papergate status` in words."""

import time

from ..status import Status


def describe(status: Status) -> str:
    coverage = "" if status.coverage is None else f", {status.coverage:.1%} of the last day covered"
    kinds = f"{status.imported:,} imported, {status.unsettled:,} await a payout"
    rows = [
        ("Home", status.home + (" (synthetic demo)" if status.synthetic else "")),
        ("Service", "running" if status.running else "not running"),
        ("Windows", f"{status.windows:,} ({kinds}){coverage}"),
        ("Fills", f"{status.fills:,}"),
        ("Reports", f"{status.reports:,}"),
        ("Trials", f"{status.trials:,}"),
        *_service_rows(status),
        *(("Set aside", name) for name in status.set_aside),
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
        stale = health.is_stale(time.time_ns() // 1_000_000)
        counts = f"{health.frames:,} frames, {health.gaps:,} gaps, {health.unparsed:,} not understood"
        rows.append(("Recorder", "not answering" if stale else health.write_error or counts))
        rows.append(("Feeds", ", ".join(f"{name} {feed.state}" for name, feed in health.feeds.items())))
        label = " (a stand-in: the venue settles on Chainlink)" if health.stand_in else ""
        rows.append(("Price", f"{health.price_source}{label}" if health.price_source else "none yet"))
    if paper := status.paper:
        trading = f"{paper.variants:,} variants, {paper.delay_ms} ms of our own delay"
        rows.append(("Paper", paper.error or ("catching up, sending no orders" if paper.paused else trading)))
    return rows
