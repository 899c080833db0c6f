"""Spanning trees and neighbours from tiles of the distance matrix."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..algorithms.radius_counts import label_ranges, length_of
from ..arrays import pick, tiles, transposed
from ..lazy_points import in_memory
from ..protocol import Array, Backend, Balls, Edges, Neighbours, Norm, Rows

LAST = 1 << 62
"""A tie-breaking key that loses to every real one."""


class BruteForceIndex:
    """The `NeighbourIndex` that measures every pair, tile by tile."""

    def __init__(self, backend: Backend, rows: Rows, norm: Norm) -> None:
        self.backend, self.xp, self.norm = backend, backend.xp, norm
        self.points, self.unique_id = in_memory(backend, rows.points), rows.unique_id
        self.columns = transposed(self.xp, self.points)
        self.batch, self.n = rows.unique_id.shape
        self.ids = backend.arange(self.n)

    def spanning_tree(self) -> Edges:
        """Prim's algorithm from row 0, in step over the batch. Edge i joins row i + 1 to its parent."""
        xp, backend, ids = self.xp, self.backend, self.ids
        distances_from = self._row_reader()
        newest = backend.full((self.batch, 1), 0, xp.int64)
        outside = xp.broadcast_to(ids > 0, self.unique_id.shape)
        best = backend.full(self.unique_id.shape, xp.inf)
        parent = xp.zeros_like(self.unique_id)
        for _ in backend.workers.pieces(self.n - 1, 1):
            offered = distances_from(newest)
            closer = outside & ((offered < best) | ((offered == best) & ((ids ^ newest) < (ids ^ parent))))
            best, parent = xp.where(closer, offered, best), xp.where(closer, newest, parent)
            waiting = xp.where(outside, best, xp.inf)
            tied = waiting == xp.min(waiting, axis=1, keepdims=True)
            key = (ids ^ parent) * self.n + xp.minimum(ids, parent)
            newest = xp.argmin(xp.where(tied, key, LAST), axis=1, keepdims=True)
            outside = outside & (ids != newest)
        return Edges(xp.broadcast_to(ids, parent.shape)[:, 1:], parent[:, 1:], best[:, 1:])

    def _row_reader(self) -> Callable[[Array], Array]:
        """Distances from one row of each subset. A small matrix is quicker to compute whole."""
        backend = self.backend
        if 16 * self.batch * self.n**2 * backend.workers.threads > backend.memory // 4:
            return lambda row: self._distances(backend.take_rows(self.points, row))[:, 0, :]
        matrix = self.xp.concat([self._distances(self.points[:, tile, :]) for tile in self._tiles()], axis=1)
        return lambda row: pick(backend, matrix, row[:, 0])

    def components(self, tree: Edges, keep: Array) -> Array:
        xp = self.xp
        root = xp.concat([xp.zeros_like(self.unique_id[:, :1]), xp.where(keep, tree.v, tree.u)], axis=1)
        for _ in range(self.n.bit_length()):
            root = self.backend.take_rows(root, root)
        return root

    def nearest(self, k: int) -> Neighbours:
        return self._search(self.points, self.ids, k, self._others)

    def nearest_enemy(self, labels: Array) -> Neighbours:
        return _first(self._search(self.points, self.ids, 1, lambda tile: ~_alike(labels, tile)))

    def nearest_friend(self, labels: Array) -> Array:
        found = self._search(self.points, self.ids, 1, lambda tile: _alike(labels, tile) & self._others(tile))
        return _first(found).distance

    def query(self, points: Array, k: int, tie_ids: Array) -> Neighbours:
        return self._search(points, tie_ids, k, lambda _: self.ids >= 0)

    def places(self) -> Array:
        return self.unique_id

    def radius_reduce(self, ours: Balls, theirs: Balls, values: Array, greatest: bool = False) -> Array:
        xp, backend, m, parts = self.xp, self.backend, theirs.rows.shape[1], []
        first, stop = label_ranges(backend, ours, theirs)
        columns = transposed(xp, backend.take_rows(self.points, theirs.rows))
        for tile in tiles(backend, ours.rows.shape[1], 8 * self.batch * m):
            start = min(int(xp.min(first[:, tile])), m - 1)
            span = slice(start, max(int(xp.max(stop[:, tile])), start + 1))
            queries = backend.take_rows(self.points, ours.rows[:, tile])
            lengths = length_of(xp, backend.distances(queries, columns[:, :, span], self.norm), self.norm)
            near = lengths < ours.radius[:, tile, None] + theirs.radius[:, None, span]
            met = near & (ours.labels[:, tile, None] == theirs.labels[:, None, span])
            parts.append((xp.max if greatest else xp.sum)(xp.where(met, values[:, None, span], 0.0), axis=2))
        return xp.where(first < stop, xp.concat(parts, axis=1), 0.0)

    def _search(self, queries: Array, tie_ids: Array, k: int, allowed: Callable[[slice], Array]) -> Neighbours:
        xp, indices, distances = self.xp, [], []
        for tile in self._tiles(queries.shape[1]):
            left = xp.where(allowed(tile), self._distances(queries[:, tile, :]), xp.inf)
            key = tie_ids[..., tile, None] ^ self.ids
            index, distance = [], []
            for _ in range(k):
                least = xp.min(left, axis=2, keepdims=True)
                winner = xp.argmin(xp.where(left == least, key, LAST), axis=2, keepdims=True)
                index.append(xp.where(least < xp.inf, winner, -1))
                distance.append(least)
                left = xp.where(self.ids == winner, xp.inf, left)
            indices.append(xp.concat(index, axis=2))
            distances.append(xp.concat(distance, axis=2))
        return Neighbours(xp.concat(indices, axis=1), xp.concat(distances, axis=1))

    def _others(self, tile: slice) -> Array:
        return self.ids[tile, None] != self.ids

    def _distances(self, queries: Array) -> Array:
        return self.backend.distances(queries, self.columns, self.norm)

    def _tiles(self, count: int | None = None) -> Iterator[slice]:
        return tiles(self.backend, self.n if count is None else count, 8 * self.batch * self.n)


def _alike(labels: Array, tile: slice) -> Array:
    return labels[:, tile, None] == labels[:, None, :]


def _first(found: Neighbours) -> Neighbours:
    return Neighbours(found.index[:, :, 0], found.distance[:, :, 0])
