"""The narrow floating-point types, float16 and float32, in which a large table may stay."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpucomplexity_backends.selector import namespace


def is_narrow(values: Any) -> bool:
    """Whether a dense array is float32 or float16. The array API has no float16, so a library may lack it."""
    xp = namespace(values)
    return values.dtype in (xp.float32, getattr(xp, "float16", xp.float32))


def exact_type(values: np.ndarray, least: np.dtype) -> np.dtype:
    """The narrowest float type, from `least` up, that holds all of `values` exactly."""
    for dtype in map(np.dtype, (np.float16, np.float32)):
        if dtype < least:
            continue
        with np.errstate(over="ignore"):
            if values.dtype <= dtype or np.array_equal(values.astype(dtype), values, equal_nan=True):
                return dtype
    return np.dtype(np.float64)
