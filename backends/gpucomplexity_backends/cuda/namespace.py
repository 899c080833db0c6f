"""CuPy's array API namespace, with sorts that raise when memory runs out."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import array_api_compat.cupy as compat
import cupy

from ..protocol import Array


def _reserving(sort: Callable) -> Callable:
    """Before CuPy 14.1, a sort whose workspace cannot be allocated returns corrupt data without an error.

    So the workspace is taken from the pool first, which raises if it cannot be had, and handed back for the sort.
    It holds the values, their positions and their rows, twice.
    """

    def reserved(array: Array, **options: Any) -> Array:
        cupy.empty(2 * array.size * (array.itemsize + 16) + array.nbytes + (1 << 16), dtype=cupy.uint8)
        return sort(array, **options)

    return reserved


def _clip(array: Array, /, min: Any = None, max: Any = None) -> Array:
    """In one launch. array-api-compat's assigns through masks, and so waits for the device."""
    return cupy.clip(array, min, max)


xp = SimpleNamespace(**vars(compat))
xp.sort, xp.argsort, xp.clip = _reserving(compat.sort), _reserving(compat.argsort), _clip
