"""New points between rows, on which measures of non-linearity test a model."""

from __future__ import annotations

import numpy as np

from gpucomplexity_backends import Array, Norm, Rows, transposed

from .batch import Batch
from .class_blocks import by_label, class_spans
from .metric_batch import MetricBatch

STREAM = 5
"""Combined with the seed, so that these random numbers are independent of its other uses."""


def interpolated(batch: Batch, rows: Rows, categories: np.ndarray | None = None) -> Array:
    """(n_subsets, rows, width): for each row a point of its class, on the segment between two different rows.

    `categories` is (n_subsets, width), on the host: 0 for a number, and 1, 2, ... for the columns of a subset's
    first, second, ... categorical feature. Each of those is copied from a random row of the class instead.
    """
    xp = batch.xp
    backend = batch.backend
    order = by_label(batch, rows.labels)
    rng = np.random.default_rng([batch.settings.random_state, STREAM])
    start, count = (backend.take_rows(backend.asarray(part), rows.labels) for part in class_spans(batch))

    def random_below(limit: Array) -> Array:
        return xp.astype(backend.asarray(rng.random(batch.n_rows)) * xp.astype(limit, xp.float64), xp.int64)

    def row_of_class(rank: Array) -> Array:
        return backend.take_rows(rows.points, backend.take_rows(order, start + rank))

    first = random_below(count)
    second = (first + 1 + random_below(count - 1)) % count
    origin = row_of_class(first)
    points = row_of_class(second)
    points -= origin
    points *= backend.asarray(rng.random((batch.n_rows, 1)))
    points += origin
    if categories is None or not categories.any():
        return points
    donors = xp.stack([backend.take_rows(order, start + random_below(count)) for _ in range(categories.max())], axis=1)
    donors = backend.take_rows(donors, backend.asarray(np.maximum(categories - 1, 0)))
    width = categories.shape[1]
    cells = xp.matrix_transpose(donors) * width + backend.arange(width)
    copied = backend.take_rows(xp.reshape(rows.points, (batch.n_subsets, -1)), cells)
    return xp.where(backend.asarray(categories[:, None, :] > 0), copied, points)


def nearest_to(space: MetricBatch, points: Array) -> Array:
    """(n_subsets, points): the nearest row to each new point. Under the cosine, `points` are normalised in place."""
    xp = space.xp
    backend = space.backend
    if space.metric == "cosine":
        origin = backend.full((points.shape[0], 1, points.shape[2]), 0.0)
        squares = xp.matrix_transpose(backend.distances(origin, transposed(xp, points), Norm()))
        points /= xp.sqrt(xp.where(squares > 0, squares, 1.0)) * space.unit[:, None, None]
    tie_ids = xp.broadcast_to(backend.arange(points.shape[1]), points.shape[:2])
    return space.neighbour_index().query(points, 1, tie_ids).index[:, :, 0]


def categorical_features(batch: Batch) -> np.ndarray:
    """The `categories` of `interpolated`, for points that hold categories as codes."""
    return np.cumsum(batch.levels > 0, axis=1) * (batch.levels > 0)


def categorical_coordinates(batch: Batch) -> np.ndarray:
    """The `categories` of `interpolated`, for points that hold categories as indicators."""
    level = batch.layout()[1]
    return np.cumsum(level == 0, axis=1) * (level >= 0)
