"""Exact tiles of distances, and the farthest row, on the GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..compiled.dialect import f32, f64, i32, thread, threads, u32
from ..compiled.float32_filter import LEAF, caps_of, distance, fit_scaling, least_rival, pack, term
from ..protocol import Array, Norm
from .collectives import block_min
from .intrinsics import block, block_thread, first_lane, fmax, lane, local_array
from .launches import THREADS
from .tile import lanes_between, tile_distances

if TYPE_CHECKING:
    from . import CupyBackend


def distances(backend: CupyBackend, queries: Array, columns: Array, norm: Norm) -> Array:
    xp = backend.xp
    out = xp.empty((*queries.shape[:2], columns.shape[2]))
    arrays = xp.ascontiguousarray(queries), xp.ascontiguousarray(columns), caps_of(backend, queries, norm)
    for low, high in backend.strips(out.size, 16 * (columns.shape[1] + 8)):
        backend.launch(_distances, high, *arrays, norm.power, out, first=low)
    return out


def _distances(first: int, stop: int, queries: Array, columns: Array, caps: Array, power: int, out: Array) -> None:
    m, n = i32(out.shape[1]), i32(out.shape[2])
    for item in range(first + thread(), stop, threads()):
        query = item // n
        b, j = query // m, item - query * n
        total = f64(0)
        for f in range(columns.shape[1]):
            total += term(queries[b, query - b * m, f] - columns[b, f, j], caps[b, f], power)
        out[b, query - b * m, j] = total


def farthest(backend: CupyBackend, points: Array, first: Array, stop: Array, floor: Array, norm: Norm) -> Array:
    xp, (batch, n, d) = backend.xp, points.shape
    scaling = fit_scaling(backend, points, norm)
    packed, out = pack(backend, points, scaling), xp.empty((batch, n))
    approx = packed.blocks, packed.abs_error, scaling.scale, scaling.approx_caps, packed.width
    arguments = first, stop, floor, *approx, packed.x, scaling.caps, norm.power, out
    for low, high in backend.strips(n, batch * n * (d + 8), multiple=THREADS):
        grid = -(-(high - low) // THREADS), batch
        backend.launch_grid(_farthest, grid, THREADS, low, *arguments, form=scaling.form)
    return out


def _farthest(
    top: int, first: Array, stop: Array, floor: Array,
    blocks: Array, abs_error: Array, scale: Array, approx_caps: Array, width: int,
    x: Array, caps: Array, power: int, out: Array,
) -> None:  # fmt: skip
    sums, b, n, d = local_array(f32, LEAF), i32(jit.blockIdx.y), i32(out.shape[1]), i32(x.shape[1])
    i = min(top + block() * THREADS + block_thread(), n - 1)
    low, high, row, most = i32(first[b, i]), i32(stop[b, i]), b * width + i, floor[b]
    begin, end = i32(block_min(f64(low if low < high else n))), -i32(block_min(f64(-high)))
    rival = least_rival(most, scale[b], abs_error[row], d, power)
    for column in range(begin & -LEAF, end, LEAF):
        wanted, rivals = lanes_between(low - column, high - column), u32(0)
        tile_distances(sums, wanted != 0, blocks, row, blocks, b * width + column + lane(), approx_caps, b)
        for j in jit.range(LEAF, unroll=True):
            rivals |= u32(sums[j] >= rival) << u32(j)
        rivals &= wanted
        while rivals:
            most = fmax(most, distance(x, row, b * width + column + first_lane(rivals), caps, b, power))
            rival, rivals = least_rival(most, scale[b], abs_error[row], d, power), rivals & (rivals - u32(1))
    out[b, i] = most
