"""Results of the forward log, cached by day and rebuilt where the log has changed."""

from collections.abc import Iterator
from functools import partial
from typing import Final

import pyarrow as pa
import sqlalchemy as sa

from ...engine.log import StopRecord
from ...engine.series import Series
from ..database import Database, ForwardLog
from ..database import tables as t
from ..database.log_reading import Page, Part, page_query, read_windows, span_query
from ..database.log_writing import HOUR_S
from ..database.statements import digest
from ..home import Home
from .blocks import DAY_S, Block, cached
from .columns import Stretch, from_rows
from .reading import DayFile, Results
from .summary import summarise

_RECENT_S: Final = 2 * DAY_S  # while a day is this young, its hours are cached too, as it still changes


class ForwardResults(Results):
    """The forward log as it stands at `now_ms`, less the window that is still running."""

    def __init__(self, db: Database, home: Home, series: Series, now_ms: int) -> None:
        super().__init__(series)
        self._db, self._folder = db, home.cache / "results"
        with db.read() as connection:
            query = t.hours.select().order_by(t.hours.c.start_s)
            self._hours: dict[int, str] = {row.start_s: row.token for row in connection.execute(query)}
            ended = connection.scalar(sa.select(sa.func.max(t.windows.c.window))) or 0
        # A window is over once the engine or the clock says so. The clock speaks for a crashed engine.
        self._until_s = max(ended + series.duration_s, series.window_at(now_ms))
        self._recent_s = max(self._hours, default=0) - _RECENT_S

    def stops(self) -> list[StopRecord]:
        return ForwardLog(self._db).stops()

    def _page(self, part: Part, page: Page) -> pa.Table:
        with self._db.read() as connection:
            return from_rows(part, connection.execute(page_query(part, page)).all())

    def _spans(self) -> list[tuple[int, int]]:
        return [(start_s, start_s + HOUR_S) for start_s in self._hours]

    def _day_files(self) -> Iterator[DayFile]:
        days: dict[int, dict[int, str]] = {}
        for start_s, token in self._hours.items():
            if start_s < self._until_s:
                over = f"{token}:{self.series.duration_s}:{min(self._until_s - start_s, HOUR_S)}"
                days.setdefault(start_s - start_s % DAY_S, {})[start_s] = over
        for start_s, hours in days.items():
            path = self._folder / f"day-{start_s}.arrow"
            yield DayFile(start_s, digest(hours), path, partial(self._day, start_s, hours))

    def _day(self, start_s: int, hours: dict[int, str]) -> Block:
        for path in self._folder.glob("hour-*.arrow"):
            if int(path.stem.removeprefix("hour-")) < self._recent_s:
                path.unlink(missing_ok=True)
        blocks = [
            cached(self._folder / f"hour-{hour_s}.arrow", token, partial(self._hour, hour_s))
            if hour_s >= self._recent_s
            else self._hour(hour_s)
            for hour_s, token in hours.items()
        ]
        return Block.day_of(start_s, self.series.duration_s, blocks)

    def _hour(self, start_s: int) -> Block:
        until_s = min(start_s + HOUR_S, self._until_s)
        with self._db.read() as connection:

            def table(part: Part) -> pa.Table:
                return from_rows(part, connection.execute(span_query(part, start_s, until_s)).all())

            windows = read_windows(connection, start_s, until_s)
            log = Stretch(table("orders"), table("fills"), table("positions"), windows)
        return summarise(log, start_s, HOUR_S // self.series.duration_s, self.series.duration_s)
