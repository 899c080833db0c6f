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

MAX_SUMMARY_ROWS = 20

_SUMMARY = re.compile(
    r"((grand |overall )?totals?|sum|summe|gesamt|mean|average|avg|median|mittelwert|moyenne|promedio|variance|"
    r"st(d|andard)?[. ]*(dev(iation)?|err(or)?)|(?P<short>n|s\.?d|sem?|std|var|cv|count|range|min(imum)?|max(imum)?))"
    r"\.?( ?\(.*\))?:?",
    re.IGNORECASE,
)
"""The name of a summary row. A `short` one could be a value, so it counts only beside another."""
_PROSE = re.compile(r"([^\W\d][\u0300-\u036f]?){4}|^#|^//")
"""A word of four letters or a comment sign, which a code such as P17 lacks."""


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
    if len(columns) > 1 and (is_lone := n_filled == 1).any():
        remarks = {row: text for column in texts for row, text in _remarks(column, is_lone)}
        is_data[list(remarks)] = False
        if remarks:
            notes.append(
                f"Skipped {counted(len(remarks), 'row')} with nothing but a note: {listed(remarks.values(), 3)}."
            )
    if texts and (repeats := _header_rows(columns, names)).any():
        notes.append(f"Skipped {counted(int(repeats.sum()), 'repeat')} of the header.")
        is_data &= ~repeats
    rows = np.flatnonzero(is_data)
    if words := _summaries(texts, rows[:1:-1][:MAX_SUMMARY_ROWS].tolist()):
        notes.append(f"Skipped the last {counted(len(words), 'row')}, {listed(words[::-1])}, as a summary.")
    return rows[: len(rows) - len(words)]


def _remarks(column: Any, is_lone: np.ndarray) -> list[tuple[int, str]]:
    """The rows, with their text, whose only cell is in this column and is prose that no fuller row has there."""
    rows = np.flatnonzero(is_lone & column.is_valid().to_numpy())
    if not len(rows):
        return []
    is_known = _where(pc.is_in(column.take(rows), column.filter(~is_lone).unique()))
    new = rows[~is_known]
    return [(row, text) for row, text in zip(new.tolist(), column.take(new).to_pylist()) if _PROSE.search(text)]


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


def _summaries(texts: list[Any], last_rows: list[int]) -> list[str]:
    """The words that mark the last rows as summaries, from the bottom up. Each stands once in its column."""
    found = []
    for row in last_rows:
        matches = ((column, _SUMMARY.fullmatch(column[row].as_py() or "")) for column in texts)
        marks = (match for column, match in matches if match and pc.sum(pc.equal(column, match[0])).as_py() == 1)
        if (mark := next(marks, None)) is None:
            break
        found.append(mark)
    return [] if len(found) == 1 and found[0]["short"] else [mark[0] for mark in found]
