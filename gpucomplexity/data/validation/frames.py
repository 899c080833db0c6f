"""Data frames and series of any library, seen through narwhals: pandas, Polars, Arrow, Dask, cuDF and others."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from .cells import is_instance
from .names import unique_names
from .vectors import vector_matrix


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


@dataclass(frozen=True, eq=False)
class FlatFrame:
    """A narwhals frame, seen with each column of equally long lists of numbers as the columns name[0], name[1], ..."""

    frame: Any
    vectors: dict[str, np.ndarray]
    """The (rows, length) matrix of each such column."""
    names: tuple[str, ...]
    sources: list[tuple[str, int]]
    """For each of the `names`, the frame's column and the place in its lists, which is 0 if it has none."""

    @classmethod
    def of(cls, frame: Any) -> FlatFrame:
        import narwhals as nw

        nested = [name for name, dtype in frame.schema.items() if isinstance(dtype, nw.List | nw.Array | nw.Object)]
        vectors = {name: matrix for name in nested if (matrix := vector_matrix(frame.get_column(name))) is not None}
        sources = [
            (name, at) for name in frame.columns for at in range(vectors[name].shape[1] if name in vectors else 1)
        ]
        names = unique_names(f"{name}[{at}]" if name in vectors else name for name, at in sources)
        return cls(frame, vectors, names, sources)

    def cells(self, j: int) -> Any:
        """Column `j` in a form that `factorize` takes."""
        name, at = self.sources[j]
        return self.vectors[name][:, at] if name in self.vectors else cells_of(self.frame.get_column(name))


def unnested(frame: Any) -> Any:
    """A narwhals frame with the columns of its `FlatFrame`. The lists are copied, as float64."""
    import narwhals as nw

    flat = FlatFrame.of(frame)
    if not flat.vectors:
        return frame
    columns = [
        flat.cells(j).astype(np.float64) if name in flat.vectors else frame.get_column(name).to_native()
        for j, (name, _) in enumerate(flat.sources)
    ]
    return nw.from_dict(dict(zip(flat.names, columns)), backend=frame.implementation)
