"""k-means on the GPU: all runs take a turn together, each spread over as many blocks as its rows need."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled import means
from ..compiled.dialect import atomic_add, f32, f64, i32, jit, thread, threads
from ..compiled.means import GENEROUS, end_turn, lead, nearest_centre, recentre
from ..compiled.rough import ROUGH_FAR
from ..kmeans import Grid, Runs
from ..protocol import Array

if TYPE_CHECKING:
    from . import CudaBackend

THREADS, ROWS = 256, 2048
"""Of a block."""
STAGED = 2048
"""Sums that a block gathers in shared memory. More clusters than fit there seldom meet in one atomic."""
TURNS_UNWATCHED = 8
"""Between waits for the device. The blocks of a finished run return at once."""


def lloyd(backend: CudaBackend, grid: Grid, centres: Array, turns: Array) -> Runs:
    xp, state = backend.xp, means.start(backend, grid, centres, turns)
    packed, (runs, k, _) = state.packed, state.centres.shape
    strips = -(-packed.width // ROWS)
    expiry, changed = xp.zeros(state.labels.shape, dtype=f32), xp.zeros(runs, dtype=i32)
    moved, drift = state.moved, state.drift
    data = packed.blocks, packed.slack, packed.x, xp.ascontiguousarray(grid.limbs), state.restarts, strips
    held = state.centres, state.rough, state.sums, state.turns
    while bool((state.turns[:, 0] < state.turns[:, 1]).any()):
        for _ in range(TURNS_UNWATCHED):
            backend.run_kernel(_assign, (runs * strips,), THREADS, *data, *held, state.labels, expiry, drift, changed)
            backend.launch(_move_centres, runs * k, *held, moved)
            backend.launch(_end_turn, runs, state.turns, moved, drift, changed)
    return means.finish(backend, grid, state)


def _consider(best: float, second: float, label: int, found: float, c: int) -> tuple[float, float, int]:
    if found < best:
        return found, best, c
    return best, found if found < second else second, label


def _rank_centres(blocks: Array, row: int, rough: Array, run: int) -> tuple[float, float, int]:
    """The rough distances of the two nearest centres, and the nearest. A coordinate is read once for four."""
    last = i32(rough.shape[1]) - 1
    best, second, label = ROUGH_FAR, ROUGH_FAR, i32(0)
    for c in range(0, last + 1, 4):
        c1, c2, c3 = min(c + 1, last), min(c + 2, last), min(c + 3, last)
        s0, s1, s2, s3 = f32(0), f32(0), f32(0), f32(0)
        for f in range(i32(rough.shape[2])):
            z = blocks[row >> 5, f, row & 31]
            t0, t1, t2, t3 = z - rough[run, c, f], z - rough[run, c1, f], z - rough[run, c2, f], z - rough[run, c3, f]
            s0, s1, s2, s3 = s0 + t0 * t0, s1 + t1 * t1, s2 + t2 * t2, s3 + t3 * t3
        best, second, label = _consider(best, second, label, s0, c)
        best, second, label = _consider(best, second, label, s1 if c1 > c else ROUGH_FAR, c1)
        best, second, label = _consider(best, second, label, s2 if c2 > c1 else ROUGH_FAR, c2)
        best, second, label = _consider(best, second, label, s3 if c3 > c2 else ROUGH_FAR, c3)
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
    blocks: Array, slack: Array, x: Array, limbs: Array, restarts: int, strips: int,
    centres: Array, rough: Array, sums: Array, turns: Array, labels: Array, expiry: Array, drift: Array, changed: Array,
) -> None:  # fmt: skip
    """The restarts of one strip of rows are neighbouring blocks, so that they share it in the cache."""
    staged = jit.shared_memory(f64, STAGED)
    t, place = i32(jit.threadIdx.x), i32(jit.blockIdx.x) // restarts
    b, low = place // strips, place % strips * ROWS
    run = b * restarts + i32(jit.blockIdx.x) % restarts
    if turns[run, 0] >= turns[run, 1]:
        return
    width = i32(sums.shape[2])
    size = i32(sums.shape[1] * width if sums.shape[1] * width <= STAGED else 0)
    for at in range(t, size, THREADS):
        staged[at] = 0
    jit.syncthreads()
    at_least, at_most = f32(drift[run] / GENEROUS), f32(drift[run] * GENEROUS)
    for i in range(low + t, min(low + ROWS, i32(limbs.shape[1])), THREADS):
        if expiry[run, i] <= at_most:
            row = b * i32(labels.shape[1]) + i
            best, second, label = _rank_centres(blocks, row, rough, run)
            ahead, old = lead(best, second, slack[row], x.shape[1]), labels[run, i]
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


def _move_centres(first: int, stop: int, centres: Array, rough: Array, sums: Array, turns: Array, moved: Array) -> None:
    k = i32(moved.shape[1])
    for item in range(first + thread(), stop, threads()):
        run = item // k
        if turns[run, 0] < turns[run, 1]:
            moved[run, item - run * k] = recentre(sums, centres, rough, run, item - run * k)


def _end_turn(first: int, stop: int, turns: Array, moved: Array, drift: Array, changed: Array) -> None:
    for run in range(first + thread(), stop, threads()):
        if turns[run, 0] < turns[run, 1]:
            end_turn(turns, moved, drift, run, changed[run] != 0)
            changed[run] = 0
