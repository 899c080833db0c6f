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
    farthest_friend,
    length_of,
)

from .batch import Batch, label_free, shared
from .shared_lists import LEAST_ROWS, ListedDistances

BY_SIDES = ("manhattan", "gower")
"""The metrics that sum absolute differences. The others sum squares."""


def scale_under(metric: str, scale: str) -> str:
    """The scaling that a metric's distances use: Gower's needs ranges, and the cosine rows of unit length."""
    return {"gower": "auto" if scale == "auto" else "minmax", "cosine": "unit"}.get(metric, scale)


class MetricBatch:
    """A batch as a metric space, with its spanning tree, neighbours and local sets, each computed at most once.

    Arrays are (n_subsets, rows, ...) in canonical order. A row's *friends* share its label, and its *enemies* do not.
    Primitives give plain sums of terms, which order as distances do; `length` makes them the metric's.
    """

    def __init__(self, batch: Batch, metric: str, dense: bool = True) -> None:
        """Unless they must be `dense`, the points may be sparse, and only this class's methods can read them."""
        self.backend, self.xp, self.settings, self.metric = batch.backend, batch.xp, batch.settings, metric
        self.batch, self.n_rows = batch, batch.n_rows
        self.rows, self._host_unit = batch.placed(scale_under(metric, batch.settings.scale), metric == "cosine", dense)
        self.is_sparse = hasattr(self.rows.points, "background")
        self.labels, self.unit = self.rows.labels, self.backend.asarray(self._host_unit)
        caps = None
        if batch.has_categories and metric != "cosine":
            caps = self.backend.asarray(np.where(batch.levels > 0, 1.0, np.inf)) / self.unit[:, None]
        self.norm = Norm(1 if metric in BY_SIDES else 2, caps)
        self.known: dict[Hashable, Any] = {}
        self.geometry: dict[Hashable, Any] = batch.geometry.setdefault((metric, self.is_sparse), {})

    def knows(self, primitive: Any) -> bool:
        """Whether a shared primitive without arguments has been computed, and so is free."""
        return (primitive.__wrapped__,) in self.known

    def length(self, sums: Array) -> Array:
        """The metric's distances, from a primitive's sums of terms, on the device or on the host."""
        xp, unit = (np, self._host_unit) if isinstance(sums, np.ndarray) else (self.xp, self.unit)
        unit = unit[(..., *[None] * (sums.ndim - 1))]
        if self.metric == "cosine":
            return sums * unit * unit / 2
        if self.metric == "euclidean":
            return xp.sqrt(sums) * unit
        return sums * unit / self.batch.n_features if self.metric == "gower" else sums * unit

    def labels_of(self, rows: Array) -> Array:
        return self.backend.take_rows(self.labels, rows)

    def in_drawn_order(self, values: Array) -> Array:
        """(n_subsets, rows) values, back in the order in which the rows were drawn."""
        return self.backend.take_rows(values, self._positions())

    @shared
    def _positions(self) -> Array:
        return self.xp.argsort(self.rows.order, axis=1, stable=False)

    def share(self, flags: Array) -> Array:
        """How many of each subset's flags are set, over its number of rows."""
        return self.xp.astype(self.xp.count_nonzero(flags, axis=1), self.xp.float64) / self.n_rows

    def class_sums(self, values: Array) -> Array:
        """(n_subsets, classes): the sum of each class's values."""
        return self.backend.weighted_bincount(self.labels, values, self.batch.n_classes)

    def class_means(self, values: Array) -> Array:
        """(n_subsets, classes): the mean of each class's values or flags, or NaN for a class that a subset lacks."""
        counts = self.batch.class_counts()
        return self.class_sums(values) / self.xp.where(counts > 0, counts, self.xp.nan)

    @label_free
    def neighbour_index(self) -> NeighbourIndex:
        return self.backend.neighbour_index(self.rows, self.norm)

    def _index_with_neighbours(self) -> NeighbourIndex:
        """The index, after the search for neighbours if any measure will want one: other searches start from it."""
        if self._most_neighbours():
            self.nearest(1)
        return self.neighbour_index()

    @label_free
    def tree(self) -> Edges:
        """The minimum spanning tree."""
        return self._index_with_neighbours().spanning_tree()

    @shared
    def crossings(self) -> Array:
        """Which edges of the tree join different classes."""
        return self.labels_of(self.tree().u) != self.labels_of(self.tree().v)

    @label_free
    def diameter(self) -> Array:
        if self.is_sparse:
            first, stop = np.arange(self.n_rows)[None], np.full((1, self.n_rows), self.n_rows)
            return self.backend.farthest(self.rows.points, first, stop, np.zeros(1), self.norm).max(axis=1)
        return diameter(self.backend, self.rows, self.norm)

    def nearest(self, k: int) -> Neighbours:
        """Each row's k nearest other rows. One search, with the batch's largest k, serves the smaller ones."""
        found = self._nearest(max(k, self._most_neighbours()))
        return Neighbours(found.index[:, :, :k], found.distance[:, :, :k])

    def _most_neighbours(self) -> int:
        """The k of the one search for neighbours: what measures read, or what several labels need to list."""
        listed = self.batch.list_lengths.get(self.metric, 0)
        return min(max(self.batch.neighbours.get(self.metric, 0), listed), self.n_rows - 1)

    @label_free
    def _nearest(self, k: int) -> Neighbours:
        return self.neighbour_index().nearest(k)

    @shared
    def nearest_enemy(self) -> Neighbours:
        return self._index_with_neighbours().nearest_enemy(self.labels)

    @shared
    def enemy_distance(self) -> Array:
        """That of `nearest_enemy`. It can be quicker to find, since no tie has to be settled."""
        listed = None if self.knows(MetricBatch.nearest_enemy) else self._listed()
        return listed.to_nearest(friend=False) if listed else self.nearest_enemy().distance

    @shared
    def nearest_friend(self) -> Array:
        listed = self._listed()
        return listed.to_nearest(friend=True) if listed else self._index_with_neighbours().nearest_friend(self.labels)

    @shared
    def _listed(self) -> ListedDistances | None:
        """What serves one large subset under each of several labels."""
        if self.metric in self.batch.list_lengths and self.batch.n_subsets == 1 and self.n_rows >= LEAST_ROWS:
            return ListedDistances(self.backend, self.rows, self.norm, self.nearest(self._most_neighbours()))
        return None

    def farthest_friend(self) -> Array:
        return farthest_friend(self.backend, self.rows, self.norm)

    @shared
    def unique(self) -> UniqueLabelledPoints:
        return UniqueLabelledPoints(self.backend, self.neighbour_index(), self.labels)

    @shared
    def enemy_radius(self) -> Array:
        """How far each row is from its nearest enemy, as the radius of a ball; infinite without one."""
        return length_of(self.xp, self.enemy_distance(), self.norm)

    @shared
    def local_set_sizes(self) -> Array:
        """For each row, the rows that are nearer to it than its nearest enemy, itself included."""
        return self.unique().count_within(self.enemy_radius())

    def local_set_holders(self) -> Array:
        """For each row, the local sets that hold it."""
        return self.unique().count_holders(self.enemy_radius())


def metric_batch_of(batch: Batch, metric: str, dense: bool = True) -> MetricBatch:
    """The batch's one `MetricBatch` for a metric, or one of two if it has both sparse and dense points."""
    has_sparse_points = batch.is_sparse and (metric == "cosine" or batch.device_table.dataset.is_sparse)
    return _metric_batch(batch, metric, dense or not has_sparse_points)


@shared
def _metric_batch(batch: Batch, metric: str, dense: bool) -> MetricBatch:
    return MetricBatch(batch, metric, dense)
