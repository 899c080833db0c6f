"""The leading eigenpair of each of a stack of connected graphs, by Lanczos's iteration.

Unlike the power method it does not swing on a bipartite graph, and it ends within as many steps as there
are rows. Every sum is taken in an order that depends on a matrix's size alone, and each matrix stops by its
own residual, so its result is the same in any stack.
"""

from __future__ import annotations

import numpy as np

from ..arrays import tiles, to_host, tree_sum
from ..protocol import Array, Backend

TOLERANCE = 1e-13
"""The residual, over the eigenvalue. The vector's error is at most this over the relative gap to the next."""
LONGEST_DOT = 8192
"""OpenBLAS shares longer ones among its threads, and their number would then change the rounding."""


def leading_eigenpairs(backend: Backend, matrices: Array) -> tuple[np.ndarray, np.ndarray]:
    """On the host: the eigenvalues, and the non-negative eigenvectors with a greatest entry of 1.

    The matrices are (count, size, size), symmetric, non-negative, and connected but for rows of zeros.
    """
    xp, (count, size, _) = backend.xp, matrices.shape
    values, vectors, left = np.empty(count), np.empty((count, size)), np.arange(count)
    start = _product(backend, matrices, backend.full((count, size), 1.0))
    bound = xp.max(start, axis=1, keepdims=True)  # of every eigenvalue; in this unit no square overflows
    basis = _normalised(backend, start / bound)[0][:, None, :]
    diagonal: list[Array] = []
    beside: list[Array] = []
    next_check = min(size, 12)  # the step at which residuals are next looked at
    while True:
        newest = basis[:, -1, :]
        image = _product(backend, matrices, newest) / bound
        diagonal.append(_dots(backend, image, newest))
        image -= diagonal[-1][:, None] * newest
        if beside:
            image -= beside[-1][:, None] * basis[:, -2, :]
        image -= _combined(backend, basis, _dots(backend, basis, image[:, None, :]))
        image, length = _normalised(backend, image)
        beside.append(length)
        if len(diagonal) == next_check:
            value, weights = _leading_of_tridiagonal(*(to_host(xp.stack(part, axis=1)) for part in (diagonal, beside)))
            done = (to_host(length) * np.abs(weights[:, -1]) <= TOLERANCE * value) | (next_check == size)
            vector = np.abs(to_host(_combined(backend, basis, backend.asarray(weights))))[done]
            values[left[done]] = (value * to_host(bound)[:, 0])[done]
            vectors[left[done]] = vector / vector.max(axis=1, keepdims=True)
            if done.all():
                return values, vectors
            if done.any():
                left, going = left[~done], backend.asarray(np.flatnonzero(~done))
                matrices, bound, basis, image = (xp.take(a, going, axis=0) for a in (matrices, bound, basis, image))
                diagonal, beside = ([xp.take(a, going) for a in part] for part in (diagonal, beside))
            next_check = min(size, next_check + max(next_check // 4, 4 if size < 512 else 1))
        basis = xp.concat([basis, image[:, None, :]], axis=1)


def _leading_of_tridiagonal(diagonal: np.ndarray, beside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, steps = diagonal.shape
    lower, at = np.zeros((count, steps, steps)), np.arange(steps)
    lower[:, at, at], lower[:, at[1:], at[:-1]] = diagonal, beside[:, :-1]
    values, vectors = np.linalg.eigh(lower)
    return values[:, -1], np.ascontiguousarray(vectors[:, :, -1])


def _normalised(backend: Backend, vectors: Array) -> tuple[Array, Array]:
    """Unit vectors and their lengths. What is only rounding error becomes zero, and adds nothing from then on."""
    xp = backend.xp
    length = xp.sqrt(_dots(backend, vectors, vectors))
    real = length > TOLERANCE / 100
    return vectors / xp.where(real, length, xp.inf)[:, None], xp.where(real, length, 0.0)


def _product(backend: Backend, matrices: Array, vectors: Array) -> Array:
    count, size = vectors.shape
    bytes_each = count * size * (1 if backend.xp is np else 8)  # NumPy needs no temporary
    strips = list(tiles(backend, size, bytes_each))
    parts = backend.workers.map(lambda tile: _dots(backend, matrices[:, tile, :], vectors[:, None, :]), strips)
    return backend.xp.concat(parts, axis=1)


def _combined(backend: Backend, basis: Array, weights: Array) -> Array:
    if backend.xp is np:
        return np.einsum("bjm,bj->bm", basis, weights)
    return _dots(backend, backend.xp.matrix_transpose(basis), weights[:, None, :])


def _dots(backend: Backend, left: Array, right: Array) -> Array:
    """Along the last axis. A matrix product would pick its order of summing by the size of the stack."""
    if backend.xp is not np:
        return tree_sum(backend.xp, left * right)
    pieces = (slice(first, first + LONGEST_DOT) for first in range(0, left.shape[-1], LONGEST_DOT))
    return sum(np.vecdot(left[..., piece], right[..., piece]) for piece in pieces)
