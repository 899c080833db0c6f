"""Lloyd's k-means iteration on the GPU.

A run of few rows belongs to one block, which iterates without returning to the host. A longer one is spread over
several blocks, and each iteration takes two launches.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..compiled import lloyd as common
from ..compiled.dialect import atomic_add, f32, f64, i32, i64, sqrt, u32
from ..compiled.float32_filter import APPROX_FAR, LEAF
from ..compiled.lloyd import GENEROUS, bound_gap, end_iteration, move_centre, nearest_centre
from ..protocol import Array, Grid, Runs
from .collectives import warp_sum
from .intrinsics import (
    ballot,
    block,
    block_thread,
    first_lane,
    fmax,
    fmin,
    from_lane,
    lane,
    local_array,
    max_registers,
    warp,
    warps,
)  # fmt: skip
from .tile import first_feature

if TYPE_CHECKING:
    from . import CupyBackend

REGISTERS = 64
"""The kernel waits on memory, so more warps gain more than the spills in its rare exact comparisons lose."""
GROUP = 8
"""Rows whose bounds a lane checks at a time. It then ranks only those that failed, so few lanes stand idle."""
ITERATIONS_UNWATCHED = 32
"""Between waits for the device. The blocks of a finished run return at once."""


def lloyd(backend: CupyBackend, grid: Grid, centres: Array, n_iter: Array) -> Runs:
    xp, state = backend.xp, common.start(backend, grid, centres, n_iter)
    packed, (runs, k, d), n = state.packed, state.centres.shape, grid.points.shape[1]
    work = n * (k * d + 32)
    strips = min(-(-work // backend.block_work), -(-n // (32 * GROUP)))
    rows = -(-n // (strips * 32)) * 32
    strips, threads = -(-n // rows), backend.threads_for(rows // 2)
    expiry, changed = xp.zeros(state.labels.shape, dtype=f32), xp.zeros(runs, dtype=i32)
    data = packed.blocks.ravel(), packed.abs_error, packed.x, xp.ascontiguousarray(grid.limbs), state.restarts
    held = state.centres, state.approx, state.sums, state.n_iter, state.shift, state.total_shift, changed
    ranking = state.approx.ravel(), state.labels, expiry
    steps = max(1, backend.launch_work // (4 * max(runs, 128) * work)) if strips == 1 else 1
    while True:
        for _ in range(1 if strips == 1 else ITERATIONS_UNWATCHED):
            for low, high in backend.strips(runs * strips, rows * (k * d + 32)):
                backend.launch_blocks(_iterate, high - low, threads, low, steps, *data, strips, rows, *held, *ranking)
            if strips > 1:
                backend.launch_blocks(_move_centres, runs, backend.threads_for(128 * k), *held)
        done = state.n_iter.get()
        if (done[:, 0] >= done[:, 1]).all():
            return common.finish(backend, grid, state)


def _rank_centres(blocks: Array, row: int, approx: Array, run: int, k: int, d: int) -> tuple[float, float, int]:
    """The approximate distances of the two nearest centres, and the nearest. A coordinate is read once for four."""
    sums, starts, ours = local_array(f32, 4), local_array(i64, 4), first_feature(row, d)
    best, second, label = APPROX_FAR, APPROX_FAR, 0
    for first in range(0, k, 4):
        for j in jit.range(4, unroll=True):
            sums[j], starts[j] = f32(0) if first + j < k else APPROX_FAR, (i64(run) * k + min(first + j, k - 1)) * d
        for f in range(i64(d)):
            z = blocks[ours + f * LEAF]
            for j in jit.range(4, unroll=True):
                side = z - approx[starts[j] + f]
                sums[j] += side * side
        for j in jit.range(4, unroll=True):
            label = first + j if sums[j] < best else label
            best, second = fmin(best, sums[j]), fmin(second, fmax(best, sums[j]))
    return best, second, label


def _move_row(sums: Array, run: int, limbs: Array, b: int, i: int, old: int, label: int) -> None:
    """Take a row from one cluster's sums and add it to another's, with a lane for each feature."""
    width = i32(limbs.shape[2])
    for f in range(lane(), width + 1, 32):
        value = limbs[b, i, f] if f < width else f64(1)
        atomic_add(sums, (run, label, f), value)
        if old >= 0:
            atomic_add(sums, (run, old, f), -value)


def _iterate(
    skipped: int, steps: int, blocks: Array, abs_error: Array, x: Array, limbs: Array, restarts: int,
    strips: int, rows: int,
    centres: Array, approx: Array, sums: Array, n_iter: Array, shift: Array, total_shift: Array, changed: Array,
    flat_approx: Array, labels: Array, expiry: Array,
) -> None:  # fmt: skip
    """The restarts of one strip of rows are neighbouring blocks, so that they share it in the cache."""
    max_registers(REGISTERS)
    place, k, d = (skipped + block()) // restarts, i32(centres.shape[1]), i32(centres.shape[2])
    b, low = place // strips, place % strips * rows
    run = b * restarts + (skipped + block()) % restarts
    high, start = min(low + rows, i32(limbs.shape[1])), b * i32(labels.shape[1])
    for _ in range(steps):
        if n_iter[run, 0] >= n_iter[run, 1]:
            return
        at_least, at_most = f32(total_shift[run] / GENEROUS), f32(total_shift[run] * GENEROUS)
        for first in range(low + warp() * 32 * GROUP, high, warps() * 32 * GROUP):
            failed = u32(0)
            for j in jit.range(GROUP, unroll=True):
                i = first + 32 * j + lane()
                failed |= u32((expiry[run, min(i, high - 1)] <= at_most) & (i < high)) << u32(j)
            while ballot(failed != 0):
                i, old, label = first + 32 * first_lane(failed) + lane(), 0, 0
                if failed:
                    best, second, label = _rank_centres(blocks, start + i, flat_approx, run, k, d)
                    gap, old = bound_gap(best, second, abs_error[start + i], d), labels[run, i]
                    expiry[run, i], failed = at_least + gap, failed & (failed - u32(1))
                    if gap <= 0:
                        label = nearest_centre(x, start + i, centres, run)
                    if label != old:
                        labels[run, i], changed[run] = label, 1
                movers = ballot(label != old)
                while movers:
                    mover, movers = first_lane(movers), movers & (movers - u32(1))
                    _move_row(sums, run, limbs, b, from_lane(i, mover), from_lane(old, mover), from_lane(label, mover))
        if strips == 1:
            jit.syncthreads()
            _end_iteration(run, centres, approx, sums, n_iter, shift, total_shift, changed)
            jit.syncthreads()


def _end_iteration(
    run: int, centres: Array, approx: Array, sums: Array, n_iter: Array, shift: Array, total_shift: Array,
    changed: Array,
) -> None:  # fmt: skip
    for c in range(warp(), i32(centres.shape[1]), warps()):
        shift[run, c] = sqrt(warp_sum(move_centre(sums, centres, approx, run, c, lane(), 32))) * GENEROUS
    jit.syncthreads()
    if block_thread() == 0:
        end_iteration(n_iter, shift, total_shift, run, changed[run] != 0)
        changed[run] = 0


def _move_centres(
    centres: Array, approx: Array, sums: Array, n_iter: Array, shift: Array, total_shift: Array, changed: Array
) -> None:
    if n_iter[block(), 0] < n_iter[block(), 1]:
        _end_iteration(block(), centres, approx, sums, n_iter, shift, total_shift, changed)
