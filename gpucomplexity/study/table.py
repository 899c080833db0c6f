"""From a checked table to the points that are reduced and clustered."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from gpucomplexity_backends import Array, Backend, to_host, transposed

from ..batching.batch import Batch
from ..batching.device_table import DeviceTable
from ..data.dataset import Dataset
from ..data.validation.arrays import take
from ..data.validation.columns import Columns
from ..errors import InputError
from ..options import Settings

SAFE_REACH = 1e100
"""Variances of values up to this size, or down to its inverse, can be formed and inverted."""


def width_of(dataset: Dataset) -> int:
    """Numeric features and indicators."""
    return int(np.maximum(dataset.levels, 1).sum())


def coordinate_names(dataset: Dataset, raw: Columns) -> list[str]:
    """A name for each numeric feature and indicator."""
    names = []
    for name, column, count in zip(dataset.feature_names, dataset.columns.tolist(), dataset.levels.tolist()):
        if not count:
            names.append(name)
            continue
        for code in np.unique(to_host(raw.values[:, column])[dataset.rows]).tolist():
            level = "missing" if math.isnan(code) else raw.levels[column][int(code)] if column in raw.levels else code
            names.append(f"{name}={level:.15g}" if isinstance(level, float) else f"{name}={level}")
    return names


def points_of(backend: Backend, dataset: Dataset, scale: str, train: np.ndarray | None = None) -> Array:
    """(rows, width): categories as indicators and numbers scaled, going by the `train` rows alone if given."""
    xp, source = backend.xp, DeviceTable(dataset, backend)
    batch = Batch(source, Settings(), 1, None, None)
    if train is None:
        return transposed(xp, batch.columns(scale, True)[0, ...])
    points = transposed(xp, batch.columns("none", True)[0, ...])
    known = xp.take(points, backend.asarray(train), axis=0)
    levels = np.repeat(dataset.levels, np.maximum(dataset.levels, 1))
    if scale != "none":
        offset, spread = DeviceTable(replace(dataset, values=known, levels=levels), backend).scaling(scale)
        points = (points - backend.asarray(offset)) / backend.asarray(spread)
    seen = backend.asarray(levels == 0) | xp.any(known != 0, axis=0)
    return xp.take(points, xp.nonzero(seen)[0], axis=1)


def refilled(backend: Backend, dataset: Dataset, raw: Array, train: np.ndarray) -> Dataset:
    """The table with each gap that `raw` has among the numbers set to the median of the `train` rows."""
    xp = backend.xp
    raw = backend.asarray(take(take(raw, dataset.columns, axis=1), dataset.rows, axis=0))
    gaps = xp.isnan(raw) & backend.asarray(dataset.levels == 0)
    if not bool(xp.any(gaps)):
        return dataset
    known = xp.take(xp.where(xp.isnan(raw), xp.inf, raw), backend.asarray(train), axis=0)
    known, count = xp.sort(known, axis=0), xp.sum(xp.astype(known < xp.inf, xp.int64), axis=0, keepdims=True)
    low, high = (xp.take_along_axis(known, xp.clip(at, 0, None), axis=0) for at in ((count - 1) // 2, count // 2))
    medians = xp.where(count > 0, (low + high) / 2, 0.0)
    return replace(dataset, values=xp.where(gaps, medians, backend.asarray(dataset.values)))


def refuse_extremes(backend: Backend, points: Array, remedy: str) -> None:
    """Refuse points whose squares float64 cannot hold."""
    xp = backend.xp
    reach = float(xp.max(xp.abs(points - points[:1, :])))
    if reach > SAFE_REACH or 0 < reach < 1 / SAFE_REACH:
        raise InputError(f"the rows of X differ by up to 1e{math.log10(reach):.0f}, too extreme to square; {remedy}")
