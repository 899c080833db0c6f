"""The nearest neighbours of a table's rows, from one exact search that all learners, checks and labels share."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import gen_batches

from gpucomplexity_backends import Neighbours
from gpucomplexity_backends.properties import cached_property

from ..data.dataset import Dataset
from ..data.validation import check_dataset
from ..engine import search_neighbours
from ..engine.job import KD_TREE_VISITS
from ..geometry.nearest import nearest_rows
from ..options import Settings

if TYPE_CHECKING:
    from .features import Features

N_NEIGHBOURS = 32
MIN_NEIGHBOURS = 12
"""A row whose list holds fewer training rows than this is searched again, among the training rows alone."""
MAX_COPIED_SHARE = 0.26
MIN_BLOCK_ROWS = 5200
"""A block of such a search has this share of the rows, or so many. A quarter of the table fits in one."""


class NeighbourGraph:
    """Identical rows are one *unique point*. The graph joins each of those to its nearest others."""

    def __init__(self, features: Features) -> None:
        self._features = features
        self._settings = features.settings
        self._runner = features.runner
        self.unique_id = features.unique_id
        """(rows,): each row's unique point, numbered from 0."""
        self.first = np.unique(self.unique_id, return_index=True)[1]
        """(unique points,): the first row of each."""

    def search(self, points: Any, queries: Any = None, k: int = N_NEIGHBOURS) -> Neighbours:
        """The k nearest of any `points` to each of them or to each query, or as many as there are."""
        dataset, settings, others = self._request(points, queries, k)
        found = self._runner.on_table(dataset, lambda table: nearest_rows(table, settings, others))
        self._runner.forget_table()
        return found

    def _shared_search(self, queries: Any = None) -> Neighbours:
        """The same among all unique points, as a step of the progress bar, on any cluster and with any checkpoint."""
        seconds = self._search_seconds(queries) / self._features.workers.threads
        self._runner.progress.plan_more(seconds)
        dataset, settings, others = self._request(self.points, queries, N_NEIGHBOURS)
        runner = self._runner.for_search
        with self._runner.progress.step(seconds):
            index, distance = search_neighbours(runner, dataset, settings, others, units=1)
        runner.forget_table()
        return Neighbours(index.astype(np.int32), distance)

    def _search_seconds(self, queries: Any) -> float:
        """Roughly, on one core, for the progress bar."""
        features = self._features
        n_points = len(self.first)
        width = features.points.nnz // features.n_rows + 100 if features.is_sparse else features.width
        n_queries = n_points if queries is None else queries.shape[0]
        visited = min(n_points / 2 if queries is None else n_points, KD_TREE_VISITS << min(width, 30))
        return n_queries * (visited * (4e-10 + 3e-12 * width) + 1.5e-5 + 1e-7 * width)

    def _request(self, points: Any, queries: Any, k: int) -> tuple[Dataset, Settings, Dataset | None]:
        dataset = check_dataset(points, None, need_target=False, compact=True)
        others = None if queries is None else dataset.schema.queries(queries, dataset.values)
        metric = "manhattan" if self._settings.metric in ("manhattan", "gower") else "euclidean"
        k = min(k, points.shape[0] - (queries is None))
        return dataset, replace(self._settings, metric=metric, scale="none", k=k), others

    @property
    def points(self) -> Any:
        """(unique points, width)."""
        return self._features.points_of(self.first)

    @cached_property
    def nearest(self) -> Neighbours:
        """(unique points, k): the nearest other unique points of each."""
        if len(self.first) == 1:
            return Neighbours(np.zeros((1, 0), np.int64), np.zeros((1, 0)))
        return self._shared_search()

    @cached_property
    def test_nearest(self) -> Neighbours:
        """(test rows, k): the nearest unique points of each test row."""
        return self._shared_search(self._features.test_points)

    def nearest_among(self, rows: np.ndarray) -> np.ndarray:
        """(len(rows), k): for each nearest other unique point, the position in `rows` of a row that has it, or -1."""
        own = self.unique_id[rows]
        position = np.full(len(self.first), -1, np.int32)
        position[own] = np.arange(len(rows))
        return position[self.nearest.index][own]

    def nearest_in_training(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """(len(test), k): the nearest unique points that have a row in `train`, padded with -1.

        `test` holds rows of the table, or else only test rows, which are numbered after those.
        """
        if test[0] < len(self.unique_id):
            points = self._features.points
            own = self.unique_id[test]
            ids = np.column_stack([own, self.nearest.index[own]])
        else:
            points = self._features.test_points
            test = test - len(self.unique_id)
            ids = self.test_nearest.index[test]
        is_known = np.bincount(self.unique_id[train], minlength=len(self.first)) > 0
        ids = np.take_along_axis(ids, np.argsort(~is_known[ids], axis=1, kind="stable"), axis=1)
        ids = np.where(is_known[ids], ids, -1)[:, :N_NEIGHBOURS]
        known = np.flatnonzero(is_known)
        has_too_few = (ids >= 0).sum(axis=1) < min(MIN_NEIGHBOURS, len(known))
        if has_too_few.any():
            found = self._search_again(known, points, test[has_too_few])
            ids[has_too_few, : found.shape[1]] = found
        return ids

    def _search_again(self, known: np.ndarray, points: Any, rows: np.ndarray) -> np.ndarray:
        """(len(rows), k): the nearest `known` unique points to some `rows` of `points`.

        A search takes copies of both sides, so those of a large, wide table go in blocks.
        """
        size = 2 * max(len(self.unique_id), len(rows))
        if self._features.embedding is not None:
            size = max(int(MAX_COPIED_SHARE * len(self.unique_id)), MIN_BLOCK_ROWS)
        found = []
        for asked in gen_batches(len(rows), size // 2):
            ids = []
            distances = []
            for among in np.array_split(known, math.ceil(len(known) / size)):
                part = self.search(self._features.points_of(self.first[among]), points[rows[asked]], MIN_NEIGHBOURS)
                ids.append(among[part.index])
                distances.append(part.distance)
            order = np.argsort(np.hstack(distances), axis=1, kind="stable")[:, :MIN_NEIGHBOURS]
            found.append(np.take_along_axis(np.hstack(ids), order, axis=1))
        return np.vstack(found)
