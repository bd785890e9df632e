"""What a long run must show. Each judge gives whether it passed, and its figures."""

from collections import Counter
from statistics import median

from papergate.engine.notes import Gap
from papergate.service.paper.verify import verify
from papergate.storage.database import ForwardLog

MAX_MB = 500
MAX_GROWTH = 1.15  # of the last quarter's median over the second's
PAYOUT_GRACE_S = 1_200
AUDITED_WINDOWS = 24


def fates(rig, windows):
    """What became of each window. Those in capitals are failures."""
    held = {info.start_s: info for info in rig.recordings.catalog()}
    gaps = [
        (note.since_ms, int(events.rows["recv_ms"][at]))
        for events in map(rig.recordings.read, rig.recordings.slots())
        for at, note in events.noted()
        if isinstance(note, Gap) and note.source in ("gamma", "recorder")
    ]
    for window in windows:
        info, truth = held.get(window), rig.venue.catalog.listing(window)
        if info is None:
            is_marked = any(since <= (window + 300) * 1000 and at >= window * 1000 for since, at in gaps)
            yield "not recorded, marked by a gap" if is_marked else "MISSING"
        elif info.payout:
            yield "settled" if (info.payout.up, info.payout.down) == truth.payout else "WRONG PAYOUT"
        else:
            is_due = truth.resolved(rig.health().now_ms - PAYOUT_GRACE_S * 1000)
            yield "UNSETTLED" if is_due else "payout not out yet, or only just"


def judge_memory(name, memory_mb):
    quarter = max(len(memory_mb) // 4, 1)
    early_mb, late_mb = median(memory_mb[quarter : 2 * quarter]), median(memory_mb[-quarter:])
    is_flat = late_mb <= early_mb * MAX_GROWTH and max(memory_mb) < MAX_MB
    figures = f"{early_mb:.0f}, {late_mb:.0f}, {max(memory_mb):.0f}"
    return is_flat, {f"{name}, MB: second quarter, last, peak": figures}


def judge_recordings(rig, windows):
    outcome, health = Counter(fates(rig, windows)), rig.health()
    infos = [info for info in rig.recordings.catalog() if windows[0] <= info.start_s <= windows[-1]]
    audits = [rig.audit(info.start_s) for info in infos[:: max(len(infos) // AUDITED_WINDOWS, 1)]]
    disk_mb = sum(file.stat().st_size for file in rig.home.recordings.rglob("*.parquet")) / 1e6
    known_ms = sum(300_000 - info.unknown_ms for info in infos)
    untrue = sum(each.wrong_levels + each.extra_trades for each in audits)
    lost = sum(each.lost_changes for each in audits), sum(each.lost_trades for each in audits)
    counts = health.frames, health.reconnects, health.failovers, health.gaps
    return not (untrue or lost[1] or any(fate.isupper() for fate in outcome)), {
        "windows": dict(outcome),
        "frames, reconnects, failovers, gaps": counts,
        "book known": f"{known_ms / (300_000 * len(windows)):.2%}",
        f"in {len(audits)} audited windows: changes shown": sum(each.changes for each in audits),
        "  changes, trades missing outside gaps": lost,
        "  wrong levels and doubled trades": untrue,
        "MB on disk a window": f"{disk_mb / len(windows):.3f}",
    }


def judge_log(space):
    verified = verify(space)
    paid = {info.start_s for info in space.recordings.catalog() if info.payout}
    accounts = ForwardLog(space.db).accounts().values()
    overdue = sum(it.window in paid for account in accounts for it in account.unsettled)
    return verified.agree and verified.fills and not overdue, {
        "orders, fills, verify agrees": (verified.orders, verified.fills, verified.agree),
        "unsettled positions in paid windows": overdue,
    }


def conclude(judged):
    """Prints the figures, and gives the exit code."""
    for passed, table in judged:
        for name, value in table.items():
            print(f"{' ' if passed else '!'} {name:52} {value}")
    return 0 if all(passed for passed, _ in judged) else 1
