"""What the user has been told and what is still to be delivered, kept in one file across restarts."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Final

import msgspec

from ...storage.home import Home
from ...storage.recordings.files import refuse_newer, write_whole
from ..alerts import Channel

FORMAT: Final = 1
MAX_WAITING: Final = 100
LATE_S: Final = 120

logger = logging.getLogger("papergate.alerts")


class _Alert(msgspec.Struct):
    title: str
    body: str
    raised_s: float
    awaited_by: set[int]  # positions in the list of URLs


class _Format(msgspec.Struct):
    format: int = FORMAT


class _Stored(_Format):
    told: dict[str, str] = {}
    waiting: list[_Alert] = []


class Outbox:
    """For any thread. Each channel gets each alert once, whatever becomes of the others."""

    def __init__(self, home: Home, channels: Sequence[Channel], prefix: str = "") -> None:
        self.channels, self._prefix = channels, prefix
        self._path, self._lock = home.root / "alerts.json", threading.Lock()
        self._stored, self._failing = _Stored(), set[int]()
        with suppress(FileNotFoundError, msgspec.DecodeError):  # at worst, something is told twice
            data = self._path.read_bytes()
            refuse_newer(self._path, msgspec.json.decode(data, type=_Format).format, FORMAT)
            self._stored = msgspec.json.decode(data, type=_Stored)
        self._saved = msgspec.json.encode(self._stored)

    def told(self, subject: str) -> str:
        """What was last noted about it, if anything."""
        return self._stored.told.get(subject, "")

    def note(self, told: Mapping[str, str], title: str = "", body: str = "") -> None:
        """Remember these subjects and, given a title, queue the alert about them in the same write."""
        with self._lock:
            self._stored.told = {key: value for key, value in {**self._stored.told, **told}.items() if value}
            if title:
                logger.warning("%s. %s", title, body)
                alert = _Alert(self._prefix + title, body, time.time(), set(range(len(self.channels))))
                self._stored.waiting.append(alert)
        self.save()

    def deliver(self, position: int) -> bool:
        """Send one channel all that it lacks. False if it did not take them all."""
        with self._lock:
            lacking = [alert for alert in self._stored.waiting if position in alert.awaited_by]
        for alert in lacking:  # one that is always rejected must not hold up the others
            when = time.strftime("\n(Raised at %Y-%m-%d %H:%M UTC.)", time.gmtime(alert.raised_s))
            is_late = time.time() > alert.raised_s + LATE_S
            if self.channels[position](alert.title, alert.body + when * is_late):
                with self._lock:
                    alert.awaited_by.discard(position)
                self.save()
        if not any(position in alert.awaited_by for alert in lacking):
            self._failing.discard(position)
        elif position not in self._failing:
            self._failing.add(position)
            logger.error(
                "URL number %d of PAPERGATE_ALERT_URLS did not take an alert. It waits.", position + 1
            )
        return position not in self._failing

    def save(self) -> None:
        """On a full disk, all of it is kept in memory for a later call."""
        with self._lock, suppress(OSError):
            positions = range(len(self.channels))
            waiting = [alert for alert in self._stored.waiting if alert.awaited_by.intersection(positions)]
            self._stored.waiting = waiting[-MAX_WAITING:]
            if (data := msgspec.json.encode(self._stored)) != self._saved:
                write_whole(self._path, data)
                self._saved = data
