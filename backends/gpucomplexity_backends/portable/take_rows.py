"""A batched gather, since the array API cannot index with several arrays."""

from __future__ import annotations

import numpy as np

from ..protocol import Array, Backend


def take_rows(backend: Backend, array: Array, index: Array) -> Array:
    xp = backend.xp
    batch, n, *rest = array.shape
    if batch == 1 and type(array) is np.ndarray:  # the steps below take longer than a small gather
        return array[0].take(index, axis=0)
    flat = xp.reshape(index, (batch, -1))
    if batch > 1:
        flat = flat + backend.arange(batch)[:, None] * n
    taken = xp.take(xp.reshape(array, (batch * n, *rest)), xp.reshape(flat, (-1,)), axis=0)
    return xp.reshape(taken, (*index.shape, *rest))
