"""Noticing that a table's rows have moved since its sheet was written.

A spreadsheet may have changed any cell, so one that differs proves nothing. A sheet is refused only if many of its
lines fit other rows of the table much better than their own.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.validation.cells import are_dates, to_number
from ..data.validation.matching import match_names
from ..data.validation.names import shown
from ..errors import InputError

if TYPE_CHECKING:
    from ..io import Table
    from ..io.checked_labels import Sheet

FEW_LINES = 5
FEW_SHARE = 0.05
"""So many lines, or this share of them, may fit other rows because they were edited."""
PRECISION = 1e-14
"""A spreadsheet keeps 15 digits."""


class Column(NamedTuple):
    """A column that the sheet and the table share. A line's cell fits the rows `order[start:stop]`."""

    name: str
    cells: list[Any]
    values: pd.Series
    order: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    def fitting(self, line: int) -> np.ndarray:
        return self.order[self.start[line] : self.stop[line]]

    def weight(self, line: int) -> float:
        """How much it says that a row fits: the fewer do, the more."""
        count = self.stop[line] - self.start[line]
        return float(np.log(len(self.order) / count)) if count else 0.0


def refuse_moved_rows(sheet: Sheet, rows: Mapping[int, int], table: Table, place: Callable[[int], str]) -> None:
    """`rows` has the table's row for each line that is answered."""
    columns = _shared_columns(sheet, table)
    lines = list(rows)
    weights = np.array([[column.weight(line) for line in lines] for column in columns]).reshape(-1, len(lines))
    fits = np.array([_fit_own_rows(column, rows) for column in columns], bool).reshape(weights.shape)
    needed = 2 * (weights * fits).sum(axis=0)
    allowed = max(min(FEW_LINES, len(lines) / 2), FEW_SHARE * len(lines), 1)
    moved = []
    for at in np.flatnonzero(weights.sum(axis=0) > needed).tolist():
        if _best_fit(columns, lines[at]) > needed[at]:
            moved.append(at)
        if len(moved) > allowed:
            line = lines[moved[0]]
            column = columns[(weights * ~fits)[:, moved[0]].argmax()]
            raise InputError(
                f"{place(line)}: its {shown(column.name)} is {shown(column.cells[line])}, and {table.source} has "
                f"{shown(column.values.astype(object).iloc[rows[line]])}. This and further lines fit other rows "
                "better; pass the table as it was when the sheet was written"
            )


def _fit_own_rows(column: Column, rows: Mapping[int, int]) -> np.ndarray:
    lines = list(rows)
    rank = column.order.argsort()[list(rows.values())]
    return (column.start[lines] <= rank) & (rank < column.stop[lines])


def _best_fit(columns: list[Column], line: int) -> float:
    """The most weight that any one row of the table gets."""
    total = np.zeros(len(columns[0].order))
    for column in columns:
        total[column.fitting(line)] += column.weight(line)
    return float(total.max())


def _shared_columns(sheet: Sheet, table: Table) -> list[Column]:
    """All but those of dates, in which a spreadsheet may swap the day and the month."""
    frames = [frame for frame in (table.aside, table.X) if isinstance(frame, pd.DataFrame)]
    frame_of = {name: frame for frame in frames for name in frame.columns}
    known = list(frame_of)
    columns = []
    for cells, at in zip(sheet.others.values(), match_names(list(sheet.others), known)):
        if at >= 0:
            values = frame_of[known[at]][known[at]]
            if values.dtype.kind == "f" or not are_dates(values.dropna().unique().tolist()):
                columns.append(_column(known[at], cells(), values))
    return columns


def _column(name: str, cells: list[Any], values: pd.Series) -> Column:
    """A cell fits the numbers that round to it, or the texts that start with it."""
    keys = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    if np.isnan(keys).sum() == values.isna().sum():
        low, high = np.array([_before_rounding(cell) for cell in cells]).T
    else:
        keys = np.array([_letters(value) for value in values], object)
        low = np.array([_letters(cell) for cell in cells], object)
        high = low + "\U0010ffff"
    order = keys.argsort()
    start = keys[order].searchsorted(low)
    stop = keys[order].searchsorted(high, "right")
    return Column(name, cells, values, order, start, stop)


def _before_rounding(cell: Any) -> tuple[float, float]:
    """The least and the greatest number that a cell may stand for: any, if it shows none."""
    number = to_number(str(cell).strip("' ").replace(",", "."))
    if number is None or not np.isfinite(number):
        return -np.inf, np.nan  # NaN sorts last
    last_digit = 10.0 ** int(Decimal(repr(number)).normalize().as_tuple().exponent)
    margin = last_digit / 2 + PRECISION * abs(number)
    return number - margin, number + margin


def _letters(cell: Any) -> str:
    """A text without its letter case, spaces, punctuation and leading zeros."""
    return "" if pd.isna(cell) else re.sub(r"\W", "", str(cell).casefold()).lstrip("0")
