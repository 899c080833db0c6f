"""A table's columns as the learners and checks see them. They read no label, so several labels share them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack, issparse, vstack
from sklearn.preprocessing import normalize
from sklearn.utils.sparsefuncs import mean_variance_axis

from gpucomplexity_backends import to_host
from gpucomplexity_backends.properties import cached_property
from gpucomplexity_backends.workers import Workers, usable_cores

from ..api.request import describe
from ..geometry.batch import Batch
from ..geometry.device_table import DeviceTable
from ..measures.registry import Shape, all_pairs
from ..options import Settings
from .embedding_points import MAX_INPUT, EmbeddingPoints, Moments, is_large_and_wide
from .groups import at_most, codes_of
from .neighbours import N_NEIGHBOURS, NeighbourGraph
from .ranks import RankedColumn, ranked_column
from .running import DiagnosisRunner, is_held_sparse
from .table import InputTable
from .text import TextVectors

SECONDS_PER_NEIGHBOUR = 4e-9
"""What the portable backend spends on a pair of rows for each neighbour. A diagnosis makes about three searches."""
MIN_NONZERO_SHARE = 0.1
"""A number that is above its least value more rarely than this is scaled like an indicator, not standardised."""
MIN_CONTINUOUS_SHARE = 0.95
CONTINUITY_ROWS = 100


class Features:
    """The rows of X, sorted by content so that nothing depends on their order, and those of X_test.

    Throughout `diagnosis`, a row's number is its place in this sorted order, and `position` leads back to X. Where an
    array holds the test rows too, they follow the table's own, in their given order.

    A *point* has a coordinate for each numeric feature and an indicator for each category. Under ``scale="auto"``,
    numbers are clipped and scaled as for the measures, and then standardised unless they share a unit. A number
    with missing values also has an indicator for those. A text has a few dozen coordinates, which together weigh as
    much as one feature.

    A large, wide table of numbers is held only once, in float32: its points are the learners' `inputs`.
    """

    order: np.ndarray
    """(rows,): where each row is in the dataset."""
    position: np.ndarray
    """(rows,): where each row is in X."""
    embedding: EmbeddingPoints | None = None
    """What makes the points of a large, wide table."""
    varies: np.ndarray
    """(width,): which coordinates are not constant."""
    texts: dict[str, TextVectors]
    """Each column of free text as TF-IDF, for the rows and then the test rows."""
    graph: NeighbourGraph

    def __init__(self, table: InputTable, test: InputTable | None, settings: Settings, runner: DiagnosisRunner) -> None:
        self.table = table
        self.test = test
        self.dataset = table.dataset
        self.settings = settings
        self.runner = runner
        self.workers = Workers(runner.resources.n_jobs or usable_cores())
        self.workers.on_loop = runner.progress.loop if runner.progress.may_show else None
        self._ranked: dict[int, RankedColumn] = {}
        self.n_rows = len(self.dataset.rows)
        self.names = self.dataset.feature_names
        self.levels = self.dataset.levels
        """(features,): how many categories each has, or 0 for a number."""
        self.feature_of = np.repeat(np.arange(len(self.levels)), np.maximum(self.levels, 1))
        """(width,): the feature that each coordinate comes from, ascending. A number's own value comes first."""
        self.is_text = np.array([name in table.texts for name in self.names])
        """(features,): which are free text. Their `column` only tells which texts are equal."""
        is_unscaled = settings.metric == "cosine" or settings.scale == "none"
        dated = {name for names in table.dates.values() for name in names} if is_unscaled else set()
        self._is_replaced = self.is_text | [name in dated for name in self.names]
        """(features,): which have other coordinates than their value. Unscaled seconds would drown all else."""
        shape = Shape(self.n_rows, len(self.feature_of), 1, settings)
        seconds = 3 * (all_pairs(shape) + SECONDS_PER_NEIGHBOUR * N_NEIGHBOURS * self.n_rows**2)
        runner.on_table(self.dataset, self._make_points, seconds)

    def _make_points(self, table: DeviceTable) -> None:
        """Sort and scale the rows. The runner calls it again on the CPU if a GPU fails."""
        shown = ("metric", "scale", "random_state")
        self.info = describe(table, {name: getattr(self.settings, name) for name in shown})
        order, is_first = self._sorted(table)
        self.info = replace(self.info, duplicate_share=np.count_nonzero(~is_first) / self.n_rows)
        self.order = order
        self.position = self.dataset.rows[order]
        self.texts = {
            name: TextVectors.of(cells[order], () if self.test is None else self.test.texts[name].tolist())
            for name, cells in self.table.texts.items()
        }
        self.unique_id = np.cumsum(is_first) - 1
        """(rows,): a number from 0 that identical rows share."""
        deviations = partial(self._deviations, table)
        if is_large_and_wide(self.table) and (self.test is None or not self.test.dataset.is_sparse):
            scalings = Batch(table, self.settings).scalings(self._scale)
            is_cosine = self.settings.metric == "cosine"
            self.embedding = EmbeddingPoints(self.table.values, order, scalings, is_cosine, deviations, self.workers)
            self.varies = self.embedding.varies
        else:
            self._scale_in_float64(table, deviations)
        self.graph = NeighbourGraph(weakref.proxy(self))  # no cycle, so that the points are freed at once

    def _scale_in_float64(self, table: DeviceTable, deviations: Callable[[Moments], np.ndarray]) -> None:
        points = self._scaled(table)[self.order]
        with np.errstate(over="ignore", invalid="ignore"):  # unscaled points have no use for their variance
            moments = Moments(column_variances(points), dense((points != 0).sum(axis=0)).ravel(), np.empty(0))
        divisors = deviations(moments)
        self._points = _divided(points, divisors)
        self._test_points = None
        if self.test is not None:
            self._test_points = _divided(self._scaled(table.with_rows(self.test.dataset)), divisors)
        self._add_coordinates()
        self.varies = dense(self._points.max(axis=0) != self._points.min(axis=0)).ravel()

    @property
    def points(self) -> Any:
        """(rows, width), between which distances are taken. They are CSR if the table is better so."""
        return self._points if self.embedding is None else self.inputs[: self.n_rows]

    @property
    def test_points(self) -> Any:
        """The same for the test rows, or None."""
        if self.embedding is None:
            return self._test_points
        return None if self.test is None else self.inputs[self.n_rows :]

    def points_of(self, rows: np.ndarray) -> Any:
        """The points of some ascending rows. For a large table, this does not make the others'."""
        if len(rows) == self.n_rows:
            return self.points
        if self.embedding is None or "inputs" in vars(self):
            return self.points[rows]
        return self.embedding.fill(np.empty((len(rows), self.width), np.float32), self.table.values, self.order[rows])

    @property
    def unit(self) -> float:
        """The distance between scaled rows whose points are 1 apart."""
        return 1.0 if self.embedding is None else self.embedding.unit

    @property
    def width(self) -> int:
        return len(self.feature_of)

    @property
    def is_sparse(self) -> bool:
        return self.embedding is None and issparse(self._points)

    @cached_property
    def is_continuous(self) -> bool:
        """Whether nearly all values have a fraction, unlike codes, counts, zeros and missing values."""
        if self.dataset.is_sparse:
            return False
        rows = self.order[at_most(self.graph.first, CONTINUITY_ROWS, np.random.default_rng(0))]
        has_fraction = self.table.values[rows] % 1 != 0
        if self.table.missing is not None:
            has_fraction &= ~self.table.missing[rows]
        return bool(has_fraction.mean() > MIN_CONTINUOUS_SHARE)

    def _sorted(self, table: DeviceTable) -> tuple[np.ndarray, np.ndarray]:
        """The order of the rows by their values, by which were missing and by label; and which differ from the last."""
        order, is_first = (to_host(part)[0] for part in table.sort())
        if self.table.missing is None:
            return order, is_first
        pattern = np.unique(np.packbits(self.table.missing[order], axis=1), axis=0, return_inverse=True)[1].ravel()
        keys = np.cumsum(is_first) * self.n_rows + pattern
        finer = np.argsort(keys, kind="stable")
        return order[finer], np.diff(keys[finer], prepend=-1) > 0

    def _more_coordinates(self) -> Iterator[tuple[int, np.ndarray]]:
        """Features, each with a block of (rows + test rows, any) coordinates that the cleaned table lacks."""

        def with_test_rows(read: Callable[[InputTable, int], np.ndarray], feature: int) -> np.ndarray:
            in_test = [] if self.test is None else [read(self.test, feature)]
            return np.concatenate([read(self.table, feature)[self.order], *in_test])[:, None]

        for feature in np.flatnonzero(self._is_replaced).tolist():
            if self.is_text[feature]:
                yield feature, self.texts[self.names[feature]].coordinates(self.settings.random_state)
            else:
                own = self.column(feature)
                yield feature, (with_test_rows(InputTable.column, feature) - own.min()) / (np.ptp(own) or 1)
        if self.table.missing is not None:
            parts = {name for names in self.table.dates.values() for name in names[1:]}
            for feature in np.flatnonzero(self.table.missing.any(axis=0) & (self.levels == 0)).tolist():
                if self.names[feature] not in parts:
                    yield feature, with_test_rows(InputTable.is_missing, feature)

    def _add_coordinates(self) -> None:
        """Put `_more_coordinates` into the points, beside or in place of their features' own."""
        if not (blocks := list(self._more_coordinates())):
            return
        added = np.hstack([block for _, block in blocks], dtype=float)
        feature_of = np.concatenate([self.feature_of, *(np.full(block.shape[1], at) for at, block in blocks)])
        chosen = np.argsort(feature_of, kind="stable")
        chosen = chosen[~np.isin(chosen, np.flatnonzero(self._is_replaced[self.feature_of]))]
        self.feature_of = feature_of[chosen]
        self._points = _beside(self._points, added[: self.n_rows])[:, chosen]
        if self._test_points is not None:
            self._test_points = _beside(self._test_points, added[self.n_rows :])[:, chosen]

    @property
    def _scale(self) -> str:
        if self.settings.metric == "cosine":
            return "none"
        return "minmax" if self.settings.metric == "gower" and self.settings.scale != "auto" else self.settings.scale

    def _scaled(self, table: DeviceTable) -> Any:
        metric = self.settings.metric
        scale = self._scale
        if self.dataset.is_sparse:  # moving the origin would fill the zeros, and changes no distance
            points = csr_array(table.dataset.values, dtype=float)
            points = points if scale == "none" else _divided(points, table.scaling(scale).spread)
        elif is_held_sparse(self.dataset):
            points = self._sparse_indicators(to_host(Batch(table, self.settings).columns(scale, False)[0, ...]).T)
        else:
            points = to_host(Batch(table, self.settings).columns(scale, True)[0, ...]).T
        if metric != "cosine":
            return points
        if self._is_replaced.any():  # they must not count in a row's length
            points = _divided(points, np.where(self._is_replaced[self.feature_of], np.inf, 1))
        return normalize(points / (abs(points).max() or 1))

    def _sparse_indicators(self, cells: np.ndarray) -> csr_array:
        """Points from (rows, features) scaled numbers and category codes. A new category has no indicator."""
        is_number = self.levels == 0
        codes = np.where(is_number, 0, cells).astype(np.int64)
        is_known = codes < self.levels
        values = np.where(is_number, cells, is_known)
        columns = np.searchsorted(self.feature_of, np.arange(len(self.levels))) + np.where(is_known, codes, 0)
        starts = np.arange(len(cells) + 1) * len(self.levels)
        return csr_array((values.ravel(), columns.ravel(), starts), shape=(len(cells), len(self.feature_of)))

    def _deviations(self, table: DeviceTable, moments: Moments) -> np.ndarray:
        """(width,): the divisors that standardise the numbers."""
        if self.settings.scale != "auto" or self.settings.metric not in (None, "euclidean", "manhattan"):
            return np.ones(self.width)
        is_numeric = self.levels[self.feature_of] == 0
        deviation = np.sqrt(moments.variance)
        if table.scaling("auto").common_unit:
            deviation[:] = np.sqrt(np.mean(deviation[is_numeric] ** 2))
        else:
            is_numeric &= moments.nonzero > MIN_NONZERO_SHARE * self.n_rows
        return np.where(is_numeric & (deviation > 0), deviation, 1.0)

    @property
    def test_rows(self) -> np.ndarray:
        """The numbers of the test rows."""
        return self.n_rows + np.arange(0 if self.test is None else len(self.test.dataset.rows))

    def column(self, feature: int) -> np.ndarray:
        """(rows,): a feature's unscaled numbers, with missing values filled in, or its categories' codes."""
        return self.table.column(feature)[self.order]

    def is_missing(self, feature: int) -> np.ndarray:
        """(rows,): where a feature had no value in X."""
        return self.table.is_missing(feature)[self.order]

    def ranks(self, feature: int, rows: np.ndarray) -> np.ndarray:
        """A feature's `RankedColumn.ranks` in some rows. In a large, wide table they are ranks among those rows."""
        if self.embedding is None:
            return self._ranked_column(feature).ranks[rows]
        return (2 * codes_of(self.inputs[rows, feature]) + 1).astype(np.float32)

    def is_whole(self, feature: int) -> bool:
        """Whether a feature's values are whole numbers."""
        if self.embedding is None:
            return self._ranked_column(feature).is_whole
        return not (self.table.values[self.order[:: self.n_rows // CONTINUITY_ROWS + 1], feature] % 1).any()

    def _ranked_column(self, feature: int) -> RankedColumn:
        """It is kept for the next split and the next label."""
        if feature not in self._ranked:
            self._ranked[feature] = ranked_column(self, feature)
        return self._ranked[feature]

    @cached_property
    def inputs(self) -> Any:
        """(rows + test rows, width): the points in float32, with a total variance of 1, and centred if dense."""
        if self.embedding is not None:
            inputs = np.empty((self.n_rows + len(self.test_rows), self.width), np.float32)
            self.embedding.fill(inputs[: self.n_rows], self.table.values, self.order)
            if self.test is not None:
                self.embedding.fill(inputs[self.n_rows :], self.test.values, self.test_rows - self.n_rows)
            return inputs
        reach = abs(self.points).max() or 1.0
        spread = reach * np.sqrt(column_variances(self.points / reach).sum()) or 1.0
        parts = [part for part in (self.points, self.test_points) if part is not None]
        if issparse(self.points):
            points = csr_array(vstack(parts))
            data = np.clip(points.data / spread, -MAX_INPUT, MAX_INPUT).astype(np.float32)
            return csr_array((data, points.indices.astype(np.int32), points.indptr.astype(np.int32)), points.shape)
        centred = np.concatenate(parts) - self.points.mean(axis=0)
        return np.clip(centred / spread, -MAX_INPUT, MAX_INPUT).astype(np.float32, order="C")


def dense(values: Any) -> np.ndarray:
    return values.toarray() if issparse(values) else np.asarray(values)


def column_variances(points: Any) -> np.ndarray:
    return mean_variance_axis(points, 0)[1] if issparse(points) else points.var(axis=0)


def _beside(points: Any, more: np.ndarray) -> Any:
    return csr_array(hstack([points, csr_array(more)])) if issparse(points) else np.hstack([points, more])


def _divided(points: Any, divisors: np.ndarray) -> Any:
    return csr_array(points @ diags_array(1 / divisors)) if issparse(points) else points / divisors
