"""The points of one subset of a sparse table, or of a table with many categories, without their dense form.

Each step matches `Batch.columns` and `points.py` bit for bit. Scaling moves a column's zeros to some other value, which
`SparseRows` keeps as that column's *background*. Importing this module loads Numba and SciPy.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpucomplexity_backends.sparse import SparseRows

from .points import extremes, in_unit, safe_unit

if TYPE_CHECKING:
    from .batch import Batch


def coordinates(batch: Batch, scale: str) -> SparseRows:
    """The scaled coordinates, in drawn order. Under the scales "none" and "unit", the background is 0."""
    if not batch.device_table.dataset.is_sparse:
        return _indicators(batch, scale)
    matrix = batch.sparse_cells()
    features = batch.features[0]
    values = matrix.data
    background = np.zeros(len(features))
    for scaling in batch.scalings(scale):
        if not scaling.is_identity:
            values = scaling.apply(batch.backend, values[:, None], features[matrix.indices])[:, 0]
            background = scaling.apply(batch.backend, background[:, None], features)[:, 0]
    background[np.bincount(matrix.indices, minlength=len(features)) == batch.n_rows] = 0  # a full column needs none
    points = SparseRows.of(values, matrix.indices, matrix.indptr, background)
    return points.against(np.zeros(len(features))) if scale in ("none", "unit") else points


def _indicators(batch: Batch, scale: str) -> SparseRows:
    """The coordinates of a dense table: one stored value for each feature. An unknown category has no indicator."""
    cells = batch.columns(scale, indicators=False)[0].T
    levels = batch.levels[0]
    widths = np.maximum(levels, 1)
    values = np.where(levels > 0, cells < levels, cells)
    places = np.cumsum(widths) - widths + np.where(levels > 0, np.minimum(cells, levels - 1), 0).astype(np.int64)
    starts = np.arange(len(cells) + 1) * len(levels)
    return SparseRows.of(values.ravel(), places.ravel(), starts, np.zeros(widths.sum()))


def scaled_points(batch: Batch, scale: str, unit: np.ndarray | None = None) -> tuple[SparseRows, np.ndarray]:
    """The points for distances, and their unit, which is found unless it is given."""
    backend = batch.backend
    points = coordinates(batch, scale)
    if scale == "unit":
        points = _unit_rows(points)
    parts = points.matrix.data, points.background
    own, unsafe = safe_unit(*extremes(backend, np.concatenate(parts)[None, None]))
    unit = own if unit is None else unit
    if unsafe or unit != 1:
        points = points.with_values(*(in_unit(backend, part, unit) for part in parts))
    return points, unit


def _unit_rows(points: SparseRows) -> SparseRows:
    """As `points.unit_rows`, except that the extra coordinate for rows of zeros is always added."""
    matrix = points.matrix
    owners = points.owners  # the row of each stored value
    _, n, width = points.shape
    largest = np.zeros(n)
    np.maximum.at(largest, owners, np.abs(matrix.data))
    values = matrix.data / largest[owners]
    values /= np.sqrt(np.bincount(owners, values * values, n))[owners]
    at = matrix.indptr[:-1][largest == 0]
    starts = matrix.indptr + np.append(0, np.cumsum(largest == 0))
    return SparseRows.of(np.insert(values, at, 1.0), np.insert(matrix.indices, at, width), starts, np.zeros(width + 1))
