"""Exact Euclidean search on the CPU behind the product filter, for the nearest points and for the farthest.

Between points that are both queries, one product serves both, so a whole table's search visits each pair once.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..compiled.dialect import FAR, i32
from ..compiled.search import Search, new_lists
from ..compiled.unique_points import PLACE, STOP, UniquePoints
from ..protocol import Array
from .product_candidates import Exact, find_nearest
from .product_filter import ProductFilter, is_whole
from .product_tiles import Operand, Sought

if TYPE_CHECKING:
    from . import NumbaBackend

LATER_NEIGHBOURS = 2
"""What a search under a bound finds. It ignores the bound, so that the next rounds of a tree need no full pass."""
FEW_QUERIES = 0.125
"""A share of the points. For fewer queries, a k-d tree that is there anyway is quicker than laying out a product."""


def filter_of(backend: NumbaBackend, unique: UniquePoints, b: int) -> ProductFilter:
    """The filter of subset b's points, which all searches among them share."""
    packed, start = unique.packed, b * unique.width
    if b not in packed.derived:
        points = packed.x[start : start + unique.sizes[b]]
        packed.derived[b] = ProductFilter(backend, points, packed.scaling, b, unique.boxes[b])
    return packed.derived[b]


def product_search(backend: NumbaBackend, unique: UniquePoints, search: Search, b: int) -> bool:
    """Answer subset b's queries. False if a walk would be quicker, and nothing was done."""
    k = min(search.near.shape[1], LATER_NEIGHBOURS) if len(search.bound) else search.near.shape[1]
    points, start, todo = filter_of(backend, unique, b), b * unique.width, search.todo[b, : search.counts[b]]
    if (unique.boxes.size and len(todo) < FEW_QUERIES * unique.sizes[b]) or (rounded := points.rounded(k)) is None:
        return False
    todo, x = todo[np.argsort(search.group[todo], kind="stable")], unique.packed.x
    places, group = unique.spans[todo, PLACE] - start, search.group[start : start + unique.sizes[b]]
    search.near[todo - search.base], search.dist[todo - search.base] = -1, FAR

    # Of the queries that lie on one point, one is paired both ways. Queries from outside the table lie on none.
    paired, owner = np.zeros(len(todo), bool), np.full(len(group), -1)
    if places[0] >= len(group):
        outside, places = x[places + start], np.arange(len(todo))
        queries, whole = points.round_like(rounded, outside), points.is_whole and is_whole(outside)
    else:
        queries, whole, owner[places] = rounded, points.is_whole, np.arange(len(todo))
        paired[owner[owner >= 0]] = True
    mutual, others = Operand(backend, rounded, places[paired]), np.flatnonzero(owner < 0)
    sides = mutual, Operand(backend, rounded, others[np.argsort(group[others], kind="stable")])
    lists = search.base, search.near, search.dist
    exact = Exact(unique.spans, unique.members, x, start, points.scale, 1.0, whole, *lists)

    def sought(numbers: Array, columns: Operand) -> Sought:
        first, stop = (np.searchsorted(group[columns.index], search.group[numbers], end) for end in ("left", "right"))
        return Sought(first, stop, bool(search.alike))

    for rows, numbers in (mutual, todo[paired]), (Operand(backend, queries, places[~paired]), todo[~paired]):
        if len(numbers):
            find_nearest(rows, numbers, [(side, sought(numbers, side)) for side in sides if side.count], k, exact)
    search.floor[todo - search.base] = search.dist[todo - search.base, k - 1]
    return True


def farthest_by_products(backend: NumbaBackend, points: ProductFilter, first: Array, stop: Array, out: Array) -> bool:
    """Raise out[i] to point i's greatest distance to those from first[i] to stop[i]. False if a scan is quicker."""
    if (rounded := points.rounded(coarse=False)) is None:
        return False
    every, sought, spans = np.arange(len(out)), Sought(first, stop), np.zeros((len(out), 4), i32)
    spans[:, PLACE], spans[:, STOP] = every, 1  # all act as one row, since ties do not matter
    rows, lists = Operand(backend, rounded, every, -1.0), new_lists(backend, len(out), 1)[:2]
    lists[1][:] = FAR
    columns = rows if sought.is_mutual() else Operand(backend, rounded, every, -1.0)
    exact = Exact(spans, np.zeros(1, i32), points.points, 0, points.scale, -1.0, points.is_whole, 0, *lists)
    find_nearest(rows, every, [(columns, sought)], 1, exact, limit=-out)
    np.maximum(out, -exact.dist[:, 0], out=out)
    return True
