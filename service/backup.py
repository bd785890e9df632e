"""A copy of a home that can be made while it runs, and that is itself a home."""

import contextlib
import shutil
from collections.abc import Callable
from pathlib import Path

from ..engine.errors import UserError
from ..storage import database
from ..storage.home import Home
from .workspace import Workspace, open_database


def back_up(space: Workspace, target: Path, progress: Callable[[int, int], None]) -> None:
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
    database.backup(space.db, draft.database)  # first, so that the log never runs ahead of the recordings
    space.recordings.copy_to(draft, progress)
    own = {home.journal, home.recordings, home.cache, home.run, *home.root.glob(f"{home.database.name}*")}
    shutil.copytree(
        home.root,
        draft.root,
        symlinks=True,
        dirs_exist_ok=True,
        ignore=lambda folder, names: [name for name in names if Path(folder, name) in own],
        copy_function=_copy_if_still_there,
    )
    draft.root.replace(target)


def _copy_if_still_there(source: str, target: str) -> None:
    with contextlib.suppress(FileNotFoundError):  # old reports are thinned out meanwhile
        shutil.copy2(source, target)


def restore(backup: Path, home: Home) -> None:
    """Into an empty home, whose database may be of either kind."""
    source = Home(backup.expanduser().resolve())
    if not source.database.is_file():
        raise UserError(f"{source.root} is no backup: it has no {source.database.name}. Check the path.")
    if home.root.exists() and any(home.root.iterdir()):
        raise UserError(f"{home.root} is not empty. Restore into a new folder, so that nothing is lost.")
    without_database = shutil.ignore_patterns(f"{source.database.name}*")
    shutil.copytree(source.root, home.root, symlinks=True, dirs_exist_ok=True, ignore=without_database)
    with open_database(home) as db:
        database.restore(source.database, db)
