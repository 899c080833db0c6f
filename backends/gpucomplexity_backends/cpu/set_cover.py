"""The lazy greedy cover (Minoux, 1978) on the CPU.

Gains only fall, so only the ball that seems best is counted again, and it is taken if it stays the best. A ball walks
the tree alone, four levels at a step: the 16 nodes below node m are 16m to 16m + 15, and fill a vector.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..algorithms.radius_counts import UniqueLabelledPoints, chosen, label_ranges
from ..compiled.dialect import f32, i32, u32
from ..compiled.float32_filter import LEAF
from ..compiled.kdtree import bounding_boxes, levels_for
from ..compiled.radius_reduce import balls_intersect, side_of
from ..portable import set_cover as portable
from ..protocol import PADDING_LABEL, Array, Balls
from .jit import compiled
from .kdtree import points_by_node
from .neighbour_index import CpuIndex
from .simd import LANES, at_most, count_lanes, equal, first_lane, greater, lesser, load, load_one, splat
from .tile import add_term, as_distance, lanes_below, offset_of, tile

if TYPE_CHECKING:
    from . import NumbaBackend

MAX_FEATURES = 24
"""With more, the rounds of `portable.set_cover` are quicker, since many balls share each leaf that is read."""
MANY_THREADS = 5
"""Rounds use all threads, and the lazy cover one. So with this many, the limit on features is halved."""
MIN_REPACKED = 2000
"""Fewer points are covered in less time than it takes to pack them again."""
LEAVES_UNWATCHED = 1 << 21
"""So many are measured, in about 20 ms, before an interrupt is heard."""


def _is_wide(index: CpuIndex) -> bool:
    return index.rows.points.shape[2] > MAX_FEATURES // (2 if index.backend.workers.threads >= MANY_THREADS else 1)


def greedy_cover(
    backend: NumbaBackend, unique: UniqueLabelledPoints, balls: Balls, rank: Array, sizes: Array | None
) -> Array:
    index, (batch, n) = unique.neighbour_index, unique.of_row.shape
    if not isinstance(index, CpuIndex) or _is_wide(index):
        return portable.greedy_cover(backend, unique, balls, rank, sizes)
    gains = sizes
    if gains is None:
        counts = index.radius_reduce(balls, unique.points, unique.weights)
        gains = np.maximum(counts, unique.weights)
    taken, copies, keys = np.zeros((batch, n), bool), unique.copies, gains.astype(np.int64) * n + rank
    left, left_rank = balls, rank
    while (left.labels < PADDING_LABEL).any():
        is_uncovered = _cover_half(index, left, left_rank, copies, keys, sizes is None, taken)
        left, left_rank, copies, keys = chosen(backend, is_uncovered, left, left_rank, copies, keys)
    return backend.take_rows(taken, rank)


def _cover_half(
    index: CpuIndex, balls: Balls, rank: Array, copies: Array, keys: Array, by_gain: bool, taken: Array
) -> Array:
    """Take balls until half of many points are covered, and return which are not: those pack into fewer leaves.

    A ball's key is ``gain * rows + rank``, and falls when it is counted again. `taken` is by rank.
    """
    backend, x, (batch, m), n = index.backend, np.ascontiguousarray(index.rows.points), rank.shape, taken.shape[1]
    is_real, scaling = balls.labels < PADDING_LABEL, index.unique.packed.scaling
    heaps, ball_of = -np.sort(np.where(is_real, -keys, 1), axis=1), np.empty((batch, n + 1), i32)
    np.put_along_axis(ball_of, np.where(is_real, rank, n), np.arange(m), axis=1)
    side, sizes = side_of(backend, x, scaling, balls), np.count_nonzero(is_real, axis=1)
    copies = np.pad(copies.astype(i32) * is_real, [(0, 0), (0, -m % LEAF)])
    boxes = np.moveaxis(bounding_boxes(backend, side.packed, sizes)[0], 1, 3)
    totals = points_by_node(copies, np.add)
    live = np.packbits(copies > 0, axis=1, bitorder="little").view(u32)  # for each leaf, its uncovered points
    tree = _by_lane(boxes), _by_lane(totals), live, copies, levels_for(m)
    approx = side.packed.blocks, side.low, side.high, scaling.approx_caps, scaling.form
    exact = x.reshape(-1, x.shape[2]), side.rows, side.radius, scaling.caps, scaling.power
    ranges = np.stack(label_ranges(backend, balls, balls), axis=2)
    state = heaps, keys, ball_of, sizes // 2 if m > MIN_REPACKED else sizes, taken

    def run(first: int, stop: int) -> None:
        room = np.empty((live.shape[1], 3), np.int64), np.empty((LANES * 8, 2), np.int64)
        while not compiled(cover)(first, stop, LEAVES_UNWATCHED, by_gain, state, ranges, tree, approx, exact, room):
            backend.workers.check()

    backend.split(run, batch, cost=500 * m)
    return np.unpackbits(live.view(np.uint8), axis=1, count=m, bitorder="little").view(bool)


def _by_lane(nodes: Array) -> Array:
    """A copy of values by node, on the last axis, with room to load a vector at any of them."""
    return np.ascontiguousarray(np.pad(nodes, [(0, 0)] * (nodes.ndim - 1) + [(0, LANES)]))


def cover(
    first: int, stop: int, leaves: int, by_gain: bool, state: tuple, ranges: Array, tree: tuple, approx: tuple,
    exact: tuple, room: tuple,
) -> bool:  # fmt: skip
    """Go on until each subset has covered its `quota` of points. False if it stops at so many `leaves`."""
    (heaps, keys, ball_of, quota, taken), (_, _, live, copies, _), hits, work = state, tree, room[0], 0
    for b in range(first, stop):
        heap, n = heaps[b], taken.shape[1]
        while quota[b] > 0:
            if work > leaves:
                return False
            gain, rank = divmod(heap[0], n)
            ball = ball_of[b, rank]
            if live[b, ball >> 5] >> (ball & 31) & 1:
                count = 0
                if gain > copies[b, ball]:
                    gain, count, measured = _uncovered(b, ball, ranges[b, ball], tree, approx, exact, room)
                    keys[b, ball], work = max(gain, copies[b, ball]) * n + rank, work + measured + LANES
                    if by_gain and _replace_top(heap, keys[b, ball]) != keys[b, ball]:
                        continue
                taken[b, rank] = True
                quota[b] -= _remove(b, ball >> 5, 1 << (ball & 31), tree)
                for hit in range(count):
                    for leaf in range(hits[hit, 0], hits[hit, 1]):
                        quota[b] -= _remove(b, leaf, hits[hit, 2], tree)
            _replace_top(heap, -1)
    return True


def _replace_top(heap: Array, key: int) -> int:
    """Put a key in the place of a max-heap's greatest. Returns the new greatest."""
    at, child = 0, 1
    while child < len(heap):
        child += heap[min(child + 1, len(heap) - 1)] > heap[child]
        if heap[child] <= key:
            break
        heap[at], at, child = heap[child], child, 2 * child + 1
    heap[at] = key
    return heap[0]


def _remove(b: int, leaf: int, points: int, tree: tuple) -> int:
    """Mark some of a leaf's points as covered. Returns how many were not yet."""
    (_, totals, live, copies, levels), newly = tree, points & tree[2][b, leaf]
    live[b, leaf], rows = live[b, leaf] ^ newly, _rows_of(copies, b, leaf, newly)
    for height in range(0, levels + 1, 4):
        totals[b, (1 << levels) + leaf >> height] -= rows
    return count_lanes(newly)


def _rows_of(copies: Array, b: int, leaf: int, points: int) -> int:
    rows = 0
    while points:
        rows, points = rows + copies[b, leaf * LEAF + first_lane(points)], points & (points - 1)
    return rows


def _uncovered(b: int, ball: int, span: Array, tree: tuple, approx: tuple, exact: tuple, room: tuple) -> tuple:
    """A ball's uncovered rows among the points in `span`, how many `hits` list them, and the leaves measured.

    A hit is a first leaf, a stop, and a mask of the points in each. The `stack` holds first nodes and their heights.
    """
    (boxes, totals, live, copies, levels), (blocks, lows, highs, caps, form), (hits, stack) = tree, approx, room
    (x, rows, radius, exact_caps, power), z = exact, offset_of(blocks, b * copies.shape[1] + ball)
    low, high = as_distance(splat(lows[b, ball]), power), as_distance(splat(highs[b, ball]), power)
    gain, count, measured, depth = 0, 0, 0, 1
    stack[0, 0], stack[0, 1] = 1 << levels % 4, levels - levels % 4
    while depth:
        depth -= 1
        node, height = stack[depth, 0], stack[depth, 1]
        offset, shift = node - (1 << levels - height), height + 5
        lanes = lanes_below(min((span[1] - 1 >> shift) + 1 - offset, LANES)) & ~lanes_below((span[0] >> shift) - offset)
        near, far = _box_distances(boxes, b, node, blocks, z, caps, form)
        lanes &= at_most(near, high) & ~equal(load(totals, b * totals.shape[1] + node), splat(i32(0)))
        while lanes:
            lane, lanes = first_lane(lanes), lanes & (lanes - 1)
            leaf, stop = offset + lane << height, offset + lane + 1 << height
            if at_most(far, low) >> lane & 1 and span[0] <= leaf * LEAF and stop * LEAF <= span[1]:
                gain, points = gain + totals[b, node + lane], -1
            elif height:
                stack[depth, 0], stack[depth, 1], depth = LANES * (node + lane), height - 4, depth + 1
                continue
            else:
                lower, upper, _, _ = tile(blocks, b * live.shape[1] + leaf, blocks, z, z, LEAF, caps, b, form)
                points, measured = (at_most(lower, high) | at_most(upper, high) << LANES) & live[b, leaf], measured + 1
                if not points:
                    continue
                points &= lanes_below(span[1] - leaf * LEAF) & ~lanes_below(span[0] - leaf * LEAF)
                close = points & ~(at_most(lower, low) | at_most(upper, low) << LANES)
                while close:
                    j, close = first_lane(close), close & (close - 1)
                    if not balls_intersect(
                        x, rows[b, ball], rows[b, leaf * LEAF + j], radius[b, ball], exact_caps, b, power
                    ):
                        points ^= 1 << j
                gain += _rows_of(copies, b, leaf, points)
            hits[count, 0], hits[count, 1], hits[count, 2], count = leaf, stop, points, count + 1
    return gain, count, measured


def _box_distances(boxes: Array, b: int, node: int, blocks: Array, z: int, caps: Array, form: int) -> tuple[Any, Any]:
    """From the point at the flat offset z, the float32 distances to the nearest and the farthest corner of 16 boxes."""
    (_, d, _, nodes), near, far = boxes.shape, splat(f32(0)), splat(f32(0))
    for f in range(d):
        at, value, cap = (b * d + f) * 2 * nodes + node, load_one(blocks, z + f * LEAF), load_one(caps, b * d + f)
        low, high = load(boxes, at), load(boxes, at + nodes)
        near = add_term(near, value - lesser(greater(value, low), high), cap, form)
        far = add_term(far, greater(value - low, high - value), cap, form)
    return near, far
