"""One step of k-means++ seeding on the GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..algorithms.kmeans import TINY
from ..compiled.dialect import f64, i32, i64, thread, threads, unfused
from ..protocol import Array, Grid
from .collectives import block_min, warp_sum
from .intrinsics import block, block_thread, block_threads, ceil, floor, fmax, fmin, lane, warp, warps

if TYPE_CHECKING:
    from . import CupyBackend

MIN_DISTANCE = f64(TINY)


def draw_seeds(backend: CupyBackend, grid: Grid, nearest: Array, newest: Array, uniforms: Array) -> tuple[Array, Array]:
    drawn, threads = backend.xp.empty(newest.shape, dtype=i64), max(64, backend.threads_for(nearest.shape[2]))
    for low, high in backend.strips(nearest.size, 16 * grid.columns.shape[1]):
        backend.launch(_lower_distances, high, grid.columns, backend.xp.ascontiguousarray(newest), nearest, first=low)
    backend.launch_blocks(_draw, drawn.size, threads, nearest, f64(2.0**grid.bits), uniforms, drawn)
    return drawn, nearest


def _lower_distances(first: int, stop: int, columns: Array, newest: Array, nearest: Array) -> None:
    runs, n = i32(nearest.shape[1]), i32(nearest.shape[2])
    for item in range(first + thread(), stop, threads()):
        b, i = item // n // runs, item % n
        run, total = item // n - b * runs, f64(0)
        seed = i32(newest[b, run])
        for f in range(i32(columns.shape[1])):
            side = columns[b, f, seed] - columns[b, f, i]
            total += unfused(side, side)
        nearest[b, run, i] = fmin(nearest[b, run, i], total)


def _draw(nearest: Array, greatest_weight: float, uniforms: Array, drawn: Array) -> None:
    """Each warp sums a part of the rows, the part that holds the target is divided again, and so on to one row."""
    parts = jit.shared_memory(f64, 32)
    b, n = block() // i32(drawn.shape[1]), i32(nearest.shape[2])
    run, most = block() - b * i32(drawn.shape[1]), MIN_DISTANCE
    for i in range(block_thread(), n, block_threads()):
        most = fmax(most, nearest[b, run, i])
    scale, low, high, target = greatest_weight / -block_min(-most), 0, n + 0, f64(-1)
    while high - low > 1:
        size, total = (high - low + warps() - 1) // warps(), f64(0)
        for i in range(low + warp() * size + lane(), min(low + (warp() + 1) * size, high), 32):
            total += ceil(nearest[b, run, i] * scale)
        total = warp_sum(total)
        jit.syncthreads()
        if lane() == 0:
            parts[warp()] = total
        jit.syncthreads()
        if target < 0:
            total = warp_sum(parts[lane()] if lane() < warps() else f64(0))
            target = floor(total * uniforms[run])
            if target >= total:
                break
        part = 0
        while target >= parts[part]:
            target, part = target - parts[part], part + 1
        low, high = low + part * size, min(low + (part + 1) * size, high)
    drawn[b, run] = low
