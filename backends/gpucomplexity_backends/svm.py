"""Soft-margin linear support vector machines, many at once.

Each minimises ``|w|^2 / 2 + sum(max(0, 1 - y (w.x + b)))``. Mehrotra's interior-point method takes a few
dozen steps at most, each on a system no larger than the lesser of rows and features. A problem leaves the batch
as soon as it has converged, so the others have no effect on it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from .arrays import take_rows
from .protocol import Array, Backend

if TYPE_CHECKING:
    from .cpu import NumbaBackend

GAP = 1e-16
"""The gap, relative to the sum of the multipliers, that ends a problem. On tied data the error is its root."""
MOST_STEPS = 300
DAMPING = 1e-14
"""Times the squared size of the data. It bounds a row's weight, so that rounding never swamps the penalty."""
TO_BOUNDARY = 0.995
"""How much of the longest possible step is taken."""
ROW_MULTIPLE = 8
"""The CPU's kernels take problems that are padded to whole vectors."""
MOST_IN_KERNEL = 64
"""Larger systems are left to BLAS."""
MOST_WORK_IN_KERNEL = 2e8
"""About 0.7 s, during which the kernel cannot hear Ctrl-C."""


def has_kernel(backend: Backend, rows: int) -> bool:
    return backend.name == "numpy" and rows % ROW_MULTIPLE == 0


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
    return weights, (take_rows(backend, bends, positive - 1) + take_rows(backend, bends, positive)) / 2


def _solve(backend: Backend, design: Array) -> Array:
    """(batch, size): the weights and then the offset, given (batch, size, rows) whose last line is the signs."""
    xp, (batch, size, n) = backend.xp, design.shape
    flat = xp.reshape(design, (batch, 1, -1))
    damping = DAMPING * (flat @ xp.matrix_transpose(flat))
    if has_kernel(backend, n) and size <= MOST_IN_KERNEL and n * size * (size + 20) <= MOST_WORK_IN_KERNEL:
        from .cpu.svm import solve

        return solve(cast("NumbaBackend", backend), design, damping)
    penalty = xp.where(backend.arange(size) < size - 1, backend.full((size,), 1.0), 0.0)
    # Multipliers, their room below 1, and the slacks on either side of the margin.
    state = [backend.full((batch, 1, n), start) for start in (0.5, 0.5, 1.0, 2.0)]
    beta, ids = backend.full((batch, 1, size), 0.0), backend.arange(batch)
    solved, solved_ids = [], []
    for steps in range(1, MOST_STEPS + 1):
        backend.workers.check()
        beta, state = _step(backend, design, penalty, damping, beta, state)
        scale = xp.sum(state[0] * xp.abs(design[:, -1:, :]), axis=2, keepdims=True)
        going = (_gap(xp, state) > GAP * scale)[:, 0, 0] & (steps < MOST_STEPS)
        if not bool(xp.all(going)):
            done, left = xp.nonzero(~going)[0], xp.nonzero(going)[0]
            solved.append(xp.take(beta[:, 0, :], done, axis=0))
            solved_ids.append(xp.take(ids, done))
            if not left.shape[0]:
                break
            design, damping, beta, ids, *state = (
                xp.take(array, left, axis=0) for array in (design, damping, beta, ids, *state)
            )
    return xp.take(xp.concat(solved), xp.argsort(xp.concat(solved_ids)), axis=0)


def _gap(xp: Any, state: list[Array]) -> Array:
    alpha, room, beyond, within = state
    return xp.sum(alpha * beyond + room * within, axis=2, keepdims=True)


def _step(
    backend: Backend, design: Array, penalty: Array, damping: Array, beta: Array, state: list[Array]
) -> tuple[Array, list[Array]]:
    """One prediction and its correction."""
    xp, (alpha, room, beyond, within), rows = backend.xp, state, backend.xp.matrix_transpose(design)
    lower, upper = beyond / alpha, within / room
    weight = 1 / (lower + upper + damping)
    system = (design * weight) @ rows + xp.eye(design.shape[1], device=backend.device) * (penalty + DAMPING)
    shortfall = 1 - beta @ design

    def direction(low: Array, high: Array) -> tuple[Array, list[Array], Array]:
        """Towards beyond = low and within = high, as alpha stands; and the inverse of the longest step."""
        wanted = shortfall + (low - high)
        pull = (alpha + weight * wanted) @ rows - penalty * beta
        move = xp.matrix_transpose(xp.linalg.solve(system, xp.matrix_transpose(pull)))
        change = weight * (wanted - move @ design)
        changes = [change, -change, low - beyond - lower * change, high - within + upper * change]
        a, b, c, d = (delta / value for delta, value in zip(changes, state))
        return move, changes, -xp.min(xp.minimum(xp.minimum(a, b), xp.minimum(c, d)), axis=2, keepdims=True)

    def moved(changes: list[Array], length: Array) -> list[Array]:
        return [value + length * delta for value, delta in zip(state, changes)]

    _, changes, limit = direction(0.0, 0.0)
    gap = _gap(xp, state)
    target = (_gap(xp, moved(changes, 1 / xp.maximum(limit, 1.0))) / gap) ** 3 * gap / (2 * design.shape[2])
    low, high = (target - changes[0] * changes[2]) / alpha, (target - changes[1] * changes[3]) / room
    move, changes, limit = direction(low, high)
    length = 1 / xp.maximum(limit / TO_BOUNDARY, 1.0)
    return beta + length * move, moved(changes, length)
