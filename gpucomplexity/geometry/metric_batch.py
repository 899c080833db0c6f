"""A batch under one metric: what the measures that need distances are given."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Self

import numpy as np

from gpucomplexity_backends import (
    Array,
    Backend,
    Edges,
    NeighbourIndex,
    Neighbours,
    Norm,
    UniqueLabelledPoints,
    diameter,
    farthest_friend,
    length_of,
)

from ..data.dataset import Dataset
from ..options import Settings
from .batch import Batch, label_free, shared
from .device_table import DeviceTable, is_wide
from .shared_lists import MIN_LISTED_ROWS, ListedDistances

L1_METRICS = ("manhattan", "gower")
"""The metrics that sum absolute differences. The others sum squares."""


def scale_under(metric: str, scale: str) -> str:
    """The scale that a metric's distances use. Gower's needs ranges, and the cosine needs rows of unit length."""
    return {"gower": "auto" if scale == "auto" else "minmax", "cosine": "unit"}.get(metric, scale)


def search_rows(backend: Backend, dataset: Dataset, metric: str | None, k: int, n_queries: int) -> int:
    """How many of a table's points and of its queries a search for k neighbours may hold at a time."""
    has_caps = metric != "cosine" and dataset.levels.any()
    norm = Norm(1 if metric in L1_METRICS else 2, True if has_caps else None)
    return backend.search_rows(len(dataset.columns), k + 1, n_queries, norm)


def needs_blocks(
    backend: Backend, dataset: Dataset, metric: str | None, k: int, n_queries: int, copies: int = 1
) -> bool:
    """Whether to read the table's points lazily, for work that takes `copies` times the memory of that search."""
    is_plain = is_wide(dataset) and not (metric == "cosine" and dataset.levels.any())
    return is_plain and copies * len(dataset.rows) > search_rows(backend, dataset, metric, k, n_queries)


class MetricBatch:
    """A batch as a metric space, with its spanning tree, neighbours and local sets, each computed at most once.

    Arrays have the shape (n_subsets, rows, ...), with the rows in canonical order. Searches give raw distances: sums of
    squares or of absolute differences, which sort as the metric's distances do. `length` converts them.

    Unless `dense`, the points may be sparse or lazy, and only this class's methods can then read them.
    """

    def __init__(self, batch: Batch, metric: str, dense: bool = True) -> None:
        self.batch = batch
        self.metric = metric
        self.backend = batch.backend
        self.xp = batch.xp
        self.settings = batch.settings
        self.n_rows = batch.n_rows
        scale = scale_under(metric, batch.settings.scale)
        self.rows, self._host_unit = batch.scaled_points(scale, indicators=metric == "cosine", dense=dense)
        self.is_sparse = hasattr(self.rows.points, "background")
        self.labels = self.rows.labels
        self.unit = self.backend.asarray(self._host_unit)
        caps = None
        if batch.has_categories and metric != "cosine":  # capping the difference of two codes makes a mismatch count 1
            caps = self.backend.asarray(np.where(batch.levels > 0, 1.0, np.inf)) / self.unit[:, None]
        self.norm = Norm(1 if metric in L1_METRICS else 2, caps)
        self.cache: dict[Hashable, Any] = {}
        form = type(self.rows.points).__name__  # dense, sparse or lazy
        self.label_free_cache: dict[Hashable, Any] = batch.label_free_cache.setdefault((metric, form), {})

    @classmethod
    def of_table(cls, table: DeviceTable, settings: Settings, dense: bool = False, is_lazy: bool = False) -> Self:
        """A whole table as one subset, under the metric of the settings or else the Euclidean one."""
        return cls(Batch(table, settings, is_lazy=is_lazy), settings.metric or "euclidean", dense)

    def is_cached(self, method: Any) -> bool:
        """Whether a `shared` method without arguments has been computed already, so that calling it is free."""
        return (method.__wrapped__,) in self.cache

    def length(self, sums: Array) -> Array:
        """Convert raw distances, on the device or on the host, to the metric's distances."""
        on_host = isinstance(sums, np.ndarray)
        xp = np if on_host else self.xp
        unit = self._host_unit if on_host else self.unit
        unit = unit[(..., *[None] * (sums.ndim - 1))]
        if self.metric == "cosine":
            return sums * unit * unit / 2
        if self.metric == "euclidean":
            return xp.sqrt(sums) * unit
        return sums * unit / self.batch.n_features if self.metric == "gower" else sums * unit

    def labels_of(self, rows: Array) -> Array:
        """The labels of the rows with these (n_subsets, ...) numbers."""
        return self.backend.take_rows(self.labels, rows)

    def in_drawn_order(self, values: Array) -> Array:
        """Put (n_subsets, rows) values from canonical order back into drawn order."""
        return self.backend.take_rows(values, self._positions())

    @shared
    def _positions(self) -> Array:
        return self.xp.argsort(self.rows.order, axis=1, stable=False)

    def share(self, flags: Array) -> Array:
        """(n_subsets,): the number of each subset's flags that are set, divided by its number of rows."""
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
        """The index. If any measure will want neighbours they are found first, since they speed up other searches."""
        if self._max_neighbours():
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
        """(n_subsets,): the largest raw distance between two rows."""
        if self.is_sparse:
            first = np.arange(self.n_rows)[None]
            stop = np.full((1, self.n_rows), self.n_rows)
            return self.backend.farthest(self.rows.points, first, stop, np.zeros(1), self.norm).max(axis=1)
        return diameter(self.backend, self.rows, self.norm)

    def nearest(self, k: int) -> Neighbours:
        """Each row's k nearest other rows. One search, with the batch's largest k, serves every smaller k."""
        found = self._nearest(max(k, self._max_neighbours()))
        return Neighbours(found.index[:, :, :k], found.distance[:, :, :k])

    def _max_neighbours(self) -> int:
        """The k of that one search: the most that any measure reads, or the length of the labels' shared lists."""
        listed = self.batch.list_lengths.get(self.metric, 0)
        return min(max(self.batch.neighbours.get(self.metric, 0), listed), self.n_rows - 1)

    @label_free
    def _nearest(self, k: int) -> Neighbours:
        return self.neighbour_index().nearest(k)

    @shared
    def nearest_enemy(self) -> Neighbours:
        """Each row's nearest row of another class, and the raw distance to it."""
        return self._index_with_neighbours().nearest_enemy(self.labels)

    @shared
    def enemy_distance(self) -> Array:
        """The raw distance to the nearest enemy. It can be quicker than `nearest_enemy`, since ties do not matter."""
        listed = None if self.is_cached(MetricBatch.nearest_enemy) else self._listed()
        return listed.to_nearest(friend=False) if listed else self.nearest_enemy().distance

    @shared
    def nearest_friend(self) -> Array:
        """The raw distance to each row's nearest other row of its class; infinite if it has none."""
        listed = self._listed()
        return listed.to_nearest(friend=True) if listed else self._index_with_neighbours().nearest_friend(self.labels)

    @shared
    def _listed(self) -> ListedDistances | None:
        """The neighbour lists that several labels share, if the batch is one large subset of a multilabel table."""
        if self.metric in self.batch.list_lengths and self.batch.n_subsets == 1 and self.n_rows >= MIN_LISTED_ROWS:
            return ListedDistances(self.backend, self.rows, self.norm, self.nearest(self._max_neighbours()))
        return None

    def farthest_friend(self) -> Array:
        """The raw distance to each row's farthest row of its class."""
        return farthest_friend(self.backend, self.rows, self.norm)

    @shared
    def unique(self) -> UniqueLabelledPoints:
        """The rows with the duplicates in each class merged, for queries about balls."""
        return UniqueLabelledPoints(self.backend, self.neighbour_index(), self.labels)

    @shared
    def enemy_radius(self) -> Array:
        """How far each row is from its nearest enemy, as the radius of a ball; infinite without one."""
        return length_of(self.xp, self.enemy_distance(), self.norm)

    @shared
    def local_set_sizes(self) -> Array:
        """The size of each row's local set: the rows that are nearer to it than its nearest enemy, itself included."""
        return self.unique().count_within(self.enemy_radius())

    def local_set_holders(self) -> Array:
        """For each row, the number of local sets that hold it."""
        return self.unique().count_holders(self.enemy_radius())


def metric_batch_of(batch: Batch, metric: str, dense: bool = True) -> MetricBatch:
    """The batch's cached `MetricBatch` for a metric. A sparse or lazy batch may have a dense one beside it."""
    has_sparse_points = batch.is_sparse and (metric == "cosine" or batch.device_table.dataset.is_sparse)
    return _metric_batch(batch, metric, dense or not (has_sparse_points or batch.is_lazy))


@shared
def _metric_batch(batch: Batch, metric: str, dense: bool) -> MetricBatch:
    return MetricBatch(batch, metric, dense)
