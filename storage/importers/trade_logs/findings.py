"""Collecting what an audit finds, and putting it into words."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Final

import numpy as np

from ..cells import Flags, Floats
from .result import Finding, FindingKind

_EXAMPLES: Final = 5
_WORDS: Final[dict[FindingKind, str]] = {
    "repeated_settlements": "Settlements that repeat an earlier line: {count}. Each is counted once.",
    "possible_repeats": (
        "Rows that repeat an earlier line, with no time or id to tell two trades from one settlement logged "
        "twice: {count}. They lose in sum, so they stay in. Add an entry time or an id to settle it."
    ),
    "incomplete_positions": (
        "Positions that were sold or redeemed, but whose purchase is not all in the log: {count}. "
        "They are left out."
    ),
    "wrong_outcomes": "Trades booked against the official outcome: {count}. The official one is used.",
    "wrong_profit": (
        "Trades whose profit does not follow from their price and outcome: {count}. "
        "The lower of the two figures is used."
    ),
    "fees_left_out": (
        "Trades that leave out the fee: {count}. Each is charged the fee that the log states, or else that "
        "day's taker fee; if orders rested on the book, mark them in a column named maker."
    ),
    "open_positions": (
        "Positions that are open or were never redeemed: {count}. Each counts at its official outcome "
        "where that is held, and otherwise at its worst."
    ),
    "other_markets": "Rows about other markets: {count}. They are left out.",
    "outsized_wins": (
        "Unverified wins that are larger than all other results of their file together: {count}. "
        "They stay in, but check them on the venue first: a false win often looks like this."
    ),
    "unchecked_outcomes": (
        "Trades whose outcome rests on the log's word, as no official one is held for their window: {count}. "
        "A list of the venue's results can be given with --outcomes."
    ),
    "unchecked_profit": (
        "Results that cannot be checked, since the log gives no price and size for them: {count}. "
        "Whether they include fees is unknown, and so is the most that they could have lost."
    ),
}


def _dollars(usd: float) -> str:
    return f"{round(usd, 6):+,.2f}"


class Findings:
    def __init__(self) -> None:
        self._counts = Counter[FindingKind]()
        self._changes_usd = defaultdict[FindingKind, float](float)
        self._examples = defaultdict[FindingKind, list[tuple[float, str]]](list)

    def note(self, kind: FindingKind, count: int) -> None:
        self._counts[kind] += count

    def correct(
        self, kind: FindingKind, pnl: Floats, where: Flags, to: Floats | float, place: Callable[[int], str]
    ) -> Floats:
        """The results with those rows corrected."""
        corrected = np.where(where, to, pnl)
        rows = np.flatnonzero(where)
        before, after = np.nan_to_num(pnl[rows]), corrected[rows]
        self.note(kind, len(rows))
        self._changes_usd[kind] += float((after - before).sum())
        for at in np.argsort(-np.abs(after - before), kind="stable")[:_EXAMPLES].tolist():
            was, now = _dollars(float(before[at])), _dollars(float(after[at]))
            text = f"{place(int(rows[at]))}: {was}" + ("" if now == was else f" becomes {now}")
            self._examples[kind].append((abs(float(after[at] - before[at])), text))
        return corrected

    def all(self, logged_usd: float) -> tuple[Finding, ...]:
        """In the order applied, each saying where it leaves the result."""
        findings: list[Finding] = []
        total_usd = logged_usd
        for kind, words in _WORDS.items():
            if count := self._counts[kind]:
                message, change_usd = words.format(count=f"{count:,}"), self._changes_usd[kind]
                before_usd, total_usd = total_usd, total_usd + change_usd
                if abs(change_usd) >= 0.005:
                    was, now = _dollars(before_usd), _dollars(total_usd)
                    message += f" That takes the result from {was} to {now} dollars."
                largest = sorted(self._examples[kind], key=lambda example: -example[0])[:_EXAMPLES]
                findings.append(Finding(kind, count, message, change_usd, tuple(text for _, text in largest)))
        return tuple(findings)
