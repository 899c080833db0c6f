"""Sums of distances for each group of rows, as products of a tile of distances with one-hot blocks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import tiles, to_host, transposed
from ..protocol import Array, Backend, Norm

BLOCK = 32
"""Groups in one product. Each row is in one block of a grouping, so memory is linear however many there are."""


class _Grouping(NamedTuple):
    groups: Array
    sizes: Array
    order: Array | None
    """Brings the rows of each block together, if there are several."""
    blocks: list[tuple[slice, Array]]
    """The rows, in that order, and their (rows, groups) membership."""


def group_distances(backend: Backend, points: Array, groupings: Array) -> tuple[Array, Array]:
    xp, n = backend.xp, points.shape[0]
    columns, prepared = transposed(xp, points[None, ...]), [_prepare(backend, labels) for labels in to_host(groupings)]
    own, other = backend.full(groupings.shape, 0.0), backend.full(groupings.shape, 0.0)

    def fill(tile: slice) -> None:
        lengths = xp.sqrt(backend.distances(points[None, tile, :], columns, Norm())[0, ...])
        for at, (groups, sizes, order, blocks) in enumerate(prepared):
            ordered = lengths if order is None else xp.take(lengths, order, axis=1)
            sums = xp.concat([ordered[:, rows] @ members for rows, members in blocks], axis=1)
            mine = groups[tile, None] == backend.arange(sizes.shape[0])
            own[at, tile] = xp.sum(xp.where(mine, sums / xp.maximum(sizes - 1, 1.0), 0.0), axis=1)
            other[at, tile] = xp.min(xp.where(mine | (sizes == 0), xp.inf, sums / xp.maximum(sizes, 1.0)), axis=1)

    backend.workers.map(fill, list(tiles(backend, n, 8 * n)))
    return own, other


def _prepare(backend: Backend, groups: np.ndarray) -> _Grouping:
    sizes, order = np.bincount(groups), np.argsort(groups // BLOCK, kind="stable")
    blocks, start = [], 0
    for first in range(0, len(sizes), BLOCK):
        some = sizes[first : first + BLOCK]
        rows = slice(start, start := start + int(some.sum()))
        members = groups[order[rows], None] == first + np.arange(len(some))
        blocks.append((rows, backend.asarray(members.astype(float))))
    placed = backend.asarray(order) if len(blocks) > 1 else None
    return _Grouping(backend.asarray(groups), backend.asarray(sizes.astype(float)), placed, blocks)
