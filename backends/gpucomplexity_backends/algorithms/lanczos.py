"""The leading eigenpair of each of a stack of connected graphs, by Lanczos's iteration with full reorthogonalisation.

Unlike the power method it does not swing on a bipartite graph, and it ends within as many steps as there
are rows. Each matrix stops by its own residual, so its result is the same in any stack.
"""

from __future__ import annotations

import numpy as np

from ..arrays import to_host, transposed
from ..protocol import Array, Backend

TOLERANCE = 1e-13
"""The residual, over the eigenvalue. The vector's error is at most this over the relative gap to the next."""
NEGLIGIBLE = TOLERANCE / 100
"""A shorter vector is only rounding error. It becomes zero, and adds nothing from then on."""


def leading_eigenpairs(backend: Backend, matrices: Array) -> tuple[np.ndarray, Array]:
    """The eigenvalues, on the host, and the non-negative eigenvectors with a greatest entry of 1.

    The matrices are (count, size, size), symmetric, non-negative, and connected but for rows of zeros.
    """
    xp, (count, size, _) = backend.xp, matrices.shape
    values, left, vectors, finished = np.empty(count), np.arange(count), [], []
    basis, tridiagonal = backend.full((count, 1, size), 0.0), backend.full((count, 2, 0), 0.0)
    image = backend.matvec(matrices, backend.full((count, size), 1.0))
    unit = xp.max(image, axis=1)  # it bounds every eigenvalue, so in this unit no square overflows
    backend.extend_basis(basis, 0, image, unit, tridiagonal)
    units, steps = to_host(unit), 0
    while True:
        more = min(size - steps, _steps_to_next_look(backend, steps, size))
        basis = xp.concat([basis, backend.full((len(left), more, size), 0.0)], axis=1)
        tridiagonal = xp.concat([tridiagonal, backend.full((len(left), 2, more), 0.0)], axis=2)
        for step in range(steps, steps := steps + more):
            backend.extend_basis(basis, step + 1, backend.matvec(matrices, basis[:, step, :]), unit, tridiagonal)
        diagonal, beside = to_host(tridiagonal).transpose(1, 0, 2)
        value, weights = _leading_of_tridiagonal(diagonal, beside)
        done = (beside[:, -1] * np.abs(weights[:, -1]) <= TOLERANCE * value) | (steps == size)
        if done.any():
            ended = xp.take(basis[:, :steps, :], backend.asarray(np.flatnonzero(done)), axis=0)
            vectors.append(xp.abs(backend.matvec(transposed(xp, ended), backend.asarray(weights[done]))))
            finished.append(left[done])
            values[left[done]] = value[done] * units[left[done]]
            if done.all():
                found = xp.take(xp.concat(vectors), backend.asarray(np.argsort(np.concatenate(finished))), axis=0)
                return values, found / xp.max(found, axis=1, keepdims=True)
            left, going = left[~done], backend.asarray(np.flatnonzero(~done))
            state = matrices, unit, basis, tridiagonal
            matrices, unit, basis, tridiagonal = (xp.take(array, going, axis=0) for array in state)


def _steps_to_next_look(backend: Backend, steps: int, size: int) -> int:
    """Steps until the residuals are checked. A check waits for the device, which costs a GPU more than some steps."""
    if backend.xp is not np:
        return max(steps // 2, 32)
    return max(steps // 4, 4 if size < 512 else 1) if steps else 12


def _leading_of_tridiagonal(diagonal: np.ndarray, beside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, steps = diagonal.shape
    lower, at = np.zeros((count, steps, steps)), np.arange(steps)
    lower[:, at, at], lower[:, at[1:], at[:-1]] = diagonal, beside[:, :-1]
    values, vectors = np.linalg.eigh(lower)
    return values[:, -1], np.ascontiguousarray(vectors[:, :, -1])
