"""What a measure is given: subsets of one shape, and their primitives, each computed at most once."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import reduce, wraps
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

NUMBER, PADDING_COLUMN = -1, -2
"""What `Batch.layout` has in the place of a category."""


def _cached_in(cache: str, function: Function) -> Function:
    @wraps(function)
    def cached(owner: Any, *args: Hashable) -> Any:
        known, key = getattr(owner, cache), (function, *args)
        if key not in known:
            known[key] = function(owner, *args)
        return known[key]

    return cast(Function, cached)


def shared(function: Function) -> Function:
    """Compute `function(batch, *args)` at most once, for all the measures that ask for it."""
    return _cached_in("known", function)


def label_free(function: Function) -> Function:
    """Like `shared`, for a function that reads no label: it is computed once for all targets."""
    return _cached_in("geometry", function)


class Batch:
    """Subsets with equally many rows and features. Every array leads with an axis over them.

    *Coordinates* are the features with each category as an indicator column. Where that makes subsets
    differ in width, the narrower ones end in columns of zeros.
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
    ) -> None:
        self.device_table, self.settings, self.target = device_table, settings, device_table.target
        self.backend, self.xp = device_table.backend, device_table.xp
        self.neighbours = neighbours or {}
        """By metric, the most neighbours that any measure will ask for."""
        self.list_lengths = list_lengths or {}
        """By metric, among how many neighbours several labels may look for their enemies."""
        n, width = device_table.dataset.values.shape
        self.n_subsets, self.n_rows = n_subsets, n if rows is None else rows.shape[1]
        self.features = np.broadcast_to(np.arange(width), (n_subsets, width)) if features is None else features
        self.n_features, self.n_classes = self.features.shape[1], len(self.target.classes)
        self.levels = device_table.dataset.levels[self.features]
        """(n_subsets, features), on the host: the categories of each feature, or 0 for a number."""
        self.has_categories = bool(self.levels.any())
        self.known: dict[Hashable, Any] = {}
        self.geometry: dict[Hashable, Any] = {}
        self._rows = None if rows is None else self.backend.asarray(rows, self.xp.int64)
        self._whole = n_subsets == 1 and rows is None and self.features[0].tolist() == list(range(width))
        is_alone = n_subsets == 1 and self.backend.name == "numpy"
        self.is_sparse = is_alone and device_table.dataset.spared(self.n_rows, self.n_features)[0] > 0
        """Whether the coordinates are better held as `SparseRows`, which the backend then takes too."""
        if self.is_sparse:
            from gpucomplexity_backends.sparse import SparseBackend

            self.backend = SparseBackend.beside(self.backend)

    def with_target(self, target: Target) -> Batch:
        """The same subsets under other labels. The two batches share all that is `label_free`."""
        other = copy.copy(self)
        other.target, other.n_classes, other.known = target, len(target.classes), {}
        return other

    def labels(self) -> Array:
        """(n_subsets, rows), in the order in which the rows were drawn."""
        return self._labels(self.target)

    @label_free
    def _labels(self, target: Target) -> Array:
        xp, labels = self.xp, self.device_table.labels(target)
        if self._rows is None:
            return xp.broadcast_to(labels, (self.n_subsets, self.n_rows))
        return xp.reshape(xp.take(labels, xp.reshape(self._rows, (-1,))), self._rows.shape)

    @shared
    def class_counts(self) -> Array:
        """(n_subsets, classes) float64. A subset may lack some classes."""
        return self.xp.astype(self.backend.bincount(self.labels(), self.n_classes), self.xp.float64)

    def pairs(self) -> tuple[Array, Array]:
        """The two classes of each unordered pair, the lower first."""
        return self.device_table.once(
            ("pairs", self.n_classes), lambda: tuple(map(self.backend.asarray, np.triu_indices(self.n_classes, 1)))
        )

    def columns(self, scale: str, indicators: bool) -> Array:
        """(n_subsets, width, rows), in the order drawn: the coordinates, or the features with categories as codes."""
        xp, asarray = self.xp, self.backend.asarray
        features, level = self.layout() if indicators and self.has_categories else (self.features, None)
        columns = self._gather(features)
        for scaling in self.scalings(scale):
            columns = scaling.apply(self.backend, columns, features)
        if level is not None:
            level = asarray(level[:, :, None], xp.float64)
            columns = xp.where(level == NUMBER, columns, xp.astype((columns == level) & (level >= 0), xp.float64))
        return columns

    def scalings(self, scale: str) -> list[Scaling]:
        """The steps that put columns on a scale. "none" and "unit" have at most the one that removes rounding error."""
        names = ["constants"] * (self.settings.scale in DENOISED and scale not in DENOISED)
        return list(map(self.device_table.scaling, names + [scale] * (scale not in ("none", "unit"))))

    def wide_rows(self, scale: str) -> WideRows | None:
        """The points by strips, if the batch is the whole of a wide table and needs no indicators for the cosine."""
        if not self._whole or not self.device_table.is_wide or (scale == "unit" and self.has_categories):
            return None
        backend, scalings = self.backend, [scaling for scaling in self.scalings(scale) if not scaling.is_identity]

        def scaled(columns: Array, features: np.ndarray) -> Array:
            return reduce(lambda found, scaling: scaling.apply(backend, found, features), scalings, columns)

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

    def placed(self, scale: str, indicators: bool, dense: bool = True) -> tuple[Rows, Array]:
        """Points for distances, in canonical order, and the (n_subsets,) power of two that is their unit, on the host.

        The scale "unit" leaves columns alone and gives rows unit length. Unless they must be `dense`, the points may be
        `SparseRows`.
        """
        indicators = indicators and self.has_categories
        sparse = not dense and self.is_sparse and (indicators or self.device_table.dataset.is_sparse)
        return self._labelled_points(scale, indicators, sparse)

    @shared
    def _labelled_points(self, scale: str, indicators: bool, sparse: bool) -> tuple[Rows, Array]:
        rows, unit = self._sparse_points(scale) if sparse else self._points(scale, indicators)
        return self._with_own_labels(rows), unit

    @label_free
    def _sparse_points(self, scale: str) -> tuple[Rows, Array]:
        from . import sparse

        points, unit = sparse.placed(self, scale)
        return canonical_rows(self.backend, points, self._labels(self.device_table.target)), unit

    @label_free
    def sparse_columns(self) -> Array:
        """What ``columns("none", True)`` gives, as `SparseRows`."""
        from . import sparse

        return sparse.coordinates(self, "none").columns()

    def sparse_cells(self) -> Any:
        """(rows, width) CSR: the first subset's cells of a sparse table."""
        matrix = self.device_table.dataset.values
        if self._whole:
            return matrix
        return (matrix if self._rows is None else matrix[self._rows[0]])[:, self.features[0]].sorted_indices()

    @label_free
    def _points(self, scale: str, indicators: bool) -> tuple[Rows, Array]:
        backend = self.backend
        if not indicators and (wide := self.wide_rows(scale)):
            rows = wide.canonical(self._labels(self.device_table.target))
            if wide.are_safe(rows.points):
                return rows, np.ones(1)
        columns = self.columns(scale, indicators)
        if scale == "unit":
            columns = unit_rows(backend, columns)
        backend.workers.check()
        unit, unsafe = safe_unit(*to_host(extremes(backend, columns)))
        if unsafe:
            columns = in_unit(backend, columns, backend.asarray(unit)[:, None, None])
        return self._canonical(columns, monotone=scale != "unit" and not indicators), unit

    def _canonical(self, columns: Array, monotone: bool) -> Rows:
        """The rows under the table's own labels. Columns that are `monotone` in the table's may reuse its sort."""
        table = self.device_table
        reuse = self._whole and monotone and table.is_sorted and _merges_no_values(table, columns[0, ...])
        points, labels = transposed(self.xp, columns), self._labels(table.target)
        return canonical_rows(self.backend, points, labels, table.sort() if reuse else None)

    def _with_own_labels(self, rows: Rows) -> Rows:
        return rows if self.target is self.device_table.target else relabelled(self.backend, rows, self.labels())

    def by_column(self, function: Callable[[Batch, Array], Array], bytes_each: int) -> Iterator[Array]:
        """`function(batch, columns)`, (n_subsets, some, ...), for tile after tile of the unscaled coordinates.

        It must treat each column alone, in any order of rows. Subspaces then share one pass over the table.
        """
        device_table, xp = self.device_table, self.xp
        fits = len(device_table.dataset.columns) * bytes_each < self.backend.memory // 2
        if self._rows is None and not device_table.dataset.levels.any() and device_table.reuse > 1 and fits:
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
        columns = self.columns("none", True)
        for tile in tiles(self.backend, columns.shape[1], self.n_subsets * (4 * bytes_each + self.n_rows)):
            yield function(self, columns[:, tile, :])

    def _gather(self, features: np.ndarray) -> Array:
        """(n_subsets, width, rows): the table's cells in these (n_subsets, width) features."""
        if self.device_table.dataset.is_sparse and not self._whole:
            parts = [self.device_table.load()[chosen] for chosen in features]
            parts = parts if self._rows is None else [part[:, rows] for part, rows in zip(parts, self._rows)]
            return np.stack([part.toarray() for part in parts])
        xp, table = self.xp, self.device_table.columns
        if self._whole and features is self.features:
            return table[None, ...]
        index = self.backend.asarray(np.array(features, dtype=np.int64))
        if self._rows is not None:
            index, table = index[:, :, None] * table.shape[1] + self._rows[:, None, :], xp.reshape(table, (-1,))
        return xp.reshape(xp.take(table, xp.reshape(index, (-1,)), axis=0), (*features.shape, self.n_rows))

    @label_free
    def layout(self) -> tuple[np.ndarray, np.ndarray]:
        """(n_subsets, width) each: a coordinate's feature, and its category, NUMBER or PADDING_COLUMN."""
        widths = np.maximum(self.levels, 1)
        features = np.zeros((self.n_subsets, widths.sum(axis=1).max()), np.int64)
        level = np.full(features.shape, PADDING_COLUMN)
        real = np.arange(features.shape[1]) < widths.sum(axis=1, keepdims=True)
        features[real] = np.repeat(self.features, widths.ravel())
        within = np.arange(widths.sum()) - np.repeat(np.cumsum(widths) - widths.ravel(), widths.ravel())
        level[real] = np.where(np.repeat(self.levels, widths.ravel()) > 0, within, NUMBER)
        return features, level


def _merges_no_values(table: DeviceTable, scaled: Array) -> bool:
    """Whether rounding and clipping have left the table's sort right for its (n_features, n_rows) scaled columns."""
    xp, (order, is_first) = table.xp, table.sort()

    def steps(columns: Array) -> Array:
        ordered = xp.take(columns, order[0, :], axis=1)
        return ordered[:, 1:] != ordered[:, :-1]

    if bool(xp.all(steps(scaled[:1, :]) == is_first[:, 1:])):  # the first column alone decides
        return True
    parts = tiles(table.backend, scaled.shape[0], 8 * scaled.shape[1])
    return bool(xp.all(xp.stack([xp.all(steps(scaled[at, :]) == steps(table.columns[at, :])) for at in parts])))
