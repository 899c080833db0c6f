"""Meeting balls on the GPU: a thread for each of ours, over the blocks of theirs with its label."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import f32, f64, fabs, i32, jit
from ..compiled.float32_filter import LEAF
from ..compiled.radius_reduce import RadiusQuery, balls_intersect
from ..protocol import Array
from .tile import QUERIES, block_distances, by_feature

if TYPE_CHECKING:
    from . import CudaBackend


def scan_balls(backend: CudaBackend, query: RadiusQuery) -> Array:
    ours, theirs, scaling = query.ours, query.theirs, query.ours.packed.scaling
    _, batch, m = query.ranges.shape
    places = backend.arange(batch)[:, None] * ours.packed.width + backend.arange(m)
    queries = by_feature(backend, ours.packed.blocks, places)
    widest = theirs.high.reshape(batch, -1, LEAF).max(axis=2)
    out = backend.xp.empty((batch, m))
    backend.run_kernel(
        _scan_balls, (queries.shape[2] // QUERIES, batch), QUERIES, query.ranges,
        queries, ours.rows, ours.radius, ours.low, ours.high,
        theirs.packed.blocks, theirs.rows, theirs.radius, theirs.low, theirs.high, widest,
        scaling.approx_caps, query.x, scaling.caps, scaling.power, query.values, query.greatest, out,
        form=scaling.form,
    )  # fmt: skip
    return out


def _as_distance(length: float, power: int) -> float:
    """A negative length stays negative, so that nothing is within it."""
    return length * fabs(length) if power == 2 else length


def _scan_balls(
    ranges: Array, queries: Array, our_rows: Array, our_radius: Array, our_low: Array, our_high: Array,
    blocks: Array, rows: Array, radius: Array, low: Array, high: Array, widest: Array,
    approx_caps: Array, x: Array, caps: Array, power: int, values: Array, greatest: int, out: Array,
) -> None:  # fmt: skip
    found = jit.shared_memory(f32, LEAF * QUERIES)
    t, start, b = i32(jit.threadIdx.x), i32(jit.blockIdx.x) * QUERIES, i32(jit.blockIdx.y)
    last, width = i32(out.shape[1]) - 1, i32(rows.shape[1])
    i = min(start + t, last)
    first, stop = ranges[0, b, i], ranges[1, b, i] if start + t <= last else i32(0)
    least, most, total = our_low[b, i], our_high[b, i], f64(0)
    for column in range(ranges[0, b, start] & -LEAF, ranges[1, b, min(start + QUERIES - 1, last)], LEAF):
        wanted = column < stop and first < column + LEAF
        reach = _as_distance(most + widest[b, column >> 5], power) if wanted else f32(-1)
        if block_distances(queries, b, start + t, blocks, (b * width + column) >> 5, approx_caps, reach, found):
            for j in range(max(first, column), min(stop, column + LEAF)):
                approx = found[(j - column) * QUERIES + t]
                met = approx <= _as_distance(most + high[b, j], power)
                if met and approx > _as_distance(least + low[b, j], power):
                    met = balls_intersect(
                        x, our_rows[b, i], rows[b, j], our_radius[b, i] + radius[b, j], caps, b, power
                    )
                if met:
                    total = max(total, values[b, j]) if greatest == 1 else total + values[b, j]
    if start + t <= last:
        out[b, i] = total
