"""The searches of one table, split into parts that separate machines can do, and the merging of those parts.

A block is a run of 2 ** b rows in canonical order. Two such blocks, put side by side, break ties as the whole table
does. So a row's nearest neighbours are the nearest of those found in each pair of blocks, and the minimum spanning tree
is the one of the union of the pairs' trees.

A part is a float64 table with a line for each of its rows, padded with infinity.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Edges, Neighbours, Rows, select_rows, to_host
from gpucomplexity_backends.protocol import Balls

from .metric_batch import MetricBatch

PAIR_SEARCHES = ("neighbours", "tree", "enemy", "friend", "farthest")
"""The primitives that are computed in each pair of blocks."""
BALL_COUNTS = ("within", "holders")
"""The primitives that are computed block by block, once the nearest enemies are known."""


def numbers_per_row(search: str, k: int) -> int:
    """The width of the part that one of PAIR_SEARCHES gives: its row numbers, followed by its distances."""
    return {"neighbours": 2 * k, "tree": 3, "enemy": 2, "friend": 1, "farthest": 1}[search]


def pairs_of(n_rows: int, size: int) -> list[tuple[int, ...]]:
    """The first rows of each pair of blocks, or of the only block."""
    return [*combinations(range(0, n_rows, size), 2)] or [(0,)]


def _rows_of(pair: tuple[int, ...], n_rows: int, size: int) -> np.ndarray:
    return np.concatenate([np.arange(first, min(first + size, n_rows)) for first in pair])


def _padded(table: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.pad(table, [(0, want - have) for want, have in zip(shape, table.shape)], constant_values=np.inf)


def _restricted(space: MetricBatch, rows: np.ndarray) -> MetricBatch:
    """The space of some of a whole table's rows, which keep their order."""
    backend = space.backend
    chosen = backend.asarray(rows[None])
    _, first, unique_id = np.unique(to_host(space.rows.unique_id)[0, rows], return_index=True, return_inverse=True)
    part = copy.copy(space)
    part.rows = Rows(
        points=select_rows(backend, space.rows.points, chosen),
        labels=backend.take_rows(space.rows.labels, chosen),
        order=backend.take_rows(space.rows.order, chosen),
        unique_id=backend.asarray(unique_id[None]),
        is_first=backend.asarray((first[unique_id] == np.arange(len(rows)))[None]),
    )
    part.labels = part.rows.labels
    part.n_rows = len(rows)
    part.cache = {}
    part.label_free_cache = {}
    return part


def search_pair(space: MetricBatch, pair: tuple[int, ...], size: int, k: int) -> Callable[[str], np.ndarray]:
    """A function that does any of PAIR_SEARCHES in a pair of blocks.

    It returns (2 * size, numbers_per_row) values, in which rows are numbered from the start of the pair.
    """
    part = _restricted(space, _rows_of(pair, space.n_rows, size))
    searches: dict[str, Callable[[], Iterable[Array]]] = {
        "neighbours": lambda: part.nearest(k),
        "tree": part.tree,
        "enemy": part.nearest_enemy,
        "friend": lambda: [part.nearest_friend()],
        "farthest": lambda: [part.farthest_friend()],
    }

    def search(name: str) -> np.ndarray:
        table = np.column_stack([to_host(array)[0] for array in searches[name]()])
        return _padded(table, (2 * size, numbers_per_row(name, k)))

    return search


def count_in_balls(space: MetricBatch, name: str, radius: np.ndarray, block: slice) -> np.ndarray:
    """One of BALL_COUNTS, for a block of the rows sorted by label. `radius` has the radii of all rows' local sets."""
    backend = space.backend
    xp = space.xp
    unique = space.unique()
    radii = backend.asarray(radius[None])
    rows = xp.argsort(space.labels, axis=1, stable=True)[:, block.start : min(block.stop, space.n_rows)]
    order = xp.argsort(backend.take_rows(unique.of_row, rows), axis=1, stable=True)  # in which the search is quickest
    rows = backend.take_rows(rows, order)
    queries = Balls(rows, space.labels_of(rows), backend.take_rows(radii, rows))
    if name == "within":  # the points in each of the block's balls
        counted = unique.points
    else:  # the balls that hold each of the block's points
        queries = queries._replace(radius=xp.zeros_like(queries.radius))
        counted = unique.balls(radii)
    counts = space.neighbour_index().radius_reduce(queries, counted, unique.weights)
    return _padded(to_host(backend.take_rows(counts, xp.argsort(order, axis=1)))[0], (block.stop - block.start,))


def merged(name: str, parts: np.ndarray, n_rows: int, size: int) -> tuple[np.ndarray, ...]:
    """The arrays that one of PAIR_SEARCHES gives for the whole table, from the parts of all pairs."""
    pairs = [_rows_of(pair, n_rows, size) for pair in pairs_of(n_rows, size)]
    tables = [(rows, part.reshape(2 * size, -1)[: len(rows)]) for rows, part in zip(pairs, parts)]
    if name == "tree":
        return _merged_tree(tables, n_rows)
    if name in ("neighbours", "enemy"):
        index, distance = _merged_neighbours(tables, n_rows)
        return (index, distance) if name == "neighbours" else (index[:, 0], distance[:, 0])
    distance = np.full(n_rows, np.inf if name == "friend" else 0.0)
    better = np.minimum if name == "friend" else np.maximum
    for rows, table in tables:
        distance[rows] = better(distance[rows], table[:, 0])
    return (distance,)


def _merged_neighbours(tables: list[tuple[np.ndarray, np.ndarray]], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k nearest among all the candidates that its pairs of blocks offer."""
    k = tables[0][1].shape[1] // 2
    index = np.full((n_rows, k), -1)
    distance = np.full((n_rows, k), np.inf)
    for rows, table in tables:
        candidates = np.hstack([index[rows], np.append(rows, -1)[table[:, :k].astype(np.int64)]])
        lengths = np.hstack([distance[rows], table[:, k:]])
        order = np.lexsort((candidates ^ rows[:, None], lengths))  # the tie rule
        candidates = np.take_along_axis(candidates, order, 1)
        lengths = np.take_along_axis(lengths, order, 1)
        is_repeat = np.diff(candidates, prepend=-1) == 0  # a neighbour from the row's own block comes with every pair
        best = np.argsort(is_repeat, kind="stable")[:, :k]
        index[rows] = np.take_along_axis(np.where(is_repeat, -1, candidates), best, 1)
        distance[rows] = np.take_along_axis(np.where(is_repeat, np.inf, lengths), best, 1)
    return index, distance


def _merged_tree(tables: list[tuple[np.ndarray, np.ndarray]], n_rows: int) -> tuple[np.ndarray, ...]:
    """The minimum spanning tree of all the pairs' edges. Each edge weighs its rank under the tie rule."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import minimum_spanning_tree

    low, high = np.concatenate([np.sort(rows[table[:-1, :2].astype(np.int64)]) for rows, table in tables]).T
    keys, first = np.unique((low ^ high) * n_rows + low, return_index=True)
    distance = np.concatenate([table[:-1, 2] for _, table in tables])
    ranked = first[np.lexsort((keys, distance[first]))]
    ends = low[ranked].astype(np.int32), high[ranked].astype(np.int32)
    graph = csr_array((np.arange(1.0, len(ranked) + 1), ends), shape=(n_rows, n_rows))
    kept = ranked[minimum_spanning_tree(graph).data.astype(np.int64) - 1]
    return low[kept], high[kept], distance[kept]


class MergedSpace(MetricBatch):
    """A whole table as a metric space that looks up the results of searches done in parts."""

    found: Mapping[str, tuple[np.ndarray, ...]]
    """Each search's arrays, as `merged` gives them. Those of BALL_COUNTS are for the rows sorted by label."""

    def _found(self, name: str) -> list[Any]:
        return [self.backend.asarray(array[None]) for array in self.found[name]]

    def _counts(self, name: str) -> Array:
        places = self.xp.argsort(self.xp.argsort(self.labels, axis=1, stable=True), axis=1)
        return self.backend.take_rows(self._found(name)[0], places)

    def tree(self) -> Edges:
        return Edges(*self._found("tree"))

    def nearest(self, k: int) -> Neighbours:
        return Neighbours._make(array[:, :, :k] for array in self._found("neighbours"))

    def nearest_enemy(self) -> Neighbours:
        return Neighbours(*self._found("enemy"))

    def nearest_friend(self) -> Array:
        return self._found("friend")[0]

    def farthest_friend(self) -> Array:
        return self._found("farthest")[0]

    def local_set_sizes(self) -> Array:
        return self._counts("within")

    def local_set_holders(self) -> Array:
        return self._counts("holders")
