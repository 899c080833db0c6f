"""Checking, filling and coding a float64 table on its own device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import InputError
from .arrays import namespace, take, to_host
from .names import listed

MAX_MAGNITUDE = 1e300


def is_clean(values: Any) -> bool:
    """True only if nothing is missing, infinite or huge."""
    if isinstance(values, np.ndarray) and values.flags.forc:
        flat = values.ravel("K")
        if math.isfinite(np.vdot(flat, flat)):  # one pass and no temporary
            return True
    xp = namespace(values)
    return float(xp.min(values)) >= -MAX_MAGNITUDE and float(xp.max(values)) <= MAX_MAGNITUDE


def check_magnitudes(values: Any, names: Sequence[str]) -> None:
    """Refuse infinite values, and ones so large that they can only be markers."""
    xp = namespace(values)
    huge = to_host(xp.any((values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE), axis=0))
    if not huge.any():
        return
    infinite = to_host(xp.any(xp.isinf(values), axis=0))
    where = np.flatnonzero(infinite if infinite.any() else huge).tolist()
    columns = f"column{'s' if len(where) > 1 else ''} {listed(names[j] for j in where)}"
    if infinite.any():
        raise InputError(f"infinite values in {columns}; make them finite or missing, or drop the column")
    raise InputError(
        f"magnitudes above {MAX_MAGNITUDE:g} in {columns}, likely a marker for missing values; "
        "replace them with NaN, or rescale the column"
    )


def code_categories(values: Any, chosen: list[int]) -> tuple[Any, np.ndarray]:
    """The table with each `chosen` column as ranks among its distinct values, NaN last; and their counts."""
    xp = namespace(values)
    block = take(values, chosen, axis=1)
    block = xp.where(xp.isnan(block), xp.inf, block)
    levels = np.zeros(values.shape[1], dtype=np.int64)
    values = xp.asarray(values, copy=True)
    for k, j in enumerate(chosen):
        distinct = xp.sort(xp.unique_values(block[:, k]))
        values[:, j] = xp.astype(xp.searchsorted(distinct, block[:, k]), xp.float64)
        levels[j] = distinct.shape[0]
    return values, levels


def fill_medians(values: Any, chosen: list[int]) -> Any:
    """The table with each gap in a `chosen` column set to the column's median, or to 0 if it has none."""
    xp = namespace(values)
    values = xp.asarray(values, copy=True)
    for j in chosen:
        gaps = xp.isnan(values[:, j])
        known = xp.sort(values[:, j][~gaps], stable=False)
        n = known.shape[0]
        values[:, j] = xp.where(gaps, (known[(n - 1) // 2] + known[n // 2]) / 2 if n else 0.0, values[:, j])
    return values
