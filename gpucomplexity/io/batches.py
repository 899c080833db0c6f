"""Reading an Arrow table a few columns and rows at a time, so that its large matrices are held only once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.validation.convert import MIN_BLOCK_COLUMNS
from ..data.validation.vectors import arrow_matrix

COLUMNS_AT_ONCE = 16
"""Parquet's reader holds a page or more of each column that it reads. So many float32 fill a cache line of a row."""


@dataclass(frozen=True)
class ArrowFile:
    """A file of Arrow columns, some of which can be read without the others."""

    schema: pa.Schema
    n_rows: int
    table: Callable[[list[str] | None], pa.Table]
    """The columns with these names, or all."""
    batches: Callable[[list[str]], Iterable[pa.RecordBatch]]
    """The columns with these names, a few rows at a time."""


def is_list_of_floats(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and pa.types.is_floating(
        kind.value_type
    )


def matrix_columns(schema: pa.Schema) -> Iterator[list[str]]:
    """The names of each column of lists of floats, and of each long run of float32 or of float16 columns."""
    if len(set(schema.names)) < len(schema):  # columns are asked for by name
        return
    for kind, fields in groupby(schema, lambda field: field.type):
        names = [field.name for field in fields]
        if is_list_of_floats(kind):
            yield from ([name] for name in names)
        elif kind in (pa.float16(), pa.float32()) and len(names) >= MIN_BLOCK_COLUMNS:
            yield names


def matrix_cell_bytes(schema: pa.Schema) -> dict[str, int]:
    """The size of a number in each of the `matrix_columns`."""
    kinds = {name: schema.field(name).type for names in matrix_columns(schema) for name in names}
    return {name: (kind.value_type if is_list_of_floats(kind) else kind).byte_width for name, kind in kinds.items()}


def read_matrix(file: ArrowFile, names: list[str]) -> pd.DataFrame | None:
    """Some `matrix_columns` as a frame over one row-major matrix. None if the lists differ in length."""
    kind = file.schema.field(names[0]).type
    if not is_list_of_floats(kind):
        return pd.DataFrame(_in_rows(file, names, kind.to_pandas_dtype()), columns=names, copy=False)
    [name] = names
    matrix = arrow_matrix(map(partial(_valid_column, name=name), file.batches(names)), file.n_rows, name)
    if matrix is None:
        return None
    lists = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
    return pd.DataFrame({name: pd.arrays.ArrowExtensionArray(lists)}, copy=False)


def _valid_column(batch: pa.RecordBatch, name: str) -> pa.Array:
    """Arrow trusts a file's offsets and lengths unless it is asked to check them."""
    batch[name].validate(full=True)
    return batch[name]


def _in_rows(file: ArrowFile, names: list[str], dtype: Any) -> np.ndarray:
    matrix = np.empty((file.n_rows, len(names)), dtype)
    for first in range(0, len(names), COLUMNS_AT_ONCE):
        chosen = names[first : first + COLUMNS_AT_ONCE]
        start = 0
        for batch in file.batches(chosen):
            columns = np.stack([_valid_column(batch, name).to_numpy(zero_copy_only=False) for name in chosen])
            matrix[start : start + len(batch), first : first + len(chosen)] = columns.T
            start += len(batch)
        if start != file.n_rows:
            raise ValueError(f"it declares {file.n_rows:,} rows and holds {start:,}")
    return matrix
