"""The neighbour graph of a whole table: the k nearest rows to each of its rows, or to each of some queries.

`MetricBatch.nearest` does the search, in canonical order, for the measures and for this module alike. Here its answer
is translated to the rows of the `Dataset`, either at once (`nearest_rows`) or block by block (`search_block`).
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from gpucomplexity_backends import Array, Backend, LazyPoints, Neighbours, read_rows, tiles, to_host, transposed

from ..data.dataset import Dataset
from ..data.validation.arrays import take
from ..errors import InputError
from ..options import Settings
from .batch import Batch
from .device_table import DeviceTable, is_wide
from .metric_batch import MetricBatch, needs_blocks, scale_under, search_rows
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


def nearest_rows(table: DeviceTable, settings: Settings, queries: Dataset | None = None) -> Neighbours:
    """The `settings.k` nearest rows and the distances to them, as (queries, k) arrays on the host.

    Rows are numbered as in the table's `Dataset`. Queries come from `Dataset.cleaning.transform`; without them, each
    row of the table is a query, and is not its own neighbour.
    """
    n_queries = len((queries or table.dataset).rows)
    is_lazy = needs_blocks(table.backend, table.dataset, settings.metric, settings.k, n_queries)
    space = MetricBatch.of_table(table, settings, is_lazy=is_lazy)
    return in_dataset_order(search_block(space, slice(0, n_queries), queries), n_queries, settings.k)


def in_dataset_order(parts: Iterable[GraphPart], n_queries: int, k: int) -> Neighbours:
    """The graph with line i for row or query i, from parts that together have them all."""
    parts = iter(parts)
    first = next(parts)  # before the graph takes its memory
    graph = Neighbours(np.empty((n_queries, k), np.int64), np.empty((n_queries, k)))
    for part in chain([first], parts):
        graph.index[part.rows] = part.index
        graph.distance[part.rows] = part.distance
    return graph


def search_block(space: MetricBatch, block: slice, queries: Dataset | None) -> Iterator[GraphPart]:
    """Yield the neighbours of a block of the queries or, without any, of a block of the rows in canonical order."""
    backend = space.backend
    k = space.settings.k
    order = to_host(space.rows.order)[0]
    runs = _runs(space, block, queries)
    for run in backend.workers.in_turn(runs, [run.stop - run.start for run in runs]):
        if queries:
            rows = np.arange(run.start, run.stop)
            part = replace(queries, values=take(queries.values, rows, 0), labels=queries.labels[run], rows=rows)
            with np.errstate(over="ignore"):
                found = _search_queries(space, query_points(space, part))
        else:
            rows = order[run]
            found = _search_own_rows(space, run)
        index, distance = map(to_host, found)
        for strip in tiles(backend, len(rows), 8 * k):
            yield GraphPart(rows[strip], order[index[0, strip]], space.length(distance[:, strip])[0])


def _runs(space: MetricBatch, block: slice, queries: Dataset | None) -> list[slice]:
    """The block, cut into runs whose points and lists fit the budget.

    The CPU searches for all the table's own rows at once, since it then measures each pair only once.
    """
    count = block.stop - block.start
    table = space.batch.device_table
    is_whole = not queries and (not space.batch.is_lazy or (count == space.n_rows and space.xp is np))
    if is_whole or not is_wide(queries or table.dataset):
        return [block]
    most = search_rows(space.backend, table.dataset, space.metric, space.settings.k, count) // 3
    size = math.ceil(count / math.ceil(count / most))
    return [slice(first, min(first + size, block.stop)) for first in range(block.start, block.stop, size)]


def _search_own_rows(space: MetricBatch, block: slice) -> Neighbours:
    k = space.settings.k
    if block.stop - block.start == space.n_rows:
        return space.nearest(k)
    # Under the tie rule each row is its own nearest, even among duplicates, so the first column can be dropped.
    ids = space.backend.asarray(np.arange(block.start, block.stop)[None])
    found = space.neighbour_index().query(read_rows(space.backend, space.rows.points, ids), k + 1, ids)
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
        raise InputError("a row lies too far from the other rows for its distances to be computed; check its units")


def zero_padded(backend: Backend, points: Array, width: int) -> Array:
    """(1, rows, some) points, padded with zeros to at least `width` coordinates.

    Under the cosine, rows of zeros get an extra coordinate, so a table and its queries can differ in width.
    """
    missing = width - points.shape[2]
    if missing <= 0:
        return points
    if isinstance(points, LazyPoints):
        return LazyPoints(lambda on, rows: zero_padded(on, points.make(on, rows), width), points.rows, width)
    return backend.xp.concat([points, backend.full((1, points.shape[1], missing), 0.0)], axis=2)
