"""A home with its config, database and recordings: what nearly every command starts from."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import platformdirs

from ..engine.errors import UserError
from ..engine.series import Series
from ..storage.database import Database, Ledger
from ..storage.home import Home
from .clock import Clock
from .config import Config, Secrets, read_config

if TYPE_CHECKING:
    from ..storage.recordings import Recordings
    from .reports.model import Report


def find_home(folder: Path | str | None) -> Home:
    root = Path(folder or platformdirs.user_data_path("papergate")).expanduser().resolve()
    if root.exists() and not root.is_dir():
        raise UserError(f"{root} is a file. Give --home a folder.")
    return Home(root)


def open_database(home: Home) -> Database:
    """A demo keeps to its own file, whatever the environment names."""
    url = None if home.demo_mark.exists() else Secrets().database_url
    home.root.mkdir(parents=True, exist_ok=True)
    return Database(home, url.get_secret_value() if url else None)


@dataclass(frozen=True)
class Workspace:
    """Nothing is created on disk until the database or the recordings are asked for."""

    home: Home
    config: Config

    @classmethod
    def open(cls, folder: Path | str | None) -> Self:
        home = find_home(folder)
        return cls(home, read_config(home))

    @property
    def series(self) -> Series:
        return self.config.series

    @property
    def is_demo(self) -> bool:
        return self.home.demo_mark.exists()

    @cached_property
    def db(self) -> Database:
        mark = self.home.ledger_mark
        had_ledger, db = mark.exists(), open_database(self.home)
        ledger, series = Ledger(db), f"{self.series.asset} {self.series.duration}"
        if not (held := ledger.fact("series")) and had_ledger:
            db.close()
            raise UserError(
                f"{db.label}: this home's ledger is gone, and a new one would forget its trials. Run "
                f"`papergate restore BACKUP --database-only`, or delete {mark} to start the count again."
            )
        held = held or ledger.fix_fact("series", series)
        if not had_ledger:
            with suppress(OSError):  # a backup may lie on read-only media
                mark.write_text("This home has a ledger, and refuses to work without it.\n")
        if held != series:
            raise UserError(
                f"{self.home.config} asks for {series}, but this home holds {held}. "
                "Give each series a home of its own."
            )
        return db

    def check_series(self) -> None:
        """Refuse a config that names another series than the home holds, and create nothing."""
        if self.home.database.exists() or self.home.recordings.exists():
            _ = self.db

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.db)

    @cached_property
    def recordings(self) -> "Recordings":
        from ..storage.recordings import Recordings

        return Recordings(self.home, self.series)

    def clock(self) -> Clock:
        """The real one, or that of the sandbox which the config names."""
        from .sandbox.remote import sandbox_clock

        return sandbox_clock(self.config.market.sandbox) if self.config.market.sandbox else Clock()

    def now_ms(self) -> int:
        """A sandbox has a time of its own, which stands still while nothing is recorded."""
        if self.ledger.fact("venue") == "sandbox" and (end := self.recordings.end_seq()):
            return int(self.recordings.tail(end - 1).read().rows["recv_ms"][-1])
        return time.time_ns() // 1_000_000

    def report(self, study: str) -> "Report":
        """A fresh report on a study's forward log, which is also archived."""
        from .reports.forward import forward_report

        return forward_report(self.home, self.db, study, series=self.series, now_ms=self.now_ms())
