"""CuPy's array API namespace, with sorts that raise when memory runs out, and reductions that compile quickly."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import array_api_compat.cupy as compat
import cupy
from numpy.lib.array_utils import normalize_axis_tuple

from ..protocol import Array

SMALL_ARRAY = 1 << 22
"""The most values that are reduced without CUB."""
SHORT_REDUCTION = 1 << 16
"""The most of them for one result, since a single block of threads then finds it."""


def _reserving(sort: Callable, copies: int = 1) -> Callable:
    """Before CuPy 14.1, a sort whose workspace cannot be allocated returns corrupt data without an error.

    So the workspace is taken from the pool first, which raises if it cannot be had, and handed back for the sort.
    It holds the values, their positions and their rows, twice, beside the `copies` that are made first.
    """

    def reserved(array: Array, **options: Any) -> Array:
        cupy.empty(2 * array.size * (array.itemsize + 16) + copies * array.nbytes + (1 << 16), dtype=cupy.uint8)
        return sort(array, **options)

    return reserved


def _without_cub(reduce: Callable) -> Callable:
    """A reduction that keeps small arrays from CuPy's CUB kernels.

    Those take a second each to compile, 15 times as long as its plain ones, and it compiles one for each size of block.
    It uses them on contiguous arrays only. So a small array is viewed as two copies of itself, and both are reduced.
    """

    def reduced(array: Array, /, *, axis: Any = None, keepdims: bool = False) -> Array:
        axes = tuple(range(array.ndim)) if axis is None else normalize_axis_tuple(axis, array.ndim)
        length = math.prod(array.shape[at] for at in axes)
        needs_one_axis = axis is None and reduce in (compat.argmax, compat.argmin)
        if not 0 < array.size <= SMALL_ARRAY or length > SHORT_REDUCTION or not axes or needs_one_axis:
            return reduce(array, axis=axis, keepdims=keepdims)
        twice = cupy.broadcast_to(array, (2, *array.shape))
        shifted = axes[0] + 1 if len(axes) == 1 else tuple(at + 1 for at in axes)
        return reduce(twice, axis=shifted, keepdims=keepdims)[0]

    return reduced


def _clip(array: Array, /, min: Any = None, max: Any = None) -> Array:
    """In one launch. array-api-compat's assigns through masks, and so waits for the device."""
    return cupy.clip(array, min, max)


xp = SimpleNamespace(**vars(compat))
xp.clip = _clip
for name in ("sort", "argsort"):
    setattr(xp, name, _reserving(getattr(compat, name)))
for name in ("unique_all", "unique_counts", "unique_inverse", "unique_values"):
    setattr(xp, name, _reserving(getattr(compat, name), copies=2))
for name in ("all", "any", "argmax", "argmin", "count_nonzero"):
    setattr(xp, name, _without_cub(getattr(compat, name)))
