"""Mehrotra's predictor-corrector method for `algorithms.svm`, for all problems in step."""

from __future__ import annotations

from typing import Any

from ..algorithms.svm import DAMPING, GAP, MAX_STEPS, TO_BOUNDARY, slack_changes
from ..protocol import Array, Backend


def solve_svm(backend: Backend, design: Array, damping: Array) -> Array:
    xp, (batch, size, n) = backend.xp, design.shape
    penalty = xp.where(backend.arange(size) < size - 1, backend.full((size,), 1.0), 0.0)
    # Multipliers, their room below 1, and the slacks on either side of the margin.
    state = [backend.full((batch, 1, n), start) for start in (0.5, 0.5, 1.0, 2.0)]
    beta, ids = backend.full((batch, 1, size), 0.0), backend.arange(batch)
    solved, solved_ids = [], []
    for steps in range(1, MAX_STEPS + 1):
        backend.workers.check()
        beta, state = _step(backend, design, penalty, damping, beta, state)
        scale = xp.sum(state[0] * xp.abs(design[:, -1:, :]), axis=2, keepdims=True)
        going = (_gap(xp, state) > GAP * scale)[:, 0, 0] & (steps < MAX_STEPS)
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
    weight = 1 / (beyond / alpha + within / room + damping)
    system = (design * weight) @ rows + xp.eye(design.shape[1], device=backend.device) * (penalty + DAMPING)
    shortfall = 1 - beta @ design

    def direction(low: Array, high: Array) -> tuple[Array, list[Array], Array]:
        """Towards beyond = low and within = high, as alpha stands; and the inverse of the longest step."""
        wanted = shortfall + (low - high)
        pull = (alpha + weight * wanted) @ rows - penalty * beta
        move = xp.matrix_transpose(xp.linalg.solve(system, xp.matrix_transpose(pull)))
        change = weight * (wanted - move @ design)
        changes = [change, -change, *slack_changes(change / alpha, change / room, beyond, within, low, high)]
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
