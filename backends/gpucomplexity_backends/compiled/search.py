"""The one search behind every tree and neighbour: the k nearest sites of another group, or of one's own.

A backend decides which sites to look at and in what order. It hands each that might matter to `offer`, and
ends with `settle`. The result does not depend on that order.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..protocol import Array
from .dialect import FAR, f32, f64, i32, i64
from .float32_filter import APPROX_FAR, LEAF, distance, error_bound, to_approx
from .ties import least_pair
from .unique_points import FIRST, PLACE, STOP, SUBSET, UniquePoints

if TYPE_CHECKING:
    from . import CompiledBackend


@dataclass(frozen=True)
class Search:
    """Query number q owns line ``q - base`` of the lists."""

    todo: Array
    """(batch, any) int32: each member's queries."""
    counts: Array
    """(batch,) int32: how many of them to answer."""
    most: int
    group: Array
    """For each site and query, int32."""
    alike: int
    """1 to seek the query's own group, 0 to seek the others."""
    bound: Array
    """For each group, the distance past which nothing is wanted. Results lower it. May be empty."""
    base: int
    near: Array
    """(lines, k) int32 sites, nearest first; -1 ends a list."""
    dist: Array
    floor: Array
    """(lines,): no site that is missing from a list is nearer than this."""


def new_lists(backend: CompiledBackend, lines: int, k: int) -> tuple[Array, Array, Array]:
    """`near`, `dist` and `floor`, empty."""
    return backend.full((lines, k), -1, i32), backend.xp.empty((lines, k)), backend.full((lines,), 0.0)


def geometry(unique: UniquePoints) -> tuple[Any, ...]:
    """The last arguments of `offer`."""
    return unique.spans, unique.members, unique.packed.x, unique.packed.scaling.caps, unique.packed.scaling.power


def group_runs(backend: CompiledBackend, unique: UniquePoints, group: Array) -> Array:
    """For each site, how often the group has changed so far: a stretch is of one group if its ends agree."""
    xp = backend.xp
    runs = xp.zeros(unique.count, dtype=i32)
    xp.cumsum(group[1 : unique.count] != group[: unique.count - 1], dtype=i32, out=runs[1:])
    return runs


def sole_group(group: Array, runs: Array, start: int, size: int, leaf: int, height: int) -> int:
    """The one group of the node that starts at `leaf`, -1 if it has several, or -2 if it is empty."""
    low = leaf * LEAF
    if low >= size:
        return i32(-2)
    high = min(low + (LEAF << height), size) - 1
    return group[start + low] if runs[start + low] == runs[start + high] else i32(-1)


def begin(line: int, near: Array, approx: Array) -> None:
    for j in range(near.shape[1]):
        near[line, j], approx[line, j] = -1, APPROX_FAR


def first_reach(limit: float, scale: float, abs_error: float, d: int, power: int) -> float:
    """The rough distance past which a site is surely beyond `limit`."""
    value = to_approx(limit, scale, power) if limit < FAR else APPROX_FAR
    return f32(value + error_bound(value, abs_error, d, power))


def point_key(spans: Array, members: Array, q: int, point: int) -> int:
    return least_pair(members, spans[q, FIRST], spans[q, STOP], spans[point, FIRST], spans[point, STOP], 0)


def offer(
    value: float, point: int, q: int, abs_error: float, line: int, near: Array, approx: Array,
    spans: Array, members: Array, x: Array, caps: Array, power: int,
) -> float:  # fmt: skip
    """Insert a site at rough distance `value`. Returns the rough distance past which none can enter."""
    k = i32(near.shape[1])
    margin = error_bound(value, abs_error, x.shape[1], power)
    exact, key = f64(-1), i64(-1)
    at = k + 0
    while at > 0:
        other, theirs = near[line, at - 1], approx[line, at - 1]
        if theirs <= value + margin:
            if theirs < value - margin:
                break
            if exact < 0:
                exact = distance(x, spans[q, PLACE], point, caps, spans[q, SUBSET], power)
            rival = distance(x, spans[q, PLACE], other, caps, spans[q, SUBSET], power)
            if rival == exact and key < 0:
                key = point_key(spans, members, q, point)
            if rival < exact or (rival == exact and point_key(spans, members, q, other) < key):
                break
        if at < k:
            near[line, at], approx[line, at] = other, theirs
        at -= 1
    if at < k:
        near[line, at], approx[line, at] = point, value
    last = approx[line, k - 1]
    return f32(last + error_bound(last, abs_error, x.shape[1], power))


def settle(
    q: int, limit: float, line: int, near: Array, dist: Array, floor: Array,
    spans: Array, x: Array, caps: Array, power: int,
) -> float:  # fmt: skip
    """Give a finished list its exact distances, and cut it at `limit`. Returns the least, or the limit."""
    least = limit
    for j in range(near.shape[1]):
        found = FAR
        if near[line, j] >= 0:
            found = distance(x, spans[q, PLACE], near[line, j], caps, spans[q, SUBSET], power)
        if found > limit:
            near[line, j], found = -1, limit
        dist[line, j] = found
        floor[line] = found
        least = found if found < least else least
    return least
