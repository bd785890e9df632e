"""Telling a lost book change by `epoch` and `seq`.

The venue has not published the rule. This assumes one counter for each token, rising by one with each change.
"""

from typing import Final

from .frames import Seq
from .unparsed import WireError

GRACE_MS: Final = 250  # real frames have been seen to arrive up to 89 ms out of turn
MAX_MISSING: Final = 1_000
SKIP_COST: Final = 5_000  # in numbers; a socket gets 1,000 a second at the venue's usual rate
FIRST_CREDIT: Final = 10 * SKIP_COST


class SequenceBroken(Exception):
    """A change was lost, or the venue began to count anew."""


class Numbering:
    """Whether the venue bears the assumed rule out. Were it wrong, checking it would void every window.

    Each number earns credit and each skip spends much of it. Credit has no ceiling, so a rule that has held
    for some hours outlasts a spell of real losses.
    """

    __slots__ = ("credit", "is_read")

    def __init__(self, is_read: bool = True) -> None:
        self.is_read = is_read
        self.credit = FIRST_CREDIT

    @property
    def holds(self) -> bool:
        return self.credit > 0

    def count_skip(self) -> None:
        self.credit -= SKIP_COST
        if not self.holds:
            self.credit = -FIRST_CREDIT


def _number(seq: Seq) -> int:
    try:
        return int(seq if seq is not None else "")
    except ValueError:
        raise WireError(f"seq {seq!r} is not a whole number") from None


class Sequence:
    __slots__ = ("_epoch", "_last", "_numbering", "_slot_seqs", "missing", "was_overtaken")

    def __init__(self, numbering: Numbering) -> None:
        self._numbering = numbering
        self.missing: dict[int, int] = {}  # number -> when it was first missed, oldest first
        self.was_overtaken = False  # of the latest change
        self._epoch = ""
        self._last = 0
        self._slot_seqs: dict[int, int] = {}

    def snapshot(self, epoch: str, seq: Seq) -> bool:
        """A snapshot sets the baseline. False if later changes are already here."""
        number = _number(seq)
        self._enter(epoch, number)
        self.missing.pop(number, None)  # in case snapshots use up a number
        self._last = max(self._last, number)
        return number == self._last

    def change(self, epoch: str, seq: Seq, slot: int, recv_ms: int) -> bool:
        """False if the level has already had a later change, which times alone may not show."""
        number = seq if type(seq) is int else _number(seq)
        if epoch != self._epoch:
            self._enter(epoch, number)
        self._numbering.credit += 1
        if number > self._last + 1:
            self._skip_to(number, recv_ms)
        self.was_overtaken = number < self._last
        if number > self._last:
            self._last = number
        else:
            self.missing.pop(number, None)
            if number < self._slot_seqs.get(slot, 0):
                return False
        self._slot_seqs[slot] = number
        return True

    def check(self, now_ms: int) -> None:
        for number, at_ms in self.missing.items():
            if now_ms - at_ms > GRACE_MS:
                raise self._lost(f"change {number} of the sequence never came")
            return

    def slots_after(self, seq: Seq) -> list[int]:
        number = _number(seq)
        return [slot for slot, latest in self._slot_seqs.items() if latest > number]

    def _skip_to(self, number: int, recv_ms: int) -> None:
        if not self._numbering.holds:
            self._numbering.count_skip()
        elif number - self._last + len(self.missing) > MAX_MISSING:
            raise self._lost(f"the sequence jumped from {self._last} to {number}")
        else:
            self.missing.update(dict.fromkeys(range(self._last + 1, number), recv_ms))

    def _lost(self, reason: str) -> SequenceBroken:
        self._numbering.count_skip()
        return SequenceBroken(reason)

    def _enter(self, epoch: str, number: int) -> None:
        if not self._epoch:
            self._epoch, self._last = epoch, number
        elif epoch != self._epoch:
            raise SequenceBroken("the venue began a new epoch")
