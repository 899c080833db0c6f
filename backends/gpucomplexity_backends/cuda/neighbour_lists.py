"""A query's sorted list of neighbours on the GPU. A warp serves one query, with a lane for each entry.

A query's *threshold* is the approximate distance past which no point can enter its list.
"""

from __future__ import annotations

from cupyx import jit

from ..compiled.dialect import FAR, FORM, atomic_add, bits_of, f32, i32, lower, u32
from ..compiled.float32_filter import APPROX_FAR, LEAF, approx_term, distance, error_bound
from ..compiled.search import point_key
from ..compiled.unique_points import PLACE, SUBSET
from ..protocol import Array
from .collectives import warp_min
from .intrinsics import ballot, first_lane, float_bits, fmax, fmin, from_bits, from_lane, lane
from .tile import first_feature

NEVER = f32(3e38)
"""Beyond every threshold."""
VISITED = i32(0x7FFFFFFF)
"""Beyond every `lane_key`."""


def lane_key(value: float) -> int:
    """A lower bound as an int32 that orders like it, rounded down to make room for the lane in its last bits."""
    return (float_bits(fmax(value, f32(0))) & 0x7FFFFFE0) | lane()


def within(key: int, threshold: float) -> bool:
    return key <= float_bits(threshold) | 31


def limit_of(bound: Array, group: int) -> float:
    """A group's bound, as all lanes see it while other warps lower it."""
    return from_lane(from_bits(bound[group]) if bound.size else FAR, 0)


def begin(slot: int, near: Array, approx: Array) -> None:
    """Empty a list."""
    for at in range(lane(), i32(near.shape[1]), 32):
        near[slot, at], approx[slot, at] = -1, APPROX_FAR
    jit.syncwarp()


def list_threshold(slot: int, approx: Array, abs_error: float, d: int, power: int) -> float:
    last = approx[slot, approx.shape[1] - 1]
    return f32(last + error_bound(last, abs_error, d, power))


def _is_nearer(point: int, other: int, q: int, spans: Array, members: Array, x: Array, caps: Array, power: int) -> bool:
    """Whether a point comes before another, by exact distance from the query and then by the tie rule."""
    exact = distance(x, spans[q, PLACE], point, caps, spans[q, SUBSET], power)
    rival = distance(x, spans[q, PLACE], other, caps, spans[q, SUBSET], power)
    return exact < rival or (
        exact == rival and point_key(spans, members, q, point) < point_key(spans, members, q, other)
    )


def insert(
    value: float, point: int, q: int, abs_error: float, slot: int, near: Array, approx: Array,
    spans: Array, members: Array, x: Array, caps: Array, power: int, ties: Array,
) -> float:  # fmt: skip
    """Insert a point at approximate distance `value`, the same in all lanes. Returns the list's threshold.

    Unless it is empty, `ties` counts the points that tie with the last of the list.
    """
    k, margin = i32(near.shape[1]), error_bound(value, abs_error, i32(x.shape[1]), power)
    place = k + 0
    for start in range((k - 1) & -32, -1, -32):
        at = start + lane()
        other, theirs = near[slot, min(at, k - 1)], approx[slot, min(at, k - 1)]
        behind = at < k and theirs >= value - margin
        if behind and theirs <= value + margin:
            behind = _is_nearer(point, other, q, spans, members, x, caps, power)
            if ties.size > 0 and at == k - 1:
                atomic_add(ties, 0, 1)
        mask = ballot(behind)
        jit.syncwarp()
        if behind and at + 1 < k:
            near[slot, at + 1], approx[slot, at + 1] = other, theirs
        place = start + first_lane(mask) if mask else place
        if not mask & u32(1):
            break
    if lane() == 0 and place < k:
        near[slot, place], approx[slot, place] = point, value
    jit.syncwarp()
    return list_threshold(slot, approx, abs_error, i32(x.shape[1]), power)


def visit_block(
    first: int, count: int, threshold: float, b: int, place: int, own: int,
    blocks: Array, approx_caps: Array, group: Array, alike: int,
    q: int, abs_error: float, slot: int, near: Array, approx: Array,
    spans: Array, members: Array, x: Array, caps: Array, power: int, ties: Array,
) -> float:  # fmt: skip
    """Offer the list the `count` points from `first`, which begins a block. Returns the threshold."""
    value, sought = f32(0), (group[first + lane()] == own) == (alike == 1)
    ours, theirs = first_feature(place, i32(x.shape[1])), first_feature(first + lane(), i32(x.shape[1]))
    for f in range(x.shape[1]):
        value += approx_term(blocks[ours + f * LEAF] - blocks[theirs + f * LEAF], approx_caps[b, f], FORM)
    key = lane_key(value) if lane() < count and sought else VISITED
    while True:
        least = warp_min(key)  # the nearest first, which spares most of the others
        if not within(least, threshold):
            return threshold
        key, nearest = VISITED if key == least else key, from_lane(value, least & 31)
        point = first + (least & 31)
        found = insert(nearest, point, q, abs_error, slot, near, approx, spans, members, x, caps, power, ties)
        threshold = fmin(threshold, found)


def settle(
    q: int, own: int, limit: float, bound: Array, slot: int, near: Array, dist: Array, floor: Array,
    spans: Array, x: Array, caps: Array, power: int,
) -> None:  # fmt: skip
    """Give a finished list its exact distances, cut it at `limit`, and lower its group's bound."""
    k = i32(near.shape[1])
    for at in range(lane(), k, 32):
        found = FAR
        if near[slot, at] >= 0:
            found = distance(x, spans[q, PLACE], near[slot, at], caps, spans[q, SUBSET], power)
        if found > limit:
            near[slot, at], found = -1, limit
        dist[slot, at] = found
        if at == k - 1:
            floor[slot] = found
        if at == 0 and bound.size > 0:
            lower(bound, own, bits_of(found))
