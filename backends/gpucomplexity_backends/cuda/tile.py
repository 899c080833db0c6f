"""The inner loop of the GPU: rough distances from one point for each thread to the 32 rows of a block.

The block lies in shared memory, where all threads read the same four values at a time, and each thread
keeps its 32 sums in registers.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import FORM, f32, i32, jit, thread, threads
from ..compiled.float32_filter import LEAF, approx_term
from ..protocol import Array

if TYPE_CHECKING:
    from . import CudaBackend

QUERIES = 128
"""Threads in a block."""
DEPTH = 32
"""Features in shared memory at a time."""


def by_feature(backend: CudaBackend, blocks: Array, places: Array) -> Array:
    """(batch, features, width): the rows at (batch, m) `places`, padded to whole blocks of threads."""
    batch, m = places.shape
    queries = backend.xp.empty((batch, blocks.shape[1], m + -m % QUERIES), dtype=f32)
    backend.launch(_gather, queries.size // blocks.shape[1], blocks, backend.xp.ascontiguousarray(places, i32), queries)
    return queries


def _gather(first: int, stop: int, blocks: Array, places: Array, queries: Array) -> None:
    width = i32(queries.shape[2])
    for item in range(first + thread(), stop, threads()):
        b = item // width
        place = places[b, min(item - b * width, i32(places.shape[1]) - 1)]
        for f in range(blocks.shape[1]):
            queries[b, f, item - b * width] = blocks[place >> 5, f, place & 31]


def _add(s0: float, s1: float, s2: float, s3: float, z: float, cap: float, columns: Array, at: int) -> tuple:
    return (
        s0 + approx_term(z - columns[at], cap, FORM),
        s1 + approx_term(z - columns[at + 1], cap, FORM),
        s2 + approx_term(z - columns[at + 2], cap, FORM),
        s3 + approx_term(z - columns[at + 3], cap, FORM),
    )


def _least(least: float, s0: float, s1: float, s2: float, s3: float) -> float:
    s0, s2 = s0 if s0 < s1 else s1, s2 if s2 < s3 else s3
    s0 = s0 if s0 < s2 else s2
    return s0 if s0 < least else least


def _put(values: Array, lane: int, s0: float, s1: float, s2: float, s3: float) -> None:
    at = lane * QUERIES + i32(jit.threadIdx.x)
    values[at], values[at + QUERIES], values[at + 2 * QUERIES], values[at + 3 * QUERIES] = s0, s1, s2, s3


def block_distances(
    queries: Array, b: int, slot: int, blocks: Array, block: int, caps: Array, reach: float, values: Array
) -> bool:
    """Whether a row of the block is within `reach`; if so, row j's distance is at ``j * QUERIES + thread``.

    Every thread of a CUDA block must call this, for the same `block`.
    """
    columns = jit.shared_memory(f32, DEPTH * LEAF, alignment=16)
    t, d, zero = i32(jit.threadIdx.x), i32(blocks.shape[1]), f32(0)
    a0, a1, a2, a3, b0, b1, b2, b3 = zero, zero, zero, zero, zero, zero, zero, zero
    c0, c1, c2, c3, d0, d1, d2, d3 = zero, zero, zero, zero, zero, zero, zero, zero
    e0, e1, e2, e3, f0, f1, f2, f3 = zero, zero, zero, zero, zero, zero, zero, zero
    g0, g1, g2, g3, h0, h1, h2, h3 = zero, zero, zero, zero, zero, zero, zero, zero
    for low in range(0, d, DEPTH):
        depth = min(d - low, DEPTH)
        jit.syncthreads()
        for at in range(t, depth * LEAF, QUERIES):
            columns[at] = blocks[block, low + (at >> 5), at & 31]
        jit.syncthreads()
        for f in range(depth if reach >= 0 else 0):
            z, cap = queries[b, low + f, slot], caps[b, low + f]
            a0, a1, a2, a3 = _add(a0, a1, a2, a3, z, cap, columns, f * LEAF)
            b0, b1, b2, b3 = _add(b0, b1, b2, b3, z, cap, columns, f * LEAF + 4)
            c0, c1, c2, c3 = _add(c0, c1, c2, c3, z, cap, columns, f * LEAF + 8)
            d0, d1, d2, d3 = _add(d0, d1, d2, d3, z, cap, columns, f * LEAF + 12)
            e0, e1, e2, e3 = _add(e0, e1, e2, e3, z, cap, columns, f * LEAF + 16)
            f0, f1, f2, f3 = _add(f0, f1, f2, f3, z, cap, columns, f * LEAF + 20)
            g0, g1, g2, g3 = _add(g0, g1, g2, g3, z, cap, columns, f * LEAF + 24)
            h0, h1, h2, h3 = _add(h0, h1, h2, h3, z, cap, columns, f * LEAF + 28)
    least = _least(_least(_least(_least(a0, a0, a1, a2, a3), b0, b1, b2, b3), c0, c1, c2, c3), d0, d1, d2, d3)
    least = _least(_least(_least(_least(least, e0, e1, e2, e3), f0, f1, f2, f3), g0, g1, g2, g3), h0, h1, h2, h3)
    if least <= reach:
        _put(values, 0, a0, a1, a2, a3)
        _put(values, 4, b0, b1, b2, b3)
        _put(values, 8, c0, c1, c2, c3)
        _put(values, 12, d0, d1, d2, d3)
        _put(values, 16, e0, e1, e2, e3)
        _put(values, 20, f0, f1, f2, f3)
        _put(values, 24, g0, g1, g2, g3)
        _put(values, 28, h0, h1, h2, h3)
    return least <= reach
