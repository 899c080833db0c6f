"""Sums of distances for each group of rows."""

from __future__ import annotations

from ..arrays import tiles, transposed
from ..protocol import Array, Backend, Norm


def group_distances(backend: Backend, points: Array, groupings: Array) -> tuple[Array, Array]:
    xp, n = backend.xp, points.shape[0]
    columns, own, other = transposed(xp, points[None, ...]), [], []
    for tile in tiles(backend, n, 8 * n):
        lengths = xp.sqrt(backend.distances(points[None, tile, :], columns, Norm())[0, ...])
        for at in range(groupings.shape[0]):
            member = groupings[at, :, None] == backend.arange(int(xp.max(groupings[at, :])) + 1)
            weights = xp.astype(member, xp.float64)
            means = lengths @ weights / xp.maximum(xp.sum(weights, axis=0) - weights[tile, :], 1.0)
            own.append(xp.sum(means * weights[tile, :], axis=1))
            other.append(xp.min(xp.where(member[tile, :], xp.inf, means), axis=1))
    count = groupings.shape[0]
    mine, theirs = (xp.stack([xp.concat(part[at::count]) for at in range(count)]) for part in (own, other))
    return mine, theirs
