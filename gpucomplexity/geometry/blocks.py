"""The searches of one table in parts that separate machines can do, and the whole that the parts make.

Blocks are runs of 2 ** b rows in canonical order. Two blocks, put side by side, order their pairs under the tie rule
as the whole table does. So a row's nearest are the nearest of those in each pair of blocks, and the minimum spanning
tree is that of the pairs' trees. A part is a table of float64 with a row for each of its rows, padded with infinity.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Edges, Neighbours, Rows, to_host
from gpucomplexity_backends.protocol import Balls

from .metric_batch import MetricBatch

BY_PAIRS = {"neighbours": 0, "tree": 3, "enemy": 2, "friend": 1, "farthest": 1}
"""The searches that go by pairs of blocks, with the numbers that each gives for a row; 0 stands for 2 k."""
BY_BALLS = ("within", "holders")
"""The counts that go by runs of rows, once the nearest enemies are known."""


def pairs_of(n_rows: int, size: int) -> list[tuple[int, ...]]:
    """The first rows of each pair of blocks, or of the only block."""
    return [*combinations(range(0, n_rows, size), 2)] or [(0,)]


def _rows_of(pair: tuple[int, ...], n_rows: int, size: int) -> np.ndarray:
    return np.concatenate([np.arange(first, min(first + size, n_rows)) for first in pair])


def _padded(table: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.pad(table, [(0, want - have) for want, have in zip(shape, table.shape)], constant_values=np.inf)


def search_pair(space: MetricBatch, pair: tuple[int, ...], size: int, k: int) -> Callable[[str], np.ndarray]:
    """What gives each of BY_PAIRS for a pair of blocks, (2 * size, numbers). Rows are numbered as in the pair."""
    backend, rows = space.backend, _rows_of(pair, space.n_rows, size)
    _, first, unique_id = np.unique(to_host(space.rows.unique_id)[0, rows], return_index=True, return_inverse=True)
    taken = (backend.take_rows(array, backend.asarray(rows[None])) for array in space.rows[:3])
    numbers = (backend.asarray(array[None]) for array in (unique_id, first[unique_id] == np.arange(len(rows))))
    part = copy.copy(space)
    part.rows, part.n_rows, part.known, part.geometry = Rows(*taken, *numbers), len(rows), {}, {}
    part.labels = part.rows.labels
    searches: dict[str, Callable[[], Iterable[Array]]] = {
        "neighbours": lambda: part.nearest(k),
        "tree": part.tree,
        "enemy": part.nearest_enemy,
        "friend": lambda: [part.nearest_friend()],
        "farthest": lambda: [part.farthest_friend()],
    }

    def search(name: str) -> np.ndarray:
        return _padded(
            np.column_stack([to_host(array)[0] for array in searches[name]()]), (2 * size, BY_PAIRS[name] or 2 * k)
        )

    return search


def count_in_balls(space: MetricBatch, name: str, radius: np.ndarray, block: slice) -> np.ndarray:
    """One of BY_BALLS for a run of the rows sorted by label, given the (rows,) radii of all local sets."""
    backend, xp, unique = space.backend, space.xp, space.unique()
    rows = xp.argsort(space.labels, axis=1, stable=True)[:, block.start : min(block.stop, space.n_rows)]
    order = xp.argsort(backend.take_rows(unique.of_row, rows), axis=1, stable=True)  # in which the search is quickest
    rows, radii = backend.take_rows(rows, order), backend.asarray(radius[None])
    ours, theirs = Balls(rows, space.labels_of(rows), backend.take_rows(radii, rows)), unique.points
    if name == "holders":
        ours, theirs = ours._replace(radius=xp.zeros_like(ours.radius)), unique.balls(radii)
    counts = space.neighbour_index().radius_reduce(ours, theirs, unique.weights)
    return _padded(to_host(backend.take_rows(counts, xp.argsort(order, axis=1)))[0], (block.stop - block.start,))


def merged(name: str, parts: np.ndarray, n_rows: int, size: int) -> tuple[np.ndarray, ...]:
    """The arrays of one of BY_PAIRS for the whole table, from each pair's part."""
    pairs = [_rows_of(pair, n_rows, size) for pair in pairs_of(n_rows, size)]
    tables = [(rows, part.reshape(2 * size, -1)[: len(rows)]) for rows, part in zip(pairs, parts)]
    if name == "tree":
        return _merged_tree(tables, n_rows)
    if name in ("neighbours", "enemy"):
        index, distance = _merged_neighbours(tables, n_rows)
        return (index, distance) if name == "neighbours" else (index[:, 0], distance[:, 0])
    found, better = (np.full(n_rows, np.inf), np.minimum) if name == "friend" else (np.zeros(n_rows), np.maximum)
    for rows, table in tables:
        found[rows] = better(found[rows], table[:, 0])
    return (found,)


def _merged_neighbours(tables: list[tuple[np.ndarray, np.ndarray]], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    k = tables[0][1].shape[1] // 2
    index, distance = np.full((n_rows, k), -1), np.full((n_rows, k), np.inf)
    for rows, table in tables:
        offered = np.hstack([index[rows], np.append(rows, -1)[table[:, :k].astype(np.int64)]])
        lengths = np.hstack([distance[rows], table[:, k:]])
        order = np.lexsort((offered ^ rows[:, None], lengths))
        offered, lengths = (np.take_along_axis(array, order, 1) for array in (offered, lengths))
        is_repeat = np.diff(offered, prepend=-1) == 0  # a row of the same block comes with every pair
        best = np.argsort(is_repeat, kind="stable")[:, :k]
        index[rows] = np.take_along_axis(np.where(is_repeat, -1, offered), best, 1)
        distance[rows] = np.take_along_axis(np.where(is_repeat, np.inf, lengths), best, 1)
    return index, distance


def _merged_tree(tables: list[tuple[np.ndarray, np.ndarray]], n_rows: int) -> tuple[np.ndarray, ...]:
    """Kruskal's algorithm, on the edges' ranks under the tie rule."""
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
    """A whole table as a metric space whose searches were done in parts."""

    found: Mapping[str, tuple[np.ndarray, ...]]
    """As `merged` gives them. The counts of BY_BALLS are for the rows sorted by label."""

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
