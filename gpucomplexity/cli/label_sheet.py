"""The flags `--to-check` and `--checked`: a sheet of rows goes out, and comes back with the right labels."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.validation.labels import classes_named
from ..data.validation.matching import normalised
from ..data.validation.names import counted, shown, unique_names
from ..errors import InputError
from ..io.checked_labels import COLUMNS, read_sheet
from ..results.storage import write_whole
from .console import say
from .formats import FORMULA, as_csv
from .moved_rows import refuse_moved_rows

if TYPE_CHECKING:
    from ..diagnosis import Diagnosis
    from ..io import Table

MAX_FEATURES = 30
"""A sheet shows so many features, the most important ones."""
FEW_FEATURES = 5
"""So many of a wider table, such as an embedding, whose numbers say little to a person."""
THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([.,'\s][0-9]{3})+")
"""A row's number as a spreadsheet may format it."""


def refuse_filled_sheet(path: str) -> None:
    """Refuse to write a sheet over anything but an empty file or a sheet without answers."""
    file = Path(path).expanduser()
    if file.suffix.lower() not in ("", ".csv"):
        raise InputError(f"--to-check writes CSV; end {path} in .csv")
    if not file.is_file() or not file.stat().st_size:
        return
    try:
        is_blank = all(pd.isna(cell) or cell == "" for cell in read_sheet(path).answers)
    except InputError:
        raise InputError(f"--to-check {path} would overwrite a file that is no blank sheet; name another") from None
    if not is_blank:
        raise InputError(f"--to-check {path} is filled in; pass it as --checked, and name another file for more rows")


def write_sheet(path: str, d: Diagnosis, table: Table, count: int) -> None:
    """Write the next rows to check: the identifiers and texts, the label, a blank, and the leading features.

    The prediction is left out, so that it does not sway the person.
    """
    rows = d.to_check(count)
    if rows.empty:
        say(f"No row is left to check, so {path} is not written.")
        return
    aside = table.aside.loc[rows.index]
    features = pd.DataFrame(index=rows.index)
    if not table.is_sparse:
        importance = d.features["importance"].reindex(table.X.columns)
        leading = importance.nlargest(MAX_FEATURES if len(importance) <= 4 * MAX_FEATURES else FEW_FEATURES)
        features = table.X.loc[rows.index, table.X.columns.isin(leading.index)].convert_dtypes()
    own = pd.DataFrame({"row": rows.index, "label": rows["label"], "checked_label": ""}, rows.index)
    sheet = pd.concat([own, aside, features], axis=1)
    names = [f"{name} in the file" if normalised(name) in COLUMNS else name for name in sheet.columns[len(COLUMNS) :]]
    sheet.columns = list(unique_names([*COLUMNS, *names]))
    sheet = sheet.iloc[:, [0, *range(3, 3 + aside.shape[1]), 1, 2, *range(3 + aside.shape[1], sheet.shape[1])]]
    refuse_filled_sheet(path)  # someone may have filled it in while the diagnosis ran
    write_whole(path, as_csv(sheet.rename_axis(None)).encode("utf-8-sig"))  # Excel needs the mark to read UTF-8
    say(
        f"Wrote {counted(len(rows), 'row')} to {path}. From the top, put each row's right label under checked_label, "
        f"also where it is the given one. Then add --checked {path} to this command."
    )


def read_answers(paths: Sequence[str], table: Table) -> pd.Series | None:
    """The checked labels of some sheets, by row."""
    if not paths:
        return None
    given, classes = table.y.factorize()
    answers: dict[int, int] = {}
    for path in paths:
        sheet = read_sheet(path)

        def place(at: int, path: str = path, sheet: Any = sheet) -> str:
            return f"{path}, {sheet.place(at)} (row {sheet.rows[at]})"

        found = _classes(sheet.answers, classes.tolist(), place)
        labels = _classes(sheet.labels, classes.tolist(), place)
        answered = (found >= 0).nonzero()[0].tolist()
        if not answered:
            raise InputError(f"{path} has no label under checked_label; fill it in, and save it")
        rows = {at: _row_number(sheet.rows[at], len(given), f"{path}, {sheet.place(at)}") for at in answered}
        refuse_moved_rows(sheet, rows, table, place)
        for at, row in rows.items():
            if len(labels) and labels[at] >= 0 and labels[at] != given[row]:
                raise InputError(
                    f"{place(at)}: its label is {shown(sheet.labels[at])}, and {table.source} has "
                    f"{shown(table.y.iloc[row])}; write under checked_label only, and pass the table as it was"
                )
            if answers.setdefault(row, found[at]) != found[at]:
                raise InputError(f"{place(at)}: that row was checked as {shown(classes[answers[row]])} too; keep one")
    return pd.Series([classes[code] for code in answers.values()], table.y.index[list(answers)], dtype=object)


def _classes(cells: list[Any], classes: list[Any], place: Any) -> Any:
    """Class numbers. A cell may still have the apostrophe that kept a label such as +1 from being a formula."""
    plain = {FORMULA.sub("'", label): label for label in classes if isinstance(label, str)}
    return classes_named([plain.get(cell, cell) for cell in cells], classes, place)


def _row_number(cell: Any, n_rows: int, place: str) -> int:
    has_separators = isinstance(cell, str) and THOUSANDS.fullmatch(cell)
    number = normalised(re.sub(r"\D", "", cell) if has_separators else cell)
    if isinstance(number, bool) or not isinstance(number, int | float) or not 0 <= number < n_rows or number % 1:
        raise InputError(f"{place}: row is {shown(cell)}, and must be a whole number from 0 to {n_rows - 1}")
    return int(number)
