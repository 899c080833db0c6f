"""The k-d tree search on the CPU (Friedman, Bentley and Finkel, 1977), for packets of 16 neighbouring queries.

A box is tested against all 16 at once. A leaf's 32 points are then measured from each query that its box did not
rule out. Without boxes the same walk is a brute-force search, which still starts near its queries.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..compiled.dialect import FAR, f32, i32
from ..compiled.float32_filter import APPROX_FAR, LEAF, SQUARES
from ..compiled.kdtree import levels_for
from ..compiled.search import Search, first_threshold, geometry, group_runs, sole_group
from ..compiled.unique_points import PLACE, UniquePoints
from ..protocol import Array
from .jit import compiled
from .kdtree import near_child, next_node
from .neighbour_lists import begin, finish, offer
from .packet_lists import MAX_POINTS, begin_packet, new_packet_lists, offer_points, packet_threshold, settle
from .product_search import product_search
from .simd import (
    LANES,
    aligned,
    at_most,
    blend,
    count_lanes,
    equal,
    first_lane,
    greater,
    least_lane,
    lesser,
    load,
    load_one,
    splat,
    store,
)
from .tile import add_term, lanes_below, tile

if TYPE_CHECKING:
    from . import NumbaBackend

THRESHOLD, ABS_ERROR = range(2)
SIDE_BY_SIDE_FEATURES = 10
"""With more, or with short lists, most of a packet's queries gain nothing from a point that one of them wants."""
CREDIT = 64
"""`packet_lists` are tried while there is credit. A packet earns 1, and if it tries them, 1 more for each query that
they settle beyond half. With fewer it pays a penalty, so on tied data few packets try.
"""


def search(backend: NumbaBackend, unique: UniquePoints, search: Search) -> None:
    """By the product filter in each subset that gains from it, and by a walk in the others."""
    if backend.prefers_products(unique.width, unique.packed.points.shape[1], unique.packed.scaling.form):
        left = [
            count and count * (not product_search(backend, unique, search, b)) for b, count in enumerate(search.counts)
        ]
        search = replace(search, counts=np.array(left, i32), most=int(max(left)))
    if search.most:
        _search_by_walk(backend, unique, search)


def _search_by_walk(backend: NumbaBackend, unique: UniquePoints, search: Search) -> None:
    packed, scaling, d = unique.packed, unique.packed.scaling, unique.packed.points.shape[1]
    packets = -(-search.most // LANES)
    tree = unique.boxes, unique.axes, levels_for(unique.width), unique.sizes, unique.width
    points = packed.blocks, packed.abs_error, scaling.scale, scaling.approx_caps, scaling.form
    wanted = search.group, group_runs(backend, unique, search.group), search.alike, search.bound
    lists = search.base, search.near, np.empty(search.near.shape, f32), search.dist, search.floor

    def run(first: int, stop: int) -> None:
        room = aligned((d + 3 + LEAF, LANES), f32)
        packet, state, own, values = (
            room[:d],
            room[d : d + 2],
            room[d + 2].view(i32),
            room[d + 3 :].reshape(LANES, LEAF),
        )
        scratch = packet, state, own, np.zeros(LANES), values, new_packet_lists(search.near.shape[1])
        queries = search.todo, search.counts, packets
        compiled(walk)(first, stop, queries, tree, points, wanted, lists, geometry(unique), scratch)

    # A walk meets about 2**d leaves, and at most all.
    backend.split(run, len(unique.sizes) * packets, cost=5000 + d * min(unique.width, LEAF << min(d, 30)) / 3)


def walk(
    first: int, stop: int, queries: tuple, tree: tuple, points: tuple, wanted: tuple, lists: tuple,
    exact: tuple, scratch: tuple,
) -> None:  # fmt: skip
    """An item is a packet of queries. With few features it first tries `packet_lists`, while that mostly succeeds."""
    todo, counts, packets = queries
    _, _, _, sizes, width = tree
    blocks, abs_error, scale, _, _ = points
    group, _, _, bound = wanted
    base, near, approx, dist, floor = lists
    spans, _, x, caps, power = exact
    packet, state, own, limit, _, side_by_side = scratch
    d, k, credit = blocks.shape[1], near.shape[1], CREDIT
    suits = k > 1 and d < 2 * k and d <= SIDE_BY_SIDE_FEATURES and not len(bound)
    for item in range(first, stop):
        b, start = item // packets, item % packets * LANES
        if start >= counts[b]:
            continue
        asking = todo[b, start : min(start + LANES, counts[b])]
        for lane in range(LANES):
            q = asking[min(lane, len(asking) - 1)]
            place = spans[q, PLACE]
            for f in range(d):
                packet[f, lane] = blocks[place >> 5, f, place & 31]
            own[lane], state[ABS_ERROR, lane] = group[q], abs_error[place]

        left, own_leaf = lanes_below(len(asking)), (spans[asking[0], PLACE] - b * width) >> 5
        credit = min(credit + 1, CREDIT)
        if suits and 2 * counts[b] >= sizes[b] and credit > 0:
            if _walk_side_by_side(b, left, own_leaf, k, tree, points, wanted, scratch):
                for lane, q in enumerate(asking):
                    threshold, error, slot = state[THRESHOLD, lane], state[ABS_ERROR, lane], q - base
                    sure = settle(side_by_side, lane, threshold, q, b, error, scale[b], near[slot], dist[slot], exact)
                    left, floor[slot] = left ^ sure << lane, dist[slot, -1]
            credit += LANES // 2 - count_lanes(left) - LANES * (count_lanes(left) > LANES // 2)
        if not left:
            continue

        for lane, q in enumerate(asking):
            if left >> lane & 1:
                limit[lane] = bound[group[q]] if len(bound) else FAR
                state[THRESHOLD, lane] = first_threshold(limit[lane], scale[b], state[ABS_ERROR, lane], d, power)
                begin(q - base, near, approx, dist)
        _walk_one_by_one(b, left, own_leaf, asking, tree, points, wanted, lists, exact, scratch)
        for lane, q in enumerate(asking):
            if left >> lane & 1:
                least = finish(q, limit[lane], q - base, near, dist, floor, spans, x, caps, power)
                if len(bound) and least < bound[own[lane]]:
                    bound[own[lane]] = least  # racing threads may leave a looser bound, which is still one


def _descend(
    b: int, lanes: int, own_leaf: int, position: tuple, tree: tuple, points: tuple, wanted: tuple, scratch: tuple
) -> tuple:
    """Go on, depth first and the nearer child first, to the next leaf that any of the `lanes` cannot rule out.

    A position is as for `next_node`. Returns that leaf's number, those lanes (none at the end), and the next position.
    """
    boxes, axes, levels, sizes, width = tree
    (_, _, _, approx_caps, form), (group, runs, alike, _) = points, wanted
    packet, state, own, _, _, _ = scratch
    node, trail, height = position
    while node:
        leaf = (node << height) - (1 << levels)
        sole = sole_group(group, runs, b * width, sizes[b], leaf, height)
        active = 0 if sole == -2 else lanes
        if sole >= 0:
            active &= equal(load(own, 0), splat(sole)) ^ (alike - 1)
        if active and boxes.size:
            active &= at_most(box_gaps(boxes, b, node, packet, approx_caps, form), load(state, THRESHOLD * LANES))
        if not active:
            node, trail, height = next_node(node, trail, height)
        elif not height:
            return leaf, active, next_node(node, trail, height)
        else:
            height, trail = height - 1, 2 * trail
            if boxes.size:
                node = near_child(boxes, b, node, axes[b, node], packet[axes[b, node], count_lanes(lanes) >> 1])
            else:
                node = 2 * node + (own_leaf >> height & 1)
    return 0, 0, (node, trail, height)


def _walk_side_by_side(
    b: int, lanes: int, own_leaf: int, k: int, tree: tuple, points: tuple, wanted: tuple, scratch: tuple
) -> bool:
    """Fill the `packet_lists`. False if too many points entered."""
    (_, _, levels, sizes, width), (group, _, alike, _), (packet, state, own, _, values, lists) = tree, wanted, scratch
    (blocks, _, _, approx_caps, form), position, entered = points, (1, 1, levels), 0
    begin_packet(lists)
    store(state, THRESHOLD * LANES, packet_threshold(lists, k))
    while entered <= MAX_POINTS:
        leaf, active, position = _descend(b, lanes, own_leaf, position, tree, points, wanted, scratch)
        if not active:
            return True
        block, chosen = b * (width >> 5) + leaf, 0
        hit = block_distances(blocks, block, packet, active, state, approx_caps, b, form, values)
        while hit:
            lane, hit = first_lane(hit), hit & (hit - 1)
            chosen |= within(values, lane, state[THRESHOLD, lane])
        if chosen:
            chosen &= lanes_below(sizes[b] - leaf * LEAF)
            entered = offer_points(lists, entered, block, chosen, packet, points, b, group, load(own, 0), alike)
            store(state, THRESHOLD * LANES, packet_threshold(lists, k))
    return False


def _walk_one_by_one(
    b: int, lanes: int, own_leaf: int, asking: Array, tree: tuple, points: tuple, wanted: tuple, lists: tuple,
    exact: tuple, scratch: tuple,
) -> None:  # fmt: skip
    """Fill the `neighbour_lists` of the queries in these `lanes`."""
    (_, _, levels, sizes, width), (group, _, alike, _), (packet, state, own, _, values, _) = tree, wanted, scratch
    (blocks, _, _, approx_caps, form), (base, near, approx, dist, _) = points, lists
    spans, members, x, caps, power = exact
    position = (1, 1, levels)
    while True:
        leaf, active, position = _descend(b, lanes, own_leaf, position, tree, points, wanted, scratch)
        if not active:
            return
        block = b * (width >> 5) + leaf
        hit = block_distances(blocks, block, packet, active, state, approx_caps, b, form, values)
        while hit:
            lane = first_lane(hit)
            hit &= hit - 1
            q, mine = asking[lane], splat(own[lane])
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


def box_gaps(boxes: Array, b: int, node: int, packet: Array, caps: Array, form: int) -> Array:
    """The float32 distance from each of a packet's 16 points to the nearest point of a node's box."""
    if form == SQUARES:  # a constant form lets the compiler take the branches out of the loop
        return _box_gaps(boxes, b, node, packet, caps, SQUARES)
    return _box_gaps(boxes, b, node, packet, caps, form)


def _box_gaps(boxes: Array, b: int, node: int, packet: Array, caps: Array, form: int) -> Array:
    d, total = len(packet), splat(f32(0))
    at = (b * boxes.shape[1] + node) * d * 2
    for f in range(d):
        z = load(packet, f * LANES)
        side = z - lesser(greater(z, load_one(boxes, at + 2 * f)), load_one(boxes, at + 2 * f + 1))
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
