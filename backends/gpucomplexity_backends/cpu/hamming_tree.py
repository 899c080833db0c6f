"""The spanning tree of rows of few binary features, by Kruskal's algorithm over rising Hamming distances.

Such rows have many neighbours at one distance, which makes a search slow. But the points at distance r from one
are found by flipping r of its bits and looking in a table.
"""

from __future__ import annotations

import math
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from ..compiled.boruvka import put_edge, spanning_tree
from ..compiled.dialect import i32, u32
from ..compiled.float32_filter import caps_of, fit_scaling, term
from ..compiled.search import point_key
from ..compiled.union_find import find_root
from ..compiled.unique_points import UniquePoints, find_unique_points
from ..protocol import Array, Edges, Norm, Rows
from .jit import compiled

if TYPE_CHECKING:
    from . import NumbaBackend

MAX_BITS = 24
"""A table of all bit patterns then takes 64 MB."""
MIN_DENSITY = 1 / 256
"""The least share of all bit patterns that must occur. With fewer, the table is large and neighbours are far."""
MAX_LOOKUPS = 2000
"""For each point. Beyond this a search is quicker."""
FIRST_ROWS = 16
"""A look at so many values of one feature spares most tables a kernel that would have to be compiled."""
FEW_POINTS = 256
"""A search among so few takes less than setting up a table."""


class _TooFarApartError(Exception):
    """Some points have no neighbour within the flips that are worth trying."""


def hamming_tree(backend: NumbaBackend, rows: Rows, norm: Norm) -> Edges | None:
    """The spanning tree; or None, unless all features have two values, equally far apart, and many patterns occur."""
    batch, n, d = rows.points.shape
    if d > MAX_BITS or len(np.unique(rows.points[0, :FIRST_ROWS, 0])) > 2:
        return None
    points = np.ascontiguousarray(rows.points)
    caps = caps_of(backend, points, norm)
    codes = np.empty((batch, n), i32)
    gaps = [compiled(_encode)(x, x[0].copy(), caps[b], norm.power, codes[b]) for b, x in enumerate(points)]
    if not all(gaps) or rows.unique_id.max(axis=1).min() + 1 < max(FEW_POINTS, MIN_DENSITY * 2**d):
        return None
    codes = codes[:, :, None].astype(float)  # as points of one feature, which are all that the tie rule needs
    unique = find_unique_points(backend, codes, rows.unique_id, fit_scaling(backend, codes, Norm()), searched=False)

    def join(backend: NumbaBackend, unique: UniquePoints, edge_key: Array, edge_dist: Array) -> Array:
        parent, edges = np.arange(unique.count, dtype=i32), (unique.spans, unique.members, edge_key, edge_dist)
        for start, size, gap in zip(range(0, unique.count, unique.width), unique.sizes, gaps):
            _kruskal(backend, unique.packed.x[start : start + size, 0].astype(i32), d, gap, start, parent, edges)
        return parent

    try:
        return spanning_tree(backend, unique, join)
    except _TooFarApartError:
        return None


def _encode(x: Array, other: Array, caps: Array, power: int, codes: Array) -> float:
    """Bit f of a code says whether feature f differs from the first row's. Returns the term of one bit, or 0."""
    for i in range(len(x)):
        code, third = 0, False
        for f in range(x.shape[1]):
            differs = x[i, f] != x[0, f]
            other[f] = x[i, f] if other[f] == x[0, f] else other[f]
            code, third = code | differs << f, third | (differs & (x[i, f] != other[f]))
        if third:
            return 0.0
        codes[i] = code
    gap = 0.0
    for f in range(x.shape[1]):
        if other[f] != x[0, f]:
            found = term(other[f] - x[0, f], caps[f], power)
            if not found or (gap and found != gap):
                return 0.0
            gap = found
    return gap


def _kruskal(backend: NumbaBackend, codes: Array, d: int, gap: float, start: int, parent: Array, edges: tuple) -> None:
    """Join one subset's points, which are numbered from `start`."""
    n, distance, lookups = len(codes), 0.0, 0
    point_of, roots, outside = np.full(1 << d, -1, i32), parent[start : start + n], np.arange(n)
    point_of[codes] = outside
    for bits in range(1, d + 1):
        backend.workers.check()
        lookups += (len(outside) + 200) * math.comb(d, bits)  # listing a mask takes as long as 200 lookups
        if lookups > MAX_LOOKUPS * n:
            raise _TooFarApartError
        masks = (1 << np.array(list(combinations(range(d), bits)))).sum(axis=1)
        distance += gap  # in the order of a distance's own sum
        largest, found = -1 if bits == 1 else np.bincount(roots).argmax(), np.empty((3, n * d // 2 + 2), np.int64)
        count = compiled(_list_edges)(outside, codes, masks, point_of, roots, largest, start, edges, found)
        if count < 0:
            raise _TooFarApartError
        compiled(_unite_in_order)(np.argsort(found[0, :count]), found, distance, start, n, parent, edges)
        outside = np.flatnonzero(roots != np.bincount(roots).argmax())
        if not len(outside):
            break


def _list_edges(
    outside: Array, codes: Array, masks: Array, point_of: Array, roots: Array, largest: int, start: int, edges: tuple,
    found: Array,
) -> int:  # fmt: skip
    """The (key, point, point) of each edge between two components whose ends differ by a mask; -1 if they overflow."""
    count = 0
    for i in outside:
        for mask in masks:
            if count + 1 >= found.shape[1]:
                return -1
            j = point_of[u32(codes[i] ^ mask)]
            theirs = roots[u32(max(j, 0))]
            found[1, count], found[2, count] = start + i, start + j
            count += (j >= 0) & (theirs != roots[i]) & ((j > i) | (theirs == largest))
    for at in range(count):
        found[0, at] = point_key(edges[0], edges[1], found[1, at], found[2, at])
    return count


def _unite_in_order(
    order: Array, found: Array, distance: float, start: int, n: int, parent: Array, edges: tuple
) -> None:
    """Afterwards each point's parent is its root."""
    spans, _, edge_key, edge_dist = edges
    for at in order:
        a, b = find_root(parent, found[1, at]), find_root(parent, found[2, at])
        if a != b:
            parent[max(a, b)] = min(a, b)
            put_edge(spans, max(a, b), found[0, at], distance, edge_key, edge_dist)
    for point in range(start, start + n):
        parent[point] = parent[parent[point]]
