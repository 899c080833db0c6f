"""A batch under one metric: what the measures that need distances are given."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from gpucomplexity_backends import (
    Array,
    Edges,
    NeighbourIndex,
    Neighbours,
    Norm,
    UniqueLabelledPoints,
    diameter,
    length_of,
    take_rows,
    to_host,
)

from .batch import Batch, shared


class MetricBatch:
    """Rows are in canonical order here; `rows.order` leads back to the order in which they were drawn.

    Primitives give plain sums of terms, which order as distances do. `length` makes them the metric's.
    """

    def __init__(self, batch: Batch, metric: str) -> None:
        self.backend, self.xp, self.settings, self.metric = batch.backend, batch.xp, batch.settings, metric
        self.batch, self.n_rows = batch, batch.n_rows
        scale = {"gower": "minmax", "cosine": "unit"}.get(metric, batch.settings.scale)
        self.rows, self.unit = batch.placed(scale, metric == "cosine")
        self.labels = self.rows.labels
        caps = None
        if batch.has_categories and metric != "cosine":
            caps = self.backend.asarray(np.where(batch.levels > 0, 1.0, np.inf)) / self.unit[:, None]
        self.norm = Norm(1 if metric in ("manhattan", "gower") else 2, caps)
        self.known: dict[Hashable, Any] = {}

    def knows(self, primitive: Any) -> bool:
        """Whether a shared primitive without arguments has been computed, and so is free."""
        return (primitive.__wrapped__,) in self.known

    def length(self, sums: Array) -> Array:
        unit = self.unit[(..., *[None] * (sums.ndim - 1))]
        if self.metric == "cosine":
            return sums * unit * unit / 2
        if self.metric == "euclidean":
            return self.xp.sqrt(sums) * unit
        return sums * unit / self.batch.n_features if self.metric == "gower" else sums * unit

    def labels_of(self, rows: Array) -> Array:
        return take_rows(self.backend, self.labels, rows)

    def share(self, flags: Array) -> Array:
        """How many of each subset's flags are set, over its number of rows."""
        return self.xp.astype(self.xp.count_nonzero(flags, axis=1), self.xp.float64) / self.n_rows

    def class_sums(self, values: Array) -> Array:
        """(n_subsets, classes): the sum of each class's values, added up on the host in one fixed order."""
        size, k = self.batch.n_subsets, self.batch.n_classes
        cells = to_host(self.labels) + k * np.arange(size)[:, None]
        return self.backend.asarray(np.bincount(cells.ravel(), to_host(values).ravel(), size * k).reshape(size, k))

    def class_means(self, values: Array) -> Array:
        """(n_subsets, classes): the mean of each class's values or flags, or NaN for a class that a subset lacks."""
        counts = self.batch.class_counts()
        return self.class_sums(values) / self.xp.where(counts > 0, counts, self.xp.nan)

    @shared
    def neighbour_index(self) -> NeighbourIndex:
        return self.backend.neighbour_index(self.rows, self.norm)

    @shared
    def tree(self) -> Edges:
        return self.neighbour_index().spanning_tree()

    @shared
    def crossings(self) -> Array:
        """Which edges of the tree join different classes."""
        return self.labels_of(self.tree().u) != self.labels_of(self.tree().v)

    @shared
    def diameter(self) -> Array:
        return diameter(self.backend, self.rows, self.norm)

    @shared
    def nearest(self, k: int) -> Neighbours:
        return self.neighbour_index().nearest(k)

    @shared
    def nearest_enemy(self) -> Neighbours:
        return self.neighbour_index().nearest_enemy(self.labels)

    @shared
    def nearest_friend(self) -> Array:
        return self.neighbour_index().nearest_friend(self.labels)

    @shared
    def unique(self) -> UniqueLabelledPoints:
        return UniqueLabelledPoints(self.backend, self.neighbour_index(), self.labels)

    @shared
    def enemy_radius(self) -> Array:
        """How far each row is from its nearest enemy, as the radius of a ball; infinite without one."""
        return length_of(self.xp, self.nearest_enemy().distance, self.norm)

    @shared
    def local_set_sizes(self) -> Array:
        """For each row, the rows that are nearer to it than its nearest enemy, itself included."""
        return self.unique().count_within(self.enemy_radius())


@shared
def metric_batch_of(batch: Batch, metric: str) -> MetricBatch:
    return MetricBatch(batch, metric)
