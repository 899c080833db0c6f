"""The sheet of rows to check, as a person has filled it in and a spreadsheet has saved it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from ..data.validation.matching import match_names
from ..errors import InputError
from .raw_table import ReadOptions
from .read import FilePath, about_file, read_file

COLUMNS = ("row", "label", "checked_label")


class Sheet(NamedTuple):
    """The columns of a file, with nothing interpreted."""

    rows: list[Any]
    labels: list[Any]
    """Empty if the file has no such column."""
    answers: list[Any]
    place: Callable[[int], str]
    """Where an entry is in the file, as in "line 12"."""
    others: dict[str, Callable[[], list[Any]]]
    """What reads each further column, by its name."""


def read_sheet(path: FilePath) -> Sheet:
    """A file in any format that `read_table` takes."""
    with about_file(path):
        # Cells are taken as they are written, so their decimal mark must not be asked for.
        found = read_file(path, ReadOptions(decimal=".", like=COLUMNS))
        row, label, answer = match_names(COLUMNS, found.columns.names)
        if row < 0 or answer < 0:
            raise InputError("it needs the columns 'row' and 'checked_label', with their names above them")

        def column(at: int) -> list[Any]:
            cells = found.cells(at)
            return pd.Series(found.columns.values[:, at] if cells is None else cells).tolist()

        names = enumerate(found.columns.names)
        others: dict[str, Any] = {name: partial(column, at) for at, name in names if at not in (row, label, answer)}
        return Sheet(column(row), column(label) if label >= 0 else [], column(answer), found.place, others)
