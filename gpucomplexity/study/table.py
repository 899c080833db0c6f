"""From a checked table to the points that are reduced and clustered."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Backend, transposed

from ..data.dataset import Dataset
from ..data.validation.arrays import take
from ..data.validation.values import column_medians, fill_gaps, is_clean
from ..errors import InputError
from ..geometry.batch import Batch
from ..geometry.device_table import DeviceTable
from ..options import Settings

SAFE_REACH = 1e100
"""Variances of values up to this size, or down to its inverse, can be formed and inverted."""


def width_of(dataset: Dataset) -> int:
    """How many coordinates a table has: its numeric features, and an indicator for each category."""
    return int(np.maximum(dataset.levels, 1).sum())


def points_of(backend: Backend, dataset: Dataset, scale: str, train: np.ndarray | None = None) -> Array:
    """(rows, width): categories as indicators and numbers scaled, going by the `train` rows alone if given."""
    if scale == "none" and not dataset.levels.any():
        return backend.asarray(dataset.values)
    table = DeviceTable(dataset, backend)
    if train is not None:
        known = replace(dataset, values=take(dataset.values, train, axis=0), labels=dataset.labels[train])
        table = DeviceTable(known, backend).with_rows(dataset)
    xp = backend.xp
    columns = Batch(table, Settings(scale=scale)).columns(scale, True)[0, ...]
    if train is not None and dataset.levels.any():  # an indicator of a category that no training row has is left out
        is_number = backend.asarray(np.repeat(dataset.levels, np.maximum(dataset.levels, 1)) == 0)
        seen = is_number | xp.any(xp.take(columns, backend.asarray(train), axis=1) != 0, axis=1)
        columns = xp.take(columns, xp.nonzero(seen)[0], axis=0)
    return transposed(xp, columns)


def refilled(dataset: Dataset, X: Any, train: np.ndarray) -> Dataset:
    """The table made from `X`, with each gap among its numbers set to the median of the `train` rows."""
    with_gaps = take(dataset.schema.read(X)[0], dataset.rows, axis=0)
    if is_clean(with_gaps):
        return dataset
    medians = column_medians(take(with_gaps, train, axis=0))
    return replace(dataset, values=fill_gaps(with_gaps, np.arange(len(medians)), medians))


def refuse_extremes(backend: Backend, points: Array, remedy: str) -> None:
    """Refuse points whose squares float64 cannot hold."""
    xp = backend.xp
    reach = float(xp.max(xp.abs(points - points[:1, :])))
    if reach > SAFE_REACH or 0 < reach < 1 / SAFE_REACH:
        raise InputError(f"the rows of X differ by up to 1e{math.log10(reach):.0f}, too extreme to square; {remedy}")
