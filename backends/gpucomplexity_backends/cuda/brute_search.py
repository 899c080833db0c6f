"""Brute-force search on the GPU, in two steps.

A tiled kernel, shaped like a matrix product, finds for each query a lower bound on its distance to each block of
32 points. A warp then visits the query's few promising blocks. So the kernel that meets every pair keeps no
lists and never branches.

Euclidean bounds come from |q|^2 + |p|^2 - 2 q.p, at one multiply-add a feature. Its rounding errors stay
under (2d + 16)u(|q|^2 + |p|^2), by which the squares are shrunk.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..compiled.dialect import FORM, f32, i32, thread, threads
from ..compiled.float32_filter import EPS, LEAF, SQUARES, approx_term
from ..compiled.search import Search
from ..compiled.unique_points import PLACE, UniquePoints
from ..protocol import Array
from .intrinsics import block_thread, exchange, fmin, local_array
from .neighbour_lists import NEVER
from .refine import refine
from .ties import Ties

if TYPE_CHECKING:
    from . import CupyBackend

SIDE = 128
"""Queries, and points, in a block's tile. Each of its 16 x 16 threads has 8 x 8 sums."""
FACTORS = (f32(-2), f32(1), f32(1), f32(1))
"""By form, what the queries are multiplied by."""
DEPTH = 16
"""Features in shared memory at a time."""


def brute_search(backend: CupyBackend, unique: UniquePoints, search: Search, form: int) -> None:
    xp, packed, scaling = backend.xp, unique.packed, unique.packed.scaling
    batch, d, tiles = len(unique.sizes), packed.x.shape[1], -(-unique.width // SIDE)
    shrink, approx = f32(1 - (2 * d + 16) * float(EPS)), xp.empty(search.near.shape, dtype=f32)
    points = packed.blocks, packed.norms, shrink, scaling.approx_caps, unique.sizes, unique.width
    work, bytes_each = batch * unique.width * (d + 8), 4 * batch * (4 * tiles + d)
    ties = Ties(backend, unique, search)
    for low, high in backend.strips(search.most, work, bytes_each, multiple=SIDE):
        m = high - low + (low - high) % SIDE
        queries, own = xp.empty((batch, d, m), dtype=f32), xp.empty((batch, m), dtype=i32)
        asked = search.todo, search.counts, low
        backend.launch(_gather, batch * m, *asked, unique.spans, packed.blocks, search.group, queries, own)
        bounds = xp.empty((batch, m, 4 * tiles), dtype=f32)
        arguments = queries, own, search.counts, low, *points, search.group, search.alike, bounds
        backend.launch_grid(_block_bounds, (tiles, m // SIDE, batch), 256, *arguments, form=form)
        for first, stop, counter in ties.strips(high - low):
            refine(backend, unique, search, approx, low + first, bounds[:, first:stop], 0, shrink, form, ties=counter)
        del queries, own, bounds, arguments


def _gather(
    first: int, stop: int, todo: Array, counts: Array, low: int, spans: Array, blocks: Array, group: Array,
    queries: Array, own: Array,
) -> None:  # fmt: skip
    """The queries from `low` on, feature by feature, and their groups. Padding repeats point 0."""
    m = i32(own.shape[1])
    for item in range(first + thread(), stop, threads()):
        b = item // m
        slot = item - b * m
        q = todo[b, low + slot] if low + slot < counts[b] else 0
        own[b, slot], place = group[q], spans[q, PLACE]
        for f in range(i32(blocks.shape[1])):
            queries[b, f, slot] = blocks[place >> 5, f, place & 31]


def _block_bounds(
    queries: Array, own: Array, counts: Array, low: int,
    blocks: Array, norms: Array, shrink: float, caps: Array, sizes: Array, width: int,
    group: Array, alike: int, bounds: Array,
) -> None:  # fmt: skip
    """The least distance from each query to the sought points of each block; for SQUARES, less the query's square.

    In shared memory a thread's eight points lie in two runs of four, so that a warp's reads never conflict.
    """
    ours = jit.shared_memory(f32, DEPTH * SIDE, alignment=16)
    theirs = jit.shared_memory(f32, DEPTH * SIDE, alignment=16)
    starts = jit.shared_memory(f32, SIDE, alignment=16)
    groups = jit.shared_memory(i32, 2 * SIDE, alignment=16)
    sums, qs, ps = local_array(f32, 64), local_array(f32, 8), local_array(f32, 8)
    t, b, d = block_thread(), i32(jit.blockIdx.z), i32(blocks.shape[1])
    top, left = i32(jit.blockIdx.y) * SIDE, i32(jit.blockIdx.x) * SIDE
    if low + top >= counts[b]:
        return
    column, half = t & (SIDE - 1), t >> 7
    point, stored = b * width + min(left + column, width - 1), (column & 4) * 16 + (column >> 3) * 4 + (column & 3)
    if half:
        groups[SIDE + column] = own[b, top + column]
    else:
        square = f32(0)
        if FORM == SQUARES:
            square = norms[point] * norms[point] * shrink
        groups[column], starts[column] = group[point], square if left + column < sizes[b] else NEVER
    row, run = (t >> 4) * 8, (t & 15) * 4

    for first in range(0, d, DEPTH):
        if first:
            jit.syncthreads()
        for step in jit.range(DEPTH // 2, unroll=True):
            f = min(first + 2 * step + half, d - 1)
            qs[step], ps[step] = queries[b, f, top + column], blocks[point >> 5, f, point & (LEAF - 1)]
        for step in jit.range(DEPTH // 2, unroll=True):
            ours[(2 * step + half) * SIDE + column] = qs[step] * FACTORS[FORM]
            theirs[(2 * step + half) * SIDE + stored] = ps[step]
        jit.syncthreads()
        if first == 0:
            for at in jit.range(64, unroll=True):
                sums[at] = starts[2 * run + (at & 7)]
        for f in range(min(d - first, DEPTH)):
            for j in jit.range(8, unroll=True):
                qs[j], ps[j] = ours[f * SIDE + row + j], theirs[f * SIDE + (j & 4) * 16 + run + (j & 3)]
            for at in jit.range(64, unroll=True):
                if FORM == SQUARES:
                    sums[at] += qs[at >> 3] * ps[at & 7]
                else:
                    sums[at] += approx_term(qs[at >> 3] - ps[at & 7], caps[b, first + f], FORM)

    for i in jit.range(8, unroll=True):
        least = NEVER
        for j in jit.range(8, unroll=True):
            if (groups[2 * run + j] == groups[SIDE + row + i]) == (alike == 1):
                least = fmin(least, sums[8 * i + j])
        least = fmin(least, exchange(least, 1))
        qs[i] = fmin(least, exchange(least, 2))
    for i in jit.range(8, unroll=True):
        if i & 3 == t & 3:
            bounds[b, top + row + i, (left + 2 * run) >> 5] = qs[i]
