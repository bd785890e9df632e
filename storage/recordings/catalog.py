"""What is held of each window, from an index per folder that is rebuilt whenever it is missing or behind."""

import zlib
from bisect import bisect_left, bisect_right
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

import msgspec
import numpy as np

from ...engine.events import Authority, Events, Kind
from ...engine.notes import Gap, Rules
from ..home import Home
from . import segments
from .files import write_whole

_INDEX_VERSION: Final = 1
_BOOK_SOURCES: Final = ("market", "recorder")


class Payout(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a share pays, in millionths of a dollar."""

    up: int
    down: int
    authority: Authority
    recv_ms: int


class _Held(msgspec.Struct, array_like=True, gc=False, kw_only=True):
    start_s: int
    payout: Payout | None  # the first of the best authority
    recorded: bool  # by this home's recorder, as opposed to imported
    events: int
    unparsed: int
    first_ms: int  # of receipt
    last_ms: int
    heard_ms: int  # how long the stream around it is known to have gone on
    rules_ms: int
    clears_ms: tuple[int, ...]  # when the book became known
    holes_ms: tuple[tuple[int, int], ...]  # each gap in the book: when it was noted, and since when


class WindowInfo(_Held, array_like=True, gc=False, kw_only=True):
    rules: Rules  # the latest, without market_json

    @property
    def has_book(self) -> bool:
        return bool(self.clears_ms)

    @property
    def gaps(self) -> int:
        return len(self.holes_ms)

    @property
    def unknown_ms(self) -> int:
        """How much of the window has no known book. What has not been recorded yet counts too."""
        start_ms, end_ms = self.rules.start_s * 1000, self.rules.end_s * 1000
        known_ms, counted_to_ms = 0, start_ms
        for clear_ms in self.clears_ms:
            losses_ms = [since_ms for noted_ms, since_ms in self.holes_ms if noted_ms > clear_ms]
            until_ms = min(end_ms, self.heard_ms, *losses_ms)
            known_ms += max(0, until_ms - max(clear_ms, counted_to_ms))
            counted_to_ms = max(counted_to_ms, until_ms)
        return end_ms - start_ms - known_ms


# Stands for the rules of a window until its RULES row is met, perhaps in another folder.
_NO_RULES: Final = msgspec.convert(
    {"slug": "", "start_s": 0, "end_s": 0, "fee": {"rate": 0}, "taker_delay_ms": 0, "twap_s": 0}
    | {"origin": "imported"},
    Rules,
)


class Outage(NamedTuple):
    """A gap in every window's book."""

    noted_ms: int
    since_ms: int
    recorded: bool


class Index(msgspec.Struct):
    names: str = ""  # of the files that it covers, sorted, one a line
    windows: dict[int, WindowInfo] = {}
    outages: list[Outage] = []

    def add(self, other: "Index") -> None:
        twice = [_combine(self.windows[s], other.windows[s]) for s in other.windows if s in self.windows]
        self.windows.update(other.windows)
        self.windows.update((info.start_s, info) for info in twice)
        self.outages += other.outages


def _combine(a: WindowInfo, b: WindowInfo) -> WindowInfo:
    ruled = max(b, a, key=lambda info: info.rules_ms)
    payouts = [info.payout for info in (a, b) if info.payout]
    return WindowInfo(
        start_s=a.start_s,
        rules=ruled.rules,
        rules_ms=ruled.rules_ms,
        payout=min(payouts, key=lambda payout: (payout.authority, payout.recv_ms), default=None),
        recorded=a.recorded or b.recorded,
        events=a.events + b.events,
        unparsed=a.unparsed + b.unparsed,
        first_ms=min(a.first_ms, b.first_ms),
        last_ms=max(a.last_ms, b.last_ms),
        heard_ms=max(a.heard_ms, b.heard_ms),
        clears_ms=tuple(sorted(a.clears_ms + b.clears_ms)),
        holes_ms=a.holes_ms + b.holes_ms,
    )


def summarise(events: Events, recorded: bool) -> Index:
    rows, index = events.rows, Index()
    windows, kinds, received_ms = (np.ascontiguousarray(rows[n]) for n in ("window", "kind", "recv_ms"))
    rules: dict[int, tuple[Rules, int]] = {}
    holes: dict[int, list[tuple[int, int]]] = {0: []}
    for at, note in events.noted():
        window, noted_ms = int(windows[at]), int(received_ms[at])
        if isinstance(note, Rules):
            rules[window] = (msgspec.structs.replace(note, market_json=""), noted_ms)
        elif isinstance(note, Gap) and note.source in _BOOK_SOURCES:
            holes.setdefault(window, []).append((noted_ms, min(note.since_ms, noted_ms)))
    index.outages = [Outage(*hole, recorded) for hole in holes[0]]
    for window in set(np.unique(windows).tolist()) - {0}:
        at = np.flatnonzero(windows == window)
        own_kinds, own_holes = kinds[at], holes.get(window, [])
        clears_ms = received_ms[at[own_kinds == Kind.CLEAR]]
        after_gaps = np.searchsorted(clears_ms, [0, *(hole[0] for hole in own_holes + holes[0])]).tolist()
        payouts = [
            Payout(int(row["price"]), int(row["size"]), Authority(row["side"]), int(row["recv_ms"]))
            for row in rows[at[own_kinds == Kind.PAYOUT]]
        ]
        own_rules, rules_ms = rules.get(window, (_NO_RULES, -1))
        index.windows[window] = WindowInfo(
            start_s=window,
            rules=own_rules,
            rules_ms=rules_ms,
            payout=min(payouts, key=lambda payout: payout.authority, default=None),
            recorded=recorded,
            events=len(at),
            unparsed=int(np.count_nonzero(own_kinds == Kind.UNPARSED)),
            first_ms=int(received_ms[at[0]]),
            last_ms=int(received_ms[at[-1]]),
            heard_ms=int(received_ms[-1]),
            clears_ms=tuple(sorted({int(clears_ms[i]) for i in after_gaps if i < len(clears_ms)})),
            holes_ms=tuple(own_holes),
        )
    return index


def _index_path(home: Home, folder: Path) -> Path:
    return home.cache / "catalog" / f"{folder.name}.v{_INDEX_VERSION}.msgpack"


def save_index(home: Home, folder: Path, index: Index) -> None:
    data = msgspec.msgpack.encode(index)
    with suppress(OSError):  # it is only a cache
        write_whole(_index_path(home, folder), zlib.crc32(data).to_bytes(4, "little") + data)


def index_of(home: Home, folder: Path) -> Index:
    index = Index()
    with suppress(OSError, msgspec.DecodeError):
        data = memoryview(_index_path(home, folder).read_bytes())
        if zlib.crc32(data[4:]) == int.from_bytes(data[:4], "little"):
            index = msgspec.msgpack.decode(data[4:], type=Index)
    names = sorted(name for name in segments.names_in(folder) if name[0] != ".")
    if index.names == "\n".join(names):
        return index
    covered = set(index.names.splitlines())
    if not covered.issubset(names):
        index, covered = Index(), set[str]()
    for segment in segments.stored(folder, names):
        if segment.name not in covered:
            index.add(summarise(segments.load(home, segment), not segment.imported))
    index.names = "\n".join(names)
    save_index(home, folder, index)
    return index


def windows_of(home: Home, since_s: int, until_s: int, *, imported: bool = True) -> list[WindowInfo]:
    """By start, the windows that have rules, going by the folders of that time and by the journal."""
    journals = {f"{s.first_ms}-{s.first_seq}-": s for s in segments.recorded(home) if s.form == "journal"}
    whole = Index()
    for folder in segments.folders(home, since_s, until_s):
        if imported or not folder.imported:
            index = index_of(home, folder.path)
            whole.add(index)
            if not folder.imported:  # a journal file may have become Parquet meanwhile
                journals = {prefix: s for prefix, s in journals.items() if prefix not in index.names}
    for segment in journals.values():
        whole.add(summarise(segments.load(home, segment), True))
    found = [info for _, info in sorted(whole.windows.items()) if info.rules_ms >= 0]
    for outage in whole.outages:
        first = bisect_right(found, outage.since_ms, key=lambda info: info.rules.end_s * 1000)
        # Windows are followed from before they open, so one that starts within the hour may be hit too.
        end = bisect_left(found, outage.noted_ms // 1000 + 3600, key=lambda info: info.start_s)
        for info in found[first:end]:
            if info.recorded == outage.recorded and info.first_ms < outage.noted_ms:
                info.holes_ms += ((outage.noted_ms, outage.since_ms),)
    return found
