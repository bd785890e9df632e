"""Keeping what could not be read, within bounds."""

from collections import Counter
from collections.abc import Iterable
from typing import Final

from ...engine.events import EventBuffer
from ...engine.notes import Unparsed

Frame = str | bytes

MAX_KEPT_CHARS: Final = 8_192
MAX_KEPT_A_MINUTE: Final = 30  # for each source; the rest are only counted


class WireError(ValueError):
    """A frame or reply that does not have the shape or the values expected."""


def text_of(frame: Frame) -> str:
    raw = frame.encode(errors="replace") if isinstance(frame, str) else frame
    return raw.decode(errors="replace")


class UnparsedLog:
    """Counts every unread frame, and keeps a bounded number of them as notes with no secret in them."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.count = 0
        self.latest = ""  # source and reason
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        self._minute = 0
        self._kept: Counter[str] = Counter()

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def keep(
        self, source: str, reason: object, frame: Frame, recv_ms: int, out: EventBuffer, window: int = 0
    ) -> None:
        why = self.redact(text_of(str(reason)))[:200]
        self.count += 1
        self.latest = f"{source}: {why}"
        if recv_ms // 60_000 != self._minute:
            self._minute = recv_ms // 60_000
            self._kept.clear()
        self._kept[source] += 1
        if self._kept[source] <= MAX_KEPT_A_MINUTE:
            out.add_note(Unparsed(source, why, self.redact(text_of(frame))[:MAX_KEPT_CHARS]), recv_ms, window)
