"""Matching a file's column names to ours."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ...engine.errors import UserError

Names = Mapping[str, str]  # our name -> the spellings that mean it, best first, separated by spaces


def key(name: object) -> str:
    """A name without its case, spaces, punctuation or a unit in brackets."""
    text = unicodedata.normalize("NFKC", str(name)).casefold().replace("p&l", "pnl").replace("p/l", "pnl")
    return re.sub(r"\((?:\$|usdc?|utc|s|ms)\)|[\W_]", "", text)


def parse_renames(pairs: Iterable[str]) -> dict[str, str]:
    """From the values of --map: each is `ours=theirs`, or several of those with commas between."""
    renames: dict[str, str] = {}
    for pair in (pair for value in pairs for pair in re.split(r",(?=\s*\w+=)", value)):
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if not ours or not theirs:
            raise UserError(f"--map {pair}: a name is missing. Write it as ours=theirs, such as pnl=profit.")
        renames[ours.lower()] = theirs
    return renames


def known_keys(names: Names, renames: Mapping[str, str]) -> frozenset[str]:
    """Every spelling that marks a header."""
    for ours, theirs in renames.items():
        if ours not in names:
            raise UserError(
                f"--map {ours}={theirs}: papergate has no column {ours!r}. Left of the = goes one of: "
                f"{', '.join(names)}."
            )
    spellings = [spelling for ours, others in names.items() for spelling in (ours, *others.split())]
    return frozenset(map(key, [*spellings, *renames.values()]))


def match_columns(
    path: Path,
    columns: Iterable[str],
    names: Names,
    renames: Mapping[str, str],
    fits: Callable[[str, str], bool] = lambda ours, theirs: True,
) -> dict[str, str]:
    """Our name -> theirs. A column serves once; `fits` may turn one down for what it holds."""
    columns = list(columns)
    by_key: dict[str, list[str]] = {}
    for column in columns:
        by_key.setdefault(key(column), []).append(column)
    found: dict[str, str] = {}
    for ours, theirs in renames.items():
        if key(theirs) not in by_key:
            raise UserError(
                f"{path}: --map names a column {theirs!r}, which this file lacks. "
                f"Choose from: {listed(columns)}."
            )
        found[ours] = theirs if theirs in columns else by_key[key(theirs)][0]
    for ours, others in names.items():
        for spelling in () if ours in found else (ours, *others.split()):
            free = [c for c in by_key.get(key(spelling), []) if c not in found.values() and fits(ours, c)]
            if len(free) > 1:
                raise UserError(f"{path}: {listed(free)} could each be {ours}. Remove or rename one of them.")
            if free:
                found[ours] = free[0]
                break
    return found


def listed(columns: Iterable[str]) -> str:
    names = [repr(name[:40]) for name in columns]
    return ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
