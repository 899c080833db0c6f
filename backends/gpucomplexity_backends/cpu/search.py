"""The k-d tree search on the CPU (Friedman, Bentley and Finkel, 1977), for packets of 16 neighbouring queries.

A box is tested against all 16 at once. A leaf's 32 points are then measured from each query that its box did not
rule out. Without boxes the same walk is a brute-force search, which still starts near its queries.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..compiled.dialect import FAR, f32, i32
from ..compiled.float32_filter import APPROX_FAR, LEAF
from ..compiled.kdtree import levels_for
from ..compiled.search import Search, first_threshold, geometry, group_runs, sole_group
from ..compiled.unique_points import PLACE, UniquePoints
from ..protocol import Array
from .jit import compiled
from .kdtree import near_child, next_node
from .neighbour_lists import begin, finish, offer
from .product_search import product_search
from .simd import LANES, at_most, blend, equal, first_lane, greater, least_lane, lesser, load, load_one, splat, store
from .tile import add_term, lanes_below, tile

if TYPE_CHECKING:
    from . import NumbaBackend

THRESHOLD, ABS_ERROR = range(2)


def search(backend: NumbaBackend, unique: UniquePoints, search: Search) -> None:
    """By the product filter in each subset that gains from it, and by a walk in the others."""
    if backend.prefers_products(unique.width, unique.packed.x.shape[1], unique.packed.scaling.form):
        left = [
            count and count * (not product_search(backend, unique, search, b)) for b, count in enumerate(search.counts)
        ]
        search = replace(search, counts=np.array(left, i32), most=int(max(left)))
    if search.most:
        _search_by_walk(backend, unique, search)


def _search_by_walk(backend: NumbaBackend, unique: UniquePoints, search: Search) -> None:
    packed, scaling, d = unique.packed, unique.packed.scaling, unique.packed.x.shape[1]
    packets = -(-search.most // LANES)
    tree = unique.boxes, unique.axes, levels_for(unique.width), unique.sizes, unique.width
    points = packed.blocks, packed.abs_error, scaling.scale, scaling.approx_caps, scaling.form
    wanted = search.group, group_runs(backend, unique, search.group), search.alike, search.bound
    lists = search.base, search.near, np.empty(search.near.shape, f32), search.dist, search.floor

    def run(first: int, stop: int) -> None:
        scratch = (
            np.zeros((d, LANES), f32), np.zeros((2, LANES), f32), np.zeros(LANES, i32), np.zeros(LANES),
            np.zeros((LANES, LEAF), f32),
        )  # fmt: skip
        queries = search.todo, search.counts, packets
        compiled(walk)(first, stop, queries, tree, points, wanted, lists, geometry(unique), scratch)

    # A walk meets about 2**d leaves, and at most all.
    backend.split(run, len(unique.sizes) * packets, cost=5000 + d * min(unique.width, LEAF << min(d, 30)) / 3)


def walk(
    first: int, stop: int, queries: tuple, tree: tuple, points: tuple, wanted: tuple, lists: tuple,
    exact: tuple, scratch: tuple,
) -> None:  # fmt: skip
    """An item is a packet of queries, which goes depth first through the tree, the nearer child first."""
    todo, counts, packets = queries
    boxes, axes, levels, sizes, width = tree
    blocks, abs_error, scale, approx_caps, form = points
    group, runs, alike, bound = wanted
    base, near, approx, dist, floor = lists
    spans, members, x, caps, power = exact
    packet, state, own, limit, values = scratch
    d = blocks.shape[1]
    for item in range(first, stop):
        b, start = item // packets, item % packets * LANES
        count = min(LANES, counts[b] - start)
        if count <= 0:
            continue
        for lane in range(count):
            q = todo[b, start + lane]
            place = spans[q, PLACE]
            for f in range(d):
                packet[f, lane] = blocks[place >> 5, f, place & 31]
            own[lane], limit[lane] = group[q], bound[group[q]] if len(bound) else FAR
            state[ABS_ERROR, lane] = abs_error[place]
            state[THRESHOLD, lane] = first_threshold(limit[lane], scale[b], abs_error[place], d, power)
            begin(q - base, near, approx, dist)

        own_leaf = (spans[todo[b, start], PLACE] - b * width) >> 5
        node, trail, height = 1, 1, levels
        while node:
            leaf = (node << height) - (1 << levels)
            sole = sole_group(group, runs, b * width, sizes[b], leaf, height)
            active = 0 if sole == -2 else lanes_below(count)
            if sole >= 0:
                active &= equal(load(own, 0), splat(sole)) ^ (alike - 1)
            if active and boxes.size:
                active &= at_most(box_gaps(boxes, b, node, packet, approx_caps, form), load(state, THRESHOLD * LANES))
            if active and height:
                height, trail = height - 1, 2 * trail
                if boxes.size:
                    node = near_child(boxes, b, node, axes[b, node], packet[axes[b, node], count >> 1])
                else:
                    node = 2 * node + (own_leaf >> height & 1)
                continue

            block = b * (width >> 5) + leaf
            hit = block_distances(blocks, block, packet, active, state, approx_caps, b, form, values)
            while hit:
                lane = first_lane(hit)
                hit &= hit - 1
                q, mine = todo[b, start + lane], splat(own[lane])
                same = equal(load(group, block * LEAF), mine) | equal(load(group, block * LEAF + LANES), mine) << 16
                found = within(values, lane, state[THRESHOLD, lane]) & (same ^ (alike - 1))
                found &= lanes_below(sizes[b] - leaf * LEAF)
                while found:
                    at = nearest_of(values, lane, found)
                    threshold = offer(
                        values[lane, at], block * LEAF + at, q, state[ABS_ERROR, lane], q - base, near, approx,
                        dist, spans, members, x, caps, power,
                    )  # fmt: skip
                    state[THRESHOLD, lane] = min(state[THRESHOLD, lane], threshold)
                    found &= within(values, lane, threshold) & ~(1 << at)
            node, trail, height = next_node(node, trail, height)

        for lane in range(count):
            q = todo[b, start + lane]
            least = finish(q, limit[lane], q - base, near, dist, floor, spans, x, caps, power)
            if len(bound) and least < bound[own[lane]]:
                bound[own[lane]] = least  # racing threads may leave a looser bound, which is still one


def box_gaps(boxes: Array, b: int, node: int, packet: Array, caps: Array, form: int) -> Array:
    """The float32 distance from each of a packet's 16 points to the nearest point of a node's box."""
    d = len(packet)
    at = (b * boxes.shape[1] + node) * d * 2
    total = zero = splat(f32(0))
    for f in range(d):
        z = load(packet, f * LANES)
        side = greater(greater(load_one(boxes, at + 2 * f) - z, z - load_one(boxes, at + 2 * f + 1)), zero)
        total = add_term(total, side, load_one(caps, b * d + f), form)
    return total


def block_distances(
    blocks: Array, block: int, packet: Array, active: int, state: Array, caps: Array, b: int, form: int, values: Array
) -> int:
    """Put the active queries' distances to a block in `values`. Returns the mask of those with a candidate there."""
    hit = 0
    while active:
        i = first_lane(active)
        active &= active - 1
        j = first_lane(active) if active else i
        active &= active - 1
        i_low, i_high, j_low, j_high = tile(blocks, block, packet, i, j, LANES, caps, b, form)
        store(values, i * LEAF, i_low)
        store(values, i * LEAF + LANES, i_high)
        store(values, j * LEAF, j_low)
        store(values, j * LEAF + LANES, j_high)
        hit |= (at_most(lesser(i_low, i_high), load_one(state, THRESHOLD * LANES + i)) != 0) << i
        hit |= (at_most(lesser(j_low, j_high), load_one(state, THRESHOLD * LANES + j)) != 0) << j
    return hit


def within(values: Array, lane: int, threshold: float) -> int:
    """The mask of a leaf's points that are within a query's threshold."""
    low, high = load(values, lane * LEAF), load(values, lane * LEAF + LANES)
    return at_most(low, splat(threshold)) | at_most(high, splat(threshold)) << 16


def nearest_of(values: Array, lane: int, found: int) -> int:
    """The nearest of the `found` points of a leaf. Offering it first spares most of the others."""
    if found & (found - 1) == 0:
        return first_lane(found)
    far = splat(APPROX_FAR)
    low, high = blend(found, load(values, lane * LEAF), far), blend(found >> 16, load(values, lane * LEAF + LANES), far)
    return first_lane(found & within(values, lane, least_lane(lesser(low, high))))
