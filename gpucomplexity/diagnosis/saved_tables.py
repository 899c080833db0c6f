"""A pandas table as JSON's types, and back, with its index and the type of each column."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..data.labels import decode_label, encode_labels
from ..results.storage import expect, numbers
from .probability_table import sparse_column

NULLABLE = ("Int64", "Float64", "boolean", "string")
MAX_PLAIN_ROWS = 200


def write_table(frame: pd.DataFrame) -> dict[str, Any]:
    columns = [_write_column(cells) for _, cells in frame.items()]
    return {"index": write_index(frame.index), "header": write_index(frame.columns), "columns": columns}


def read_table(saved: dict[str, Any]) -> pd.DataFrame:
    columns = [_read_column(column) for column in expect(saved["columns"], list)]
    if len({len(column) for column in columns}) > 1:
        raise ValueError("the columns of a table differ in length")
    frame = pd.DataFrame(dict(enumerate(columns)), read_index(saved["index"]))
    header = read_index(saved["header"])
    return frame.set_axis(pd.RangeIndex(len(columns)) if header is None else header, axis=1)


def _write_column(cells: pd.Series) -> dict[str, Any]:
    """Labels and text are saved as codes into a list of their values, with -1 for a missing one."""
    dtype = str(cells.dtype)
    if isinstance(cells.dtype, pd.SparseDtype):
        return _write_nonzero(len(cells), cells.array.sp_index.indices, cells.array.sp_values, is_sparse=True)
    if dtype == "int64" and len(cells) > MAX_PLAIN_ROWS and np.count_nonzero(cells) < len(cells) / 10:
        rows = np.flatnonzero(cells)
        return _write_nonzero(len(cells), rows, cells.to_numpy()[rows], is_sparse=False)
    if dtype == "float32":  # whose shortest digits take half the room of a float64's
        return {"dtype": dtype, "values": cells.to_numpy().astype(str).astype(float)}
    if dtype in ("float64", "int64", "bool"):
        return {"dtype": dtype, "values": cells.to_numpy()}
    codes, values = cells.factorize()
    return {"dtype": dtype if dtype in NULLABLE else "labels", "values": encode_labels(values.tolist()), "codes": codes}


def _write_nonzero(length: int, rows: np.ndarray, values: np.ndarray, is_sparse: bool) -> dict[str, Any]:
    """A column of mostly zeros, such as one of very many classes has, by its other cells."""
    return _write_column(pd.Series(values)) | {"length": length, "rows": rows, "sparse": is_sparse}


def _read_column(saved: dict[str, Any]) -> Any:
    values = _read_values(saved)
    if "length" not in saved:
        return values
    rows = read_integers(saved["rows"])
    column = sparse_column(expect(saved["length"], int), rows, values)
    return column if expect(saved["sparse"], bool) else column.to_dense()


def _read_values(saved: dict[str, Any]) -> Any:
    dtype = saved["dtype"]
    cells = expect(saved["values"], list)
    if dtype in ("float64", "float32"):
        return numbers(cells).astype(dtype)
    if dtype == "int64":
        return read_integers(cells)
    if dtype == "bool":
        return np.array([expect(cell, bool) for cell in cells], dtype=bool)
    values = pd.Series([decode_label(cell) for cell in cells], dtype=dtype if dtype in NULLABLE else None)
    return (values if dtype in NULLABLE else values.convert_dtypes()).array.take(
        read_integers(saved["codes"]), allow_fill=True
    )


def read_integers(cells: Any) -> np.ndarray:
    return np.array([expect(cell, int) for cell in expect(cells, list)], dtype=np.int64)


def write_index(index: pd.Index) -> dict[str, Any] | None:
    """None for the default index."""
    if index.identical(pd.RangeIndex(len(index))):
        return None
    codes, values = index.factorize(use_na_sentinel=False)
    names = [None if name is None else str(name) for name in index.names]
    return {"names": names, "values": encode_labels(values.tolist()), "codes": codes}


def read_index(saved: dict[str, Any] | None) -> pd.Index | None:
    if saved is None:
        return None
    values = [decode_label(value) for value in expect(saved["values"], list)]
    index = pd.Index(values, tupleize_cols=len(saved["names"]) > 1).take(read_integers(saved["codes"]))
    return index.set_names(saved["names"])
