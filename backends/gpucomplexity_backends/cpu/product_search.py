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
from .product_crowds import crowds
from .product_filter import CROWDED, ProductFilter, Rounded, is_whole
from .product_tiles import Operand, Sought

if TYPE_CHECKING:
    from . import NumbaBackend

LATER_NEIGHBOURS = 2
"""What a search under a bound finds. It ignores the bound, so that the next rounds of a tree need no full pass."""
MAX_DEPTH = 3
"""How often crowded queries are searched again about a nearer centre."""
FEW_QUERIES = 0.125
"""A share of the points. For fewer queries, a k-d tree that is there anyway is quicker than laying out a product."""


def filter_of(backend: NumbaBackend, unique: UniquePoints, b: int) -> ProductFilter:
    """The filter of subset b's points, which all searches among them share."""
    packed, start = unique.packed, b * unique.width
    if b not in packed.derived:
        points, scaling = packed.points[start : start + unique.sizes[b]], packed.scaling
        packed.derived[b] = ProductFilter(backend, points, scaling.centre[b], scaling.scale[b], unique.boxes[b])
    return packed.derived[b]


def product_search(backend: NumbaBackend, unique: UniquePoints, search: Search, b: int) -> bool:
    """Answer subset b's queries. False if a walk would be quicker, and nothing was done."""
    k = min(search.near.shape[1], LATER_NEIGHBOURS) if len(search.bound) else search.near.shape[1]
    points, todo = filter_of(backend, unique, b), search.todo[b, : search.counts[b]]
    numbers = np.arange(b * unique.width, b * unique.width + unique.sizes[b], dtype=i32)
    if unique.boxes.size and len(todo) < FEW_QUERIES * len(numbers):
        return False
    # A search for other groups may pass over a query's whole cluster, and then a nearer centre is no help.
    depth = MAX_DEPTH if search.seeks_nearby(search.group[numbers], search.group[todo]) else 0
    rounded, depth = _plan(points, k, len(todo), depth)
    if rounded is None:
        return False
    todo = todo[np.argsort(search.group[todo], kind="stable")]
    _search_among(unique, search, todo, k, points, rounded, numbers, depth)
    search.floor[todo - search.base] = search.dist[todo - search.base, k - 1]
    return True


def _plan(points: ProductFilter, k: int, n_queries: int, depth: int) -> tuple[Rounded | None, int]:
    """The points as `ProductFilter.rounded` gives them, and the `depth` of recentring, or 0 if none would pay."""
    asking = n_queries / len(points.points)
    depth *= bool(depth and points.repays_recentring(k, asking))
    return points.rounded(k, asking=asking if depth else 0), depth


def _search_among(
    unique: UniquePoints, search: Search, todo: Array, k: int, points: ProductFilter, rounded: Rounded, numbers: Array,
    depth: int,
) -> None:  # fmt: skip
    """Fill the lists of the queries `todo`, sorted by group, from the `points` that have these ascending `numbers`."""
    backend, x, group, rows = points.backend, unique.packed.points, search.group[numbers], unique.spans[todo, PLACE]
    search.near[todo - search.base], search.dist[todo - search.base] = -1, FAR

    # Of the queries that lie on one point, one is paired both ways. Queries from outside the table lie on none.
    paired, owner = np.zeros(len(todo), bool), np.full(len(group), -1)
    if (asked := unique.packed.queries) is not None:
        first_place = unique.count
        outside, places = asked[rows - first_place], np.arange(len(todo))
        queries, whole = points.round_like(rounded, outside), points.is_whole and is_whole(outside)
    else:
        asked, first_place = x, 0
        queries, whole, places = rounded, points.is_whole, np.searchsorted(numbers, rows)
        owner[places] = np.arange(len(todo))
        paired[owner[owner >= 0]] = True
    mutual, others = Operand(backend, rounded, places[paired]), np.flatnonzero(owner < 0)
    sides = mutual, Operand(backend, rounded, others[np.argsort(group[others], kind="stable")])
    lists = search.base, search.near, search.dist
    exact = Exact(unique.spans, unique.members, x, asked, first_place, numbers, points.scale, 1.0, whole, *lists)
    reach = np.empty(len(todo))

    def sought(asking: Array, columns: Operand) -> Sought:
        first, stop = (np.searchsorted(group[columns.index], search.group[asking], end) for end in ("left", "right"))
        return Sought(first, stop, bool(search.alike))

    for operand, part in (mutual, paired), (Operand(backend, queries, places[~paired]), ~paired):
        if operand.count:
            among = [(side, sought(todo[part], side)) for side in sides if side.count]
            limit = np.inf if search.limit is None else search.limit[todo[part] - search.base]
            reach[part] = find_nearest(operand, todo[part], among, k, exact, limit, CROWDED * (depth > 0))

    for crowd, near in crowds(backend, x, numbers, asked, rows - first_place, reach):
        local = points.recentred(near)
        finer, below = _plan(local, k, len(crowd), depth - 1)
        _search_among(
            unique, search, todo[crowd], k, local, finer or local.in_precision("float32"), numbers[near], below
        )


def farthest_by_products(backend: NumbaBackend, points: ProductFilter, first: Array, stop: Array, out: Array) -> bool:
    """Raise out[i] to point i's greatest distance to those from first[i] to stop[i]. False if a scan is quicker."""
    if (rounded := points.rounded(coarse=False)) is None:
        return False
    every, sought, spans = np.arange(len(out)), Sought(first, stop), np.zeros((len(out), 4), i32)
    spans[:, PLACE], spans[:, STOP] = every, 1  # all act as one row, since ties do not matter
    rows, lists = Operand(backend, rounded, every, -1.0), new_lists(backend, len(out), 1)[:2]
    lists[1][:] = FAR
    columns = rows if sought.is_mutual() else Operand(backend, rounded, every, -1.0)
    x, numbers = points.points, every.astype(i32)
    exact = Exact(spans, np.zeros(1, i32), x, x, 0, numbers, points.scale, -1.0, points.is_whole, 0, *lists)
    find_nearest(rows, every, [(columns, sought)], 1, exact, limit=-out)
    np.maximum(out, -exact.dist[:, 0], out=out)
    return True
