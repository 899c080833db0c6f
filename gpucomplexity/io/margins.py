"""What people put around and inside a table that is not data: notes beside it, summaries, comments, headers again."""

from __future__ import annotations

import re
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.validation.cells import to_number
from ..data.validation.names import counted, listed
from ..data.validation.spelling import is_number

MAX_FOOTER_ROWS = 20

_SUMMARY = re.compile(
    r"((grand |overall )?totals?|sum|summe|gesamt|mean|average|avg|median|mittelwert|moyenne|promedio|variance|"
    r"st(d|andard)?[. ]*(dev(iation)?|err(or)?)|(?P<short>n|s\.?d|sem?|std|var|cv|count|range|min(imum)?|max(imum)?))"
    r"\.?( ?\(.*\))?:?",
    re.IGNORECASE,
)
"""The name of a summary row. A `short` one could be a value, so it counts only beside another."""


def side_columns(columns: list[Any], names: list[str]) -> set[int]:
    """The Arrow columns that hold notes: any two of nameless, mostly empty, and set apart by an empty column."""
    sizes = [len(column) - column.null_count for column in columns]
    sparse = [size <= len(columns[0]) / 2 for size in sizes]
    runs = groupby(range(len(columns)), key=lambda j: bool(sizes[j] or names[j]))
    blocks = [list(block) for is_used, block in runs if is_used]
    table = max(blocks, key=lambda block: sum(sizes[j] for j in block), default=[])
    found = {j for j, name in enumerate(names) if not name and sparse[j]}
    for block in blocks:
        if block is not table and (all(sparse[j] for j in block) or not any(names[j] for j in block)):
            found.update(block)
    return found if len(found) < len(columns) else set()


def data_rows(columns: list[Any], names: list[str], notes: list[str]) -> np.ndarray:
    """The positions of the rows that are data. What else there is gets added to `notes`."""
    n_filled = np.full(len(columns[0]), len(columns))
    for column in columns:
        if column.null_count:
            n_filled -= column.is_null().to_numpy()
    is_data = n_filled > 0
    texts = [column for column in columns if column.type == pa.string()]
    is_lone = (n_filled == 1) & (len(columns) > 1)
    if columns[0].type == pa.string() and is_lone.any():
        is_data &= ~(is_lone & _where(pc.match_substring_regex(columns[0], "^(#|//)")))
    if texts and (repeats := _header_rows(columns, names)).any():
        notes.append(f"Skipped {counted(int(repeats.sum()), 'repeat')} of the header.")
        is_data &= ~repeats
    rows = np.flatnonzero(is_data)
    if words := _footer(texts, rows[:1:-1][:MAX_FOOTER_ROWS].tolist(), is_lone):
        notes.append(f"Skipped {counted(len(words), 'row')} of summaries or notes at the end: {listed(words[::-1])}.")
    return rows[: len(rows) - len(words)]


def _where(condition: Any) -> np.ndarray:
    return condition.fill_null(False).to_numpy()


def _header_rows(columns: list[Any], names: list[str]) -> np.ndarray:
    """Which rows repeat the header, as they do where files were joined."""
    found = np.full(len(columns[0]), len(columns) > 1 and any(name and not is_number(name) for name in names))
    for column, name in zip(columns, names):
        if name and found.any():
            found &= _where(
                pc.equal(column, pa.scalar(name if column.type == pa.string() else to_number(name), column.type))
            )
    return found


def _footer(texts: list[Any], last_rows: list[int], is_lone: np.ndarray) -> list[str]:
    """The words that mark the last rows, from the bottom up, as summaries or as notes of one cell."""
    words = []
    for row in last_rows:
        cells = ((column, column[row].as_py()) for column in texts)
        marks = (
            cell
            for column, cell in cells
            if cell and not is_number(cell) and (is_lone[row] or _SUMMARY.fullmatch(cell))
            if pc.sum(pc.equal(column, cell)).as_py() == 1
        )
        if (word := next(marks, None)) is None:
            break
        words.append(word)
    summaries = [(k, match) for k, word in enumerate(words) if (match := _SUMMARY.fullmatch(word))]
    return words[: summaries[0][0]] if len(summaries) == 1 and summaries[0][1]["short"] else words
