"""The interior-point method of `algorithms.svm` on the GPU: a block solves one problem, without the host."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..algorithms import svm as method
from ..algorithms.svm import MAX_STEPS, slack_changes
from ..compiled.dialect import f64, fabs, i32
from ..portable import svm as portable
from ..protocol import Array
from .collectives import block_min, block_sum, warp_sum
from .intrinsics import block, block_thread, block_threads, fmax, fmin, lane, max_registers, warp, warps

if TYPE_CHECKING:
    from . import CupyBackend

ALPHA, ROOM, BEYOND, WITHIN, WEIGHT, WANTED, LOW, HIGH, CHANGE, D_BEYOND, D_WITHIN = range(11)
"""What is kept for each row of a problem."""
DAMPING, GAP, TO_BOUNDARY = f64(method.DAMPING), f64(method.GAP), f64(method.TO_BOUNDARY)
MAX_WORK_IN_KERNEL = 1 << 27
"""Rows times the square of the size. Beyond it one block is too slow, and cuBLAS's launches no longer matter."""
MAX_ROWS_IN_KERNEL = 1 << 17
USUAL_STEPS = 32


def solve_svm(backend: CupyBackend, design: Array, damping: Array) -> Array:
    xp, (batch, size, n) = backend.xp, design.shape
    if max(n, size) * size**2 > MAX_WORK_IN_KERNEL or n > MAX_ROWS_IN_KERNEL:
        return portable.solve_svm(backend, design, damping)
    found, design = xp.zeros((batch, size)), xp.ascontiguousarray(design)
    work = 16 * USUAL_STEPS * (n + 128) * size**2
    bytes_each = 8 * (11 * n + size * (size + 1))
    # With a problem for each multiprocessor, a launch takes no longer than with one problem.
    side_by_side = max(1, min(backend.multiprocessors, backend.tile_bytes // bytes_each))
    for low, high in backend.strips(batch, work, bytes_each, multiple=side_by_side):
        scratch = xp.empty((high - low, 11, n)), xp.empty((high - low, size, size)), xp.empty((high - low, size))
        problems = design[low:high], damping.ravel()[low:high], found[low:high]
        backend.launch_blocks(_fit, high - low, backend.threads_for(n * size // 8), *problems, *scratch)
    return found


def _fit(design: Array, damping: Array, beta: Array, rows: Array, system: Array, move: Array) -> None:
    max_registers(128)
    p, size, n = block(), i32(design.shape[1]), i32(design.shape[2])
    gap, length = f64(1.5) * n, f64(0)
    for i in range(block_thread(), n, block_threads()):
        rows[p, ALPHA, i], rows[p, ROOM, i], rows[p, BEYOND, i], rows[p, WITHIN, i] = 0.5, 0.5, 1.0, 2.0
    for _ in range(MAX_STEPS):
        for i in range(block_thread(), n, block_threads()):
            resistance = rows[p, BEYOND, i] / rows[p, ALPHA, i] + rows[p, WITHIN, i] / rows[p, ROOM, i] + damping[p]
            rows[p, WEIGHT, i], rows[p, WANTED, i] = 1 / resistance, 1 - _combined(design, beta, i)
            rows[p, LOW, i], rows[p, HIGH, i] = 0, 0
        _factorise(design, rows, system)
        for correcting in range(2):
            limit = _direction(design, rows, system, beta, move)
            length = 1 / fmax(limit / TO_BOUNDARY if correcting else limit, f64(1))
            if not correcting:
                _aim(rows, length, gap)
        for j in range(block_thread(), size, block_threads()):
            beta[p, j] += length * move[p, j]
        gap, scale = f64(0), f64(0)
        for i in range(block_thread(), n, block_threads()):
            alpha, room, beyond, within = _moved(rows, i, length)
            rows[p, ALPHA, i], rows[p, ROOM, i], rows[p, BEYOND, i], rows[p, WITHIN, i] = alpha, room, beyond, within
            gap, scale = gap + alpha * beyond + room * within, scale + alpha * fabs(design[p, size - 1, i])
        gap, scale = block_sum(gap), block_sum(scale)
        if not gap > GAP * scale:
            break


def _combined(design: Array, factors: Array, i: int) -> float:
    total = f64(0)
    for j in range(i32(design.shape[1])):
        total += factors[block(), j] * design[block(), j, i]
    return total


def _moved(rows: Array, i: int, length: float) -> tuple[float, float, float, float]:
    p = block()
    beyond = rows[p, BEYOND, i] + length * rows[p, D_BEYOND, i]
    within = rows[p, WITHIN, i] + length * rows[p, D_WITHIN, i]
    change = length * rows[p, CHANGE, i]
    return rows[p, ALPHA, i] + change, rows[p, ROOM, i] - change, beyond, within


def _factorise(design: Array, rows: Array, system: Array) -> None:
    """Build the normal equations' upper triangle, a warp for each entry, and eliminate symmetrically within it."""
    p, size = block(), i32(design.shape[1])
    jit.syncthreads()
    for entry in range(warp(), size * size, warps()):
        j, k, total = entry // size, entry % size, f64(0)
        if j <= k:
            for i in range(lane(), i32(design.shape[2]), 32):
                total += design[p, j, i] * rows[p, WEIGHT, i] * design[p, k, i]
            system[p, j, k] = warp_sum(total) + (DAMPING + f64(j < size - 1) if j == k else f64(0))
    for j in range(size - 1):
        jit.syncthreads()
        rest, inverse = size - 1 - j, _inverse_pivot(system, j)
        for entry in range(block_thread(), rest * rest, block_threads()):
            k, c = j + 1 + entry // rest, j + 1 + entry % rest
            if k <= c:
                system[p, k, c] -= system[p, j, k] * inverse * system[p, j, c]


def _inverse_pivot(system: Array, j: int) -> float:
    return 1 / system[block(), j, j] if system[block(), j, j] > 0 else f64(0)


def _direction(design: Array, rows: Array, system: Array, beta: Array, move: Array) -> float:
    """Fill `move` and each row's changes. Returns the inverse of the longest step."""
    p, size, n = block(), i32(design.shape[1]), i32(design.shape[2])
    jit.syncthreads()
    for j in range(warp(), size, warps()):
        total = f64(0)
        for i in range(lane(), n, 32):
            wanted = rows[p, WANTED, i] + (rows[p, LOW, i] - rows[p, HIGH, i])
            total += design[p, j, i] * (rows[p, ALPHA, i] + rows[p, WEIGHT, i] * wanted)
        move[p, j] = warp_sum(total) - (beta[p, j] if j < size - 1 else f64(0))
    jit.syncthreads()
    if warp() == 0:
        _substitute(system, move)
    jit.syncthreads()
    least = f64(0)
    for i in range(block_thread(), n, block_threads()):
        alpha, room, beyond, within = rows[p, ALPHA, i], rows[p, ROOM, i], rows[p, BEYOND, i], rows[p, WITHIN, i]
        low, high = rows[p, LOW, i], rows[p, HIGH, i]
        change = rows[p, WEIGHT, i] * (rows[p, WANTED, i] + (low - high) - _combined(design, move, i))
        d_beyond, d_within = slack_changes(change / alpha, change / room, beyond, within, low, high)
        rows[p, CHANGE, i], rows[p, D_BEYOND, i], rows[p, D_WITHIN, i] = change, d_beyond, d_within
        least = fmin(fmin(least, fmin(change / alpha, -change / room)), fmin(d_beyond / beyond, d_within / within))
    return -block_min(least)


def _substitute(system: Array, move: Array) -> None:
    """Solve the factorised system in place, forwards and back, in one warp."""
    p, size = block(), i32(move.shape[1])
    for j in range(size):
        factor = move[p, j] * _inverse_pivot(system, j)
        for k in range(j + 1 + lane(), size, 32):
            move[p, k] -= factor * system[p, j, k]
        jit.syncwarp()
    for j in range(size - 1, -1, -1):
        value = move[p, j] * _inverse_pivot(system, j)
        jit.syncwarp()
        for k in range(lane(), j + 1, 32):
            move[p, k] = value if k == j else move[p, k] - value * system[p, k, j]
        jit.syncwarp()


def _aim(rows: Array, length: float, gap: float) -> None:
    """Set the correction's aims from how far the prediction got."""
    p, n, predicted = block(), i32(rows.shape[2]), f64(0)
    for i in range(block_thread(), n, block_threads()):
        alpha, room, beyond, within = _moved(rows, i, length)
        predicted += alpha * beyond + room * within
    share = block_sum(predicted) / gap
    target = share * share * share * gap / (2 * n)
    for i in range(block_thread(), n, block_threads()):
        rows[p, LOW, i] = (target - rows[p, CHANGE, i] * rows[p, D_BEYOND, i]) / rows[p, ALPHA, i]
        rows[p, HIGH, i] = (target + rows[p, CHANGE, i] * rows[p, D_WITHIN, i]) / rows[p, ROOM, i]
