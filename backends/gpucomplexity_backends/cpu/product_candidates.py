"""Each query's nearest points behind the product filter: gather candidates by their bounds, then refine in float64.

A query keeps its k least upper bounds. The greatest of them is its threshold, and a point whose lower bound is
within that becomes a candidate. Candidates get exact distances at the end, or sooner if too many gather.
A query with too many, all far nearer to it than the centre is, is *crowded*: it is left for a finer filter.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..compiled.dialect import FAR, f32, i32, i64
from ..compiled.float32_filter import APPROX_FAR, MIN_ABS_ERROR, to_approx
from ..compiled.search import insert_point
from ..compiled.unique_points import PLACE
from ..protocol import Array
from .integer_product import COLUMNS, ROWS
from .kdtree import select
from .product_filter import SPARE_CANDIDATES
from .product_tiles import (
    LOW,
    SLACK,
    Operand,
    Sought,
    count_register_tiles,
    lower_bounds,
    register_tile,
    sought_columns,
    sweep,
)
from .simd import LANES, at_most, first_lane, greater, lane_of, lesser, load, load_columns, load_one, splat, store

NEARLY_ONE = 0.99
REACH_MARGIN = 1.001
"""Rounds a threshold up, past any error in it or in a length that is compared with it."""
THRESHOLD, CROWDED_BELOW, REACH = range(3)


class Exact(NamedTuple):
    """The float64 side of a search. Query q owns list ``q - base``."""

    spans: Array
    members: Array
    """With `spans`, what the tie rule needs, as in `UniquePoints`."""
    x: Array
    asked: Array
    first_place: int
    """Query q is row ``spans[q, PLACE] - first_place`` of `asked`, which may be `x`."""
    points: Array
    """int32: the number of the point behind each rounded row of the columns."""
    scale: float
    sign: float
    """-1 negates all distances, so that the farthest point is found."""
    is_whole: bool
    """Whether all distances are whole numbers."""
    base: int
    near: Array
    dist: Array


def find_nearest(
    rows: Operand, numbers: Array, among: list[tuple[Operand, Sought]], k: int, exact: Exact, limit: Any = np.inf,
    crowded_below: float = 0.0,
) -> Array:  # fmt: skip
    """Fill the first k places in the empty lists of the queries `numbers`, whose rounded form is `rows`.

    Among `rows` themselves, seeking must be mutual. Points beyond a query's `limit` may be left out. A query is crowded
    only with a threshold under `crowded_below` times its |z|^2. Returns each query's *reach*: the length within which
    its neighbours lie if it is crowded, and otherwise 0.
    """
    limits = np.zeros((3, len(rows.padded)), f32)
    with np.errstate(over="ignore"):
        scaled_limit = np.minimum(limit * exact.scale * exact.scale, APPROX_FAR)
    limits[THRESHOLD] = rows.pad(np.full(rows.count, scaled_limit, f32), -np.inf)
    limits[CROWDED_BELOW] = crowded_below * rows.terms[LOW] if crowded_below else -np.inf
    lists = _new_lists(numbers.astype(i32), k, limits)
    for columns, sought in among:
        points = exact.points[columns.index]
        sweep(rows, columns, sought, gather_candidates, points, lists, exact, both=columns is rows)
    cost = (k + 2) * (50 + exact.x.shape[1] / 2)
    rows.backend.launch(_refine_all, rows.count, lists, exact, cost=cost)
    return np.sqrt(limits[REACH, : rows.count], dtype=float) / exact.scale


def _new_lists(numbers: Array, k: int, limits: Array) -> tuple:
    """For each query: its number, threshold, least upper bounds, candidates as (point, lower bound), and `limits`.

    The upper bounds ascend from place 1, after a minus infinity, so that one vector operation inserts among them.
    """
    upper = np.full((len(numbers), 1 + k + -k % LANES), APPROX_FAR)
    upper[:, 0] = -np.inf
    found = np.empty((len(numbers), 2 * k + SPARE_CANDIDATES, 2), i32)
    views = found, found.view(f32), found.view(i64)  # the last are keys, which order as positive bounds do
    return k, numbers, limits[THRESHOLD], upper, np.zeros(len(numbers), i32), *views, limits


def gather_candidates(tile: tuple, points: Array, lists: tuple, exact: Exact) -> None:
    """Add each sought pair of a tile as a candidate at every end whose threshold its lower bound is within."""
    _, (_, _, _, both), (_, _, _, ours, _, theirs, _), _, bounds = tile
    threshold = lists[2]
    for number in range(count_register_tiles(tile)):
        i, j = register_tile(tile, number)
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


def _add_candidate(slot: int, point: int, low: float, high: float, lists: tuple, exact: Exact) -> None:
    """Note a candidate and its upper bound; or enter it at once, if only one whole number lies between its bounds."""
    k, numbers, threshold, upper, counts, found, lows, _, limits = lists
    scale = exact.scale
    if exact.is_whole and high - low < NEARLY_ONE * scale * scale:
        _insert(numbers[slot], point, np.ceil(low / (scale * scale)) + 0.0, k, exact)  # never minus zero
        threshold[slot] = min(threshold[slot], _exact_threshold(numbers[slot], k, exact))
        return
    if counts[slot] == found.shape[1] and _prune(slot, lists) > (found.shape[1] + k) // 2:
        if threshold[slot] < limits[CROWDED_BELOW, slot]:
            limits[REACH, slot] = max(threshold[slot] * REACH_MARGIN, MIN_ABS_ERROR**2)
            threshold[slot], counts[slot] = -np.inf, 0
            return
        _refine(slot, lists, exact)
    found[slot, counts[slot], 0], lows[slot, counts[slot], 1] = point, low
    counts[slot] += 1
    start = slot * upper.shape[1]
    for at in range(start + upper.shape[1] - LANES, start, -LANES):
        store(upper, at, lesser(load(upper, at), greater(load(upper, at - 1), splat(high))))
    threshold[slot] = min(threshold[slot], upper[slot, k])


def _prune(slot: int, lists: tuple) -> int:
    """Drop the candidates that the threshold has since passed. Returns how many are left."""
    _, _, threshold, _, counts, found, lows, _, _ = lists
    kept = 0
    for at in range(counts[slot]):
        point, low = found[slot, at, 0], lows[slot, at, 1]
        found[slot, kept, 0], lows[slot, kept, 1] = point, low
        kept += low <= threshold[slot]
    counts[slot] = kept
    return kept


def _refine_all(first: int, stop: int, lists: tuple, exact: Exact) -> None:
    for slot in range(first, stop):
        _refine(slot, lists, exact)


def _refine(slot: int, lists: tuple, exact: Exact) -> None:
    """Move a query's candidates into its exact list, those of least bound first, until the rest cannot enter."""
    k, numbers, threshold, _, _, found, lows, keys, _ = lists
    q, count, wanted = numbers[slot], _prune(slot, lists), (k + 9) & -8
    row = exact.asked[exact.spans[q, PLACE] - exact.first_place]
    while count:
        select(keys[slot, :count, 0], wanted)
        for at in range(0, min(count, wanted), 8):
            points = found[slot, at : min(at + 8, count), 0]
            distances = _eight_distances(row, exact.x, points)
            for lane, point in enumerate(points):
                _insert(q, point, exact.sign * lane_of(distances, lane), k, exact)
                lows[slot, at + lane, 1] = np.inf
        threshold[slot] = min(threshold[slot], _exact_threshold(q, k, exact))
        count, wanted = _prune(slot, lists), 8 if count < 32 else 32


def _exact_threshold(q: int, k: int, exact: Exact) -> float:
    """The lower bound past which nothing enters a query's exact list. The farthest point's ties need not."""
    last = exact.dist[q - exact.base, k - 1]
    return (
        to_approx(last - NEARLY_ONE * (exact.is_whole and exact.sign < 0), exact.scale, 2) if last < FAR else APPROX_FAR
    )


def _eight_distances(row: Array, x: Array, others: Array) -> Any:
    """A row's exact distances to up to eight of x. Each must be one chain of additions, so each gets a lane."""
    d, total = x.shape[1], splat(0.0)
    for f in range(0, d - 7, 8):
        for at, column in enumerate(load_columns(x, others, f)):
            side = load_one(row, f + at) - column
            total = total + side * side
    for at, column in enumerate(load_columns(x, others, d - 8)):
        if at >= 8 - d % 8:
            side = load_one(row, d - 8 + at) - column
            total = total + side * side
    return total


def _insert(q: int, point: int, distance: float, k: int, exact: Exact) -> None:
    insert_point(q, point, distance, k, q - exact.base, exact.near, exact.dist, exact.spans, exact.members)
