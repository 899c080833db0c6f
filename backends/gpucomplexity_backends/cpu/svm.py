"""Mehrotra's predictor-corrector method for `algorithms.svm` on the CPU: one problem at a time, its rows in vectors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..algorithms.svm import DAMPING, GAP, MAX_STEPS, ROW_MULTIPLE, TO_BOUNDARY, slack_changes
from ..portable import svm as portable
from ..protocol import Array
from .jit import compiled
from .simd import absolute, aligned, lane_sum, least_lane, lesser, load, load_one, mul_add, over, splat, store

if TYPE_CHECKING:
    from . import NumbaBackend

ALPHA, ROOM, BEYOND, WITHIN, WEIGHT, MARGIN, LOW, HIGH, SPARE, CHANGE, D_BEYOND, D_WITHIN = range(12)
"""The variables in a problem's `state`, each with a value for every row."""
V = ROW_MULTIPLE
STRIP = 256
"""Rows whose products are summed together, so that they stay in the first-level cache."""
MAX_IN_KERNEL = 64
"""Larger systems are left to BLAS."""
MAX_WORK_IN_KERNEL = 2e8
"""About 0.7 s, during which the kernel cannot hear Ctrl-C."""


def solve_svm(backend: NumbaBackend, design: Array, damping: Array) -> Array:
    batch, size, n = design.shape
    if n % V or size > MAX_IN_KERNEL or n * size * (size + 20) > MAX_WORK_IN_KERNEL:
        return portable.solve_svm(backend, design, damping)
    found, damping = np.zeros((batch, size)), damping.ravel()

    def run(first: int, stop: int) -> None:
        scratch = aligned((size, n)), aligned((12, n)), aligned((size + 3, -(-size // V) * V)), np.empty(size)
        compiled(_fit)(first, stop, design, damping, *scratch, found)

    design = np.ascontiguousarray(design)
    backend.split(run, batch, cost=n * size * (size + 20))
    return found


def _fit(
    first: int, stop: int, design: Array, damping: Array,
    a: Array, state: Array, system: Array, move: Array, found: Array,
) -> None:  # fmt: skip
    _, size, n = design.shape
    for p in range(first, stop):
        beta, gap = found[p], 1.5 * n
        for i in range(0, size * n, V):
            store(a, i, load(design, p * size * n + i))
        for i in range(n):
            state[ALPHA, i], state[ROOM, i], state[BEYOND, i], state[WITHIN, i] = 0.5, 0.5, 1.0, 2.0
        for _ in range(MAX_STEPS):
            _combine(a, beta, state[MARGIN])
            for i in range(0, n, V):
                alpha, room, beyond, within = _four(state, ALPHA, i)
                resistance = over(beyond, alpha) + over(within, room) + splat(damping[p])
                store(state, WEIGHT * n + i, over(splat(1.0), resistance))
                store(state, LOW * n + i, splat(0.0))
                store(state, HIGH * n + i, splat(0.0))
            _build(a, state, system, DAMPING)
            _eliminate(system, size)
            length = 0.0
            for correcting in range(2):
                limit = _direction(a, state, system, beta, move)
                length = 1 / max(limit / TO_BOUNDARY if correcting else limit, 1.0)
                if not correcting:
                    _aim(state, length, gap)
            for j in range(size):
                beta[j] += length * move[j]
            gaps = scale = splat(0.0)
            for i in range(0, n, V):
                moved = _moved(state, i, length)
                for variable in range(4):
                    store(state, variable * n + i, moved[variable])
                gaps = gaps + moved[0] * moved[2] + moved[1] * moved[3]
                scale = scale + moved[0] * absolute(load(a, (size - 1) * n + i))
            gap = lane_sum(gaps)
            if not gap > GAP * lane_sum(scale):
                break


def _four(state: Array, first: int, i: int) -> Any:
    """Four variables from `first` on, for the vector of rows at i."""
    at, n = first * state.shape[1] + i, state.shape[1]
    return load(state, at), load(state, at + n), load(state, at + 2 * n), load(state, at + 3 * n)


def _moved(state: Array, i: int, length: float) -> Any:
    """The primal and dual variables of the vector of rows at i, after a step of this length."""
    alpha, room, beyond, within = _four(state, ALPHA, i)
    _, change, d_beyond, d_within = _four(state, SPARE, i)
    step = splat(length)
    return alpha + step * change, room - step * change, beyond + step * d_beyond, within + step * d_within


def _combine(a: Array, factors: Array, out: Array) -> None:
    """out = factors @ a."""
    size, n = a.shape
    for i in range(0, n, V):
        total = splat(0.0)
        for j in range(size):
            total = mul_add(load_one(factors, j), load(a, j * n + i), total)
        store(out, i, total)


def _build(a: Array, state: Array, system: Array, ridge: float) -> None:
    """The upper triangle of the weighted products of a's features, four at a time, plus the penalty."""
    size, n = a.shape
    for j in range(size):
        for k in range(system.shape[1]):
            system[j, k] = 0.0
        system[j, j] = ridge + (j < size - 1)
    for low in range(0, n, STRIP):
        for j in range(0, size, 4):
            at1, at2, at3 = min(j + 1, size - 1) * n, min(j + 2, size - 1) * n, min(j + 3, size - 1) * n
            for k in range(j, size):
                s0 = s1 = s2 = s3 = splat(0.0)
                for i in range(low, min(low + STRIP, n), V):
                    x = load(a, k * n + i) * load(state, WEIGHT * n + i)
                    s0, s1 = mul_add(x, load(a, j * n + i), s0), mul_add(x, load(a, at1 + i), s1)
                    s2, s3 = mul_add(x, load(a, at2 + i), s2), mul_add(x, load(a, at3 + i), s3)
                system[j, k] += lane_sum(s0)
                system[j + 1, k] += lane_sum(s1)
                system[j + 2, k] += lane_sum(s2)
                system[j + 3, k] += lane_sum(s3)


def _eliminate(system: Array, size: int) -> None:
    """Symmetric elimination in the upper triangle. The diagonal ends as the inverse pivots."""
    stride = system.shape[1]
    for j in range(size):
        inverse = 1 / system[j, j] if system[j, j] > 0 else 0.0
        for k in range(j + 1, size):
            factor = splat(-system[j, k] * inverse)
            for at in range(k & -V, stride, V):
                row = k * stride + at
                store(system, row, mul_add(factor, load(system, j * stride + at), load(system, row)))
        system[j, j] = inverse


def _direction(a: Array, state: Array, system: Array, beta: Array, move: Array) -> float:
    """Fill `move` and the changes of the variables. Returns the inverse of the longest step."""
    size, n = a.shape
    for i in range(0, n, V):
        weight, margin, low, high = _four(state, WEIGHT, i)
        store(state, SPARE * n + i, load(state, ALPHA * n + i) + weight * (splat(1.0) - margin + (low - high)))
    for j in range(size):
        total = splat(0.0)
        for i in range(0, n, V):
            total = mul_add(load(a, j * n + i), load(state, SPARE * n + i), total)
        move[j] = lane_sum(total) - beta[j] * (j < size - 1)
    for j in range(size):
        factor = move[j] * system[j, j]
        for k in range(j + 1, size):
            move[k] -= factor * system[j, k]
    for j in range(size - 1, -1, -1):
        value = move[j] = move[j] * system[j, j]
        for k in range(j):
            move[k] -= value * system[k, j]
    _combine(a, move, state[SPARE])
    least = splat(0.0)
    for i in range(0, n, V):
        alpha, room, beyond, within = _four(state, ALPHA, i)
        weight, margin, low, high = _four(state, WEIGHT, i)
        change = weight * (splat(1.0) - margin + (low - high) - load(state, SPARE * n + i))
        of_alpha, of_room = over(change, alpha), over(change, room)
        d_beyond, d_within = slack_changes(of_alpha, of_room, beyond, within, low, high)
        store(state, CHANGE * n + i, change)
        store(state, D_BEYOND * n + i, d_beyond)
        store(state, D_WITHIN * n + i, d_within)
        least = lesser(least, lesser(of_alpha, splat(0.0) - of_room))
        least = lesser(least, lesser(over(d_beyond, beyond), over(d_within, within)))
    return -least_lane(least)


def _aim(state: Array, length: float, gap: float) -> None:
    """Set the correction's aims from how far the prediction got."""
    n, gaps = state.shape[1], splat(0.0)
    for i in range(0, n, V):
        alpha, room, beyond, within = _moved(state, i, length)
        gaps = gaps + alpha * beyond + room * within
    target = splat((lane_sum(gaps) / gap) ** 3 * gap / (2 * n))
    for i in range(0, n, V):
        _, change, d_beyond, d_within = _four(state, SPARE, i)
        store(state, LOW * n + i, over(target - change * d_beyond, load(state, ALPHA * n + i)))
        store(state, HIGH * n + i, over(target + change * d_within, load(state, ROOM * n + i)))
