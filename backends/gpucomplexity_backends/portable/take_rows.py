"""A batched gather, since the array API cannot index with several arrays."""

from __future__ import annotations

from ..protocol import Array, Backend


def take_rows(backend: Backend, array: Array, index: Array) -> Array:
    xp = backend.xp
    batch, n, *rest = array.shape
    flat = xp.reshape(index, (batch, -1))
    if batch > 1:
        flat = flat + backend.arange(batch)[:, None] * n
    taken = xp.take(xp.reshape(array, (batch * n, *rest)), xp.reshape(flat, (-1,)), axis=0)
    return xp.reshape(taken, (*index.shape, *rest))
