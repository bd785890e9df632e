"""Small streams of events for tests of the recordings."""

import numpy as np

from papergate.engine.events import ROW, Authority, EventBuffer, Events, Kind
from papergate.engine.rules import dated_rules
from papergate.engine.series import Series

SERIES = Series()
START_S = 1_776_038_400  # a midnight


def window_events(start_s, origin="venue", *, paid=True, authority=Authority.OFFICIAL):
    """Rules and book 5 s early, a level and a price every 10 s, and the payout 20 s late."""
    out, start_ms = EventBuffer(), start_s * 1000
    out.add_note(dated_rules(SERIES, start_s, origin, market_json="{}"), start_ms - 5000, start_s)
    out.add(Kind.CLEAR, start_ms - 5000, window=start_s)
    for at_ms in range(start_ms, start_ms + 300_000, 10_000):
        out.add(Kind.LEVEL, at_ms, venue_ms=at_ms - 30, window=start_s, price=500, size=at_ms % 977 + 1)
        out.add(Kind.SPOT, at_ms, price=7 * 10**12 + at_ms % 1000)
    out.add(Kind.PULSE, start_ms + 301_000)
    if paid:
        out.add(Kind.PAYOUT, start_ms + 320_000, window=start_s, side=authority, price=1_000_000)
    return out.take()


def history(windows, first_s=START_S):
    return Events.merge([window_events(first_s + 300 * n) for n in range(windows)])


def counted(first_seq, count, step_ms=1000):
    """Rows that can be told from their sequence number alone."""
    rows, seq = np.zeros(count, ROW), np.arange(first_seq, first_seq + count)
    rows["recv_ms"] = rows["venue_ms"] = START_S * 1000 + seq * step_ms
    rows["kind"], rows["price"], rows["last"] = Kind.SPOT, seq, True
    return Events(rows)


def drain(tail):
    parts = []
    while len(events := tail.read()):
        parts.append(events)
    return Events.concat(parts)


def plain(events):
    """Comparable with ==, however the notes are numbered."""
    events = Events.concat([events])
    return events.rows.tolist(), list(events.notes)
