"""Small pieces that the array API lacks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from array_api_compat import is_cupy_array, is_torch_array

from .protocol import Array, Backend


def to_host(array: Any) -> np.ndarray:
    """`array` as a NumPy array, from whichever device it is on."""
    if is_cupy_array(array):
        return array.get()
    if is_torch_array(array):
        return array.cpu().numpy()
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack__"):
        return np.asarray(array)
    return np.from_dlpack(array, device="cpu")


def take_rows(backend: Backend, array: Array, index: Array) -> Array:
    """``array[b, index[b, ...]]`` for each member b of the batch."""
    xp = backend.xp
    batch, n, *rest = array.shape
    flat = xp.reshape(index, (batch, -1))
    if batch > 1:
        flat = flat + backend.arange(batch)[:, None] * n
    taken = xp.take(xp.reshape(array, (batch * n, *rest)), xp.reshape(flat, (-1,)), axis=0)
    return xp.reshape(taken, (*index.shape, *rest))


def pick(backend: Backend, array: Array, index: Array) -> Array:
    """``array[b, index[b]]`` for each member b of the batch."""
    return take_rows(backend, array, index[:, None])[:, 0, ...]


def transposed(xp: Any, array: Array) -> Array:
    """The last two axes exchanged, and laid out in memory that way."""
    view = xp.matrix_transpose(array)
    return xp.reshape(xp.reshape(view, (-1,)), view.shape)


def tree_sum(xp: Any, array: Array) -> Array:
    """The sum over the last axis in one fixed order, so that every backend gets the same bits."""
    rest = 0.0
    while array.shape[-1] > 1:
        half, odd = divmod(array.shape[-1], 2)
        if odd:
            rest = rest + array[..., -1]
        array = array[..., :half] + array[..., half : 2 * half]
    return array[..., 0] + rest


def exact_sum(backend: Backend, array: Array) -> Array:
    """The correctly rounded sum of each short line of (batch, m), which no order or added zero changes."""
    return backend.asarray(np.array([math.fsum(line) for line in to_host(array).tolist()]))


def sample_median(xp: Any, points: Array) -> Array:
    """(batch, features): the median of a sample of the rows, which no outlier drags away."""
    sample = xp.sort(points[:, :: points.shape[1] // 16 + 1, :], axis=1)
    return sample[:, sample.shape[1] // 2, :]


def tiles(backend: Backend, count: int, bytes_each: int) -> Iterator[slice]:
    """Slices of `count` items that each fit one tile. An interrupted job stops between them."""
    step = max(1, backend.tile_bytes // max(1, bytes_each))
    for first in range(0, count, step):
        backend.workers.check()
        yield slice(first, min(first + step, count))
