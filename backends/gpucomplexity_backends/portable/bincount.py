"""Batched bincount by sorting, since the array API has no scatter."""

from __future__ import annotations

from ..protocol import Array, Backend


def bincount(backend: Backend, ids: Array, size: int) -> Array:
    xp, batch = backend.xp, ids.shape[0]
    flat = xp.reshape(ids + backend.arange(batch)[:, None] * (size + 1), (-1,))
    below = xp.searchsorted(xp.sort(flat, stable=False), backend.arange(batch * (size + 1) + 1))
    return xp.reshape(below[1:] - below[:-1], (batch, size + 1))[:, :size]
