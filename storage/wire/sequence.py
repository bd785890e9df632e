"""Telling a lost book change by `epoch` and `seq`.

The venue has not published the rule. This assumes one counter for each token, rising by one with each change.
"""

from typing import Final

from .frames import Seq
from .unparsed import WireError

GRACE_MS: Final = 250  # real frames have been seen to arrive up to 89 ms out of turn
MAX_MISSING: Final = 1_000


class SequenceBroken(Exception):
    """A change was lost, or the venue began to count anew."""


def _number(seq: Seq) -> int:
    try:
        return int(seq if seq is not None else "")
    except ValueError:
        raise WireError(f"seq {seq!r} is not a whole number") from None


class Sequence:
    __slots__ = ("_epoch", "_last", "_slot_seqs", "missing", "was_overtaken")

    def __init__(self) -> None:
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
        if number > self._last + 1:
            if number - self._last + len(self.missing) > MAX_MISSING:
                raise SequenceBroken(f"the sequence jumped from {self._last} to {number}")
            self.missing.update(dict.fromkeys(range(self._last + 1, number), recv_ms))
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
                raise SequenceBroken(f"change {number} of the sequence never came")
            return

    def slots_after(self, seq: Seq) -> list[int]:
        number = _number(seq)
        return [slot for slot, latest in self._slot_seqs.items() if latest > number]

    def _enter(self, epoch: str, number: int) -> None:
        if not self._epoch:
            self._epoch, self._last = epoch, number
        elif epoch != self._epoch:
            raise SequenceBroken("the venue began a new epoch")
