"""Exact tiles of distances, and the farthest row, on the GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import f32, f64, i32, jit, thread, threads
from ..compiled.float32_filter import APPROX_FAR, LEAF, caps_of, distance, fit_scaling, least_rival, pack, term
from ..protocol import Array, Norm
from .tile import QUERIES, block_distances, by_feature

if TYPE_CHECKING:
    from . import CudaBackend


def distances(backend: CudaBackend, queries: Array, columns: Array, norm: Norm) -> Array:
    xp = backend.xp
    out = xp.empty((*queries.shape[:2], columns.shape[2]))
    arrays = xp.ascontiguousarray(queries), xp.ascontiguousarray(columns), caps_of(backend, queries, norm)
    backend.launch(_distances, out.size, *arrays, norm.power, out)
    return out


def _distances(first: int, stop: int, queries: Array, columns: Array, caps: Array, power: int, out: Array) -> None:
    m, n = i32(out.shape[1]), i32(out.shape[2])
    for item in range(first + thread(), stop, threads()):
        line = item // n
        b, j = line // m, item - line * n
        total = f64(0)
        for f in range(columns.shape[1]):
            total += term(queries[b, line - b * m, f] - columns[b, f, j], caps[b, f], power)
        out[b, line - b * m, j] = total


def farthest(backend: CudaBackend, points: Array, first: Array, stop: Array, floor: Array, norm: Norm) -> Array:
    xp, (batch, n, _) = backend.xp, points.shape
    scaling = fit_scaling(backend, points, norm)
    packed = pack(backend, points, scaling)
    queries = by_feature(backend, packed.blocks, backend.arange(batch)[:, None] * packed.width + backend.arange(n))
    ranges = xp.zeros((2, batch, queries.shape[2]), dtype=i32)
    ranges[0, :, :n], ranges[1, :, :n] = first, stop
    by_block = ranges.reshape(2, batch, -1, QUERIES)
    hulls = xp.stack([xp.where(by_block[0] < by_block[1], by_block[0], n).min(axis=2), by_block[1].max(axis=2)])
    out = xp.repeat(floor[:, None], queries.shape[2], axis=1)
    approx = queries, packed.blocks, packed.abs_error, scaling.scale, scaling.approx_caps, packed.width
    exact = packed.x, scaling.caps, norm.power
    backend.run_kernel(
        _farthest, (hulls.shape[2], batch), QUERIES, ranges, hulls.astype(i32), *approx, *exact, out, form=scaling.form
    )
    return out[:, :n]


def _farthest(
    ranges: Array, hulls: Array, queries: Array, blocks: Array, abs_error: Array, scale: Array, approx_caps: Array,
    width: int, x: Array, caps: Array, power: int, out: Array,
) -> None:  # fmt: skip
    values = jit.shared_memory(f32, LEAF * QUERIES)
    t, strip, b = i32(jit.threadIdx.x), i32(jit.blockIdx.x), i32(jit.blockIdx.y)
    i = strip * QUERIES + t
    low, high, row, most = ranges[0, b, i], ranges[1, b, i], b * width + min(i, width - 1), out[b, i]
    rival = least_rival(most, scale[b], abs_error[row], x.shape[1], power)
    for column in range(hulls[0, b, strip] & -LEAF, hulls[1, b, strip], LEAF):
        reach = APPROX_FAR if column < high and low < column + LEAF else f32(-1)
        if block_distances(queries, b, i, blocks, (b * width + column) >> 5, approx_caps, reach, values):
            for j in range(max(low, column), min(high, column + LEAF)):
                if values[(j - column) * QUERIES + t] >= rival:
                    most = max(most, distance(x, row, b * width + j, caps, b, power))
                    rival = least_rival(most, scale[b], abs_error[row], x.shape[1], power)
    out[b, i] = most
