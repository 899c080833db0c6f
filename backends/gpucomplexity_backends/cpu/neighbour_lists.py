"""A query's sorted list of neighbours on the CPU, kept by insertion.

Entries are ordered by their approximate distances where that is sure. An exact one is found once, when first needed.
"""

from __future__ import annotations

from ..compiled.dialect import FAR, f32, f64, i32, i64
from ..compiled.float32_filter import APPROX_FAR, distance, error_bound
from ..compiled.search import point_key
from ..compiled.unique_points import PLACE, SUBSET
from ..protocol import Array

UNKNOWN = f64(-1)


def begin(slot: int, near: Array, approx: Array, dist: Array) -> None:
    """Empty a list."""
    for j in range(near.shape[1]):
        near[slot, j], approx[slot, j], dist[slot, j] = -1, APPROX_FAR, FAR


def offer(
    value: float, point: int, q: int, abs_error: float, slot: int, near: Array, approx: Array, dist: Array,
    spans: Array, members: Array, x: Array, caps: Array, power: int,
) -> float:  # fmt: skip
    """Insert a point at approximate distance `value`. Returns the threshold past which none can enter."""
    k = i32(near.shape[1])
    margin = error_bound(value, abs_error, x.shape[1], power)
    exact, key = UNKNOWN, i64(-1)
    at = k + 0
    while at > 0:
        other, theirs, rival = near[slot, at - 1], approx[slot, at - 1], dist[slot, at - 1]
        if theirs <= value + margin:
            if theirs < value - margin:
                break
            if exact == UNKNOWN:
                exact = distance(x, spans[q, PLACE], point, caps, spans[q, SUBSET], power)
            if rival == UNKNOWN:
                rival = dist[slot, at - 1] = distance(x, spans[q, PLACE], other, caps, spans[q, SUBSET], power)
            if rival == exact and key < 0:
                key = point_key(spans, members, q, point)
            if rival < exact or (rival == exact and point_key(spans, members, q, other) < key):
                break
        if at < k:
            near[slot, at], approx[slot, at], dist[slot, at] = other, theirs, rival
        at -= 1
    if at < k:
        near[slot, at], approx[slot, at], dist[slot, at] = point, value, exact
    last = approx[slot, k - 1]
    return f32(last + error_bound(last, abs_error, x.shape[1], power))


def finish(
    q: int, limit: float, slot: int, near: Array, dist: Array, floor: Array,
    spans: Array, x: Array, caps: Array, power: int,
) -> float:  # fmt: skip
    """Give a list all its exact distances, and cut it at `limit`. Returns the least, or the limit."""
    least = limit
    for j in range(near.shape[1]):
        found = dist[slot, j]
        if found == UNKNOWN:
            found = distance(x, spans[q, PLACE], near[slot, j], caps, spans[q, SUBSET], power)
        if found > limit:
            near[slot, j], found = -1, limit
        dist[slot, j] = found
        floor[slot] = found
        least = found if found < least else least
    return least
