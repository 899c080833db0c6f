"""Range counting on the CPU: 16 of our balls walk a k-d tree of theirs together, as in `search`.

A node that lies wholly inside a ball counts at once, so a ball that holds a whole class is cheap in few dimensions.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..compiled.dialect import f32
from ..compiled.float32_filter import LEAF
from ..compiled.kdtree import bounding_boxes, levels_for
from ..compiled.radius_reduce import RadiusQuery, balls_intersect
from ..protocol import Array
from .jit import compiled
from .kdtree import next_node, points_by_node
from .search import box_gaps
from .simd import LANES, at_most, first_lane, greater, load, load_one, splat, store
from .tile import add_term, as_distance, joined, lanes_below, nearer, offset_of, tile

if TYPE_CHECKING:
    from . import NumbaBackend


def scan_balls(backend: NumbaBackend, query: RadiusQuery) -> Array:
    ours, theirs, ranges, scaling = (
        query.ours,
        query.theirs,
        query.ranges,
        query.ours.packed.scaling,
    )
    (_, batch, m), d, width = ranges.shape, query.x.shape[1], theirs.packed.width
    boxes = np.empty((batch, 0, d, 2), f32)
    if backend.prefers_tree(width, d):
        boxes, _ = bounding_boxes(backend, theirs.packed, ranges[1].max(axis=1))
    totals = points_by_node(query.values, np.maximum if query.greatest else np.add)
    tree = (
        boxes,
        points_by_node(theirs.low, np.minimum),
        points_by_node(theirs.high, np.maximum),
        totals,
        levels_for(width),
    )
    sides = [(side.packed.blocks, side.rows, side.radius, side.low, side.high) for side in (ours, theirs)]
    norm = scaling.approx_caps, scaling.form, query.x, scaling.caps, scaling.power
    out, packets = np.zeros(ours.radius.shape), -(-m // LANES)

    def run(first: int, stop: int) -> None:
        scratch = np.zeros((d, LANES), f32), np.zeros(levels_for(width) + 2, np.int64)
        compiled(_scan_balls)(first, stop, *sides, ranges, tree, norm, query.values, query.greatest, scratch, out)

    backend.split(run, batch * packets, cost=200 + (d + 8) * float(np.max(ranges[1] - ranges[0]) + LEAF))
    return out[:, :m]


def _scan_balls(
    first: int, stop: int, ours: tuple, theirs: tuple, ranges: Array, tree: tuple, norm: tuple,
    values: Array, greatest: int, scratch: tuple, out: Array,
) -> None:  # fmt: skip
    """An item is a packet of 16 of our balls. `descending` holds, for each height, those that have come down to it."""
    our_blocks, our_rows, our_radius, our_low, our_high = ours
    blocks, rows, radius, low, high = theirs
    boxes, narrowest, widest, totals, levels = tree
    packet, descending = scratch
    approx_caps, form, x, caps, power = norm
    m, packets = ranges.shape[2], (ranges.shape[2] + LANES - 1) // LANES
    for item in range(first, stop):
        b, start = item // packets, item % packets * LANES
        count, mine = min(LANES, m - start), b * out.shape[1] + start
        begin, end = ranges[0, b, start], ranges[1, b, start]
        for q in range(start + 1, start + count):
            begin, end = min(begin, ranges[0, b, q]), max(end, ranges[1, b, q])
        for f in range(len(packet)):
            store(packet, f * LANES, load(our_blocks, offset_of(our_blocks, mine) + f * LEAF))

        node, trail, height = 1 if begin < end else 0, 1, levels
        descending[levels + 1] = lanes_below(count)
        while node:
            column = ((node << height) - (1 << levels)) * LEAF
            beyond = column + (LEAF << height)
            active = descending[height + 1] if column < end and beyond > begin else 0
            if greatest:
                top = splat(totals[b, node])
                active &= ~(at_most(top, load(out, mine)) | at_most(top, load(out, mine + 8)) << 8)
            if active and boxes.size:
                radii_sum = as_distance(load(our_high, mine) + splat(widest[b, node]), power)
                active &= at_most(box_gaps(boxes, b, node, packet, approx_caps, form), radii_sum)
            if active and boxes.size and height:
                radii_sum = as_distance(load(our_low, mine) + splat(narrowest[b, node]), power)
                whole = active & at_most(_box_spans(boxes, b, node, packet, approx_caps, form), radii_sum)
                while whole:
                    lane = first_lane(whole)
                    whole &= whole - 1
                    if ranges[0, b, start + lane] <= column and beyond <= ranges[1, b, start + lane]:
                        known, active = out[b, start + lane], active ^ (1 << lane)
                        out[b, start + lane] = totals[b, node] + (0 if greatest else known)
            if active and height:
                descending[height] = active
                node, trail, height = 2 * node, 2 * trail, height - 1
                continue

            at = b * rows.shape[1] + column
            while active:
                i = first_lane(active)
                active &= active - 1
                j = first_lane(active) if active else i
                active &= active - 1
                found = tile(blocks, at >> 5, packet, i, j, LANES, approx_caps, b, form)
                i_near = nearer(found[0], found[1], load_one(our_high, mine + i), high, at, power)
                j_near = nearer(found[2], found[3], load_one(our_high, mine + j), high, at, power) if i != j else 0
                while i_near | j_near:
                    if i_near:
                        lane, near, lower_half, upper_half, i_near = i, i_near, found[0], found[1], 0
                    else:
                        lane, near, lower_half, upper_half, j_near = j, j_near, found[2], found[3], 0
                    q = start + lane
                    near &= lanes_below(ranges[1, b, q] - column) & ~lanes_below(ranges[0, b, q] - column)
                    close = near & ~nearer(lower_half, upper_half, load_one(our_low, mine + lane), low, at, power)
                    while close:
                        t = first_lane(close)
                        close &= close - 1
                        radii = our_radius[b, q] + radius[b, column + t]
                        if not balls_intersect(x, our_rows[b, q], rows[b, column + t], radii, caps, b, power):
                            near ^= 1 << t
                    out[b, q] = joined(out[b, q], values, at, near, greatest)
            node, trail, height = next_node(node, trail, height)


def _box_spans(boxes: Array, b: int, node: int, packet: Array, caps: Array, form: int) -> Any:
    """The float32 distance from each of 16 points to the farthest corner of a box."""
    d, total = len(packet), splat(f32(0))
    at = (b * boxes.shape[1] + node) * d * 2
    for f in range(d):
        z = load(packet, f * LANES)
        side = greater(z - load_one(boxes, at + 2 * f), load_one(boxes, at + 2 * f + 1) - z)
        total = add_term(total, side, load_one(caps, b * d + f), form)
    return total
