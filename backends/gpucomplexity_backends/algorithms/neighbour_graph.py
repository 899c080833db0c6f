"""Graphs that join nearby rows of one group, as dense blocks.

Two rows of a group are joined if either is in the other's neighbourhood. Both see the same distance, so
any tile of the adjacency matrix follows from that tile of distances.
A block's padding depends on its own size alone, so no result depends on the rest of the batch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import tiles, to_host, transposed
from ..protocol import NO_TIE, Array, Backend, KthDistance, Norm
from .lanczos import leading_eigenpairs
from .sparse_matrix import SparseMatrix

TILES_PER_STACK = 8
"""Small blocks are stacked until they fill this many tiles, which hides the cost of each call."""
LARGE_BLOCK = 2048
"""From so many rows, the host holds no dense matrix of floats for a block."""
SAME_EIGENVALUE = 1e-11
"""Relative. It is well above rounding, so that every backend sees the same ties."""


class NeighbourGraph:
    """The graph within each class of a batch of at most 32,767 rows each. Its results are (batch, rows)."""

    def __init__(self, backend: Backend, points: Array, labels: Array, norm: Norm, radius: KthDistance) -> None:
        self.backend, self.xp, self.points, self.norm, self.radius = backend, backend.xp, points, norm, radius
        self.shape, self.has_ties = labels.shape, bool(self.xp.any(radius.key < NO_TIE))
        self.stacks = _stacks(backend, to_host(labels))
        self.adjacency = backend.workers.map(
            lambda stack: self._matrices(stack, lambda joined, _: joined, self.xp.bool), self.stacks
        )

    def degrees(self) -> Array:
        xp = self.xp
        return self._per_row(lambda joined: xp.sum(xp.astype(joined, xp.int8), axis=2, dtype=xp.int16))

    def triangles(self, at_every_corner: bool) -> Array:
        """How many triangles each row is in; or, at less cost, is the first corner of."""
        return self._per_row(lambda joined: self.backend.count_triangles(joined, at_every_corner))

    def hub_scores(self, weigh: Callable[[Array], Array] | None, unique_id: Array) -> Array:
        """The leading eigenvector, with a greatest entry of 1, or zeros if no edge has weight.

        `weigh` turns distances into weights, so rows of equal `unique_id` have none between them; without it
        all edges weigh 1. Of components with the same eigenvalue, the one that has the lowest row wins.
        """
        xp, backend = self.xp, self.backend
        roots = self._roots(unique_id if weigh else None)
        stacks = _stacks(backend, roots)

        def weights(joined: Array, distance: Array) -> Array:
            return xp.astype(joined, xp.float64) * weigh(distance) if weigh else xp.astype(joined, xp.float64)

        def eigenpairs(stack: np.ndarray) -> tuple[np.ndarray, Array]:
            if xp is np and len(stack) == 1 and stack.shape[1] >= LARGE_BLOCK:
                return leading_eigenpairs(backend, SparseMatrix(backend, stack.shape[1], self._tiles(stack, weights)))
            return leading_eigenpairs(backend, self._matrices(stack, weights, xp.float64))

        pairs = self._map(eigenpairs, stacks)
        values = np.zeros(self.shape)
        for stack, (value, _) in zip(stacks, pairs):
            values.put(stack[:, 0], value)
        winner = np.argmax(values >= values.max(axis=1, keepdims=True) * (1 - SAME_EIGENVALUE), axis=1, keepdims=True)
        return xp.where(backend.asarray(roots == winner), self._spread(stacks, [vector for _, vector in pairs]), 0.0)

    def _roots(self, unique_id: Array | None) -> np.ndarray:
        """The lowest row of each row's component, without the edges between rows of equal `unique_id`."""
        xp, backend, n = self.xp, self.backend, self.shape[1]
        has_copies = unique_id is not None and bool(xp.any(xp.max(unique_id, axis=1) + 1 < n))

        def distance_to_root(stack: np.ndarray, joined: Array) -> Array:
            if has_copies:
                kind = xp.astype(self._take(unique_id, stack), xp.int16)
                joined = joined & (kind[:, :, None] != kind[:, None, :])
            rows = backend.asarray(stack)
            return rows - backend.take_rows(rows, backend.graph_components(joined))

        found = backend.workers.map(lambda pair: distance_to_root(*pair), list(zip(self.stacks, self.adjacency)))
        return np.arange(n) - to_host(self._spread(self.stacks, found)).astype(np.int64)

    def _per_row(self, function: Callable[[Array], Array]) -> Array:
        return self._spread(self.stacks, self._map(function, self.adjacency))

    def _map(self, function: Callable[[Any], Any], stacks: list[Any]) -> list[Any]:
        """Large blocks come first, one at a time, for memory's sake. The work on each has threads of its own."""
        large = sum(stack.shape[1] >= LARGE_BLOCK for stack in stacks)
        return [*map(function, stacks[:large]), *self.backend.workers.map(function, stacks[large:])]

    def _spread(self, stacks: list[np.ndarray], found: list[Array]) -> Array:
        """From (blocks, size) values of each stack to (batch, rows) float64. Rows in no block get 0."""
        xp, rows = self.xp, np.concatenate([[-1], *(stack.ravel() for stack in stacks)])
        index = np.zeros(self.shape, np.int64)
        index.put(rows[rows >= 0], np.flatnonzero(rows >= 0))
        parts = (xp.astype(xp.reshape(values, (-1,)), xp.float64, copy=False) for values in found)
        values = xp.concat([self.backend.full((1,), 0.0), *parts])
        return xp.reshape(xp.take(values, self.backend.asarray(index.ravel())), self.shape)

    def _take(self, array: Array, stack: np.ndarray) -> Array:
        flat = self.xp.reshape(array, (1, -1, *array.shape[2:]))
        return self.backend.take_rows(flat, self.backend.asarray(np.maximum(stack, 0)[None]))[0, ...]

    def _matrices(self, stack: np.ndarray, entries: Callable[[Array, Array], Array], dtype: Any) -> Array:
        """(blocks, size, size): `entries(joined, distance)`, filled in tile by tile."""
        backend, (count, size), tile_of = self.backend, stack.shape, self._tiles(stack, entries)
        out = self.xp.zeros((count, size, size), dtype=dtype, device=backend.device)

        def fill(tile: slice) -> None:
            out[:, tile, :] = tile_of(tile)

        backend.workers.map(fill, list(tiles(backend, size, 8 * count * size)))
        return out

    def _tiles(self, stack: np.ndarray, entries: Callable[[Array, Array], Array]) -> Callable[[slice], Array]:
        """What gives some rows of `_matrices`."""
        xp, backend, size, n = self.xp, self.backend, stack.shape[1], self.shape[1]
        points, key = self._take(self.points, stack), self._take(self.radius.key, stack)
        columns, place, norm = transposed(xp, points), xp.astype(backend.arange(size), xp.int16), self.norm
        if norm.caps is not None:
            norm = Norm(norm.power, xp.take(norm.caps, backend.asarray(stack[:, 0] // n), axis=0))
        # Padding has a radius of NaN, which spreads through `maximum` and fails every comparison.
        far = xp.where(backend.asarray(stack >= 0), self._take(self.radius.distance, stack), xp.nan)
        ids = backend.asarray((stack % n).astype(np.int32))

        def tile_of(tile: slice) -> Array:
            distance = backend.distances(points[:, tile, :], columns, norm)
            mine, theirs = far[:, tile, None], far[:, None, :]
            joined = (distance <= xp.maximum(mine, theirs)) & (place[tile, None] != place)
            if self.has_ties:
                keys = ids[:, tile, None] ^ ids[:, None, :]
                inside = (distance < mine) | ((distance == mine) & (keys <= key[:, tile, None]))
                joined &= inside | (distance < theirs) | ((distance == theirs) & (keys <= key[:, None, :]))
            return entries(joined, distance)

        return tile_of


def _stacks(backend: Backend, groups: np.ndarray) -> list[np.ndarray]:
    """The groups of two rows or more, as (blocks, size) ascending row numbers of the flat batch; -1 pads."""
    batch, n = groups.shape
    flat = (groups + np.arange(batch)[:, None] * (int(groups.max()) + 1)).ravel()
    order = np.argsort(flat, kind="stable")
    starts = np.flatnonzero(np.diff(flat[order], prepend=-1))
    counts = np.diff(starts, append=batch * n)
    sizes = np.where(counts > 1, backend.padded(counts, 4, 32), 0)
    stacks = []
    for size in np.unique(sizes[sizes > 0])[::-1].tolist():
        place, alike = np.arange(size), sizes == size
        rows = np.where(place < counts[alike, None], order.take(starts[alike, None] + place, mode="clip"), -1)
        stacks += [rows[tile] for tile in tiles(backend, len(rows), 8 * size * size // TILES_PER_STACK)]
    return stacks
