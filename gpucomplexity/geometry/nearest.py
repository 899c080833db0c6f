"""The neighbour graph of a whole table: the k nearest rows to each of its rows, or to each of some queries.

`MetricBatch.nearest` does the search, in canonical order, for the measures and for this module alike. Here its answer
is translated to the rows of the `Dataset`, either at once (`nearest_rows`) or block by block (`search_block`).
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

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

MAX_COORDINATE = 2.0**500
"""Of a query, in the unit of the table's points. Beyond it, a sum of squares could overflow."""


class GraphPart(NamedTuple):
    """The neighbours of some rows or queries, on the host. Rows are numbered as in their `Dataset`."""

    rows: np.ndarray
    """(n,): the rows or queries whose neighbours these are, in any order."""
    index: np.ndarray  # type: ignore[assignment]
    """(n, k), nearest first."""
    distance: np.ndarray
    """(n, k), under the metric."""

    def in_dataset_order(self) -> Neighbours:
        """The graph with line i for row i, if this part has all the rows."""
        order = np.argsort(self.rows)
        return Neighbours(self.index[order], self.distance[order])


def nearest_rows(table: DeviceTable, settings: Settings, queries: Dataset | None = None) -> Neighbours:
    """The `settings.k` nearest rows and the distances to them, as (queries, k) arrays on the host.

    Rows are numbered as in the table's `Dataset`. Queries come from `Dataset.cleaning.transform`; without them, each
    row of the table is a query, and is not its own neighbour.
    """
    everything = slice(0, len((queries or table.dataset).rows))
    return search_block(MetricBatch.of_table(table, settings), everything, queries).in_dataset_order()


def search_block(space: MetricBatch, block: slice, queries: Dataset | None) -> GraphPart:
    """The neighbours of a block of the queries or, without any, of a block of the rows in canonical order."""
    order = to_host(space.rows.order)[0]
    if queries:
        rows = np.arange(block.start, block.stop)
        part = replace(queries, values=take(queries.values, rows, 0), labels=queries.labels[block], rows=rows)
        with np.errstate(over="ignore"):
            points = query_points(space, part)
        found = _search_queries(space, points)
    else:
        rows = order[block]
        found = _search_own_rows(space, block)
    return GraphPart(rows, order[to_host(found.index)[0]], to_host(space.length(found.distance))[0])


def _search_own_rows(space: MetricBatch, block: slice) -> Neighbours:
    k = space.settings.k
    if block.stop - block.start == space.n_rows:
        return space.nearest(k)
    # Under the tie rule each row is its own nearest, even among duplicates, so the first column can be dropped.
    ids = space.backend.asarray(np.arange(block.start, block.stop)[None])
    found = space.neighbour_index().query(space.backend.take_rows(space.rows.points, ids), k + 1, ids)
    return Neighbours(found.index[:, :, 1:], found.distance[:, :, 1:])


def _search_queries(space: MetricBatch, points: Array) -> Neighbours:
    backend = space.backend
    rows = space.rows
    points = zero_padded(backend, points, rows.points.shape[2])
    if points.shape[2] > rows.points.shape[2]:
        rows = rows._replace(points=zero_padded(backend, rows.points, points.shape[2]))
        index = backend.neighbour_index(rows, space.norm)
    else:
        index = space.neighbour_index()
    # Every query breaks ties as row 0 does, so that its answer does not depend on its place among the queries.
    return index.query(points, space.settings.k, backend.full(points.shape[:2], 0, space.xp.int64))


def query_points(space: MetricBatch, queries: Dataset) -> Array:
    """(1, queries, width): the points of other rows, scaled as the space's own rows were."""
    xp = space.xp
    backend = space.backend
    scale = scale_under(space.metric, space.settings.scale)
    batch = Batch(space.batch.device_table.with_rows(queries), space.settings)
    if space.is_sparse:
        from . import sparse

        points = sparse.scaled_points(batch, scale, space.unit)[0]
        _refuse_if_far(np.abs(np.append(points.matrix.data, points.background)).max())
        return points
    if wide := batch.wide_rows(scale):
        points = wide.take(backend.arange(batch.n_rows))
    else:
        columns = batch.columns(scale, indicators=scale == "unit")
        points = transposed(xp, unit_rows(backend, columns) if scale == "unit" else columns)
    if bool(space.unit[0] != 1):
        points = in_unit(backend, points, space.unit[0])
    _refuse_if_far(float(xp.maximum(-xp.min(points), xp.max(points))))
    return points


def _refuse_if_far(largest: float) -> None:
    if largest > MAX_COORDINATE:
        raise InputError("a query lies too far from the rows of X for its distances to be computed; check its units")


def zero_padded(backend: Backend, points: Array, width: int) -> Array:
    """(1, rows, some) points, padded with zeros to at least `width` coordinates.

    Under the cosine, rows of zeros get an extra coordinate, so a table and its queries can differ in width.
    """
    missing = width - points.shape[2]
    if missing <= 0:
        return points
    return backend.xp.concat([points, backend.full((1, points.shape[1], missing), 0.0)], axis=2)
