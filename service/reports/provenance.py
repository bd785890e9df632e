"""What the recordings behind a study's results were like: how whole, from where, and under which terms."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Final, NamedTuple

from ...engine.events import Authority
from ...engine.notes import Fee
from ...engine.rules import taker_fee
from ...engine.units import MICRO
from ...storage.recordings import WindowInfo
from ...validation.gate import Rules
from .model import Label
from .wording import counted

SETTLEMENT_FEEDS: Final = ("chainlink", "chainlink_twap")
SYNTHETIC: Final = Label(
    name="synthetic",
    title="Synthetic data",
    text="These markets were generated, not recorded. Nothing here says anything about the real venue.",
)


class DayCover(NamedTuple):
    start_s: int
    windows: int  # in which the study ran
    book_known: float  # the same, less the time for which the book was unknown
    gaps: int


@cache
def _mean_fee_cents(fee: Fee) -> float:
    prices = range(50, 1000, 50)
    return sum(taker_fee(fee, price, 100 * MICRO) for price in prices) / len(prices) / MICRO


@dataclass
class Provenance:
    """Each counter counts windows in which the study ran. `terms` holds the first ones and every change."""

    days: list[DayCover] = field(default_factory=list[DayCover])
    terms: list[Rules] = field(default_factory=list[Rules])
    origins: Counter[str] = field(default_factory=Counter[str])
    feeds: Counter[str] = field(default_factory=Counter[str])
    depths: Counter[int] = field(default_factory=Counter[int])
    traits: Counter[str] = field(default_factory=Counter[str])
    _stated: tuple[object, ...] = ()  # the last terms, without their window
    _first_feeds: Counter[str] = field(default_factory=Counter[str])
    _feed: str = ""
    _windows_off_feed: int = 0

    def add_day(
        self, start_s: int, windows: Sequence[int], feeds: Sequence[str], catalog: Mapping[int, WindowInfo]
    ) -> list[int]:
        """Take in a day's windows, and return those in which the book was unknown for most of the time."""
        self.feeds.update(feeds)
        blind: list[int] = []
        known, gaps = 0.0, 0
        for window, feed in zip(windows, feeds, strict=True):
            if (info := catalog.get(window)) is None:
                self.traits["deleted"] += 1
                continue
            duration_s = info.rules.end_s - info.rules.start_s
            share = 1 - info.unknown_ms / (duration_s * 1000)
            known, gaps = known + share, gaps + info.gaps
            if share < 0.5:
                blind.append(window)
            self._count(info)
            self._note_terms(window // duration_s, info, feed)
        self.traits["blind"] += len(blind)
        self.days.append(DayCover(start_s, len(windows), known, gaps))
        return blind

    def _count(self, info: WindowInfo) -> None:
        rules, traits = info.rules, self.traits
        self.origins[rules.origin] += 1
        traits["synthetic"] += rules.synthetic
        traits["sampled"] += rules.sampled
        traits["no_trades"] += not rules.has_trades
        traits["claimed"] += info.payout is not None and info.payout.authority == Authority.CLAIMED
        traits["unparsed"] += info.unparsed > 0
        if rules.assumed_depth is not None:
            self.depths[rules.assumed_depth] += 1

    def _note_terms(self, number: int, info: WindowInfo, feed: str) -> None:
        rules = info.rules
        settlement = f"a {rules.twap_s} s average" if rules.twap_s else "a single price"
        source = self._lasting_feed(feed, 86_400 // (rules.end_s - rules.start_s))
        if (stated := (_mean_fee_cents(rules.fee), rules.taker_delay_ms, settlement, source)) != self._stated:
            self.terms.append(Rules(number, *stated))
            self._stated = stated

    def _lasting_feed(self, feed: str, day_windows: int) -> str:
        """A change of feed restarts the evidence, so a fallback counts as one only after a day."""
        if feed and self._first_feeds.total() < day_windows:
            # The first day's majority is where it starts: a stand-in is usual while the service starts up.
            self._first_feeds[feed] += 1
            self._feed = self._first_feeds.most_common(1)[0][0]
            self.terms = [replace(rules, price_source=self._feed) for rules in self.terms]
            self._stated = self._stated and (*self._stated[:3], self._feed)
        elif feed:
            self._windows_off_feed = 0 if feed == self._feed else self._windows_off_feed + 1
            if self._windows_off_feed >= day_windows:
                self._feed, self._windows_off_feed = feed, 0
        return self._feed

    @property
    def latency_caveat(self) -> str:
        if 2 * self.traits["sampled"] <= self.feeds.total():
            return ""
        return (
            " This says little here: most windows hold only snapshots, and orders of different latencies "
            "often meet the same one."
        )

    def labels(self) -> list[Label]:
        total = self.feeds.total()

        def of(count: int) -> str:
            return f"all {counted(total, 'window')}" if count == total else f"{count:,} of {total:,} windows"

        stand_ins = {feed: n for feed, n in self.feeds.items() if feed and feed not in SETTLEMENT_FEEDS}
        depths = " or ".join(f"{depth / MICRO:,g}" for depth in sorted(self.depths))
        notes = {
            "imported": (
                "Imported recordings",
                self.origins["imported"],
                "For {}, the recording was made elsewhere.",
            ),
            "stand_in": (
                "Stand-in prices",
                sum(stand_ins.values()),
                f"In {{}}, strategies saw {' or '.join(sorted(stand_ins))} prices, not the feed that the "
                "venue settles on.",
            ),
            "no_prices": ("No reference price", self.feeds[""], "In {}, no price feed was recorded."),
            "assumed_depth": (
                "Assumed depth",
                self.depths.total(),
                f"In {{}}, the source gave no sizes, so each quote was taken to offer {depths} shares.",
            ),
            "sampled": (
                "Sampled quotes",
                self.traits["sampled"],
                "In {}, only snapshots were recorded. An order meets the first one at or after its arrival.",
            ),
            "no_trades": (
                "No trades recorded",
                self.traits["no_trades"],
                "In {}, the recording holds no trade prints, so a resting order gets no maker fills.",
            ),
            "claimed": (
                "Claimed outcomes",
                self.traits["claimed"],
                "In {}, the outcome is the imported file’s claim and not the venue’s official payout.",
            ),
            "blind": (
                "Gaps",
                self.traits["blind"],
                "In {}, the book was unknown for most of the time. These count only where they were traded.",
            ),
            "deleted": (
                "Recordings missing",
                self.traits["deleted"],
                "For {}, the recording is no longer held.",
            ),
        }
        found = [
            Label(name=name, title=title, text=text.format(of(n)))
            for name, (title, n, text) in notes.items()
            if n
        ]
        return [SYNTHETIC, *found] if self.traits["synthetic"] else found
