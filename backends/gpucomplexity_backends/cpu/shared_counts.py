"""Range counting with several radii for each point, from one walk for each packet.

Each way of giving all points a radius is a *layer*. A node that lies wholly inside a ball counts at once, and a leaf
is compared only with the layers whose balls cut it. Close calls go as in `compiled.radius_reduce`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..compiled.dialect import f32, i32
from ..compiled.float32_filter import LEAF, relative_error
from ..compiled.kdtree import levels_for
from ..compiled.radius_reduce import balls_intersect, radius_bounds, scaled_radii
from ..compiled.unique_points import FIRST, STOP, UniquePoints
from ..protocol import Array
from .jit import compiled
from .kdtree import by_node, next_node, points_by_node
from .packets import load_packet, measure_leaf, packet_cost
from .radius_reduce import box_spans
from .search import box_gaps
from .simd import LANES, aligned, at_most, blend, equal, first_lane, greater, lesser, load, load_one, root, splat, store
from .tile import as_distance

if TYPE_CHECKING:
    from . import NumbaBackend

ALL_LANES = (1 << LANES) - 1


def count_meetings(backend: NumbaBackend, unique: UniquePoints, ours: Array, theirs: Array, any_will_do: bool) -> Array:
    """(layers, points) int32: how many rows' balls of `theirs` each point's ball meets, given such radii.

    If `theirs` has no layers, those are points. If `any_will_do`, a count only tells whether it is 0.
    """
    packed, scaling, d, batch = unique.packed, unique.packed.scaling, unique.packed.points.shape[1], len(unique.sizes)
    copies = unique.spans[: unique.count, STOP] - unique.spans[: unique.count, FIRST]
    totals = points_by_node(copies.reshape(batch, -1), np.add)
    tree = unique.boxes, totals, levels_for(unique.width), unique.width
    points = packed.blocks, copies, scaling.approx_caps, scaling.form
    exact = packed.points, scaling.caps, scaling.power
    approx = scaled_radii(np, theirs.reshape(-1, batch, unique.width), scaling).astype(f32)
    leaves = np.moveaxis(approx.reshape(-1, batch, unique.width // LEAF, LEAF), 0, 2)
    extremes = by_node(leaves.min(axis=3), np.minimum, np.inf), by_node(leaves.max(axis=3), np.maximum, -np.inf)
    bounds = radius_bounds(np, ours.reshape(-1, batch, unique.width), packed)
    sides = (ours, *bounds), (theirs, approx, *extremes)
    out = np.empty(ours.shape, i32)

    def run(first: int, stop: int) -> None:
        room = aligned((d, LANES), f32), aligned((LEAF, LANES), f32), np.zeros(64, np.int64)
        state = *aligned((2, len(out), LANES), f32), aligned((len(out), LANES), i32)
        compiled(count_layers)(first, stop, tree, points, exact, *sides, any_will_do, room, state, out)

    backend.split(run, unique.count // LANES, packet_cost(unique))
    return out


def count_layers(
    first: int, stop: int, tree: tuple, points: tuple, exact: tuple, ours: tuple, theirs: tuple, any_will_do: bool,
    room: tuple, state: tuple, out: Array,
) -> None:  # fmt: skip
    """An item is a packet. `descending` holds, for each height, the layers that have come down to it.

    Our radii carry the margins for rounding. Where the others have radii, `slack` adds the part that grows with them.
    """
    (boxes, totals, levels, width), (blocks, copies, caps, form), power = tree, points, exact[2]
    (packet, found, descending), (low, high, counts), has_radii = room, state, len(theirs[0]) > 0
    share = splat(relative_error(len(packet)))
    for start in range(first * LANES, stop * LANES, LANES):
        b = start // width
        load_packet(packet, blocks, start)
        for layer in range(len(out)):
            store(low, layer * LANES, load(ours[1], layer * out.shape[1] + start))
            store(high, layer * LANES, load(ours[2], layer * out.shape[1] + start))
            store(counts, layer * LANES, splat(i32(0)))
        node, trail, height, descending[levels + 1] = 1 if copies[start] else 0, 1, levels, (1 << len(out)) - 1
        while node:
            block, layers = b * (width >> 5) + node - (1 << levels), descending[height + 1] if totals[b, node] else 0
            slack = share
            if layers and (boxes.size or not height):
                if height:
                    near = box_gaps(boxes, b, node, packet, caps, form)
                    far = box_spans(boxes, b, node, packet, caps, form)
                else:
                    near, far = measure_leaf(found, packet, blocks, block, caps, b, form)
                near, far = (root(near), root(far)) if power == 2 else (near, far)
                slack = far * share
                if has_radii:
                    near, far = near - slack, far + slack
                layers = _narrow(b, node, layers, near, far, splat(totals[b, node]), theirs, state)
            if layers and height:
                descending[height], node, trail, height = layers, 2 * node, 2 * trail, height - 1
                continue
            for at in range(0, found.size if layers and has_radii and power == 2 else 0, LANES):
                store(found, at, root(load(found, at)))
            while layers:
                layer, layers = first_lane(layers), layers & (layers - 1)
                if has_radii:  # a constant lets the compiler take the branches out of the loop
                    _count_leaf(b, start, block, layer, True, slack, found, copies, exact, ours, theirs, state)
                else:
                    _count_leaf(b, start, block, layer, False, slack, found, copies, exact, ours, theirs, state)
                if any_will_do:  # a ball that has met one holds every node and cuts none
                    unmet = equal(load(counts, layer * LANES), splat(i32(0)))
                    store(low, layer * LANES, blend(unmet, load(low, layer * LANES), splat(f32(np.inf))))
                    store(high, layer * LANES, blend(unmet, load(high, layer * LANES), splat(f32(-np.inf))))
            node, trail, height = next_node(node, trail, height)
        for layer in range(len(out)):
            store(out, layer * out.shape[1] + start, load(counts, layer * LANES))


def _narrow(b: int, node: int, layers: int, near: Any, far: Any, total: Any, theirs: tuple, state: tuple) -> int:
    """Drop the `layers` whose balls all miss a node, and count it for those whose balls all hold it."""
    (lows, highs, counts), (_, _, narrowest, widest), reaching, holding = state, theirs, 0, 0
    for layer in range(len(counts) - 1, -1, -1):
        low, high = load(lows, layer * LANES), load(highs, layer * LANES)
        if widest.size:
            low, high = low + splat(narrowest[b, node, layer]), high + splat(widest[b, node, layer])
        reaching, holding = 2 * reaching + (at_most(near, high) != 0), 2 * holding + (at_most(far, low) == ALL_LANES)
    whole = layers & holding
    while whole:
        layer, whole = first_lane(whole), whole & (whole - 1)
        store(counts, layer * LANES, load(counts, layer * LANES) + total)
    return layers & reaching & ~holding


def _count_leaf(
    b: int, start: int, block: int, layer: int, has_radii: bool, slack: Any, found: Array, copies: Array, exact: tuple,
    ours: tuple, theirs: tuple, state: tuple,
) -> None:  # fmt: skip
    """Count the rows of a block that may meet the balls of one layer, and take back those that do not."""
    (x, caps, power), (our_radius, _, _), (their_radius, radii, _, _) = exact, ours, theirs
    (lows, highs, counts), first = state, block * LEAF
    low, high, at = load(lows, layer * LANES), load(highs, layer * LANES), layer * our_radius.shape[1] + first
    low, high = (low - slack, high + slack) if has_radii else (as_distance(low, power), as_distance(high, power))
    if has_radii and not at_most(_least_gap(found, radii, at), high):
        return
    t0 = t1 = t2 = t3 = splat(i32(0)), low
    for j in range(0, LEAF, 4):  # four sums, so that none waits for the last
        t0 = _tally(t0, _gap(found, j, has_radii, radii, at), high, load_one(copies, first + j))
        t1 = _tally(t1, _gap(found, j + 1, has_radii, radii, at), high, load_one(copies, first + j + 1))
        t2 = _tally(t2, _gap(found, j + 2, has_radii, radii, at), high, load_one(copies, first + j + 2))
        t3 = _tally(t3, _gap(found, j + 3, has_radii, radii, at), high, load_one(copies, first + j + 3))
    store(counts, layer * LANES, load(counts, layer * LANES) + (t0[0] + t1[0]) + (t2[0] + t3[0]))
    if at_most(greater(greater(t0[1], t1[1]), greater(t2[1], t3[1])), low) == ALL_LANES:
        return
    for j in range(LEAF):
        gap = _gap(found, j, has_radii, radii, at)
        close = at_most(gap, high) & ~at_most(gap, low)
        while close and copies[first + j]:
            lane, close = first_lane(close), close & (close - 1)
            reach = our_radius[layer, start + lane] + (their_radius[layer, first + j] if has_radii else 0.0)
            if copies[start + lane] and not balls_intersect(x, start + lane, first + j, reach, caps, b, power):
                counts[layer, lane] -= copies[first + j]


def _gap(found: Array, j: int, has_radii: bool, radii: Array, at: int) -> Any:
    """From each lane to the ball of a block's point j: a length if the block `has_radii`, and otherwise a distance."""
    return load(found, j * LANES) - load_one(radii, at + j) if has_radii else load(found, j * LANES)


def _least_gap(found: Array, radii: Array, at: int) -> Any:
    """Of a block that has radii. Its widest ball and its nearest point are seldom one, so most blocks end here."""
    even = odd = splat(f32(np.inf))
    for j in range(0, LEAF, 2):
        even, odd = lesser(even, _gap(found, j, True, radii, at)), lesser(odd, _gap(found, j + 1, True, radii, at))
    return lesser(even, odd)


def _tally(known: tuple, gap: Any, high: Any, rows: Any) -> tuple:
    """The rows within `high` so far, and the widest of their gaps."""
    (count, widest), within = known, at_most(gap, high)
    return blend(within, count + rows, count), blend(within, greater(widest, gap), widest)
