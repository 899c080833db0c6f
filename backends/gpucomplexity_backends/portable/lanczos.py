"""The two steps of Lanczos's iteration. Every sum is taken in an order that depends on a matrix's size alone."""

from __future__ import annotations

import numpy as np

from ..algorithms.lanczos import NEGLIGIBLE
from ..algorithms.sparse_matrix import SparseMatrix
from ..arrays import tiles
from ..blas import LONGEST_DOT
from ..protocol import Array, Backend


def matvec(backend: Backend, matrices: Array, vectors: Array) -> Array:
    if isinstance(matrices, SparseMatrix):
        return matrices.times(vectors)
    count, size = vectors.shape
    bytes_each = count * size * (1 if backend.xp is np else 8)  # NumPy needs no temporary
    strips = list(tiles(backend, matrices.shape[1], bytes_each))
    parts = backend.workers.map(lambda tile: _dots(backend, matrices[:, tile, :], vectors[:, None, :]), strips)
    return backend.xp.concat(parts, axis=1)


def extend_basis(backend: Backend, basis: Array, step: int, image: Array, unit: Array, tridiagonal: Array) -> None:
    xp, image = backend.xp, image / unit[:, None]
    if step:
        newest, known = basis[:, step - 1, :], basis[:, :step, :]
        tridiagonal[:, 0, step - 1] = diagonal = _dots(backend, image, newest)
        image -= diagonal[:, None] * newest
        if step > 1:
            image -= tridiagonal[:, 1, step - 2, None] * basis[:, step - 2, :]
        image -= _combined(backend, known, _dots(backend, known, image[:, None, :]))
    length = xp.sqrt(_dots(backend, image, image))
    basis[:, step, :] = image / xp.where(length > NEGLIGIBLE, length, xp.inf)[:, None]
    if step:
        tridiagonal[:, 1, step - 1] = xp.where(length > NEGLIGIBLE, length, 0.0)


def _combined(backend: Backend, basis: Array, weights: Array) -> Array:
    if backend.xp is np:
        return np.einsum("bjm,bj->bm", basis, weights)
    return _dots(backend, backend.xp.matrix_transpose(basis), weights[:, None, :])


def _dots(backend: Backend, left: Array, right: Array) -> Array:
    """Along the last axis. A matrix product would pick its order of summing by the size of the stack."""
    if backend.xp is not np:
        return backend.tree_sum(left * right)
    pieces = (slice(first, first + LONGEST_DOT) for first in range(0, left.shape[-1], LONGEST_DOT))
    return sum(np.vecdot(left[..., piece], right[..., piece]) for piece in pieces)
