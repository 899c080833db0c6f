"""The radius of each row's neighbourhood: the distance to its k-th nearest row, or a fixed length."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..arrays import tiles, transposed
from ..protocol import NO_TIE, Array, Backend, KthDistance, Norm


def fixed_radius(backend: Backend, shape: tuple[int, int], within: Callable[[np.ndarray], np.ndarray]) -> KthDistance:
    """The greatest (batch,) distances that `within` accepts, by bisection on their bits, on the host."""
    bits = np.zeros(shape[0], np.int64)
    with np.errstate(over="ignore", invalid="ignore"):
        for place in range(62, -1, -1):
            trial = bits | 1 << place
            bits = np.where(within(trial.view(np.float64)), trial, bits)
    distance = backend.xp.broadcast_to(backend.asarray(bits.view(np.float64))[:, None], shape)
    return KthDistance(distance, backend.full(shape, NO_TIE, backend.xp.int32))


def kth_distances(backend: Backend, points: Array, norm: Norm, k: int) -> KthDistance:
    """The distance to each row's k-th nearest other row. Under the tie rule the row itself always comes first."""
    xp, (batch, n, _) = backend.xp, points.shape
    columns = transposed(xp, points)
    parts = backend.workers.map(
        lambda tile: backend.kth_nearest(backend.distances(points[:, tile, :], columns, norm), tile, k),
        list(tiles(backend, n, 8 * batch * n)),
    )
    return KthDistance(*(xp.concat(part, axis=1) for part in zip(*parts)))
