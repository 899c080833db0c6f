"""Searches among sparse points, through an inverted index.

With the background taken off, a distance is N(a) + N(b) - 2 S(a, b). N is a point's distance from the background, and
S sums over the features that both store: a b under power 2, and under power 1 the lesser magnitude if the signs agree.
With m values in each point, that estimate and the exact sum differ by less than 8 (m + 4) u (N(a) + N(b)), where
u = 2**-53. Only the pairs that twice this bound leaves in doubt get their exact distance, by a merge of the two rows.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..algorithms.radius_counts import label_ranges
from ..cpu.jit import compiled
from ..portable.neighbour_index import BruteForceIndex
from ..properties import cached_property
from ..protocol import Array, Balls, Edges, Neighbours, Norm, Rows
from .rows import SparseRows

if TYPE_CHECKING:
    from ..cpu import NumbaBackend

UNDERFLOW = 1e-300
"""More than all that the products of two rows can lose by it."""
PRIM_STEPS = 256
"""Ctrl-C is heard after so many."""


def _side(points: SparseRows, norm: Norm) -> tuple:
    """Points as kernels take them: starts, features, values, and each one's N."""
    sizes = np.bincount(points.owners, np.abs(points.offsets) ** norm.power, points.shape[1]).astype(np.float64)
    return *points.arrays(), sizes


class Searched:
    """Points among which others search, with the lists of those that store each feature."""

    def __init__(self, backend: NumbaBackend, points: SparseRows, norm: Norm) -> None:
        self.backend, self.points, self.norm = backend, points, norm
        self.side, self.postings = _side(points, norm), points.centred().columns().arrays()

    def space(self, queries: SparseRows) -> tuple:
        """The first argument of every kernel here."""
        ours = self.side if queries is self.points else _side(queries, self.norm)
        most = max(int(np.diff(side[0]).max()) for side in (ours, self.side))
        return ours, self.side, self.postings, self.points.background, self.norm.power, (most + 4) * 2.0**-49

    def cost(self, queries: SparseRows) -> float:
        """Nanoseconds for a query that meets all the points."""
        return 2 * self.points.shape[1] + np.diff(self.postings[0])[queries.matrix.indices].sum() / queries.shape[1]

    def scan(self, kernel: Callable, queries: SparseRows, ranges: tuple[Array, Array] | None, *arguments: Any) -> None:
        """Run a kernel for each query, among the points in its one of the (1, queries) `ranges`, or among all."""
        (_, m, _), n, space = queries.shape, self.points.shape[1], self.space(queries)
        spans = np.tile([0, n], (m, 1)) if ranges is None else np.stack([end[0] for end in ranges], axis=1)
        cost = 1000 + self.cost(queries) * float(np.mean(spans[:, 1] - spans[:, 0])) / n
        self.backend.split(lambda *piece: compiled(kernel)(*piece, space, spans, np.empty(n), *arguments), m, cost)


class SparseIndex(BruteForceIndex):
    backend: NumbaBackend

    def __init__(self, backend: NumbaBackend, rows: Rows, norm: Norm) -> None:
        self.backend, self.xp, self.norm = backend, np, norm
        self.points, self.unique_id = rows.points, rows.unique_id
        self.batch, self.n = rows.unique_id.shape
        self.ids = np.arange(self.n)

    @cached_property
    def whole(self) -> Searched:
        return Searched(self.backend, self.points, self.norm)

    def spanning_tree(self) -> Edges:
        """Prim's algorithm from row 0. Edge i joins row i + 1 to its parent."""
        best, parent, outside = np.full(self.n, np.inf), np.zeros(self.n, np.int64), self.ids > 0
        space, newest = self.whole.space(self.points), 0
        for first, stop in self.backend.workers.pieces(self.n - 1, PRIM_STEPS):
            newest = compiled(_prim)(stop - first, newest, space, np.empty(self.n), best, parent, outside)
        return Edges(self.ids[None, 1:], parent[None, 1:], best[None, 1:])

    def nearest(self, k: int) -> Neighbours:
        return _neighbours(self.whole, self.ids, self.points, None, self.ids, self.ids, self.ids, k)

    def nearest_enemy(self, labels: Array) -> Neighbours:
        found = _neighbours(self.whole, self.ids, self.points, None, self.ids, labels[0], labels[0], 1)
        return Neighbours(found.index[:, :, 0], found.distance[:, :, 0])

    def nearest_friend(self, labels: Array) -> Array:
        order = np.argsort(labels[0], kind="stable")
        ranges = tuple(np.searchsorted(labels[0, order], labels, side) for side in ("left", "right"))
        by_label = Searched(self.backend, self.points.take(order), self.norm)
        return _neighbours(by_label, order, self.points, ranges, self.ids, self.ids, order, 1).distance[:, :, 0]

    def query(self, points: Array, k: int, tie_ids: Array) -> Neighbours:
        points = points.against(self.points.background)
        return _neighbours(self.whole, self.ids, points, None, tie_ids[0], np.full(points.shape[1], -1), self.ids, k)

    def radius_reduce(self, ours: Balls, theirs: Balls, values: Array, greatest: bool = False) -> Array:
        out, searched = np.zeros(ours.radius.shape), Searched(self.backend, self.points.take(theirs.rows[0]), self.norm)
        arrays = (np.array(array[0], np.float64) for array in (ours.radius, theirs.radius, values))
        ranges = label_ranges(self.backend, ours, theirs)
        searched.scan(_balls, self.points.take(ours.rows[0]), ranges, *arrays, greatest, out[0])
        return out


def _neighbours(
    searched: Searched, ids: Array, queries: SparseRows, ranges: Any, tie_ids: Array, ours: Array, theirs: Array, k: int
) -> Neighbours:
    """Each query's k nearest, by their `ids`, of the points whose number in `theirs` is not its own in `ours`."""
    index, distance = np.full((1, queries.shape[1], k), -1), np.full((1, queries.shape[1], k), np.inf)
    numbers = (np.array(array, np.int64) for array in (ids, tie_ids, ours, theirs))
    searched.scan(_nearest, queries, ranges, *numbers, index[0], distance[0])
    return Neighbours(index, distance)


def farthest(backend: NumbaBackend, points: SparseRows, first: Array, stop: Array, floor: Array, norm: Norm) -> Array:
    out = np.full(first.shape, floor[0])
    Searched(backend, points, norm).scan(_farthest, points, (first, stop), out[0])
    return out


def _bisect(places: Array, low: int, high: int, place: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if places[middle] < place else (low, middle)
    return low


def _estimate(space: tuple, i: int, low: int, high: int, out: Array) -> None:
    """Set ``out[low:high]`` to the estimated distances from query i."""
    (starts, features, values, sizes), theirs, (lists, places, offsets), background, power, _ = space
    for j in range(low, high):
        out[np.uint64(j)] = sizes[i] + theirs[3][np.uint64(j)]
    for at in range(starts[i], starts[i + 1]):
        f = features[at]
        a, begin, end = 2 * (values[at] - background[f]), lists[f], lists[f + 1]
        if high - low < len(out):
            begin, end = _bisect(places, begin, end, low), _bisect(places, begin, end, high)
        if power == 2:
            for entry in range(np.uint64(begin), np.uint64(end)):
                out[places[entry]] -= a * offsets[entry]
        else:
            sign = 2.0 if a > 0 else -2.0
            for entry in range(np.uint64(begin), np.uint64(end)):
                out[places[entry]] -= max(0.0, min(abs(a), sign * offsets[entry]))


def _bound(space: tuple, i: int, j: int) -> float:
    return space[5] * (space[0][3][i] + space[1][3][np.uint64(j)]) + UNDERFLOW


def _exact(space: tuple, i: int, j: int) -> float:
    """The distance of query i from point j. The features that neither stores add nothing."""
    (starts, features, values, _), (their_starts, their_features, their_values, _), _, background, power, _ = space
    p, q, total = starts[i], their_starts[j], 0.0
    while p < starts[i + 1] or q < their_starts[j + 1]:
        f = np.int64(features[p]) if p < starts[i + 1] else len(background)
        g = np.int64(their_features[q]) if q < their_starts[j + 1] else len(background)
        side = (values[p] if f <= g else background[g]) - (their_values[q] if g <= f else background[f])
        total += side * side if power == 2 else abs(side)
        p, q = p + (f <= g), q + (g <= f)
    return total


def _insert(index: Array, distance: Array, tie_id: int, row: int, found: float) -> None:
    """Put a row in its place in a list that ascends by (distance, xor), if it has one there."""
    at = len(index)
    while at and (found < distance[at - 1] or (found == distance[at - 1] and row ^ tie_id < index[at - 1] ^ tie_id)):
        if at < len(index):
            index[at], distance[at] = index[at - 1], distance[at - 1]
        at -= 1
    if at < len(index):
        index[at], distance[at] = row, found


def _nearest(
    first: int, stop: int, space: tuple, spans: Array, estimate: Array,
    ids: Array, tie_ids: Array, ours: Array, theirs: Array, index: Array, distance: Array,
) -> None:  # fmt: skip
    """The k least upper bounds give a limit, and the points whose lower bounds are within it are measured."""
    k = index.shape[1]
    for i in range(first, stop):
        low, high, limit = spans[i, 0], spans[i, 1], np.inf
        _estimate(space, i, low, high, estimate)
        for j in range(low, high):
            if estimate[np.uint64(j)] < limit and theirs[j] != ours[i]:
                _insert(index[i], distance[i], 0, 0, estimate[j] + _bound(space, i, j))
                limit = distance[i, k - 1]
        for place in range(k):
            index[i, place], distance[i, place] = -1, np.inf
        for j in range(low, high):
            if estimate[np.uint64(j)] - _bound(space, i, j) <= limit and theirs[j] != ours[i]:
                _insert(index[i], distance[i], tie_ids[i], ids[j], _exact(space, i, j))


def _prim(steps: int, newest: int, space: tuple, estimate: Array, best: Array, parent: Array, outside: Array) -> int:
    """Add so many rows to the tree, and return the last. `best` and `parent` are each row's shortest edge into it."""
    n = len(best)
    for _ in range(steps):
        _estimate(space, newest, 0, n, estimate)
        winner, least, least_key = 0, np.inf, 0
        for j in range(n):
            offered = estimate[j] - _bound(space, newest, j)
            if (offered <= best[j]) & outside[j]:
                found = _exact(space, newest, j)
                if found < best[j] or (found == best[j] and j ^ newest < j ^ parent[j]):
                    best[j], parent[j] = found, newest
            if (best[j] <= least) & outside[j]:
                key = (j ^ parent[j]) * n + min(j, parent[j])
                if best[j] < least or key < least_key:
                    winner, least, least_key = j, best[j], key
        newest, outside[winner] = winner, False
    return newest


def _length(distance: float, power: int) -> float:
    return np.sqrt(max(distance, 0.0)) if power == 2 else distance


def _balls(
    first: int, stop: int, space: tuple, spans: Array, estimate: Array,
    ours: Array, theirs: Array, values: Array, greatest: bool, out: Array,
) -> None:  # fmt: skip
    for i in range(first, stop):
        _estimate(space, i, spans[i, 0], spans[i, 1], estimate)
        for j in range(spans[i, 0], spans[i, 1]):
            reach, bound, power = ours[i] + theirs[j], _bound(space, i, j), space[4]
            if _length(estimate[j] - bound, power) < reach and (
                _length(estimate[j] + bound, power) < reach or _length(_exact(space, i, j), power) < reach
            ):
                out[i] = max(out[i], values[j]) if greatest else out[i] + values[j]


def _farthest(first: int, stop: int, space: tuple, spans: Array, estimate: Array, out: Array) -> None:
    for i in range(first, stop):
        _estimate(space, i, spans[i, 0], spans[i, 1], estimate)
        limit = out[i]
        for j in range(spans[i, 0], spans[i, 1]):
            limit = max(limit, estimate[j] - _bound(space, i, j))
        for j in range(spans[i, 0], spans[i, 1]):
            if estimate[j] + _bound(space, i, j) >= limit:
                out[i] = max(out[i], _exact(space, i, j))
