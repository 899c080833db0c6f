"""Data frames and series of any library, seen through narwhals: pandas, Polars, Arrow, Dask, cuDF and others."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .arrays import check_dense_size
from .cells import is_instance
from .names import unique_names


def as_frame(X: Any) -> Any:
    """A narwhals frame in memory, whose column names are distinct text; or None if `X` is no frame or series."""
    if isinstance(X, np.ndarray | list | tuple):
        return None
    import narwhals as nw

    if is_instance(X, "dask.dataframe", "DataFrame", "Series"):  # narwhals takes no lazy series
        X = X.compute()
    if is_instance(X, "pyarrow", "Table", "RecordBatch"):
        X = _without_pandas_index(X)
    elif is_instance(X, "pyarrow", "Array"):
        X = sys.modules["pyarrow"].chunked_array([X])
    elif is_instance(X, "pandas", "DataFrame"):
        X = X.copy(deep=False)
        X.columns = list(unique_names(X.columns.tolist()))
    found = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(found, nw.Series):
        return found.alias("x0" if found.name in (None, "") else str(found.name)).to_frame()
    if isinstance(found, nw.LazyFrame):
        found = found.collect()
    return found if isinstance(found, nw.DataFrame) else None


def _without_pandas_index(table: Any) -> Any:
    """An Arrow table without the columns that its metadata declare to be the index of a pandas frame."""
    import pyarrow as pa

    index = (table.schema.pandas_metadata or {}).get("index_columns", ())
    chosen = [j for j, name in enumerate(table.column_names) if name not in index]
    return pa.table(table.select(chosen)).rename_columns(list(unique_names(table.column_names[j] for j in chosen)))


def cells_of(series: Any) -> Any:
    """A narwhals series in a form that `factorize` takes, with whole numbers exact beside gaps."""
    import narwhals as nw

    native = series.to_native()
    if is_instance(native, "pandas", "Series"):
        return native
    if isinstance(series.dtype, nw.Categorical | nw.Enum):
        import pandas as pd

        return pd.Categorical(series.to_list())
    return np.fromiter(series.to_list(), dtype=object, count=len(series))


def unnested(frame: Any) -> Any:
    """The frame with each column of equally long lists of numbers as that many columns, name[0], name[1], ..."""
    import narwhals as nw

    nested = [name for name, dtype in frame.schema.items() if isinstance(dtype, nw.List | nw.Array | nw.Object)]
    blocks = {name: block for name in nested if (block := _matrix(frame.get_column(name))) is not None}
    if not blocks:
        return frame
    columns = [
        part
        for name in frame.columns
        for part in (
            [(f"{name}[{at}]", column) for at, column in enumerate(blocks[name].T)]
            if name in blocks
            else [(name, frame.get_column(name).to_native())]
        )
    ]
    names, parts = unique_names(name for name, _ in columns), [part for _, part in columns]
    return nw.from_dict(dict(zip(names, parts)), backend=frame.implementation)


def _matrix(series: Any) -> np.ndarray | None:
    """(rows, length) float64 if every cell is missing or a list of that many numbers. Tuples are categories."""
    present = ~series.is_null().to_numpy()
    first = series[int(present.argmax())] if present.any() else None
    if first is None or isinstance(first, str | bytes | tuple) or not hasattr(first, "__len__"):
        return None
    if len(series) * len(first) > 10**6 and present.mean() < 0.01:  # one long list would make a small file huge
        return None
    check_dense_size(len(series), len(first), f"the lists of column {series.name!r}")
    try:
        found = np.array(series.drop_nulls().to_list(), dtype=np.float64)
    except (TypeError, ValueError):
        return None
    if found.ndim != 2 or not found.size:
        return None
    block = np.full((len(series), found.shape[1]), np.nan)
    block[present] = found
    return block
