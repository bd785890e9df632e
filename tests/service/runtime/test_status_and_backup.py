import shutil

import pytest

from papergate.service.live.halts import write_halt
from papergate.storage.database import Database, Ledger
from papergate.storage.home import Home
from papergate.storage.recordings import JournalWriter, Recordings, add_imported, catalog, census, segments
from support.cli import papergate, write_files
from support.databases import database_url, empty_postgres, home  # noqa: F401
from support.streams import SERIES, START_S, history, plain, window_events

# ruff: noqa: F811


def status(home):
    return papergate("status", "--home", home.root, "--json").json


def test_status_counts_from_its_cache_and_sees_every_change(home, monkeypatch):
    def counts():
        return [status(home)[name] for name in ("windows", "imported", "unsettled")]

    monkeypatch.setattr(census, "_AT_REST_NS", 0)
    add_imported(home, SERIES, [window_events(START_S - 86_400 * 9, "imported")])
    unpaid = window_events(START_S, paid=False)
    with JournalWriter(home) as journal:
        journal.append(unpaid)
        assert counts() == [2, 1, 1]
        journal.append(history(2, START_S + 86_400 * 9))
    assert counts() == [4, 1, 1]
    with monkeypatch.context() as patch:
        patch.setattr(catalog, "index_of", None)
        assert Recordings(home, SERIES).census().unpaid.tolist() == [START_S]
    with JournalWriter(home) as journal:
        journal.append(window_events(START_S)[-1:])  # its payout, nine days late
    assert counts() == [4, 1, 0]
    for cached in (home.cache / "census").iterdir():
        cached.write_bytes(cached.read_bytes()[:-5])
    assert counts() == [4, 1, 0]


def test_status_names_a_halt(tmp_path):
    write_halt(Home(tmp_path), "lost too much")
    assert "halted: lost too much" in papergate("status", "--home", tmp_path).out


@pytest.fixture
def backup(tmp_path):
    source = Home(write_files(tmp_path / "source", {"strategies/mine.py": "# mine"}))
    with Database(source) as db, JournalWriter(source) as journal:
        Ledger(db).declare(7, "elsewhere", 0)
        journal.append(history(3))
        assert papergate("backup", tmp_path / "backup", "--home", source.root).code == 0
    return tmp_path / "backup"


def test_a_backup_restores_on_either_database_and_can_be_backed_up_again(
    backup, home, database_url, monkeypatch, tmp_path
):
    monkeypatch.setenv("PAPERGATE_DATABASE_URL", database_url or "")
    assert papergate("restore", backup, "--home", home.root).code == 0
    assert (status(home)["trials"], status(home)["windows"]) == (7, 3)
    assert (home.root / "strategies/mine.py").read_text() == "# mine"
    restored = Recordings(home, SERIES)
    assert plain(restored.tail(0).read()) == plain(history(3)[:2])
    assert "not empty" in papergate("restore", backup, "--home", home.root).err
    assert papergate("backup", tmp_path / "again", "--home", home.root).code == 0
    monkeypatch.delenv("PAPERGATE_DATABASE_URL")
    assert status(Home(tmp_path / "again"))["trials"] == 7


def test_a_copy_need_not_read_its_recordings_to_list_them(tmp_path, home, monkeypatch):
    with JournalWriter(home) as journal:
        journal.append(history(3))
    assert papergate("backup", tmp_path / "copy", "--home", home.root).code == 0
    monkeypatch.setattr(segments, "load", None)
    assert len(Recordings(Home(tmp_path / "copy"), SERIES).catalog()) == 3


def test_a_home_is_never_given_a_second_ledger_by_a_forgotten_or_stray_url(
    backup, home, monkeypatch, tmp_path
):
    with empty_postgres() as url:
        monkeypatch.setenv("PAPERGATE_DATABASE_URL", url)
        assert "keeps its ledger in papergate.db" in papergate("status", "--home", backup).err
        assert papergate("restore", backup, "--home", home.root).code == 0
    monkeypatch.delenv("PAPERGATE_DATABASE_URL")
    assert "Set PAPERGATE_DATABASE_URL" in papergate("backup", tmp_path / "copy", "--home", home.root).err
    assert list(tmp_path.glob("copy*")) == []


def test_a_restore_that_fails_can_be_tried_again(backup, home, tmp_path):
    damaged = write_files(shutil.copytree(backup, tmp_path / "damaged"), {"papergate.db": "no database"})
    assert "not a papergate database" in papergate("restore", damaged, "--home", home.root).err
    assert papergate("restore", backup, "--home", home.root).code == 0


def test_a_lost_ledger_is_not_replaced_by_an_empty_one_and_can_be_restored_in_place(backup, tmp_path):
    source = Home(tmp_path / "source")
    with JournalWriter(source) as journal:
        journal.append(history(2, START_S + 3600))
    in_place = "restore", backup, "--home", source.root, "--database-only"
    assert "holds data already" in papergate(*in_place).err
    for file in source.root.glob("papergate.db*"):
        file.unlink()
    for command in ("status", "trials", "verify", "status"):
        assert "ledger is gone" in papergate(command, "--home", source.root).err
    assert papergate(*in_place).code == 0
    assert (status(source)["trials"], status(source)["windows"]) == (7, 5)


def test_a_backup_finds_a_damaged_recording_and_an_older_copy_mends_it(backup, tmp_path):
    source = Home(tmp_path / "source")
    file = max(source.recordings.glob("*/*.parquet"))
    whole = Recordings(source, SERIES).slots()
    assert papergate("backup", tmp_path / "good", "--home", source.root).code == 0
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    ran = papergate("backup", tmp_path / "second", "--home", source.root)
    assert ran.code == 1 and file.name in ran.out
    assert status(source)["set_aside"] == [file.name]
    assert list((tmp_path / "second/recordings").rglob(file.name)) == []
    shutil.copy(tmp_path / "good" / file.relative_to(source.root), file)
    assert Recordings(source, SERIES).slots() == whole
