"""Exact Euclidean search of wide rows on the CPU: filter by a matrix product, then refine in float64.

Each query keeps its k least upper bounds. The greatest of them is its threshold, and a point whose lower bound is
within that becomes a candidate. Candidates get exact distances at the end, or sooner if too many gather.
Between points that are both queries, one product serves both.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..compiled.dialect import FAR, f32, i32
from ..compiled.float32_filter import APPROX_FAR, to_approx
from ..compiled.search import Search, point_key
from ..compiled.unique_points import PLACE, UniquePoints
from ..protocol import Array
from .integer_product import COLUMNS, ROWS
from .product_filter import ProductFilter
from .product_tiles import SLACK, Operand, Sought, lower_bounds, sought_columns, sweep
from .simd import LANES, at_most, first_lane, greater, lesser, load, load_one, splat, store

if TYPE_CHECKING:
    from . import NumbaBackend

SPARE_CANDIDATES = 96
"""Room for a query's candidates, beyond 2k."""
LATER_NEIGHBOURS = 2
"""What a search under a bound finds. It ignores the bound, so that the next rounds of a tree need no full pass."""


def filter_of(backend: NumbaBackend, unique: UniquePoints, b: int) -> ProductFilter:
    """The filter of subset b's points, which all searches among them share."""
    packed, start = unique.packed, b * unique.width
    if b not in packed.derived:
        packed.derived[b] = ProductFilter(backend, packed.x[start : start + unique.sizes[b]], packed.scaling, b)
    return packed.derived[b]


def product_search(backend: NumbaBackend, unique: UniquePoints, search: Search, b: int) -> bool:
    """Answer subset b's queries. False if the bounds are too loose for its points, and nothing was done."""
    k = min(search.near.shape[1], LATER_NEIGHBOURS if len(search.bound) else search.near.shape[1])
    points, start, todo = filter_of(backend, unique, b), b * unique.width, search.todo[b, : search.counts[b]]
    if (rounded := points.rounded(k)) is None:
        return False
    todo = todo[np.argsort(search.group[todo], kind="stable")]
    places, group = unique.spans[todo, PLACE] - start, search.group[start : start + unique.sizes[b]]
    search.near[todo - search.base], search.dist[todo - search.base] = -1, FAR

    # One query for each point that has any is paired both ways. Queries from outside the table have no point.
    paired, owner = np.zeros(len(todo), bool), np.full(len(group), -1)
    if places[0] >= len(group):
        queries = points.round(unique.packed.x[places + start], rounded.values.dtype, rounded.typical_error)
        places = np.arange(len(todo))
    else:
        queries, owner[places] = rounded, np.arange(len(todo))
        paired[owner[owner >= 0]] = True
    others = np.flatnonzero(owner < 0)
    mutual = Operand(backend, rounded, places[paired])
    sides = mutual, Operand(backend, rounded, others[np.argsort(group[others], kind="stable")])
    exact = unique.spans, unique.members, unique.packed.x, start, points.scale, search.base, search.near, search.dist

    for rows, numbers in (mutual, todo[paired]), (Operand(backend, queries, places[~paired]), todo[~paired]):
        lists, wanted = _new_lists(rows, numbers, k), search.group[numbers]
        for columns in sides:
            first, stop = (np.searchsorted(group[columns.index], wanted, end) for end in ("left", "right"))
            sought, both = Sought(first, stop, bool(search.alike)), columns is rows
            sweep(rows, columns, sought, gather_candidates, columns.index.astype(i32), lists, exact, both=both)
        backend.launch(_refine_all, rows.count, lists, exact, cost=(k + 2) * (50 + unique.packed.x.shape[1] / 2))
    search.floor[todo - search.base] = search.dist[todo - search.base, k - 1]
    return True


def _new_lists(rows: Operand, numbers: Array, k: int) -> tuple:
    """For each query: its number, threshold, least upper bounds, and candidates as (point, lower bound).

    The upper bounds ascend from place 1, after a minus infinity, so that one vector operation inserts among them.
    """
    upper = np.full((rows.count, 1 + k + -k % LANES), APPROX_FAR)
    upper[:, 0] = -np.inf
    threshold, found = rows.pad(upper[:, k], -np.inf), np.empty((rows.count, 2 * k + SPARE_CANDIDATES, 2), i32)
    return k, numbers, threshold, upper, np.zeros(rows.count, i32), found, found.view(f32)


def gather_candidates(tile: tuple, points: Array, lists: tuple, exact: tuple) -> None:
    (top, bottom, left, right), (_, _, _, both), (_, _, _, ours, _, theirs), _, bounds = tile
    threshold = lists[2]
    for j in range(left, right, COLUMNS):
        for i in range(top, bottom, ROWS):
            if not lower_bounds(tile, i, j):
                continue
            for r in range(ROWS):
                row, for_row, for_columns = i + r, 0, 0
                for c in range(0, COLUMNS, LANES):
                    low = load(bounds, r * COLUMNS + c)
                    for_row |= at_most(low, load_one(threshold, row)) << c
                    for_columns |= at_most(low, load(threshold, j + c)) << c if both else 0
                if not for_row | for_columns:
                    continue
                sought = sought_columns(tile, row, j)
                for_row, for_columns = for_row & sought, for_columns & sought
                while for_row | for_columns:
                    c = first_lane(for_row if for_row else for_columns)
                    if for_row:
                        slot, other, for_row = row, j + c, for_row & (for_row - 1)
                    else:
                        slot, other, for_columns = j + c, row, for_columns & (for_columns - 1)
                        if slot == other:
                            continue
                    if bounds[r, c] <= threshold[slot]:
                        high = bounds[r, c] + (ours[SLACK, row] + theirs[SLACK, j + c])
                        _add_candidate(slot, points[other], bounds[r, c], high, lists, exact)


def _add_candidate(slot: int, point: int, low: float, high: float, lists: tuple, exact: tuple) -> None:
    k, _, threshold, upper, counts, found, lows = lists
    if counts[slot] == found.shape[1] and _prune(slot, lists) > (found.shape[1] + k) // 2:
        _refine(slot, lists, exact)
    found[slot, counts[slot], 0], lows[slot, counts[slot], 1] = point, low
    counts[slot] += 1
    start = slot * upper.shape[1]
    for at in range(start + upper.shape[1] - LANES, start, -LANES):
        store(upper, at, lesser(load(upper, at), greater(load(upper, at - 1), splat(high))))
    threshold[slot] = min(threshold[slot], upper[slot, k])


def _prune(slot: int, lists: tuple) -> int:
    """Drop the candidates that the threshold has since passed. Returns how many are left."""
    _, _, threshold, _, counts, found, lows = lists
    kept = 0
    for at in range(counts[slot]):
        point, low = found[slot, at, 0], lows[slot, at, 1]
        found[slot, kept, 0], lows[slot, kept, 1] = point, low
        kept += low <= threshold[slot]
    counts[slot] = kept
    return kept


def _refine_all(first: int, stop: int, lists: tuple, exact: tuple) -> None:
    for slot in range(first, stop):
        _refine(slot, lists, exact)


def _refine(slot: int, lists: tuple, exact: tuple) -> None:
    """Move a query's candidates into its exact list, those of least bound first, until the rest cannot enter."""
    k, numbers, threshold, _, counts, found, lows = lists
    spans, _, x, start, scale, base, _, dist = exact
    q, count = numbers[slot], _prune(slot, lists)
    for at in range(1, count):
        point, low = found[slot, at, 0], lows[slot, at, 1]
        while at and lows[slot, at - 1, 1] > low:
            found[slot, at, 0], lows[slot, at, 1] = found[slot, at - 1, 0], lows[slot, at - 1, 1]
            at -= 1
        found[slot, at, 0], lows[slot, at, 1] = point, low
    for at in range(0, count, 4):
        if lows[slot, at, 1] > threshold[slot]:
            break
        last = count - 1
        a, b = start + found[slot, at, 0], start + found[slot, min(at + 1, last), 0]
        c, d = start + found[slot, min(at + 2, last), 0], start + found[slot, min(at + 3, last), 0]
        distances = four_distances(x[spans[q, PLACE]], x[a], x[b], x[c], x[d])
        for which in range(min(4, count - at)):
            _insert(q, start + found[slot, at + which, 0], distances[which], k, exact)
        if dist[q - base, k - 1] < FAR:
            threshold[slot] = min(threshold[slot], to_approx(dist[q - base, k - 1], scale, 2))
    counts[slot] = 0


def four_distances(point: Array, a: Array, b: Array, c: Array, d: Array) -> Any:
    """Exact distances. Each is one chain of additions, so four take hardly longer than one."""
    to_a = to_b = to_c = to_d = 0.0
    for f in range(len(point)):
        to_a, to_b = to_a + (point[f] - a[f]) ** 2, to_b + (point[f] - b[f]) ** 2
        to_c, to_d = to_c + (point[f] - c[f]) ** 2, to_d + (point[f] - d[f]) ** 2
    return to_a, to_b, to_c, to_d


def _insert(q: int, point: int, distance: float, k: int, exact: tuple) -> None:
    spans, members, _, _, _, base, near, dist = exact
    slot, at = q - base, k
    while at and dist[slot, at - 1] >= distance:
        rival = near[slot, at - 1]
        if dist[slot, at - 1] == distance and point_key(spans, members, q, rival) < point_key(spans, members, q, point):
            break
        if at < k:
            near[slot, at], dist[slot, at] = rival, dist[slot, at - 1]
        at -= 1
    if at < k:
        near[slot, at], dist[slot, at] = point, distance
