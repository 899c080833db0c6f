"""How far each row reaches: to its k-th nearest row, or to a fixed length."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import tiles, to_host, transposed
from .protocol import Array, Backend, Norm

NO_TIE = 1 << 16
"""Above every i xor j. Row numbers here fit 15 bits."""


class Reach(NamedTuple):
    """Row i reaches j if (distance, i xor j) is at most (distance[i], key[i]). Both are (batch, rows).

    The key is NO_TIE where the distance alone decides.
    """

    distance: Array
    key: Array


def fixed_reach(backend: Backend, shape: tuple[int, int], within: Callable[[Array], Array]) -> Reach:
    """The greatest (batch,) distances that `within` accepts, by bisection on their bits."""
    bits = np.zeros(shape[0], np.int64)
    with np.errstate(over="ignore", invalid="ignore"):
        for place in range(62, -1, -1):
            trial = bits | 1 << place
            bits = np.where(to_host(within(backend.asarray(trial.view(np.float64)))), trial, bits)
    distance = backend.xp.broadcast_to(backend.asarray(bits.view(np.float64))[:, None], shape)
    return Reach(distance, backend.full(shape, NO_TIE, backend.xp.int32))


def nearest_reach(backend: Backend, points: Array, norm: Norm, k: int) -> Reach:
    """As far as each row's k-th nearest other row. Under the tie rule the row itself always comes first."""
    xp, (batch, n, _) = backend.xp, points.shape
    columns = transposed(xp, points)
    parts = backend.workers.map(
        lambda tile: backend.kth_nearest(backend.distances(points[:, tile, :], columns, norm), tile, k),
        list(tiles(backend, n, 8 * batch * n)),
    )
    return Reach(*(xp.concat(part, axis=1) for part in zip(*parts)))
