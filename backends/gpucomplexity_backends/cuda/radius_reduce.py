"""Reductions over intersecting balls on the GPU: a thread for each of ours, over those of theirs with its label."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cupyx import jit

from ..compiled.dialect import FORM, f32, f64, fabs, i32, u32
from ..compiled.float32_filter import LEAF
from ..compiled.radius_reduce import RadiusQuery, balls_intersect
from ..protocol import Array
from .collectives import block_min
from .intrinsics import ballot, block, block_thread, first_lane, fmax, from_lane, lane, local_array
from .launches import THREADS
from .tile import lanes_between, tile_distances

if TYPE_CHECKING:
    from . import CupyBackend


class Sample(NamedTuple):
    """Some of the balls on each side of a query, chosen on the device. The arrays are int32."""

    active: Array
    """(batch, m): 1 for those of ours that count."""
    listed: Array
    """(batch, m): those of theirs that count, ascending."""
    before: Array
    """(batch, m + 1): how many are listed before each of theirs."""


def scan_balls(backend: CupyBackend, query: RadiusQuery, sample: Sample | None = None) -> Array:
    xp, scaling, (_, batch, m) = backend.xp, query.ours.packed.scaling, query.ranges.shape
    out, sample = xp.empty((batch, m)), sample or Sample(*[xp.empty((batch, 0), dtype=i32)] * 3)
    ours, theirs = ((s.packed.blocks, s.rows, s.radius, s.low, s.high) for s in (query.ours, query.theirs))
    exact = query.x, scaling.caps, scaling.power, query.values, query.greatest, out
    for low, high in backend.strips(m, query.values.size * (query.x.shape[1] + 8), multiple=THREADS):
        arguments = low, query.ranges, *sample, *ours, *theirs, scaling.approx_caps, *exact
        backend.launch_grid(_scan_balls, (-(-(high - low) // THREADS), batch), THREADS, *arguments, form=scaling.form)
    return out


def _as_distance(length: float) -> float:
    """A negative length stays negative, so that nothing is within it."""
    if FORM & 1:
        return length
    return length * fabs(length)


def _scan_balls(
    top: int, ranges: Array, active: Array, listed: Array, before: Array,
    our_blocks: Array, our_rows: Array, our_radius: Array, our_low: Array, our_high: Array,
    blocks: Array, rows: Array, radius: Array, low: Array, high: Array,
    approx_caps: Array, x: Array, caps: Array, power: int, values: Array, greatest: int, out: Array,
) -> None:  # fmt: skip
    sums, b, width = local_array(f32, LEAF), i32(jit.blockIdx.y), i32(rows.shape[1])
    i = min(top + block() * THREADS + block_thread(), i32(out.shape[1]) - 1)
    first, stop, place = ranges[0, b, i], ranges[1, b, i], b * i32(our_rows.shape[1]) + i
    if active.size:
        first, stop = before[b, first], before[b, stop] if active[b, i] else 0
    begin, end = i32(block_min(f64(first if first < stop else width))), -i32(block_min(f64(-stop)))
    least, most, total = our_low[b, i], our_high[b, i], f64(0)
    for column in range(begin, end, LEAF):
        ball = min(column + lane(), end - 1)
        ball = listed[b, ball] if active.size else ball
        wanted, near, sure = lanes_between(first - column, stop - column), u32(0), u32(0)
        their_low, their_high = low[b, ball], high[b, ball]
        tile_distances(sums, wanted != 0, our_blocks, place, blocks, b * width + ball, approx_caps, b)
        for j in jit.range(LEAF, unroll=True):
            near |= u32(sums[j] <= _as_distance(most + from_lane(their_high, j))) << u32(j)
        near &= wanted
        if ballot(near != 0):
            for j in jit.range(LEAF, unroll=True):
                sure |= u32(sums[j] <= _as_distance(least + from_lane(their_low, j))) << u32(j)
        while near:
            j = first_lane(near)
            ball, near = listed[b, column + j] if active.size else column + j, near & (near - u32(1))
            if (sure >> u32(j)) & u32(1) or balls_intersect(
                x, our_rows[b, i], rows[b, ball], our_radius[b, i] + radius[b, ball], caps, b, power
            ):
                total = fmax(total, values[b, ball]) if greatest else total + values[b, ball]
    out[b, i] = total
