"""Soft-margin linear support vector machines, many at once.

Each minimises ``|w|^2 / 2 + sum(max(0, 1 - y (w.x + b)))``. Mehrotra's interior-point method takes a few
dozen steps at most, each on a system no larger than the lesser of rows and features. A problem leaves the batch
as soon as it has converged, so the others have no effect on it.
"""

from __future__ import annotations

from ..protocol import Array, Backend

GAP = 1e-16
"""The gap, relative to the sum of the multipliers, that ends a problem. On tied data the error is its root."""
MAX_STEPS = 300
DAMPING = 1e-14
"""Times the squared size of the data. It bounds a row's weight, so that rounding never swamps the penalty."""
TO_BOUNDARY = 0.995
"""How much of the longest possible step is taken."""
ROW_MULTIPLE = 8
"""The CPU's kernels take problems that are padded to whole vectors."""


def linear_svm(backend: Backend, columns: Array, signs: Array) -> tuple[Array, Array]:
    """The weights (batch, 1, features) and the offsets (batch, 1).

    `columns` is (batch, features, rows), standardised. `signs` is (batch, rows): 1 or -1 for the two classes,
    which must both occur, and 0 for rows of padding. Where many offsets are optimal, this is the middle one.
    """
    xp, (_, width, n) = backend.xp, columns.shape
    y = signs[:, None, :]
    signed = columns * y
    if width > n:  # the problem depends on inner products alone, so any root of their matrix will do
        products = xp.matrix_transpose(signed) @ signed
        ridge = DAMPING * (xp.linalg.trace(products) + 1)[:, None, None] * xp.eye(n, device=backend.device)
        root = xp.matrix_transpose(xp.linalg.cholesky(products + ridge))
        found = _solve(backend, xp.concat([root * xp.abs(y), y], axis=1))
        weights = xp.matrix_transpose(signed @ xp.linalg.solve(root, found[:, :n, None]))
    else:
        weights = _solve(backend, xp.concat([signed, y], axis=1))[:, None, :width]

    # The loss falls with b until it has passed as many of these bends as there are positive rows.
    bends = xp.sort(xp.where(signs == 0, xp.inf, signs - (weights @ columns)[:, 0, :]), axis=1, stable=False)
    positive = xp.astype(xp.count_nonzero(signs > 0, axis=1, keepdims=True), xp.int64)
    return weights, (backend.take_rows(bends, positive - 1) + backend.take_rows(bends, positive)) / 2


def slack_changes(of_alpha: Array, of_room: Array, beyond: Array, within: Array, low: Array, high: Array) -> Array:
    """A Newton step's changes in a row's two slacks, towards `low` and `high`. It takes arrays, vectors or numbers.

    `of_alpha` and `of_room` are the multiplier's change, over the multiplier and over its room below 1.
    """
    return low - beyond - beyond * of_alpha, high - within + within * of_room


def _solve(backend: Backend, design: Array) -> Array:
    flat = backend.xp.reshape(design, (design.shape[0], 1, -1))
    return backend.solve_svm(design, DAMPING * (flat @ backend.xp.matrix_transpose(flat)))
