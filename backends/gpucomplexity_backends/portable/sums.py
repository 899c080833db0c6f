"""Sums that do not depend on the rest of the batch. The array API fixes no order of addition."""

from __future__ import annotations

import math

import numpy as np

from ..arrays import to_host
from ..protocol import Array, Backend


def tree_sum(backend: Backend, array: Array) -> Array:
    rest = 0.0
    while array.shape[-1] > 1:
        half, odd = divmod(array.shape[-1], 2)
        if odd:
            rest = rest + array[..., -1]
        array = array[..., :half] + array[..., half : 2 * half]
    return array[..., 0] + rest


def exact_sum(backend: Backend, array: Array) -> Array:
    return backend.asarray(np.array([math.fsum(terms) for terms in to_host(array).tolist()]))


def weighted_bincount(backend: Backend, ids: Array, weights: Array, size: int) -> Array:
    batch = ids.shape[0]
    cells = to_host(ids) + size * np.arange(batch)[:, None]
    return backend.asarray(np.bincount(cells.ravel(), to_host(weights).ravel(), batch * size).reshape(batch, size))
