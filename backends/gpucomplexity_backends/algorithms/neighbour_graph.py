"""Graphs that join nearby rows of one group, as dense blocks.

Two rows of a group are joined if either reaches the other. Both ends of a pair see the same distance, so
any tile of the adjacency matrix follows from that tile of distances.
A block's padding depends on its own size alone, so no result depends on the rest of the batch.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import take_rows, tiles, to_host, transposed
from ..protocol import NO_TIE, Array, Backend, KthDistance, Norm
from .lanczos import leading_eigenpairs

TILES_PER_STACK = 8
"""Small blocks are stacked until they fill this many tiles, which hides the cost of each call."""
PRODUCT_SIDE = 384
"""Tiles of a product this wide run near BLAS's peak, and waste little beside the diagonal."""
SAME_EIGENVALUE = 1e-11
"""Relative. It is well above rounding, so that every backend sees the same ties."""


class NeighbourGraph:
    """The graph within each class of a batch of at most 32,767 rows each. Its results are (batch, rows)."""

    def __init__(self, backend: Backend, points: Array, labels: Array, norm: Norm, reach: KthDistance) -> None:
        self.backend, self.xp, self.points, self.norm, self.reach = backend, backend.xp, points, norm, reach
        self.shape = labels.shape
        self.stacks = _stacks(backend, to_host(labels))
        self.adjacency = backend.workers.map(
            lambda stack: self._matrices(stack, lambda joined, _: joined, self.xp.bool), self.stacks
        )

    def degrees(self) -> Array:
        xp = self.xp
        return self._per_row(lambda joined: xp.sum(xp.astype(joined, xp.int8), axis=2, dtype=xp.int16))

    def triangles(self, at_every_corner: bool) -> Array:
        """How many triangles each row is in; or, at a third of the cost, is the first corner of."""
        return self._per_row(lambda joined: _triangles(self.backend, joined, at_every_corner))

    def hub_scores(self, weigh: Callable[[Array], Array] | None, unique_id: Array) -> Array:
        """The leading eigenvector, with a greatest entry of 1, or zeros if no edge has weight.

        `weigh` turns distances into weights, so rows of equal `unique_id` have none between them; without it
        all edges weigh 1. Of components with the same eigenvalue, the one that has the lowest row wins.
        """
        xp, backend = self.xp, self.backend
        has_copies = bool(xp.any(xp.max(unique_id, axis=1) + 1 < self.shape[1]))
        roots = self._roots(unique_id if weigh and has_copies else None)
        stacks = _stacks(backend, roots)

        def weights(joined: Array, distance: Array) -> Array:
            return xp.astype(joined, xp.float64) * weigh(distance) if weigh else xp.astype(joined, xp.float64)

        pairs = backend.workers.map(
            lambda stack: leading_eigenpairs(backend, self._matrices(stack, weights, xp.float64)), stacks
        )
        values = self._spread(stacks, [value[:, None] for value, _ in pairs])
        vectors = self._spread(stacks, [vector for _, vector in pairs])
        leading = values >= values.max(axis=1, keepdims=True) * (1 - SAME_EIGENVALUE)
        winner = np.argmax(leading, axis=1, keepdims=True)
        return backend.asarray(np.where(roots == winner, vectors, 0.0))

    def _roots(self, unique_id: Array | None) -> np.ndarray:
        """The lowest row of each row's component, without the edges between rows of equal `unique_id`."""

        def of_stack(stack: np.ndarray, joined: Array) -> np.ndarray:
            if unique_id is not None:
                kind = self.xp.astype(self._take(unique_id, stack), self.xp.int16)
                joined = joined & (kind[:, :, None] != kind[:, None, :])
            return np.take_along_axis(stack, to_host(_components(self.backend, joined)), axis=1) % self.shape[1]

        roots = self.backend.workers.map(lambda pair: of_stack(*pair), list(zip(self.stacks, self.adjacency)))
        return self._spread(self.stacks, roots, fill=np.arange(self.shape[1]))

    def _per_row(self, function: Callable[[Array], Array]) -> Array:
        found = self.backend.workers.map(lambda joined: to_host(function(joined)), self.adjacency)
        return self.backend.asarray(self._spread(self.stacks, found))

    def _spread(self, stacks: list[np.ndarray], found: list[np.ndarray], fill: Any = 0.0) -> np.ndarray:
        """From (blocks, size) values of each stack to (batch, rows). Rows in no block get `fill`."""
        out = np.full(self.shape, fill)
        for stack, values in zip(stacks, found):
            out.put(stack[stack >= 0], np.broadcast_to(values, stack.shape)[stack >= 0])
        return out

    def _take(self, array: Array, stack: np.ndarray) -> Array:
        flat = self.xp.reshape(array, (1, -1, *array.shape[2:]))
        return take_rows(self.backend, flat, self.backend.asarray(np.maximum(stack, 0)[None]))[0, ...]

    def _matrices(self, stack: np.ndarray, entries: Callable[[Array, Array], Array], dtype: Any) -> Array:
        """(blocks, size, size): `entries(joined, distance)`, filled in tile by tile."""
        xp, backend, (count, size), n = self.xp, self.backend, stack.shape, self.shape[1]
        points, key = self._take(self.points, stack), self._take(self.reach.key, stack)
        columns, place, norm = transposed(xp, points), xp.astype(backend.arange(size), xp.int16), self.norm
        if norm.caps is not None:
            norm = Norm(norm.power, xp.take(norm.caps, backend.asarray(stack[:, 0] // n), axis=0))
        # Padding reaches NaN, which spreads through `maximum` and fails every comparison.
        far = xp.where(backend.asarray(stack >= 0), self._take(self.reach.distance, stack), xp.nan)
        ids = backend.asarray((stack % n).astype(np.int32))
        has_ties = bool(xp.any(key < NO_TIE))
        out = xp.zeros((count, size, size), dtype=dtype, device=backend.device)

        def fill(tile: slice) -> None:
            distance = backend.distances(points[:, tile, :], columns, norm)
            mine, theirs = far[:, tile, None], far[:, None, :]
            joined = (distance <= xp.maximum(mine, theirs)) & (place[tile, None] != place)
            if has_ties:
                keys = ids[:, tile, None] ^ ids[:, None, :]
                reaches = (distance < mine) | ((distance == mine) & (keys <= key[:, tile, None]))
                joined &= reaches | (distance < theirs) | ((distance == theirs) & (keys <= key[:, None, :]))
            out[:, tile, :] = entries(joined, distance)

        backend.workers.map(fill, list(tiles(backend, size, 8 * count * size)))
        return out


def _stacks(backend: Backend, groups: np.ndarray) -> list[np.ndarray]:
    """The groups of two rows or more, as (blocks, size) ascending row numbers of the flat batch; -1 pads."""
    batch, n = groups.shape
    flat = (groups + np.arange(batch)[:, None] * (int(groups.max()) + 1)).ravel()
    order = np.argsort(flat, kind="stable")
    starts = np.flatnonzero(np.diff(flat[order], prepend=-1))
    counts = np.diff(starts, append=batch * n)
    step = 1 << np.clip(np.frexp(counts)[1] - 4, 2, 5)  # about an eighth of the size, from 4 to 32
    sizes = np.where(counts > 1, -(-counts // step) * step, 0)
    stacks = []
    for size in np.unique(sizes[sizes > 0])[::-1].tolist():
        place, alike = np.arange(size), sizes == size
        rows = np.where(place < counts[alike, None], order.take(starts[alike, None] + place, mode="clip"), -1)
        stacks += [rows[tile] for tile in tiles(backend, len(rows), 8 * size * size // TILES_PER_STACK)]
    return stacks


def _components(backend: Backend, joined: Array) -> Array:
    """The lowest row of each row's component. Rows pass on the lowest they know of, and follow those leads."""
    xp, (count, size, _) = backend.xp, joined.shape
    root = xp.broadcast_to(backend.arange(size), (count, size))
    strips = list(tiles(backend, size, 2 * count * size))

    def least_of_neighbours(known: Array) -> Array:
        rank = xp.astype(size - known, xp.int16)[:, None, :]
        best = backend.workers.map(lambda tile: xp.max(xp.astype(joined[:, tile, :], xp.int16) * rank, axis=2), strips)
        return size - xp.astype(xp.concat(best, axis=1), xp.int64)

    while True:
        backend.workers.check()
        lower = xp.minimum(root, least_of_neighbours(root))
        if bool(xp.all(lower == root)):
            return root
        root = take_rows(backend, lower, lower)


def _triangles(backend: Backend, joined: Array, at_every_corner: bool) -> Array:
    """An edge i < k is in as many triangles as there are paths i - j - k. Such counts are exact in float32."""
    xp, (count, size, _) = backend.xp, joined.shape
    ones = xp.astype(joined, xp.float32)
    side = PRODUCT_SIDE if xp is np else max(PRODUCT_SIDE, math.isqrt(backend.tile_bytes // (16 * count)))
    wide = xp.float32 if side * size < 1 << 24 else xp.float64
    spans = [slice(first, min(first + side, size)) for first in range(0, size, side)]
    if not at_every_corner:
        for span in spans:  # the tiles below the diagonal are never read
            ones[:, span, span] = xp.triu(ones[:, span, span])

    def of_tile(tile: tuple[slice, slice]) -> tuple[Array, Array]:
        first, last = tile
        between = slice(0, size) if at_every_corner else slice(first.start, last.stop)
        paths = ones[:, first, between] @ ones[:, between, last]
        paths *= ones[:, first, last]
        return xp.sum(paths, axis=2, dtype=wide), xp.sum(paths, axis=1, dtype=wide)

    upper = [(first, last) for at, first in enumerate(spans) for last in spans[at:]]
    total = backend.full((count, size), 0.0)
    for (first, last), (by_row, by_column) in zip(upper, backend.workers.map(of_tile, upper)):
        total[:, first] += xp.astype(by_row, xp.float64)
        if at_every_corner and first != last:
            total[:, last] += xp.astype(by_column, xp.float64)
    return total / 2 if at_every_corner else total
