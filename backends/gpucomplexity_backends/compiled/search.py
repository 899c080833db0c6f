"""The one search behind every spanning tree and neighbour: the k nearest points of another group, or of one's own.

A backend decides which points to look at and in what order, which never changes the result. Each query has a
list that is sorted by exact distance and the tie rule, though it holds approximate distances until the end.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..protocol import Array
from .dialect import FAR, f32, i32
from .float32_filter import APPROX_FAR, LEAF, error_bound, to_approx
from .ties import least_pair
from .unique_points import FIRST, STOP, UniquePoints

if TYPE_CHECKING:
    from . import CompiledBackend


@dataclass(frozen=True)
class Search:
    """The arguments and results of a search. Query number q owns list ``q - base``."""

    todo: Array
    """(batch, any) int32: each subset's queries."""
    counts: Array
    """(batch,) int32: how many of them to answer."""
    most: int
    group: Array
    """For each point and query, int32."""
    alike: int
    """1 to seek the query's own group, 0 to seek the others."""
    bound: Array
    """For each group, the distance past which nothing is wanted. Results lower it. May be empty."""
    base: int
    near: Array
    """(lists, k) int32 points, nearest first; -1 ends a list."""
    dist: Array
    floor: Array
    """(lists,): no point that is missing from a list is nearer than this."""
    limit: Array | None = None
    """(lists,): points beyond this distance may be left out, and then `floor` means nothing."""
    is_nearby: bool | None = None
    """For a part of a larger search: what `seeks_nearby` gave for the whole."""

    def seeks_nearby(self, of_points: np.ndarray, of_queries: np.ndarray) -> bool:
        """Whether queries of these groups seek the points around them. Otherwise they may pass over a whole cluster."""
        if self.is_nearby is not None:
            return self.is_nearby
        groups = np.sort(of_points)
        first, stop = (np.searchsorted(groups, of_queries, end) for end in ("left", "right"))
        return bool(self.alike or (stop - first).max() <= 1)


def new_lists(backend: CompiledBackend, count: int, k: int) -> tuple[Array, Array, Array]:
    """`near`, `dist` and `floor`, empty."""
    return backend.full((count, k), -1, i32), backend.xp.empty((count, k)), backend.full((count,), 0.0)


def geometry(unique: UniquePoints) -> tuple[Any, ...]:
    """What a kernel needs to order two points exactly."""
    return unique.spans, unique.members, unique.packed.x, unique.packed.scaling.caps, unique.packed.scaling.power


def group_runs(backend: CompiledBackend, unique: UniquePoints, group: Array) -> Array:
    """For each point, how often the group has changed so far: a stretch is of one group if its ends agree."""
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


def first_threshold(limit: float, scale: float, abs_error: float, d: int, power: int) -> float:
    """The approximate distance past which a point is surely beyond `limit`."""
    value = to_approx(limit, scale, power) if limit < FAR else APPROX_FAR
    return f32(value + error_bound(value, abs_error, d, power))


def point_key(spans: Array, members: Array, q: int, point: int) -> int:
    """The tie rule's least key between the rows of two points. An xor of 1 ends the search for it: only a query
    that is a single row can do better, and it is settled in one step.
    """
    return least_pair(members, spans[q, FIRST], spans[q, STOP], spans[point, FIRST], spans[point, STOP], 1)


def insert_point(
    q: int, point: int, distance: float, k: int, slot: int, near: Array, dist: Array, spans: Array, members: Array
) -> None:
    """Put a point among the first k of a query's exact list, if it belongs there by distance and the tie rule."""
    at = k + 0
    while at > 0:
        rival, theirs = near[slot, at - 1], dist[slot, at - 1]
        if theirs < distance:
            break
        if theirs == distance and point_key(spans, members, q, rival) < point_key(spans, members, q, point):
            break
        if at < k:
            near[slot, at], dist[slot, at] = rival, theirs
        at -= 1
    if at < k:
        near[slot, at], dist[slot, at] = point, distance
