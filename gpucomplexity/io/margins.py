"""What people put around and inside a table that is not data: notes beside it, summaries, comments, headers again."""

from __future__ import annotations

import re
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..data.validation.cells import to_number
from ..data.validation.names import counted, listed
from ..data.validation.spelling import is_number

MAX_SUMMARY_ROWS = 20

_STATISTIC = re.compile(
    r"(?<!\w)((grand |overall |sub[- ]?)?totals?|sum|summe|gesamt|mean|average|avg|median|mittelwert|moyenne|promedio|"
    r"variance|st(d|andard)?[. ]*+(dev(iation)?|err(or)?)|"
    r"(?P<short>n|s\.?d|sem?|std|var|cv|count|range|min(imum)?|max(imum)?|mode|all|iqr|q[123]|(25|50|75)%))(?!\w)",
    re.IGNORECASE,
)
"""The name of a summary row. A `short` one could be a value, so it counts only beside another."""
_BESIDE = re.compile(r"^\W*((of|for) )?|\b\W+$")
"""What stands between a statistic and the name of its group."""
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
    remarks = dict(_commented_out(columns[0])) if texts and texts[0] is columns[0] else {}
    if len(columns) > 1 and (is_lone := n_filled == 1).any():
        remarks |= {row: text for column in texts for row, text in _remarks(column, is_lone)}
    if remarks:
        is_data[list(remarks)] = False
        notes.append(f"Skipped {counted(len(remarks), 'row')} with nothing but a note: {listed(remarks.values(), 3)}.")
    if texts and (repeats := _header_rows(columns, names)).any():
        notes.append(f"Skipped {counted(int(repeats.sum()), 'repeat')} of the header.")
        is_data &= ~repeats
    rows = np.flatnonzero(is_data)
    if summaries := _summaries(texts, rows):
        words = [summaries[row] for row in sorted(summaries)]
        notes.append(f"Skipped {counted(len(words), 'summary row')}: {listed(words)}.")
        is_data[list(summaries)] = False
    return np.flatnonzero(is_data)


def _commented_out(column: Any) -> list[tuple[int, str]]:
    """The rows, with their text, that start with # and then a space or one of the first column's words."""
    rows = np.flatnonzero(_where(pc.starts_with(column, "#")))
    if not 0 < len(rows) < len(column) / 2:
        return []
    known, cells = set(column.unique().to_pylist()), zip(rows.tolist(), column.take(rows).to_pylist())
    return [(row, text) for row, text in cells if text[1:2] == " " or (text[1:2].isalpha() and text[1:] in known)]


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


def _summaries(texts: list[Any], rows: np.ndarray) -> dict[int, str]:
    """The summary rows among `rows`, with their names: those at the end, and the like of them after earlier groups."""
    found: dict[int, str] = {}
    statistics = []
    for row in rows[:1:-1][:MAX_SUMMARY_ROWS].tolist():
        for column in () if row in found else texts:
            statistic = _STATISTIC.search(column[row].as_py() or "")
            if not statistic or pc.sum(pc.equal(column, column[row])).as_py() > pc.count_distinct(column).as_py():
                continue
            if row in (marked := _marked(column, rows, statistic[0])):
                found |= marked
                statistics.append(statistic)
                break
        if row not in found:
            break
    return {} if len(statistics) == 1 and statistics[0]["short"] else found


def _marked(column: Any, rows: np.ndarray, statistic: str) -> dict[int, str]:
    """The rows that a column names by a statistic, as "Mean" or "Mean of ill"; none if that looks like a value."""
    cells = pd.Series(column.take(rows).to_numpy(), rows).dropna()
    values = set(cells)
    groups = {cell: _BESIDE.sub("", cell.replace(statistic, "")) for cell in values if statistic in cell}
    is_bare = {cell: bool(re.fullmatch(re.escape(statistic) + r"\.?( ?\(.*\))?:?", cell)) for cell in groups}
    marks = cells[cells.isin([cell for cell in groups if is_bare[cell] or groups[cell] in values])]
    if marks.is_unique:
        return marks.to_dict() if len(marks) > 1 or any(is_bare.values()) else {}
    # One name in several rows is a subtotal only if each stands at the end of another group.
    others = cells[~cells.isin([cell for cell in values if _STATISTIC.fullmatch(cell)])]
    ends = others.index[others != others.shift(-1)]
    after = others.index[np.searchsorted(others.index, marks.index) - 1] if len(others) else marks.index
    is_grouped = len(ends) == others.nunique() <= len(others) / 2
    return marks.to_dict() if is_grouped and after.equals(ends) else {}
