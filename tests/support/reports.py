"""Homes with a registered study and a forward log, for reports to be made of."""

from itertools import product

import msgspec

from papergate.engine.events import Authority, EventBuffer, Kind
from papergate.engine.log import Log
from papergate.engine.rules import dated_rules
from papergate.engine.series import Series
from papergate.service.reports.forward import forward_report
from papergate.storage.database import Database, ForwardLog, Ledger
from papergate.storage.recordings import add_imported
from support.logs import START_S, make_log, start_run, variant_ids, window_starts

SERIES = Series()
QUICK = {"min_days": 1}


def register(db, name="late", shape=(3, 2), criteria=QUICK, ids=None, now_ms=START_S * 1000, **more):
    """A study on a grid of this shape. Returns its variants' ids."""
    grid = {
        "after_s": [180 + 10 * n for n in range(shape[0])],
        "min_cents": [70 + n for n in range(shape[1])],
    }
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    ids = ids or variant_ids(len(points))
    terms = {
        "sources": {"late.py": "class Late: ..."},
        "strategy": "late.py:Late",
        "settings": {"max_loss_usd": 11, "latency_ms": 300, "price_source": "auto"},
        "forward": True,
    }
    variants = list(zip(ids, points, strict=True))
    Ledger(db).register(name, grid=grid, criteria=criteria, variants=variants, now_ms=now_ms, **terms | more)
    return ids


def shadows_of(log, factors=(0, 2, 4)):
    """Shadows that did just what their variants did."""
    positions = [
        msgspec.structs.replace(position, variant=f"{position.variant}@{factor}x")
        for position in log.positions
        for factor in factors
    ]
    names = tuple(f"{variant}@{factor}x" for variant in log.windows[0].variants for factor in factors)
    return Log(positions=positions, windows=[msgspec.structs.replace(w, variants=names) for w in log.windows])


def with_shadows(log, factors=(0, 2, 4)):
    shadows = shadows_of(log, factors)
    roster = log.windows[0].variants + shadows.windows[0].variants
    windows = [msgspec.structs.replace(window, variants=roster) for window in log.windows]
    return Log(log.orders, log.fills, log.positions + shadows.positions, windows)


def trade(db, ids, count, first=0, factors=(2,), change=None, **draw):
    """Commit so many forward windows, from window number `first` on. Returns the time after them, in ms."""
    windows = window_starts(count, START_S + first * 300)
    log = with_shadows(make_log(ids, windows, **draw), factors)
    if change:
        change(log)
    ForwardLog(db).commit(start_run(db, windows[0] * 1000), 0, log)
    return (windows[-1] + 300) * 1000


def record(home, count, first=0, origin="venue", book=True, authority=Authority.OFFICIAL, **rules):
    """Recordings that hold little but each window's rules, and whether its book was known."""
    events = EventBuffer()
    for window in window_starts(count, START_S + first * 300):
        events.add_note(dated_rules(SERIES, window, origin, **rules), window * 1000, window)
        events.add(Kind.CLEAR, (window + (0 if book else 290)) * 1000, window=window)
        events.add(Kind.PAYOUT, (window + 300) * 1000, window=window, price=1_000_000, side=authority)
    add_imported(home, SERIES, [events.take()])


def report_apart(home, now_ms):
    """For a process of its own."""
    with Database(home) as db:
        return forward_report(home, db, "late", series=SERIES, now_ms=now_ms)
