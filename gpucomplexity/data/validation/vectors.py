"""A column that holds a list of numbers in each row, such as an embedding, as one matrix in the numbers' own type."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..memory import check_memory
from .cells import is_instance
from .names import shown

MIN_SHARE_PRESENT = 0.01
"""A column in which fewer rows have a list is no matrix: one long list would make a small file huge."""
SMALL_CELLS = 10**6
"""A matrix of this size may be as empty as it likes."""

Part = tuple[np.ndarray, np.ndarray | None]
"""Some rows of a column: which of them have a list, and those lists as a matrix, or None if they make none."""


def vector_matrix(series: Any) -> np.ndarray | None:
    """(rows, length) if every cell of a narwhals series is missing or a list of that many numbers, and otherwise None.

    A missing list is a row of NaN. Tuples are categories. An Arrow column of floats in one chunk is not copied.
    """
    import narwhals as nw

    native = series.to_native()
    is_arrow = not is_instance(native, "pandas", "Series") or hasattr(native.dtype, "pyarrow_dtype")
    if is_arrow and isinstance(series.dtype, nw.List | nw.Array) and _is_number(series.dtype.inner):
        import pyarrow as pa

        return arrow_matrix(pa.chunked_array(series.to_arrow()).chunks, len(series), series.name)
    return _joined([_python_part(series)], len(series), series.name)


def arrow_matrix(chunks: Iterable[Any], n_rows: int, name: str) -> np.ndarray | None:
    """As `vector_matrix` for Arrow arrays of lists of numbers, which are read one at a time."""
    return _joined(map(_arrow_part, chunks), n_rows, name)


def _is_number(dtype: Any) -> bool:
    return dtype.is_float() or dtype.is_integer()


def _arrow_part(chunk: Any) -> Part:
    import pyarrow.compute

    present = chunk.is_valid().to_numpy(zero_copy_only=False)
    lengths = pyarrow.compute.list_value_length(chunk).drop_null().to_numpy()
    if not lengths.size or (lengths != lengths[0]).any():
        return present, None
    numbers = chunk.flatten().to_numpy(zero_copy_only=False).reshape(len(lengths), lengths[0])
    return present, numbers if numbers.dtype.kind == "f" else numbers.astype(np.float64)


def _python_part(series: Any) -> Part:
    present = ~series.is_null().to_numpy()
    first = series[int(present.argmax())] if present.any() else None
    if first is None or isinstance(first, str | bytes | tuple) or not hasattr(first, "__len__"):
        return present, None
    _check_size(len(series), len(first), getattr(first, "itemsize", 8), series.name)
    cells = series.drop_nulls().to_list()
    types = {cell.dtype if isinstance(cell, np.ndarray) else None for cell in cells}
    is_narrow = types <= {np.dtype(np.float16), np.dtype(np.float32)}
    try:
        numbers = np.array(cells, dtype=None if is_narrow else np.float64)
    except (TypeError, ValueError):
        return present, None
    return present, numbers if numbers.ndim == 2 else None


def _joined(parts: Iterable[Part], n_rows: int, name: str) -> np.ndarray | None:
    """The parts below each other, or None unless they are all equally wide."""
    matrix = None
    has_list = np.zeros(n_rows, dtype=bool)
    start = 0
    for present, numbers in parts:
        rows = slice(start, start + len(present))
        start = rows.stop
        if not present.any():
            continue
        if numbers is None or not numbers.size or (matrix is not None and numbers.shape[1] != matrix.shape[1]):
            return None
        if len(numbers) == n_rows:
            return numbers
        if matrix is None:
            _check_size(n_rows, numbers.shape[1], numbers.itemsize, name)
            matrix = np.empty((n_rows, numbers.shape[1]), numbers.dtype)
        matrix[rows][present] = numbers
        has_list[rows] = present
        del numbers  # before the next part is read
    if start != n_rows:
        raise ValueError(f"column {shown(name)} should have {n_rows:,} rows, and has {start:,}")
    if matrix is None or (matrix.size > SMALL_CELLS and has_list.mean() < MIN_SHARE_PRESENT):
        return None
    matrix[~has_list] = np.nan
    return matrix


def _check_size(n_rows: int, length: int, cell_bytes: int, name: str) -> None:
    what = f"the {n_rows:,} lists of {length:,} numbers in column {shown(name)}"
    check_memory(n_rows * length * cell_bytes, what, "use a sample of the rows")
