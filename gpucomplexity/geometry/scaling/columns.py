"""Reading the (features, rows) columns that a scaling is fitted to: of either float type and layout, or CSR."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from gpucomplexity_backends import Array, Backend, tiles, transposed

from ...data.sparsity import is_sparse


def lie_by_row(columns: Array) -> bool:
    """Whether `columns` are a view of a table in which each row, and no column, lies in one piece."""
    return hasattr(columns, "flags") and columns.flags.f_contiguous and not columns.flags.c_contiguous


def chosen_columns(backend: Backend, columns: Array, features: np.ndarray) -> Array:
    """(features, rows) float64, each column in one piece."""
    xp, ids = backend.xp, backend.asarray(features)
    if is_sparse(columns):
        return columns[features].toarray()
    if lie_by_row(columns):  # `take` would first copy the whole table
        return xp.astype(transposed(xp, xp.take(columns.T, ids, axis=1)), xp.float64, copy=False)
    return xp.astype(xp.take(columns, ids, axis=0), xp.float64, copy=False)


def strips_of(backend: Backend, columns: Array, features: np.ndarray) -> Iterator[Array]:
    """(features, some rows) float64, for strip after strip of the rows. The caller may write to them."""
    xp, (width, n) = backend.xp, columns.shape
    if is_sparse(columns):
        rows = columns[features].T.tocsr()
        yield from (rows[strip].toarray().T for strip in tiles(backend, n, len(features)))
        return
    are_all = np.array_equal(features, np.arange(width))
    for strip in tiles(backend, n, 16 * len(features)):
        block = columns[:, strip]
        yield xp.astype(block, xp.float64) if are_all else chosen_columns(backend, block, features)


def squares_of(backend: Backend, columns: Array, features: np.ndarray, unit: float) -> tuple[Array, Array]:
    """Of the squares of some columns in a `unit`: each row's sum, and each column's least."""
    xp, totals, least = backend.xp, [], None
    if is_sparse(columns):
        squares = columns[features]
        squares.data = np.square(squares.data / unit)
        return squares.sum(axis=0), squares.min(axis=1).toarray().ravel()
    for squares in strips_of(backend, columns, features):
        squares /= unit
        squares *= squares
        totals.append(xp.sum(squares, axis=0))
        least = xp.min(squares, axis=1) if least is None else xp.minimum(least, xp.min(squares, axis=1))
    return xp.concat(totals), least
