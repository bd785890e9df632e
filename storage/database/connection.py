"""Opening the database, and the two kinds of transaction."""

import sqlite3
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Final, Self

import sqlalchemy as sa
from sqlalchemy import event, exc

from ...engine.errors import UserError
from ..home import Home

SCHEMA_VERSION: Final = "0001"
MIGRATIONS: Final = Path(__file__).parent / "migrations"
LOCK_WAIT_S: Final = 60
_WRITE_LOCK: Final = 0x7061706572676174  # PostgreSQL names its advisory locks by number
_POSTGRES_DEFAULTS: Final = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}


class DatabaseUnavailable(UserError):
    """An outage, a full disk or a busy lock. The call may be repeated, even if it did take effect."""


class Database:
    """The home's database, brought up to the current schema on opening.

    `where` is a PostgreSQL URL, or an SQLite file other than the home's own.
    """

    def __init__(self, home: Home, where: str | Path | None = None) -> None:
        self.home = home
        self.file: Path | None = None
        if where and isinstance(where, str):
            url = _postgres_url(where)
            self.label = url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)
            self._engine = _postgres_engine(url)
        elif not where and home.postgres_mark.exists():  # a new file would pass for a ledger with no trials
            raise UserError(f"{home.root} keeps its ledger in PostgreSQL. Set PAPERGATE_DATABASE_URL.")
        else:
            self.file = Path(where or home.database)
            self.label = str(self.file)
            self._engine = _sqlite_engine(self.file)
        try:
            self._migrate()
            if not self.file:
                self._mark_home()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def connect(self) -> Generator[sa.Connection]:
        """A connection whose failures are raised as our own errors, with no password in them."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = getattr(error, "orig", error)
            code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                cure = "Move it and its -wal file away, then run `papergate restore BACKUP --database-only`"
                raise UserError(f"{self.label}: {cause}. {cure}.") from None
            if getattr(cause, "sqlstate", None) == "42501":
                raise UserError(f"{self.label}: {self._told(cause)}. Make this user its owner.") from None
            if isinstance(error, exc.ProgrammingError) and error.statement is None:
                raise UserError(f"{self.label}: {self._told(cause)}. Correct the URL.") from None
            passing = isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError)
            if (passing and code != sqlite3.SQLITE_ERROR) or getattr(error, "connection_invalidated", False):
                raise self._unavailable(cause) from None
            raise

    @contextmanager
    def read(self) -> Generator[sa.Connection]:
        """A transaction that sees one state of the database, and holds up no writer."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
            )
            yield connection

    @contextmanager
    def write(self) -> Generator[sa.Connection]:
        """A transaction that is the only writer, among all processes, and is durable once left."""
        with self._file_lock() if self.file else nullcontext(), self.connect() as connection:
            if self.file:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_WAIT_S}s'")
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
            yield connection
            connection.commit()

    @contextmanager
    def _file_lock(self) -> Generator[None]:
        # SQLite checkpoints after it has given up its own write lock, and before 3.51.3 a second writer
        # at that moment can corrupt the file. This lock covers the checkpoint too.
        from filelock import FileLock

        lock = FileLock(f"{self.file}.lock")
        try:
            lock.acquire(timeout=LOCK_WAIT_S, poll_interval=0.005)
        except OSError as error:
            raise self._unavailable(error) from None
        try:
            yield
        finally:
            lock.release()

    def _told(self, cause: object) -> str:
        text = str(cause).strip().partition("\n")[0].rstrip(".")
        url = self._engine.url
        for secret in filter(None, (url.password, *url.normalized_query.get("password", ()))):
            text = text.replace(secret, "***")
        return text

    def _unavailable(self, cause: object) -> DatabaseUnavailable:
        cure = "Check free disk space and permissions" if self.file else "Check the server and its URL"
        return DatabaseUnavailable(f"{self.label}: {self._told(cause)}. {cure}, then try again.")

    def _mark_home(self) -> None:
        if self.home.database.exists():
            raise UserError(
                f"{self.home.root} keeps its ledger in {self.home.database.name}. Unset "
                "PAPERGATE_DATABASE_URL, or move it with `papergate backup` and `papergate restore`."
            )
        if not self.home.postgres_mark.exists():
            self.home.root.mkdir(parents=True, exist_ok=True)
            self.home.postgres_mark.write_text("This home's ledger and log are in PostgreSQL.\n")

    def _migrate(self) -> None:
        with self.read() as connection:
            stamped = sa.inspect(connection).has_table("alembic_version")
            version = stamped and connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if version == SCHEMA_VERSION:
            return
        if version and version > SCHEMA_VERSION:
            raise UserError(
                f"{self.label}: written by a newer papergate (schema {version}; this one reads up to "
                f"{SCHEMA_VERSION}). Upgrade papergate."
            )
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.write() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _postgres_url(text: str) -> sa.URL:
    refusal = UserError(
        "database URL: not understood. Write it as postgresql://user:password@host:5432/name, "
        "with any @ in the user or password as %40."
    )
    try:
        url = sa.make_url(text.strip())
    except (exc.ArgumentError, ValueError):
        raise refusal from None
    # After a second @, part of the password would be taken for the host, and shown as such.
    if url.get_backend_name() not in ("postgresql", "postgres") or text.count("@") > 1:
        raise refusal
    return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})


def _postgres_engine(url: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(url, pool_pre_ping=True)
    except ImportError:
        raise UserError('PostgreSQL needs a driver. In the clone: pip install ".[postgres]"') from None


def _sqlite_engine(path: Path) -> sa.Engine:
    path.parent.mkdir(parents=True, exist_ok=True)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": None, "timeout": LOCK_WAIT_S},  # transactions are begun by hand
    )

    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")

    event.listen(engine, "connect", configure)
    return engine
