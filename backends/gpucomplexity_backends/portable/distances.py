"""The definition of a distance, and the farthest row by tiles of it."""

from __future__ import annotations

from ..arrays import tiles, transposed
from ..protocol import Array, Backend, Norm


def distances(backend: Backend, queries: Array, columns: Array, norm: Norm) -> Array:
    xp = backend.xp
    total = None
    for feature in range(columns.shape[1]):
        term = queries[:, :, feature, None] - columns[:, None, feature, :]
        if norm.caps is not None:
            term = xp.minimum(xp.abs(term), norm.caps[:, feature, None, None])
        if norm.power == 2:
            term *= term
        else:
            term = xp.abs(term)
        if total is None:
            total = term
        else:
            total += term
    return total


def farthest(backend: Backend, points: Array, first: Array, stop: Array, floor: Array, norm: Norm) -> Array:
    xp = backend.xp
    batch, n, _ = points.shape
    columns, parts = transposed(xp, points), []
    for tile in tiles(backend, n, 8 * batch * n):
        start = min(int(xp.min(first[:, tile])), n - 1)
        span = slice(start, max(int(xp.max(stop[:, tile])), start + 1))
        j = backend.arange(n)[span]
        within = (first[:, tile, None] <= j) & (j < stop[:, tile, None])
        found = backend.distances(points[:, tile, :], columns[:, :, span], norm)
        parts.append(xp.max(xp.where(within, found, 0.0), axis=2))
    return xp.maximum(xp.concat(parts, axis=1), floor[:, None])
