"""k-means on the GPU: all runs take a turn together, each spread over as many blocks as its rows need."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled import lloyd as common
from ..compiled.dialect import atomic_add, f32, f64, i32, jit, thread, threads
from ..compiled.float32_filter import APPROX_FAR
from ..compiled.lloyd import GENEROUS, bound_gap, end_iteration, nearest_centre, recentre
from ..protocol import Array, Grid, Runs

if TYPE_CHECKING:
    from . import CudaBackend

THREADS, ROWS = 256, 2048
"""Of a block."""
STAGED = 2048
"""Sums that a block gathers in shared memory. More clusters than fit there seldom meet in one atomic."""
ITERATIONS_UNWATCHED = 8
"""Between waits for the device. The blocks of a finished run return at once."""


def lloyd(backend: CudaBackend, grid: Grid, centres: Array, n_iter: Array) -> Runs:
    xp, state = backend.xp, common.start(backend, grid, centres, n_iter)
    packed, (runs, k, _) = state.packed, state.centres.shape
    strips = -(-packed.width // ROWS)
    expiry, changed = xp.zeros(state.labels.shape, dtype=f32), xp.zeros(runs, dtype=i32)
    shift, total_shift = state.shift, state.total_shift
    data = packed.blocks, packed.abs_error, packed.x, xp.ascontiguousarray(grid.limbs), state.restarts, strips
    held = state.centres, state.approx, state.sums, state.n_iter
    while bool((state.n_iter[:, 0] < state.n_iter[:, 1]).any()):
        for _ in range(ITERATIONS_UNWATCHED):
            backend.run_kernel(
                _assign, (runs * strips,), THREADS, *data, *held, state.labels, expiry, total_shift, changed
            )
            backend.launch(_move_centres, runs * k, *held, shift)
            backend.launch(_end_iteration, runs, state.n_iter, shift, total_shift, changed)
    return common.finish(backend, grid, state)


def _consider(best: float, second: float, label: int, found: float, c: int) -> tuple[float, float, int]:
    if found < best:
        return found, best, c
    return best, found if found < second else second, label


def _rank_centres(blocks: Array, row: int, approx: Array, run: int) -> tuple[float, float, int]:
    """The rough distances of the two nearest centres, and the nearest. A coordinate is read once for four."""
    last = i32(approx.shape[1]) - 1
    best, second, label = APPROX_FAR, APPROX_FAR, i32(0)
    for c in range(0, last + 1, 4):
        c1, c2, c3 = min(c + 1, last), min(c + 2, last), min(c + 3, last)
        s0, s1, s2, s3 = f32(0), f32(0), f32(0), f32(0)
        for f in range(i32(approx.shape[2])):
            z = blocks[row >> 5, f, row & 31]
            t0, t1, t2, t3 = (
                z - approx[run, c, f],
                z - approx[run, c1, f],
                z - approx[run, c2, f],
                z - approx[run, c3, f],
            )
            s0, s1, s2, s3 = s0 + t0 * t0, s1 + t1 * t1, s2 + t2 * t2, s3 + t3 * t3
        best, second, label = _consider(best, second, label, s0, c)
        best, second, label = _consider(best, second, label, s1 if c1 > c else APPROX_FAR, c1)
        best, second, label = _consider(best, second, label, s2 if c2 > c1 else APPROX_FAR, c2)
        best, second, label = _consider(best, second, label, s3 if c3 > c2 else APPROX_FAR, c3)
    return best, second, label


def _add_row(sums: Array, staged: Array, run: int, c: int, limbs: Array, b: int, i: int, sign: float) -> None:
    width = i32(sums.shape[2])
    f = i32(jit.threadIdx.x) % width  # staggered, so that a warp's atomics meet less often
    for _ in range(width):
        value = sign * limbs[b, i, f] if f + 1 < width else sign
        if sums.shape[1] * width <= STAGED:
            atomic_add(staged, c * width + f, value)
        else:
            atomic_add(sums, (run, c, f), value)
        f = f + 1 if f + 1 < width else 0


def _assign(
    blocks: Array, abs_error: Array, x: Array, limbs: Array, restarts: int, strips: int,
    centres: Array, approx: Array, sums: Array, n_iter: Array, labels: Array, expiry: Array,
    total_shift: Array, changed: Array,
) -> None:  # fmt: skip
    """The restarts of one strip of rows are neighbouring blocks, so that they share it in the cache."""
    staged = jit.shared_memory(f64, STAGED)
    t, place = i32(jit.threadIdx.x), i32(jit.blockIdx.x) // restarts
    b, low = place // strips, place % strips * ROWS
    run = b * restarts + i32(jit.blockIdx.x) % restarts
    if n_iter[run, 0] >= n_iter[run, 1]:
        return
    width = i32(sums.shape[2])
    size = i32(sums.shape[1] * width if sums.shape[1] * width <= STAGED else 0)
    for at in range(t, size, THREADS):
        staged[at] = 0
    jit.syncthreads()
    at_least, at_most = f32(total_shift[run] / GENEROUS), f32(total_shift[run] * GENEROUS)
    for i in range(low + t, min(low + ROWS, i32(limbs.shape[1])), THREADS):
        if expiry[run, i] <= at_most:
            row = b * i32(labels.shape[1]) + i
            best, second, label = _rank_centres(blocks, row, approx, run)
            ahead, old = bound_gap(best, second, abs_error[row], x.shape[1]), labels[run, i]
            expiry[run, i] = at_least + ahead
            if ahead <= 0:
                label = nearest_centre(x, row, centres, run)
            if label != old:
                labels[run, i], changed[run] = label, 1
                _add_row(sums, staged, run, label, limbs, b, i, f64(1))
                if old >= 0:
                    _add_row(sums, staged, run, old, limbs, b, i, f64(-1))
    jit.syncthreads()
    for at in range(t, size, THREADS):
        if staged[at] != 0:
            atomic_add(sums, (run, at // width, at % width), staged[at])


def _move_centres(
    first: int, stop: int, centres: Array, approx: Array, sums: Array, n_iter: Array, shift: Array
) -> None:
    k = i32(shift.shape[1])
    for item in range(first + thread(), stop, threads()):
        run = item // k
        if n_iter[run, 0] < n_iter[run, 1]:
            shift[run, item - run * k] = recentre(sums, centres, approx, run, item - run * k)


def _end_iteration(first: int, stop: int, n_iter: Array, shift: Array, total_shift: Array, changed: Array) -> None:
    for run in range(first + thread(), stop, threads()):
        if n_iter[run, 0] < n_iter[run, 1]:
            end_iteration(n_iter, shift, total_shift, run, changed[run] != 0)
            changed[run] = 0
