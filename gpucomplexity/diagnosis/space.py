"""A table's rows as points, and exact searches among them on the call's backend."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, issparse
from sklearn.preprocessing import normalize
from sklearn.utils.sparsefuncs import mean_variance_axis

from gpucomplexity_backends import Neighbours, to_host
from gpucomplexity_backends.properties import cached_property

from ..api.request import describe
from ..data.dataset import Dataset
from ..data.validation import check_dataset
from ..engine import Runner
from ..engine.job import TUNED_GAIN
from ..geometry.batch import Batch
from ..geometry.device_table import DeviceTable
from ..geometry.nearest import nearest_rows
from ..measures.registry import Shape, all_pairs
from ..options import Settings

NEIGHBOURS = 32
SECONDS_PER_PICK = 4e-9
"""What the portable backend spends on a pair of rows for each neighbour. A diagnosis makes about three searches."""
RARE = 0.1
FAR = 1e6
"""In units of the table's spread. New rows are clipped there, so that their squares fit in float32."""


class Space:
    """The rows in canonical order, so that nothing depends on the input's. Identical rows are one *unique point*.

    A point has a coordinate for each numeric feature and an indicator for each category. Under ``scale="auto"``,
    numbers are clipped and scaled as for the measures, and then standardised unless they share a unit.
    """

    def __init__(self, dataset: Dataset, settings: Settings, runner: Runner) -> None:
        self.dataset, self.settings, self.runner = dataset, settings, runner
        self.feature = np.repeat(np.arange(len(dataset.levels)), np.maximum(dataset.levels, 1))
        """(width,): the feature that each coordinate comes from."""
        shape = Shape(len(dataset.rows), len(self.feature), 1, settings)
        seconds = 3 * (all_pairs(shape) + SECONDS_PER_PICK * NEIGHBOURS * shape.rows**2)
        runner.progress.advance(0, seconds / TUNED_GAIN)
        runner.on_table(dataset, self._place, seconds)

    def _place(self, table: DeviceTable) -> None:
        self._table = table
        self.info = describe(
            table, {name: getattr(self.settings, name) for name in ("metric", "scale", "random_state")}
        )
        order, is_first = (to_host(part)[0] for part in table.sort())
        self.order = order
        """(rows,): where each row is in the dataset."""
        self.unique_id = np.cumsum(is_first) - 1
        """(rows,): each row's unique point."""
        self.first = np.flatnonzero(is_first)
        """(unique points,): each one's first row."""
        points = self._scaled(table)[order]
        self._unit = np.ones(points.shape[1])
        if self.settings.scale == "auto" and self.settings.metric in (None, "euclidean", "manhattan"):
            self._unit = self._deviations(points)
        self.points = self._divided(points)
        """(rows, width) float64, between which distances are taken. They are CSR if the table is better so."""
        self.varies = dense(points.max(axis=0) != points.min(axis=0)).ravel()
        """(width,)"""

    def _scaled(self, table: DeviceTable) -> Any:
        metric, scale = self.settings.metric, self.settings.scale
        if metric == "cosine" or (metric == "gower" and scale != "auto"):
            scale = "none" if metric == "cosine" else "minmax"
        batch, levels = Batch(table, self.settings), self.dataset.levels
        if self.dataset.is_sparse:  # moving the origin would fill the zeros, and changes no distance
            points = csr_array(table.dataset.values, dtype=float)
            points = points if scale == "none" else points @ diags_array(1 / table.scaling(scale).spread)
        elif is_held_sparse(self.dataset):
            cells, is_number = to_host(batch.columns(scale, False)[0, ...]).T, levels == 0
            codes = np.where(is_number, 0, cells).astype(np.int64)
            values = np.where(is_number, cells, codes < levels)  # a new category has no indicator
            at = np.searchsorted(self.feature, np.arange(len(levels))) + np.where(codes < levels, codes, 0)
            starts = np.arange(len(cells) + 1) * len(levels)
            points = csr_array((values.ravel(), at.ravel(), starts), shape=(len(cells), len(self.feature)))
        else:
            points = to_host(batch.columns(scale, True)[0, ...]).T
        return normalize(points / (abs(points).max() or 1)) if metric == "cosine" else points

    def _deviations(self, points: Any) -> np.ndarray:
        """(width,): what standardises the numbers. Like an indicator, one that is nearly always 0 keeps its range."""
        numeric = self.dataset.levels[self.feature] == 0
        deviation = np.sqrt(_variance(points))
        if self._table.scaling("auto").common_unit:
            deviation[:] = np.sqrt(np.mean(deviation[numeric] ** 2))
        else:
            numeric &= dense((points != 0).sum(axis=0)).ravel() > RARE * points.shape[0]
        return np.where(numeric & (deviation > 0), deviation, 1.0)

    def _divided(self, points: Any) -> Any:
        return csr_array(points @ diags_array(1 / self._unit)) if issparse(points) else points / self._unit

    def points_of(self, others: Dataset) -> Any:
        """The points of other rows, as `Schema.queries` gives them."""
        return self._divided(self._scaled(self._table.with_rows(others)))

    @cached_property
    def _values(self) -> Any:
        return self.dataset.values.tocsc() if self.dataset.is_sparse else to_host(self.dataset.values)

    def column(self, feature: int) -> np.ndarray:
        """(rows,): a feature's unscaled numbers, or its categories' codes."""
        return dense(self._values[:, feature : feature + 1])[self.order, 0]

    @cached_property
    def _centre_and_spread(self) -> tuple[np.ndarray, float]:
        reach = abs(self.points).max() or 1.0
        return self.points.mean(axis=0), reach * np.sqrt(_variance(self.points / reach).sum()) or 1.0

    def inputs_of(self, points: Any) -> Any:
        """Points as models take them: float32, with a total variance of 1 over the table, and centred if dense."""
        centre, spread = self._centre_and_spread
        if issparse(points):
            data = np.clip(points.data / spread, -FAR, FAR).astype(np.float32)
            indices, starts = points.indices.astype(np.int32), points.indptr.astype(np.int32)
            return csr_array((data, indices, starts), shape=points.shape)
        return np.clip((points - centre) / spread, -FAR, FAR).astype(np.float32, order="C")

    @cached_property
    def inputs(self) -> Any:
        return self.inputs_of(self.points)

    @cached_property
    def variance(self) -> np.ndarray:
        """(width,): that of each coordinate of `inputs`."""
        return _variance(self.inputs).astype(float)

    @cached_property
    def nearest_unique(self) -> Neighbours:
        """(unique points, k): each one's nearest others."""
        if len(self.first) == 1:
            return Neighbours(np.zeros((1, 0), np.int64), np.zeros((1, 0)))
        return self.search(self.points[self.first] if len(self.first) < len(self.unique_id) else self.points)

    def search(self, points: Any, queries: Any = None) -> Neighbours:
        """The `NEIGHBOURS` nearest of `points` to each of them or to each query, or as many as there are."""
        dataset = check_dataset(points, None, need_target=False, compact=True)
        others = None if queries is None else dataset.schema.queries(queries, dataset.values)
        metric = "manhattan" if self.settings.metric in ("manhattan", "gower") else "euclidean"
        k = min(NEIGHBOURS, points.shape[0] - (queries is None))
        settings = replace(self.settings, metric=metric, scale="none", k=k)
        return self.runner.on_table(dataset, lambda table: nearest_rows(table, settings, others))


def is_held_sparse(dataset: Dataset) -> bool:
    return dataset.is_sparse or dataset.spared(*dataset.values.shape)[0] > 0


def dense(values: Any) -> np.ndarray:
    return values.toarray() if issparse(values) else np.asarray(values)


def _variance(points: Any) -> np.ndarray:
    return mean_variance_axis(points, 0)[1] if issparse(points) else points.var(axis=0)
