"""Each row's nearest friend and enemy under several labels, from one walk for each packet.

For each of the `label_sets`, a lane keeps its two least float32 distances. A node is skipped when it is too far for
every set that has rows in it. Where the two are too close to call, a second walk measures all rivals exactly.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..compiled.dialect import f32, i32, i64
from ..compiled.float32_filter import APPROX_FAR, LEAF, distance, relative_error
from ..compiled.kdtree import levels_for
from ..compiled.unique_points import FIRST, STOP, UniquePoints
from ..protocol import Array
from .jit import compiled
from .kdtree import near_child, next_node
from .label_sets import label_sets
from .packets import load_packet, measure_leaf, packet_cost
from .search import box_gaps
from .simd import LANES, aligned, at_most, blend, first_lane, greater, lesser, load, root, splat, store, where_less

if TYPE_CHECKING:
    from . import NumbaBackend

NO_POINT, TIED = -1, -2


class Nearest(NamedTuple):
    """Each array is (labels, batch, rows)."""

    to_friend: Array
    to_enemy: Array
    enemy: Array
    """int32: the point, NO_POINT, or TIED where the tie rule has to choose among copies."""


def nearest_in_sets(backend: NumbaBackend, unique: UniquePoints, labels: Array) -> Nearest:
    packed, scaling, d, count = unique.packed, unique.packed.scaling, unique.packed.points.shape[1], 2 * len(labels)
    tree = unique.boxes, unique.axes, levels_for(unique.width), unique.sizes, unique.width
    points = packed.blocks, packed.abs_error, scaling.approx_caps, scaling.form
    exact = packed.points, scaling.caps, scaling.power, unique.spans, unique.members
    sets = label_sets(backend, unique, labels)
    found = Nearest(np.empty(labels.shape), np.empty(labels.shape), np.empty(labels.shape, i32))

    def run(first: int, stop: int) -> None:
        room = aligned((d, LANES), f32), aligned((LEAF, LANES), f32), np.empty((LEAF, LANES)), np.zeros(64, np.int64)
        lists = *aligned((3, count, LANES), f32), aligned((count, LANES), i32), np.empty((count, LANES))
        compiled(find_in_sets)(first, stop, tree, points, exact, tuple(sets), labels, room, lists, tuple(found))

    backend.split(run, unique.count // LANES, packet_cost(unique))
    return found


def find_in_sets(
    first: int, stop: int, tree: tuple, points: tuple, exact: tuple, sets: tuple, labels: Array, room: tuple,
    lists: tuple, out: tuple,
) -> None:  # fmt: skip
    """An item is a packet. By set and lane, `lists` has the least and the second float32 distance, the `reach` past
    which no point can be the nearest, the `winner`, and its exact distance.
    """
    (_, _, _, sizes, width), (least, second, reach, winner, _) = tree, lists
    for start in range(first * LANES, stop * LANES, LANES):
        b = start // width
        count = min(LANES, b * width + sizes[b] - start)
        if count <= 0:
            continue
        load_packet(room[0], points[0], start)
        for at in range(0, least.size, LANES):
            store(least, at, splat(APPROX_FAR))
            store(second, at, splat(APPROX_FAR))
            store(reach, at, splat(APPROX_FAR))
            store(winner, at, splat(i32(NO_POINT)))
        sought = -1
        for exactly in (False, True):  # as a loop, the walk is compiled once
            if sought:
                _walk(b, start, sought, exactly, tree, points, exact, sets, room, lists)
            if not exactly:
                sought = _settle(b, start, count, exact, lists)
        _to_rows(b, start, count, exact, sets[0], labels, lists, out)


def _walk(
    b: int, start: int, sought: int, exactly: bool, tree: tuple, points: tuple, exact: tuple, sets: tuple, room: tuple,
    lists: tuple,
) -> None:  # fmt: skip
    """Depth first, the nearer child first. `descending` holds, for each height, the sets that have come down to it."""
    (boxes, axes, levels, _, width), (blocks, abs_error, caps, form), (_, members, present) = tree, points, sets
    (packet, found, measured, descending), reach = room, lists[2]
    node, trail, height, own_leaf = 1, 1, levels, (start - b * width) >> 5
    descending[levels + 1] = sought
    while node:
        wanted = descending[height + 1] & present[b, node]
        if wanted and boxes.size:
            gaps = box_gaps(boxes, b, node, packet, caps, form)
            while wanted and not at_most(gaps, load(reach, first_lane(wanted) * LANES)):
                wanted &= wanted - 1  # one set in reach is reason enough to go on
        if wanted and height:
            descending[height], height, trail = wanted, height - 1, 2 * trail
            if boxes.size:
                node = near_child(boxes, b, node, axes[b, node], packet[axes[b, node], LANES // 2])
            else:
                node = 2 * node + (own_leaf >> height & 1)
            continue
        if wanted:
            block = b * (width >> 5) + node - (1 << levels)
            gaps, _ = measure_leaf(found, packet, blocks, block, caps, b, form)
            wanted &= _in_reach(gaps, reach)
            for lane in range(LANES if block == start >> 5 else 0):  # no point is its own neighbour
                found[(start & 31) + lane, lane] = np.inf
            for at in range(0, measured.size if wanted and exactly else 0, 8):
                store(measured, at, splat(-1.0))
            while wanted:
                s, wanted = first_lane(wanted), wanted & (wanted - 1)
                if exactly:
                    _offer_exactly(b, start, block, s, members[block, s], found, measured, exact, lists)
                else:
                    _offer(block, s, members[block, s], found, load(abs_error, start), len(packet), exact[2], lists)
        node, trail, height = next_node(node, trail, height)


def _in_reach(gaps: Any, reach: Array) -> int:
    """The mask of the sets in which any lane would take a point at its gap."""
    kept = 0
    for s in range(len(reach) - 1, -1, -1):
        kept = 2 * kept + (at_most(gaps, load(reach, s * LANES)) != 0)
    return kept


def _offer(block: int, s: int, members: int, found: Array, abs_error: Any, d: int, power: int, lists: tuple) -> None:
    """Offer a set's `members` in a block to all lanes."""
    leasts, seconds, reach, winners, _ = lists
    least, second, winner = load(leasts, s * LANES), load(seconds, s * LANES), load(winners, s * LANES)
    left = i64(members)
    while left:
        j, left = first_lane(left), left & (left - 1)
        value = load(found, j * LANES)
        second = lesser(second, greater(least, value))
        winner, least = where_less(value, least, splat(i32(block * LEAF + j)), winner), lesser(least, value)
    margin = least * splat(relative_error(d)) + (abs_error * (root(least) + abs_error) if power == 2 else abs_error)
    store(leasts, s * LANES, least)
    store(seconds, s * LANES, second)
    store(winners, s * LANES, winner)
    store(reach, s * LANES, least + margin)  # `error_bound`, for a vector


def _settle(b: int, start: int, count: int, exact: tuple, lists: tuple) -> int:
    """Measure each winner exactly. Returns the sets with a close call; only those lanes keep a reach."""
    (x, caps, power, _, _), (_, second, reach, winner, dist), close_sets = exact, lists, 0
    for lane in range(count):
        last, length = NO_POINT, np.inf
        for s in range(len(winner)):
            point = winner[s, lane]
            if point != last:
                last, length = point, distance(x, start + lane, point, caps, b, power) if point >= 0 else np.inf
            dist[s, lane] = length
    for s in range(len(winner)):
        rival, limit = load(second, s * LANES), load(reach, s * LANES)
        close = at_most(rival, limit) & ~at_most(splat(APPROX_FAR), rival) & ((1 << count) - 1)
        store(reach, s * LANES, blend(close, limit, splat(f32(-1))))
        close_sets |= (close != 0) << s
    return close_sets


def _sole_row(exact: tuple, point: int) -> int:
    _, _, _, spans, rows_by_point = exact
    return rows_by_point[spans[point, FIRST]] if spans[point, STOP] - spans[point, FIRST] == 1 else TIED


def _offer_exactly(
    b: int, start: int, block: int, s: int, members: int, found: Array, measured: Array, exact: tuple, lists: tuple
) -> None:
    """Offer a set's members in a block to the lanes that reach them. All sets share what is `measured`."""
    (x, caps, power, _, _), (_, _, reach, winner, dist), left = exact, lists, i64(members)
    while left:
        j, left = first_lane(left), left & (left - 1)
        lanes, point = at_most(load(found, j * LANES), load(reach, s * LANES)), block * LEAF + j
        while lanes:
            lane, lanes = first_lane(lanes), lanes & (lanes - 1)
            if measured[j, lane] < 0:
                measured[j, lane] = distance(x, start + lane, point, caps, b, power)
            held = winner[s, lane]
            if measured[j, lane] < dist[s, lane]:
                dist[s, lane], winner[s, lane] = measured[j, lane], point
            elif measured[j, lane] == dist[s, lane] and held != point and held != TIED:
                i, new, old = _sole_row(exact, start + lane), _sole_row(exact, point), _sole_row(exact, held)
                winner[s, lane] = TIED if min(i, new, old) < 0 else point if new ^ i < old ^ i else held


def _to_rows(
    b: int, start: int, count: int, exact: tuple, all_copies: Array, labels: Array, lists: tuple, out: tuple
) -> None:
    """Give the rows of a packet's points their answers. A copy is nearer than any other point."""
    (_, _, _, spans, rows_by_point), (_, _, _, winner, dist), (to_friend, to_enemy, enemy) = exact, lists, out
    for lane in range(count):
        point = start + lane
        copies = all_copies[point >> 5, :, point & 31]
        for row in rows_by_point[spans[point, FIRST] : spans[point, STOP]]:
            for label in range(len(labels)):
                s = 2 * label + labels[label, b, row]
                to_friend[label, b, row] = 0.0 if copies[s] > 1 else dist[s, lane]
                to_enemy[label, b, row] = 0.0 if copies[s ^ 1] else dist[s ^ 1, lane]
                enemy[label, b, row] = TIED if copies[s ^ 1] else winner[s ^ 1, lane]
