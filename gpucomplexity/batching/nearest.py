"""The nearest rows of a whole table, to its own rows or to others."""

from __future__ import annotations

import numpy as np

from gpucomplexity_backends import Array, Neighbours, to_host, transposed

from ..data.dataset import Dataset
from ..errors import InputError
from ..options import Settings
from .batch import Batch
from .device_table import DeviceTable
from .metric_batch import MetricBatch, scale_under
from .points import in_unit, unit_rows

FARTHEST = 2.0**500
"""In the unit of the table's points. Beyond it, a sum of squares could overflow."""


def nearest_rows(table: DeviceTable, settings: Settings, queries: Dataset | None = None) -> Neighbours:
    """The `settings.k` nearest rows and the metric's distances to them, (queries, k) on the host.

    Rows are counted as in the table's `Dataset`. Queries come from `Dataset.cleaning.transform`.
    """
    backend, space = table.backend, MetricBatch(Batch(table, settings), settings.metric or "euclidean", dense=False)
    if queries is None:
        found = Neighbours._make(map(space.in_drawn_order, space.nearest(settings.k)))
    else:
        with np.errstate(over="ignore"):
            points = _points_of(space, Batch(table.with_rows(queries), settings))
        found = _query(space, points)
    index = backend.take_rows(space.rows.order, found.index)
    return Neighbours(to_host(index)[0], to_host(space.length(found.distance))[0])


def _points_of(space: MetricBatch, queries: Batch) -> Array:
    """(1, queries, width): other rows, placed as the space's own were."""
    xp, backend, scale = space.xp, space.backend, scale_under(space.metric, space.settings.scale)
    if space.is_sparse:
        from . import sparse

        points = sparse.placed(queries, scale, space.unit)[0]
        _refuse_if_far(np.abs(np.append(points.matrix.data, points.background)).max())
        return points
    if wide := queries.wide_rows(scale):
        points = wide.take(backend.arange(queries.n_rows))
    else:
        columns = queries.columns(scale, scale == "unit")
        points = transposed(xp, unit_rows(backend, columns) if scale == "unit" else columns)
    points = points if bool(space.unit[0] == 1) else in_unit(backend, points, space.unit[0])
    _refuse_if_far(float(xp.maximum(-xp.min(points), xp.max(points))))
    return points


def _refuse_if_far(largest: float) -> None:
    if largest > FARTHEST:
        raise InputError("a query lies too far from the rows of X for its distances to be computed; check its units")


def _query(space: MetricBatch, points: Array) -> Neighbours:
    """Every query settles ties as row 0 does, so none depends on its place among the others."""
    xp, backend, rows = space.xp, space.backend, space.rows

    def widened(narrow: Array, width: int) -> Array:
        """Under the cosine, only a side that has a row of zeros has that row's direction."""
        spare = width - narrow.shape[2]
        return xp.concat([narrow, backend.full((1, narrow.shape[1], spare), 0.0)], axis=2) if spare > 0 else narrow

    rows, points = rows._replace(points=widened(rows.points, points.shape[2])), widened(points, rows.points.shape[2])
    tie_ids = backend.full(points.shape[:2], 0, xp.int64)
    return backend.neighbour_index(rows, space.norm).query(points, space.settings.k, tie_ids)
