"""Small pieces that the array API lacks."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from array_api_compat import is_cupy_array, is_torch_array

from .protocol import Array, Backend

FOLD, LONG_ROW = 1 << 12, 1 << 16
"""A GPU reduces a row of more than LONG_ROW values to FOLD first."""


def to_host(array: Any) -> np.ndarray:
    """`array` as a NumPy array, from whichever device it is on."""
    if is_cupy_array(array):
        return array.get()
    if is_torch_array(array):
        return array.cpu().numpy()
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack__"):
        return np.asarray(array)
    return np.from_dlpack(array, device="cpu")


def pick(backend: Backend, array: Array, index: Array) -> Array:
    """``array[b, index[b]]`` for each subset b of the batch."""
    return backend.take_rows(array, index[:, None])[:, 0, ...]


def transposed(xp: Any, array: Array) -> Array:
    """The last two axes exchanged, and laid out in memory that way."""
    view = xp.matrix_transpose(array)
    return xp.reshape(xp.reshape(view, (-1,)), view.shape)


def reduce_rows(xp: Any, reduce: Callable, array: Array) -> Array:
    """The `min`, `max` or `any` over all axes but the first. CuPy would give each result one block of threads."""
    if is_cupy_array(array) and array.size > LONG_ROW * len(array):
        rows = xp.reshape(array, (len(array), -1))
        whole = rows.shape[1] // FOLD * FOLD
        folded = reduce(xp.reshape(rows[:, :whole], (len(rows), -1, FOLD)), axis=1)
        array = xp.concat([folded, rows[:, whole:]], axis=1)
    return reduce(array, axis=tuple(range(1, array.ndim)))


def median_rows(n_rows: int) -> slice:
    """The rows from which `sample_median` is taken."""
    return slice(None, None, n_rows // 16 + 1)


def sample_median(xp: Any, points: Array, every_row: bool = False) -> Array:
    """(batch, features): the median of a sample of the rows, which no outlier drags away."""
    sample = xp.sort(points if every_row else points[:, median_rows(points.shape[1]), :], axis=1)
    return sample[:, sample.shape[1] // 2, :]


def tiles(backend: Backend, count: int, bytes_each: int) -> Iterator[slice]:
    """Slices of `count` items that each fit one tile. An interrupted job stops between them."""
    step = max(1, backend.tile_bytes // max(1, bytes_each))
    return itertools.starmap(slice, backend.workers.pieces(count, step))
