import random
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from papergate.engine.errors import UserError
from papergate.storage.database import Database, DatabaseUnavailable, ForwardLog, Ledger, backup, restore
from papergate.storage.database import tables as t
from papergate.storage.database.connection import MIGRATIONS, SCHEMA_VERSION
from papergate.storage.home import Home
from support.databases import empty_postgres
from support.logs import START_S, make_log, start_run, variant_ids, window_starts
from support.needs import ROOT


def test_migrations_build_exactly_the_declared_tables(db):
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == SCHEMA_VERSION
    with db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), t.metadata) == []
        for table in t.metadata.sorted_tables:
            key = sa.inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == [column.name for column in table.primary_key]


def test_a_newer_schema_is_refused(db, home, database_url):
    with db.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '0999'")
    with pytest.raises(UserError, match=r"newer papergate.*Upgrade"):
        Database(home, database_url)


def test_opening_a_current_database_imports_nothing_heavy(home):
    Database(home).close()
    script = (
        "import sys, pathlib; from papergate.storage import database as d, home\n"
        "d.ForwardLog(d.Database(home.Home(pathlib.Path(sys.argv[1])))).counts()\n"
        "print(sorted({'alembic', 'numpy', 'pandas', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, home.root], text=True).strip() == "[]"


def test_a_file_that_is_no_database_is_named_and_left_alone(home):
    home.root.mkdir()
    home.database.write_text("notes " * 1000)
    with pytest.raises(UserError, match=r"papergate\.db: file is not a database.*restore") as refusal:
        Database(home)
    assert not isinstance(refusal.value, DatabaseUnavailable)
    assert home.database.read_text() == "notes " * 1000


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgres://me@127.0.0.1:{port}/db?password=hunter2",
        "postgresql://me:a@hunter2@127.0.0.1:{port}/db",
        "postgresql://me:hunter2@127.0.0.1:{port}/db?nonsense=1",
        "postgresql://me:hunter2/db",
        "mysql://me:hunter2@127.0.0.1:{port}/db",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_a_bad_url_is_refused_without_its_password(home, url):
    pytest.importorskip("psycopg")
    with socket.socket() as deaf, pytest.raises(UserError) as refusal:
        deaf.bind(("127.0.0.1", 0))
        Database(home, url.format(port=deaf.getsockname()[1]))
    assert "hunter2" not in str(refusal.value)
    assert refusal.value.__suppress_context__ or refusal.value.__context__ is None


def test_a_full_disk_loses_nothing_and_the_commit_can_be_repeated(home):
    log = make_log(variant_ids(100), 20)
    with Database(home) as db:
        forward, run = ForwardLog(db), start_run(db)
        with db.connect() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 1")  # no further than its present size
        with pytest.raises(DatabaseUnavailable, match="disk is full"):
            forward.commit(run, 7, log)
        assert (forward.last_run().cursor, forward.counts().orders) == (0, 0)
        with db.connect() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 1000000")
        forward.commit(run, 7, log)
        assert forward.counts().orders == len(log.orders)


def test_a_connection_lost_in_a_transaction_can_be_retried(home):
    with empty_postgres() as url, Database(home, url) as db:
        with pytest.raises(DatabaseUnavailable), db.write() as connection:
            connection.execute(t.facts.insert(), {"key": "series", "value": "lost"})
            connection.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")
        assert Ledger(db).fix_fact("series", "kept") == "kept"


def test_writers_that_start_together_take_turns(home, database_url):
    def declare(writer):
        with Database(home, database_url) as db:
            for time_ms in range(5):
                Ledger(db).declare(1, f"writer {writer}", time_ms)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(declare, range(4)))
    with Database(home, database_url) as db:
        assert Ledger(db).trials() == 20


WRITER = """
import pathlib, sys
from papergate.storage.database import Database, ForwardLog
from papergate.storage.home import Home
from support.logs import START_S, make_log, variant_ids
forward = ForwardLog(Database(Home(pathlib.Path(sys.argv[1])), sys.argv[2]))
for at in range(forward.last_run().cursor, 10**6):
    forward.commit(1, at + 1, make_log(variant_ids(50), [START_S + 300 * at], trade_rate=1))
    print(at + 1, flush=True)
"""


@pytest.mark.slow
def test_a_killed_writer_leaves_whole_commits(db, home, database_url):
    start_run(db)
    rng, forward = random.Random(0), ForwardLog(db)
    for _ in range(5):
        command = [sys.executable, "-c", WRITER, home.root, database_url or ""]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT / "tests") as writer:
            promised = int(writer.stdout.readline())
            with pytest.raises(subprocess.TimeoutExpired):
                writer.wait(rng.uniform(0, 0.1))
            writer.send_signal(signal.SIGKILL)
            promised = max([promised, *map(int, writer.stdout.read().split())])
        with db.write():  # a server may still be finishing the last commit
            pass
        cursor = forward.last_run().cursor
        assert cursor >= promised
        assert forward.counts().fills == len(forward.fills()) == 50 * cursor
        profit = sum(account.settled_pnl for account in forward.accounts().values())
        assert profit == sum(position.pnl for position in forward.positions())


def contents(db):
    with db.read() as connection:
        return {
            table.name: connection.execute(table.select().order_by(*table.primary_key)).all()
            for table in t.metadata.sorted_tables
        }


@pytest.fixture
def saved(db, tmp_path):
    terms = {"sources": {"a.py": "é"}, "strategy": "a.py:A", "grid": {}, "settings": {}, "criteria": {}}
    Ledger(db).register("late", **terms, variants=[("a", {"x": 1})], now_ms=1, forward=True)
    ForwardLog(db).commit(start_run(db), 9, make_log(variant_ids(5), 10), states={"a": b"\0\xff"})
    backup(db, tmp_path / "backups" / "one.db")
    return tmp_path / "backups" / "one.db"


@pytest.mark.parametrize("onto", ["sqlite", "postgresql"])
def test_a_backup_restores_onto_either_database(db, saved, tmp_path, onto):
    before = saved.read_bytes()
    with (
        empty_postgres() if onto == "postgresql" else nullcontext() as url,
        Database(Home(tmp_path / "new"), url) as new,
    ):
        restore(saved, new)
        assert contents(new) == contents(db)
        assert start_run(new, now_ms=5) == 2
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.read_bytes() == before


def test_a_backup_beside_a_writer_holds_only_what_was_committed(db, tmp_path):
    ForwardLog(db).commit(start_run(db), 9, make_log(["a"], window_starts(4, START_S)))
    expected = contents(db)
    with db.write() as connection:
        connection.execute(t.facts.insert(), {"key": "half", "value": "done"})
        backup(db, tmp_path / "copy.db")
    with Database(Home(tmp_path), tmp_path / "copy.db") as copy:
        assert contents(copy) == expected


def test_nothing_is_overwritten_by_a_backup_or_a_restore(db, saved, tmp_path):
    before = contents(db)
    with pytest.raises(UserError, match="exists already"):
        backup(db, saved)
    with pytest.raises(UserError, match="holds data already"):
        restore(saved, db)
    (tmp_path / "torn.db").write_bytes(saved.read_bytes()[:20_000])
    (tmp_path / "empty.db").touch()
    for name in ("torn.db", "empty.db", "missing.db"):
        with pytest.raises(UserError, match=rf"{name}: not a papergate database"):
            restore(tmp_path / name, db)
    assert contents(db) == before
