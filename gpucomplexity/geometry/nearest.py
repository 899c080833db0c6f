"""The nearest rows of a whole table, to its own rows or to others."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from gpucomplexity_backends import Array, Backend, Neighbours, to_host, transposed

from ..data.dataset import Dataset
from ..data.validation.arrays import take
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
    space = MetricBatch(Batch(table, settings), settings.metric or "euclidean", dense=False)
    rows, found = nearest_in(space, slice(0, len((queries or table.dataset).rows)), queries)
    order = np.argsort(rows)
    return Neighbours(found.index[order], found.distance[order])


def nearest_in(space: MetricBatch, block: slice, queries: Dataset | None) -> tuple[np.ndarray, Neighbours]:
    """`nearest_rows` for a block of the queries, or of the rows in canonical order; and before it, which they are."""
    backend, k, rows = space.backend, space.settings.k, np.arange(block.start, block.stop)
    if queries:
        part = replace(queries, values=take(queries.values, rows, 0), labels=queries.labels[block], rows=rows)
        with np.errstate(over="ignore"):
            points = points_of(space, Batch(space.batch.device_table.with_rows(part), space.settings))
        found = _query(space, points)
    elif len(rows) == space.n_rows:
        found = space.nearest(k)
    else:  # under the tie rule, each row is its own nearest
        ids = backend.asarray(rows[None])
        with_own = space.neighbour_index().query(backend.take_rows(space.rows.points, ids), k + 1, ids)
        found = Neighbours._make(array[:, :, 1:] for array in with_own)
    order, index = to_host(space.rows.order)[0], to_host(found.index)[0]
    return rows if queries else order[block], Neighbours(order[index], to_host(space.length(found.distance))[0])


def points_of(space: MetricBatch, queries: Batch) -> Array:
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


def widened(backend: Backend, narrow: Array, width: int) -> Array:
    """Points with zeros added up to a width. Under the cosine, only a side with a row of zeros has its direction."""
    spare = width - narrow.shape[2]
    return backend.xp.concat([narrow, backend.full((1, narrow.shape[1], spare), 0.0)], axis=2) if spare > 0 else narrow


def _query(space: MetricBatch, points: Array) -> Neighbours:
    """Every query settles ties as row 0 does, so none depends on its place among the others."""
    xp, backend, rows = space.xp, space.backend, space.rows

    points, index = widened(backend, points, rows.points.shape[2]), space.neighbour_index
    if points.shape[2] > rows.points.shape[2]:
        index = partial(
            backend.neighbour_index, rows._replace(points=widened(backend, rows.points, points.shape[2])), space.norm
        )
    return index().query(points, space.settings.k, backend.full(points.shape[:2], 0, xp.int64))
