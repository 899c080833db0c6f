"""A batch of subsets of one shape, which is what a measure is given."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from gpucomplexity_backends import Array, Rows, canonical_rows, tiles, to_host, transposed
from gpucomplexity_backends.algorithms.ordering import relabelled

from ..data.target import Target
from ..options import Settings
from .device_table import DeviceTable
from .points import extremes, in_unit, safe_unit, unit_rows
from .scaling import DENOISED, Scaling
from .wide import WideRows

Function = TypeVar("Function", bound=Callable[..., Any])

NUMBER = -1
"""In `Batch.layout`, the category of a coordinate that is a number."""
PADDING_COLUMN = -2
"""Likewise, that of a column of zeros that only pads a subset to the batch's width."""
MAX_TILE_COLUMNS = 64
"""Of a wide table. So many values of a row fill several cache lines, and more would be read no faster."""


def _cached_in(attribute: str, function: Function) -> Function:
    @wraps(function)
    def cached(owner: Any, *args: Hashable) -> Any:
        cache = getattr(owner, attribute)
        key = (function, *args)
        if key not in cache:
            cache[key] = function(owner, *args)
        return cache[key]

    return cast(Function, cached)


def shared(function: Function) -> Function:
    """A decorator that caches `function(batch, *args)` on the batch, so that all measures share the result."""
    return _cached_in("cache", function)


def label_free(function: Function) -> Function:
    """Like `shared`, for a function that reads no label. All the targets of a job share its result."""
    return _cached_in("label_free_cache", function)


class Batch:
    """Subsets of a table that have equally many rows and features. The first axis of every array runs over them.

    Subsets may differ in their number of coordinates, if they hold different categorical features. The narrower ones
    are then padded with columns of zeros.

    Parameters
    ----------
    device_table, settings
        The table, and the settings of the call.
    n_subsets : int
        By default the batch is a single subset, the whole table.
    features, rows : ndarray of shape (n_subsets, n), optional
        The positions of each subset's features and rows; by default all of them.
    neighbours : dict, optional
        For each metric, the largest number of neighbours that any measure will ask for.
    list_lengths : dict, optional
        For each metric, the length of the neighbour lists that several labels share. See `shared_lists`.
    is_lazy : bool
        Whether the points of a whole wide table are `LazyPoints`, for all that do not ask for dense ones.
    """

    def __init__(
        self,
        device_table: DeviceTable,
        settings: Settings,
        n_subsets: int = 1,
        features: np.ndarray | None = None,
        rows: np.ndarray | None = None,
        neighbours: Mapping[str, int] | None = None,
        list_lengths: Mapping[str, int] | None = None,
        is_lazy: bool = False,
    ) -> None:
        table_rows, table_features = device_table.dataset.values.shape
        self.device_table = device_table
        self.settings = settings
        self.target = device_table.target
        self.backend = device_table.backend
        self.xp = device_table.xp
        self.neighbours = neighbours or {}
        self.list_lengths = list_lengths or {}
        self.is_lazy = is_lazy
        if features is None:
            features = np.broadcast_to(np.arange(table_features), (n_subsets, table_features))
        self.features = features
        self.n_subsets = n_subsets
        self.n_rows = table_rows if rows is None else rows.shape[1]
        self.n_features = features.shape[1]
        self.n_classes = len(self.target.classes)
        self.levels = device_table.dataset.levels[features]
        """(n_subsets, features), on the host: the number of categories of each feature, or 0 for a number."""
        self.has_categories = bool(self.levels.any())
        self.cache: dict[Hashable, Any] = {}
        self.label_free_cache: dict[Hashable, Any] = {}
        self._rows = None if rows is None else self.backend.asarray(rows, self.xp.int64)
        self._is_whole_table = n_subsets == 1 and rows is None and features[0].tolist() == list(range(table_features))
        may_be_sparse = n_subsets == 1 and self.backend.name == "numpy"
        self.is_sparse = may_be_sparse and device_table.dataset.spared(self.n_rows, self.n_features)[0] > 0
        """Whether the coordinates are better held as `SparseRows`. The backend then accepts those too."""
        if self.is_sparse:
            from gpucomplexity_backends.sparse import SparseBackend

            self.backend = SparseBackend.beside(self.backend)

    def with_target(self, target: Target) -> Batch:
        """The same subsets under other labels. The two batches share everything that is `label_free`."""
        other = copy.copy(self)
        other.target = target
        other.n_classes = len(target.classes)
        other.cache = {}
        return other

    def labels(self) -> Array:
        """(n_subsets, rows): the class codes, in drawn order."""
        return self._labels(self.target)

    @label_free
    def _labels(self, target: Target) -> Array:
        xp = self.xp
        labels = self.device_table.labels(target)
        if self._rows is None:
            return xp.broadcast_to(labels, (self.n_subsets, self.n_rows))
        return xp.reshape(xp.take(labels, xp.reshape(self._rows, (-1,))), self._rows.shape)

    @shared
    def class_counts(self) -> Array:
        """(n_subsets, classes) float64: the rows of each class. A subset may lack some classes."""
        return self.xp.astype(self.backend.bincount(self.labels(), self.n_classes), self.xp.float64)

    def pairs(self) -> tuple[Array, Array]:
        """Two arrays with the lower and the higher class of each pair of classes."""
        return self.device_table.once(
            ("pairs", self.n_classes), lambda: tuple(map(self.backend.asarray, np.triu_indices(self.n_classes, 1)))
        )

    def columns(self, scale: str, indicators: bool) -> Array:
        """(n_subsets, width, rows): the scaled columns, in drawn order. Categories are `indicators`, or else codes."""
        xp = self.xp
        features, level = self.layout() if indicators and self.has_categories else (self.features, None)
        columns = self._gather(features)
        for scaling in self.scalings(scale):
            columns = scaling.apply(self.backend, columns, features)
        if level is not None:
            level = self.backend.asarray(level[:, :, None], xp.float64)
            columns = xp.where(level == NUMBER, columns, xp.astype((columns == level) & (level >= 0), xp.float64))
        return columns

    def scalings(self, scale: str) -> list[Scaling]:
        """The scalings to apply, in turn, to put columns on a scale.

        If the call's own scale removes rounding error from constant columns, every other scale must do so too.
        """
        names = []
        if self.settings.scale in DENOISED and scale not in DENOISED:
            names.append("constants")
        if scale not in ("none", "unit"):
            names.append(scale)
        return [self.device_table.scaling(name) for name in names]

    def wide_rows(self, scale: str) -> WideRows | None:
        """The points as `WideRows`, if the batch is a whole wide table and needs no indicators for the cosine."""
        if not self._is_whole_table or not self.device_table.is_wide or (scale == "unit" and self.has_categories):
            return None
        backend = self.backend
        scalings = [scaling for scaling in self.scalings(scale) if not scaling.is_identity]

        def scaled(columns: Array, features: np.ndarray) -> Array:
            for scaling in scalings:
                columns = scaling.apply(backend, columns, features)
            return columns

        return WideRows(backend, self.device_table.values, scaled, scale == "unit")

    @shared
    def coordinates(self) -> Rows:
        """The unscaled coordinates, (n_subsets, rows, width), in canonical order."""
        return self._with_own_labels(self._coordinates())

    @label_free
    def _coordinates(self) -> Rows:
        if not self.has_categories and (wide := self.wide_rows("none")):
            return wide.canonical(self._labels(self.device_table.target))
        return self._canonical(self.columns("none", True), monotone=not self.has_categories)

    def scaled_points(self, scale: str, indicators: bool, dense: bool = True) -> tuple[Rows, Array]:
        """The points for distances, in canonical order; and their (n_subsets,) unit, on the host.

        The scale "unit" leaves the columns alone and gives each row length 1. Unless `dense`, the points may be
        `SparseRows` or `LazyPoints`.
        """
        indicators = indicators and self.has_categories
        sparse = not dense and self.is_sparse and (indicators or self.device_table.dataset.is_sparse)
        return self._labelled_points(scale, indicators, sparse, self.is_lazy and not dense)

    @shared
    def _labelled_points(self, scale: str, indicators: bool, sparse: bool, lazy: bool) -> tuple[Rows, Array]:
        rows, unit = self._sparse_points(scale) if sparse else self._points(scale, indicators, lazy)
        return self._with_own_labels(rows), unit

    @label_free
    def _sparse_points(self, scale: str) -> tuple[Rows, Array]:
        from . import sparse

        points, unit = sparse.scaled_points(self, scale)
        return canonical_rows(self.backend, points, self._labels(self.device_table.target)), unit

    @label_free
    def sparse_columns(self) -> Array:
        """What ``columns("none", True)`` gives, as `SparseRows`."""
        from . import sparse

        return sparse.coordinates(self, "none").columns()

    def sparse_cells(self) -> Any:
        """(rows, width) CSR: the cells of the first subset, for a sparse table."""
        matrix = self.device_table.dataset.values
        if self._is_whole_table:
            return matrix
        return (matrix if self._rows is None else matrix[self._rows[0]])[:, self.features[0]].sorted_indices()

    @label_free
    def _points(self, scale: str, indicators: bool, lazy: bool) -> tuple[Rows, Array]:
        backend = self.backend
        if not indicators and (wide := self.wide_rows(scale)) and wide.are_safe():
            return wide.canonical(self._labels(self.device_table.target), lazy), np.ones(1)
        columns = self.columns(scale, indicators)
        if scale == "unit":
            columns = unit_rows(backend, columns)
        backend.workers.check()
        unit, unsafe = safe_unit(*to_host(extremes(backend, columns)))
        if unsafe:
            columns = in_unit(backend, columns, backend.asarray(unit)[:, None, None])
        return self._canonical(columns, monotone=scale != "unit" and not indicators), unit

    def _canonical(self, columns: Array, monotone: bool) -> Rows:
        """The rows in canonical order under the table's own labels.

        If each column is a `monotone` function of one of the table's, the table's own sort may be reused.
        """
        table = self.device_table
        reuse = self._is_whole_table and monotone and table.is_sorted and _merges_no_values(table, columns[0, ...])
        points = transposed(self.xp, columns)
        labels = self._labels(table.target)
        return canonical_rows(self.backend, points, labels, table.sort() if reuse else None)

    def _with_own_labels(self, rows: Rows) -> Rows:
        return rows if self.target is self.device_table.target else relabelled(self.backend, rows, self.labels())

    def by_column(self, function: Callable[[Batch, Array], Array], bytes_each: int) -> Iterator[Array]:
        """Yield `function(batch, columns)`, of shape (n_subsets, columns, ...), for tiles of the unscaled coordinates.

        The function must treat each column on its own, ignore the order of the rows, and need about `bytes_each` for a
        column. Subspaces can then look their columns up in one result for the whole table.
        """
        device_table = self.device_table
        xp = self.xp
        fits = len(device_table.dataset.columns) * bytes_each < self.backend.memory // 2
        has_whole_columns = self._rows is None and not device_table.dataset.levels.any()
        if has_whole_columns and device_table.subsets_per_column > 1 and fits:
            parts = Batch(device_table, self.settings).with_target(self.target)._by_tile(function, bytes_each)
            table = device_table.once((function, self.target), lambda: xp.concat(list(parts), axis=1))
            for tile in tiles(self.backend, self.n_features, self.n_subsets * bytes_each):
                taken = xp.take(table[0, ...], self.backend.asarray(self.features[:, tile].ravel()), axis=0)
                yield xp.reshape(taken, (self.n_subsets, -1, *table.shape[2:]))
        else:
            yield from self._by_tile(function, bytes_each)

    def _by_tile(self, function: Callable[[Batch, Array], Array], bytes_each: int) -> Iterator[Array]:
        if self.is_sparse:
            columns = self.sparse_columns()
            parts = tiles(self.backend, columns.shape[1], 4 * bytes_each)
            yield from (function(self, columns.take(tile)) for tile in parts)
            return
        if not self.has_categories and (wide := self.wide_rows("none")):
            # A row-major table is slow to read by single columns, so a tile may take a quarter of the budget.
            step = max(1, self.backend.memory // 4 // (4 * bytes_each + 8 * self.n_rows))
            for first, stop in self.backend.workers.pieces(self.n_features, min(step, MAX_TILE_COLUMNS)):
                yield function(self, wide.columns(slice(first, stop)))
            return
        columns = self.columns("none", True)
        for tile in tiles(self.backend, columns.shape[1], self.n_subsets * (4 * bytes_each + self.n_rows)):
            yield function(self, columns[:, tile, :])

    def _gather(self, features: np.ndarray) -> Array:
        """(n_subsets, width, rows): the table's cells in these (n_subsets, width) features."""
        if self.device_table.dataset.is_sparse and not self._is_whole_table:
            parts = [self.device_table.load()[chosen] for chosen in features]
            parts = parts if self._rows is None else [part[:, rows] for part, rows in zip(parts, self._rows)]
            return np.stack([part.toarray() for part in parts])
        xp = self.xp
        table = self.device_table.columns
        if self._is_whole_table and features is self.features:
            return table[None, ...]
        index = self.backend.asarray(np.array(features, dtype=np.int64))
        if self._rows is not None:
            index = index[:, :, None] * table.shape[1] + self._rows[:, None, :]
            table = xp.reshape(table, (-1,))
        return xp.reshape(xp.take(table, xp.reshape(index, (-1,)), axis=0), (*features.shape, self.n_rows))

    @label_free
    def layout(self) -> tuple[np.ndarray, np.ndarray]:
        """Two (n_subsets, width) arrays: each coordinate's feature, and its category, NUMBER or PADDING_COLUMN."""
        widths = np.maximum(self.levels, 1)
        features = np.zeros((self.n_subsets, widths.sum(axis=1).max()), np.int64)
        level = np.full(features.shape, PADDING_COLUMN)
        is_real = np.arange(features.shape[1]) < widths.sum(axis=1, keepdims=True)
        features[is_real] = np.repeat(self.features, widths.ravel())
        within = np.arange(widths.sum()) - np.repeat(np.cumsum(widths) - widths.ravel(), widths.ravel())
        level[is_real] = np.where(np.repeat(self.levels, widths.ravel()) > 0, within, NUMBER)
        return features, level


def _merges_no_values(table: DeviceTable, scaled: Array) -> bool:
    """Whether the table's sort is valid for its (features, rows) scaled columns. Rounding or clipping can add ties."""
    xp = table.xp
    order, is_first = table.sort()

    def steps(columns: Array) -> Array:
        ordered = xp.take(columns, order[0, :], axis=1)
        return ordered[:, 1:] != ordered[:, :-1]

    if bool(xp.all(steps(scaled[:1, :]) == is_first[:, 1:])):  # the first column alone decides
        return True
    parts = tiles(table.backend, scaled.shape[0], 8 * scaled.shape[1])
    return bool(xp.all(xp.stack([xp.all(steps(scaled[at, :]) == steps(table.columns[at, :])) for at in parts])))
