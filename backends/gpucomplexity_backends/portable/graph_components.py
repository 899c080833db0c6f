"""The connected components of dense graphs, by label propagation with pointer jumping."""

from __future__ import annotations

from ..arrays import tiles
from ..protocol import Array, Backend


def graph_components(backend: Backend, joined: Array) -> Array:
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
        root = backend.take_rows(lower, lower)
