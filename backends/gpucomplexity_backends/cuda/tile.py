"""Approximate distances from one point for each thread to 32 points that all threads of a block share.

The 32 lie in shared memory, where all threads read the same four values at a time, and each thread keeps its
sums in registers.
"""

from __future__ import annotations

from cupyx import jit

from ..compiled.dialect import FORM, f32, i32, i64, u32
from ..compiled.float32_filter import LEAF, approx_term
from ..protocol import Array
from .intrinsics import block_thread
from .launches import THREADS

DEPTH = 32
"""Features in shared memory at a time."""


def first_feature(place: int, d: int) -> int:
    """Where a point begins in the flattened blocks. Its features are LEAF apart, so their offsets are constants."""
    return i64(place >> 5) * (d * LEAF) + (place & (LEAF - 1))


def tile_distances(
    sums: Array, active: bool, ours: Array, place: int, theirs: Array, lane_place: int, caps: Array, b: int
) -> None:
    """Fill a local array with the distances from `place` in the blocks `ours`, if the thread is `active`.

    Every thread must call this. Point j is the one at lane j's `lane_place` in the blocks `theirs`.
    """
    columns = jit.shared_memory(f32, DEPTH * LEAF, alignment=16)
    d = i32(ours.shape[1])
    for j in jit.range(LEAF, unroll=True):
        sums[j] = f32(0)
    for first in range(0, d, DEPTH):
        depth = min(d - first, DEPTH)
        jit.syncthreads()
        for at in range(block_thread(), depth * LEAF, THREADS):
            columns[at] = theirs[lane_place >> 5, first + (at >> 5), lane_place & 31]
        jit.syncthreads()
        for f in range(depth if active else 0):
            z, cap = ours[place >> 5, first + f, place & 31], caps[b, first + f]
            for j in jit.range(LEAF, unroll=True):
                sums[j] += approx_term(z - columns[f * LEAF + j], cap, FORM)


def lanes_between(low: int, high: int) -> int:
    """The mask of the points low <= j < high of a tile."""
    return _lanes_below(high) & ~_lanes_below(low)


def _lanes_below(count: int) -> int:
    return u32((i64(1) << i64(max(0, min(count, LEAF)))) - 1)
