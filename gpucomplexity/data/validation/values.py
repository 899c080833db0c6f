"""Checking a table of floats and filling its gaps, on its own device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpucomplexity_backends import to_host, transposed
from gpucomplexity_backends.blas import LONGEST_DOT
from gpucomplexity_backends.selector import namespace

from ...errors import InputError
from ..sparsity import is_sparse
from .arrays import take, with_columns
from .floats import is_narrow
from .names import counted, listed

MAX_MAGNITUDE = 1e300
HALF_INFINITY = 0x7C00
"""The bits of float16's infinity. Those of a NaN are higher."""
HALF_SIGN = 0x8000


def is_clean(values: Any) -> bool:
    """True only if nothing is missing, infinite or huge. A sparse table was checked when it was kept."""
    if is_sparse(values):
        return True
    if isinstance(values, np.ndarray) and values.dtype == np.float16:  # NumPy is far quicker on the bits
        return bool(
            values.view(np.int16).max() < HALF_INFINITY and values.view(np.uint16).max() < HALF_SIGN | HALF_INFINITY
        )
    if isinstance(values, np.ndarray) and values.flags.forc:
        flat = values.ravel("K")
        pieces, rest = flat[len(flat) % LONGEST_DOT :].reshape(-1, LONGEST_DOT), flat[: len(flat) % LONGEST_DOT]
        with np.errstate(all="ignore"):
            if math.isfinite(np.vecdot(pieces, pieces).sum() + rest @ rest):  # one pass and no temporary
                return True
    xp = namespace(values)
    return float(xp.min(values)) >= -MAX_MAGNITUDE and float(xp.max(values)) <= MAX_MAGNITUDE


def check_magnitudes(values: Any, names: Sequence[str]) -> None:
    """Refuse infinite values, and ones so large that they can only be markers."""
    xp = namespace(values)
    is_huge = xp.isinf(values) if is_narrow(values) else (values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)
    huge = to_host(xp.any(is_huge, axis=0))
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


def without_empty_rows(values: Any, rows: np.ndarray, what: str, notes: list[str]) -> tuple[Any, np.ndarray]:
    """The values and `rows` less those in which all of several features are missing.

    Filled with medians, such a row would lie in the middle of the table, and be the nearest neighbour of most rows.
    """
    xp = namespace(values)
    is_empty = to_host(xp.all(xp.isnan(values), axis=1))
    if values.shape[1] < 2 or not is_empty.any():
        return values, rows
    if is_empty.all():
        raise InputError(f"every value of {what} is missing; check how it was made")
    count = counted(int(is_empty.sum()), "row")
    notes.append(f"Dropped {count} of {what} without any value, first row {rows[is_empty][0]}.")
    return take(values, np.flatnonzero(~is_empty), axis=0), rows[~is_empty]


def column_medians(values: Any) -> np.ndarray:
    """(columns,), on the host: the median of each column without its gaps, or 0 if it has nothing else."""
    values = values.toarray() if is_sparse(values) else values
    xp = namespace(values)
    columns = xp.astype(transposed(xp, values), xp.float64, copy=False)
    ordered = xp.sort(xp.where(xp.isnan(columns), xp.inf, columns), axis=1, stable=False)
    count = xp.count_nonzero(ordered < xp.inf, axis=1, keepdims=True)
    low, high = (xp.take_along_axis(ordered, xp.clip(at, 0, None), axis=1) for at in ((count - 1) // 2, count // 2))
    return to_host(xp.where(count > 0, (low + high) / 2, 0.0))[:, 0]


def fill_gaps(values: Any, chosen: np.ndarray, fillers: np.ndarray) -> Any:
    """The table with each gap in the `chosen` columns set to that column's one of `fillers`."""
    xp, block = namespace(values), take(values, chosen, axis=1)
    return with_columns(values, chosen, xp.where(xp.isnan(block), xp.asarray(fillers, device=values.device), block))
