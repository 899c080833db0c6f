"""The k-th nearest row, by partitioning or sorting a tile of distances."""

from __future__ import annotations

import numpy as np

from ..protocol import NO_TIE, Array, Backend, KthDistance


def kth_nearest(backend: Backend, found: Array, tile: slice, k: int) -> KthDistance:
    xp, n = backend.xp, found.shape[2]

    def split(values: Array) -> Array:
        """Each row's values, with the k-th in place and the greater ones after it."""
        return np.partition(values, k, axis=2) if xp is np else xp.sort(values, axis=2, stable=False)

    ranked = split(found)
    last = xp.asarray(ranked[:, :, k], copy=True)
    key = backend.full(last.shape, NO_TIE, xp.int32)
    if k + 1 < n and bool(xp.any(tied := xp.min(ranked[:, :, k + 1 :], axis=2) == last)):
        ids = xp.astype(backend.arange(n), xp.int32)
        side = xp.astype(found > last[:, :, None], xp.int32) - xp.astype(found < last[:, :, None], xp.int32)
        key = xp.where(tied, split(side * NO_TIE + (ids[tile, None] ^ ids))[:, :, k], key)
    return KthDistance(last, key)
