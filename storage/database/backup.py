"""Backups. Whichever the database, one is a single SQLite file, so it also moves a home between the two."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from ...engine.errors import UserError
from .connection import Database
from .tables import metadata

_BATCH_ROWS = 10_000


def backup(db: Database, path: Path) -> None:
    """Copy the database as it stands at one moment. Writers go on meanwhile."""
    if path.exists():
        raise UserError(f"{path}: exists already. Give the backup a new name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / "draft.db"
        if db.file:
            with db.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))
        else:
            with Database(db.home, draft) as copy:
                _copy(db, copy)
            with closing(sqlite3.connect(draft)) as connection:
                connection.execute("PRAGMA journal_mode = DELETE")  # readable on read-only media
        with draft.open("rb+") as file:
            os.fsync(file)
        draft.replace(path)


def restore(path: Path, db: Database) -> None:
    """Fill an empty database from a backup, wholly or not at all."""
    refusal = UserError(f"{path}: not a papergate database. Name the file that a backup made.")
    if not path.is_file():
        raise refusal
    db.home.root.mkdir(parents=True, exist_ok=True)
    # Opening migrates, and the backup itself must stay as it is.
    with tempfile.TemporaryDirectory(dir=db.home.root) as folder:
        draft = Path(shutil.copyfile(path, Path(folder) / path.name))
        try:
            with closing(sqlite3.connect(draft)) as connection:
                connection.execute("SELECT version_num FROM alembic_version, registrations")
                [soundness] = connection.execute("PRAGMA quick_check(1)").fetchone()
        except sqlite3.DatabaseError:
            raise refusal from None
        if soundness != "ok":
            raise UserError(f"{path}: the file is damaged. Restore another backup.")
        with Database(db.home, draft) as source:
            _copy(source, db)


def _copy(source: Database, target: Database) -> None:
    with source.read() as reading, target.write() as writing:
        if any(writing.execute(table.select().limit(1)).first() for table in metadata.sorted_tables):
            raise UserError(f"{target.label}: holds data already. Restore into a new home or database.")
        for table in metadata.sorted_tables:
            rows = reading.execute(sa.select(table).execution_options(yield_per=_BATCH_ROWS))
            for batch in rows.mappings().partitions():
                writing.execute(table.insert(), [dict(row) for row in batch])
