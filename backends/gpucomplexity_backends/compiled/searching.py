"""The one search behind every tree and neighbour: the k nearest sites of another group, or of one's own.

A backend decides which sites to look at and in what order. It hands each that might matter to `offer`, and
ends with `settle`. The result does not depend on that order.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..protocol import Array
from .dialect import FAR, f32, f64, i32, i64
from .rough import LEAF, ROUGH_FAR, distance, doubt, roughly
from .sites import FIRST, MEMBER, PLACE, STOP, Sites
from .ties import least_pair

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


def geometry(sites: Sites) -> tuple[Any, ...]:
    """The last arguments of `offer`."""
    return sites.spans, sites.members, sites.packed.x, sites.packed.frame.caps, sites.packed.frame.power


def group_runs(backend: CompiledBackend, sites: Sites, group: Array) -> Array:
    """For each site, how often the group has changed so far: a stretch is of one group if its ends agree."""
    xp = backend.xp
    runs = xp.zeros(sites.count, dtype=i32)
    xp.cumsum(group[1 : sites.count] != group[: sites.count - 1], dtype=i32, out=runs[1:])
    return runs


def sole_group(group: Array, runs: Array, start: int, size: int, leaf: int, height: int) -> int:
    """The one group of the node that starts at `leaf`, -1 if it has several, or -2 if it is empty."""
    low = leaf * LEAF
    if low >= size:
        return i32(-2)
    high = min(low + (LEAF << height), size) - 1
    return group[start + low] if runs[start + low] == runs[start + high] else i32(-1)


def begin(line: int, near: Array, rough: Array) -> None:
    for j in range(near.shape[1]):
        near[line, j], rough[line, j] = -1, ROUGH_FAR


def first_reach(limit: float, scale: float, slack: float, d: int, power: int) -> float:
    """The rough distance past which a site is surely beyond `limit`."""
    value = roughly(limit, scale, power) if limit < FAR else ROUGH_FAR
    return f32(value + doubt(value, slack, d, power))


def site_key(spans: Array, members: Array, q: int, site: int) -> int:
    return least_pair(members, spans[q, FIRST], spans[q, STOP], spans[site, FIRST], spans[site, STOP], 0)


def offer(
    value: float, site: int, q: int, slack: float, line: int, near: Array, rough: Array,
    spans: Array, members: Array, x: Array, caps: Array, power: int,
) -> float:  # fmt: skip
    """Insert a site at rough distance `value`. Returns the rough distance past which none can enter."""
    k = i32(near.shape[1])
    margin = doubt(value, slack, x.shape[1], power)
    exact, key = f64(-1), i64(-1)
    at = k + 0
    while at > 0:
        other, theirs = near[line, at - 1], rough[line, at - 1]
        if theirs <= value + margin:
            if theirs < value - margin:
                break
            if exact < 0:
                exact = distance(x, spans[q, PLACE], site, caps, spans[q, MEMBER], power)
            rival = distance(x, spans[q, PLACE], other, caps, spans[q, MEMBER], power)
            if rival == exact and key < 0:
                key = site_key(spans, members, q, site)
            if rival < exact or (rival == exact and site_key(spans, members, q, other) < key):
                break
        if at < k:
            near[line, at], rough[line, at] = other, theirs
        at -= 1
    if at < k:
        near[line, at], rough[line, at] = site, value
    last = rough[line, k - 1]
    return f32(last + doubt(last, slack, x.shape[1], power))


def settle(
    q: int, limit: float, line: int, near: Array, dist: Array, floor: Array,
    spans: Array, x: Array, caps: Array, power: int,
) -> float:  # fmt: skip
    """Give a finished list its exact distances, and cut it at `limit`. Returns the least, or the limit."""
    least = limit
    for j in range(near.shape[1]):
        found = FAR
        if near[line, j] >= 0:
            found = distance(x, spans[q, PLACE], near[line, j], caps, spans[q, MEMBER], power)
        if found > limit:
            near[line, j], found = -1, limit
        dist[line, j] = found
        floor[line] = found
        least = found if found < least else least
    return least
