"""A file's cells with nothing interpreted, so that some of its rows can be written out again unchanged."""

from __future__ import annotations

from typing import Any

import pandas as pd

from .raw_table import Cells, RawTable


def cells_as_written(found: RawTable) -> Cells:
    """Those that the format's reader kept, or else each column's values."""
    if found.all_cells is not None:
        return found.all_cells()
    names = found.columns.names
    frame = pd.DataFrame({name: _column(found, j) for j, name in enumerate(names)})
    return Cells(frame, list(names), is_text=False)


def _column(found: RawTable, j: int) -> Any:
    table = found.columns
    if (cells := found.cells(j)) is not None:
        return cells
    values = pd.Series(table.values[:, j])
    return values.map(dict(enumerate(table.levels[j]))) if j in table.levels else values.convert_dtypes()
