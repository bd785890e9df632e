"""A home's recordings as the sandbox's source. They play at the times at which they were made."""

from ...engine.errors import UserError
from ...engine.events import Events, Feed, Kind
from ...engine.series import Series
from ...storage.recordings import Recordings
from .source import Summary


class RecordedMarket:
    def __init__(self, recordings: Recordings, series: Series) -> None:
        self._recordings, self.series = recordings, series
        self._windows = {info.start_s: info for info in recordings.catalog() if info.has_book}
        if not self._windows:
            raise UserError("This home has no recorded book to serve. Record or import some windows first.")
        self.first_s = min(self._windows)
        self.synthetic = any(info.rules.synthetic for info in self._windows.values())

    def summary(self, start_s: int) -> Summary | None:
        if not (info := self._windows.get(start_s)):
            return None
        rows = self.window(start_s).rows
        # A price to beat taken from an exchange is a stand-in, and the venue would never state it.
        strikes = rows["price"][(rows["kind"] == Kind.STRIKE) & (rows["side"] <= Feed.CHAINLINK_TWAP)]
        strike = int(strikes[-1]) if len(strikes) else None
        if not info.payout:
            return Summary(info.rules, None, 0, strike)
        return Summary(info.rules, (info.payout.up, info.payout.down), info.payout.recv_ms, strike)

    def window(self, start_s: int) -> Events:
        return self._recordings.window(start_s)
