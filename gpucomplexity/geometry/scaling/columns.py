"""Reading the (features, rows) columns that a scaling is fitted to. They may be of any float type, or sparse."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Backend, tiles, transposed

from ...data.sparsity import is_sparse


def is_row_major(columns: Array) -> bool:
    """Whether `columns` are the transposed view of a row-major table, so that reading one column is slow."""
    return hasattr(columns, "strides") and min(columns.shape) > 1 and abs(columns.strides[0]) < abs(columns.strides[1])


def without_float16(xp: Any, values: Array) -> Array:
    """The same values, in float32 if they are in float16, which NumPy compares slowly and Numba not at all."""
    return xp.astype(values, xp.float32) if getattr(values, "itemsize", 0) == 2 else values


def chosen_columns(backend: Backend, columns: Array, features: np.ndarray) -> Array:
    """(features, rows): some of the columns, as contiguous float64."""
    xp = backend.xp
    ids = backend.asarray(features)
    if is_sparse(columns):
        return columns[features].toarray()
    if hasattr(columns, "flags") and not columns.flags.c_contiguous:  # `take` would first copy the whole table
        return xp.astype(transposed(xp, columns.T[:, ids]), xp.float64, copy=False)
    return xp.astype(xp.take(columns, ids, axis=0), xp.float64, copy=False)


def strips_of(backend: Backend, columns: Array, features: np.ndarray) -> Iterator[Array]:
    """Yield some columns as (features, rows) float64, a strip of rows at a time. The caller may write to them."""
    xp = backend.xp
    width, n = columns.shape
    if is_sparse(columns):
        rows = columns[features].T.tocsr()
        yield from (rows[strip].toarray().T for strip in tiles(backend, n, len(features)))
        return
    are_all = np.array_equal(features, np.arange(width))
    for strip in tiles(backend, n, 16 * len(features)):
        block = columns[:, strip]
        yield xp.astype(block, xp.float64) if are_all else chosen_columns(backend, block, features)


def squares_of(backend: Backend, columns: Array, features: np.ndarray, unit: float) -> tuple[Array, Array]:
    """For some columns divided by `unit`: each row's sum of squares, and each column's smallest square."""
    xp = backend.xp
    if is_sparse(columns):
        squares = columns[features]
        squares.data = np.square(squares.data / unit)
        return squares.sum(axis=0), squares.min(axis=1).toarray().ravel()
    totals = []
    smallest = None
    for squares in strips_of(backend, columns, features):
        squares /= unit
        squares *= squares
        totals.append(xp.sum(squares, axis=0))
        smallest = xp.min(squares, axis=1) if smallest is None else xp.minimum(smallest, xp.min(squares, axis=1))
    return xp.concat(totals), smallest
