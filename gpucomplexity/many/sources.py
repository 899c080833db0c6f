"""The data sets of a call, by name."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..data.validation.names import shown
from ..engine.checkpoint import CHECKPOINT_MARK
from ..errors import InputError
from ..io import Table
from ..io.folders import tables_in
from ..options import suggestion

FORMS = "a folder, a list of paths, or a dict of names and paths, tables or pairs (X, y)"


@dataclass(frozen=True, eq=False)
class Source:
    """One data set: a file that is yet to be read, or a table in memory."""

    name: Any
    path: str | None = None
    data: Any = None
    """A `Table`, or the pair (X, y)."""
    target: Any = None
    """The file's own column of classes, if the caller named one."""


def list_sources(sources: Any, targets: Any = None) -> list[Source]:
    """Check the arguments of `profile_many` that say what to measure."""
    if isinstance(sources, Mapping):
        found = [_named(name, given) for name, given in sources.items()]
    else:
        is_list = isinstance(sources, Iterable) and not _is_path(sources)
        paths = list(sources) if is_list else [sources]
        if others := [each for each in paths if not _is_path(each)]:
            raise InputError(f"sources has a {type(others[0]).__name__} where a path belongs; give {FORMS}")
        files = dict.fromkeys(file for path in paths for file in _files(os.fspath(path)))
        is_one_folder = len(paths) == 1 and os.fspath(paths[0]) not in files
        found = [Source(os.path.basename(file) if is_one_folder else file, file) for file in files]
    if not found:
        raise InputError(f"sources is empty; give {FORMS}")
    return found if targets is None else _with_targets(found, targets)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _named(name: Any, given: Any) -> Source:
    if _is_path(given):
        return Source(name, os.fspath(given))
    if isinstance(given, Table) or (isinstance(given, tuple | list) and len(given) == 2):
        return Source(name, data=given)
    raise InputError(f"sources[{shown(name)}] is a {type(given).__name__}; give a path, a Table or a pair (X, y)")


def _files(path: str) -> list[str]:
    """The path itself, or the tables of a folder."""
    folder = Path(os.path.expanduser(path))
    if not path or path == "-" or not os.path.isdir(folder):
        return [path]
    try:
        tables = [table for table in tables_in(folder) if not _is_checkpoint(table)]
    except OSError as error:
        raise InputError(f"{path}: cannot be opened: {error.strerror}") from None
    if not tables:
        raise InputError(f"{path}: it is a folder without data files; its subfolders are not searched")
    return [path if table == folder else os.path.join(path, table.name) for table in tables]


def _is_checkpoint(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(CHECKPOINT_MARK)) == CHECKPOINT_MARK
    return False


def _with_targets(sources: list[Source], targets: Any) -> list[Source]:
    """Give each file the target that is listed under its name, its file name, or that without its suffix."""
    if not isinstance(targets, Mapping):
        raise InputError(f"targets is {shown(targets)}; give a dict such as {{'wine.csv': 'quality'}}, or use target=")
    keys = {source: _spellings(source.name, source.path) for source in sources if source.path is not None}
    known = {key for own in keys.values() for key in own}
    given = {os.fspath(key) if _is_path(key) else key: column for key, column in targets.items()}
    if unknown := [key for key in given if key not in known]:
        hint = suggestion(str(unknown[0]), sorted(map(str, known)))
        raise InputError(f"targets names {shown(unknown[0])}, which is none of the files{hint}", argument="targets")
    return [
        replace(source, target=next((given[key] for key in keys.get(source, ()) if key in given), None))
        for source in sources
    ]


def _spellings(name: Any, path: str) -> list[Any]:
    return [name, path, Path(path).name, Path(path).stem]
