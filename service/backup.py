"""A copy of a home that can be made while it runs, and that is itself a home."""

import contextlib
import os
import shutil
from collections.abc import Callable, Generator
from pathlib import Path

from ..engine.errors import UserError
from ..storage import database
from ..storage.home import Home
from .locks import is_running
from .workspace import Workspace, open_database


def back_up(space: Workspace, target: Path, progress: Callable[[int, int], None]) -> list[str]:
    """Gives the recordings that were found damaged. They are set aside, and the copy has gaps there."""
    home, target = space.home, target.expanduser().resolve()
    if target.is_relative_to(home.root):
        raise UserError(f"{target} lies inside the home. Back up to a folder outside it.")
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise UserError(f"{target} is not empty. Give a new folder, so that no earlier backup is lost.")
    if not home.root.exists():
        raise UserError(f"{home.root} does not exist, so there is nothing to back up. Check --home.")
    # Under another name until it is whole, so that a broken-off copy is never taken for a backup.
    draft = Home(target.with_name(target.name + ".partial"))
    try:
        draft.root.mkdir(parents=True)
    except FileExistsError:
        raise UserError(f"{draft.root} is left from a backup that broke off. Remove it first.") from None
    with _emptied_on_failure(draft.root, keep=False):
        database.backup(space.db, draft.database)  # first, so that the log never runs ahead of the recordings
        damaged = space.recordings.copy_to(draft, progress)
        own = {home.journal, home.recordings, home.cache, home.run, home.postgres_mark}
        _copy_tree(home, draft, but=own)
        draft.root.replace(target)
    return damaged


def _backup_at(folder: Path) -> Home:
    source = Home(folder.expanduser().resolve())
    if source.root.suffix == ".partial":
        raise UserError(f"{source.root} is a backup that broke off. Restore another.")
    if not source.database.is_file():
        raise UserError(f"{source.root} is no backup: it has no {source.database.name}. Check the path.")
    return source


def restore(backup: Path, home: Home) -> None:
    """Into an empty home, whose database may be of either kind."""
    source = _backup_at(backup)
    if home.root.is_relative_to(source.root):
        raise UserError(f"{home.root} lies in the backup. Give --home a folder outside it.")
    if home.root.exists() and any(home.root.iterdir()):
        raise UserError(
            f"{home.root} is not empty. Restore into a new folder, so that nothing is lost, "
            "or add --database-only if this home has lost only its database."
        )
    with _emptied_on_failure(home.root, keep=home.root.exists()):
        _copy_tree(source, home, but={source.run})
        with open_database(home) as db:
            database.restore(source.database, db)


def restore_database(backup: Path, home: Home) -> None:
    """Into a home whose database is missing or empty. Its recordings, the newer ones too, stay."""
    source = _backup_at(backup)
    if is_running(home):
        raise UserError(f"papergate is running on {home.root}. Stop it first.")
    if not home.ledger_mark.exists():
        raise UserError(f"{home.root} has never had a ledger. Check --home, or leave out --database-only.")
    with open_database(home) as db:
        database.restore(source.database, db)


@contextlib.contextmanager
def _emptied_on_failure(folder: Path, *, keep: bool) -> Generator[None]:
    """So that the same command can be tried again, and a full disk gets its space back."""
    try:
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if keep:
            folder.mkdir(exist_ok=True)
        raise


def _copy_tree(source: Home, target: Home, *, but: set[Path]) -> None:
    """Durably, and without the database's files."""
    skipped = but | set(source.root.glob(f"{source.database.name}*"))
    try:
        shutil.copytree(
            source.root,
            target.root,
            symlinks=True,
            dirs_exist_ok=True,
            ignore=lambda folder, names: [name for name in names if Path(folder, name) in skipped],
            copy_function=_copy_if_still_there,
        )
    except shutil.Error as error:  # it lists every file that failed
        file, _, cause = error.args[0][0]
        raise UserError(f"{file} could not be copied: {cause}. Check free space and permissions.") from None
    os.sync()


def _copy_if_still_there(source: str, target: str) -> None:
    with contextlib.suppress(FileNotFoundError):  # old reports are thinned out meanwhile
        shutil.copy2(source, target)
