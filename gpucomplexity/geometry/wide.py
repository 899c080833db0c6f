"""The points of a whole wide table, made a strip of rows at a time from values in the type of the input."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Backend, LazyPoints, Rows, canonical_rows, tiles, to_host, transposed

from .points import extremes, normalised, row_sizes, safe_unit

KEY_FEATURES = 8
"""Rows are first sorted by this many leading features, which is enough to order most of them."""

Scale = Callable[[Array, np.ndarray], Array]
"""Scales (1, width, rows) columns that hold the (1, width) features."""


class WideRows:
    """The rows of (rows, features) `values` as float64 points: scaled, and of unit length if `unit`."""

    def __init__(self, backend: Backend, values: Array, scale: Scale | None = None, unit: bool = False) -> None:
        self.backend = backend
        self.xp = backend.xp
        self.values = values
        self.scale = scale
        self.n_rows, self.width = values.shape
        self.sizes: Array = None
        """(rows, 2): each row's `row_sizes`, if rows get unit length."""
        self.has_zero_rows = False
        if unit:
            self.sizes = self.xp.concat(self._by_strip(self._sizes_of, self.n_rows, self.width), axis=0)
            self.has_zero_rows = bool(self.xp.any(self.sizes[:, 0] == 0))

    def _by_strip(self, function: Callable[[slice], Any], count: int, width: int) -> list[Any]:
        return self.backend.workers.map(function, list(tiles(self.backend, count, 16 * width)))

    def _sizes_of(self, strip: slice) -> Array:
        columns = self._scaled(transposed(self.xp, self.values[strip, :]), slice(0, self.width))
        return self.xp.stack([size[0, 0, :] for size in row_sizes(self.backend, columns)], axis=1)

    def _scaled(self, columns: Array, features: slice) -> Array:
        columns = self.xp.astype(columns, self.xp.float64, copy=False)[None, ...]
        return self.scale(columns, np.arange(features.start, features.stop)[None]) if self.scale else columns

    def _coordinates(self, rows: Array, features: slice) -> Array:
        """(1, features, rows): some coordinates of some rows."""
        xp = self.xp
        if hasattr(self.values, "flags"):  # their `take` would first copy a table that is not contiguous
            values = self.values[rows, features]
        else:
            values = xp.take(self.values, rows, axis=0)[:, features]
        columns = self._scaled(xp.matrix_transpose(values), features)
        if self.sizes is None:
            return columns
        sizes = xp.take(self.sizes, rows, axis=0)
        return normalised(self.backend, columns, sizes[:, 0], sizes[:, 1])

    def _fill(self, out: Array, rows: Array, features: slice, first_column: int = 0) -> None:
        """Write some coordinates of some rows to (1, rows, any) `out`, from its `first_column` on."""
        width = features.stop - features.start

        def fill(strip: slice) -> None:
            columns = self._coordinates(rows[strip], features)
            out[:, strip, first_column : first_column + width] = self.xp.matrix_transpose(columns)

        self._by_strip(fill, rows.shape[0], width)

    def _empty(self, count: int, width: int) -> Array:
        return self.xp.empty((1, count, width), dtype=self.xp.float64, device=self.backend.device)

    def are_safe(self) -> bool:
        """Whether the points can do without a unit. Those of narrower input can, since float64 holds their squares."""
        if self.values.dtype != self.xp.float64:
            return True
        rows = self.backend.arange(self.n_rows)

        def extremes_of(strip: slice) -> Array:
            return extremes(self.backend, self._coordinates(rows[strip], slice(0, self.width)))

        found = self._by_strip(extremes_of, self.n_rows, self.width)
        return not safe_unit(*to_host(self.xp.stack(found)).max(axis=0))[1]

    def take(self, rows: Array) -> Array:
        """(1, rows, width): the points of these rows. Rows of zeros get a further coordinate, as in `unit_rows`."""
        xp = self.xp
        points = self._empty(rows.shape[0], self.width + self.has_zero_rows)
        self._fill(points, rows, slice(0, self.width))
        if self.has_zero_rows:
            points[0, :, self.width] = xp.astype(xp.take(self.sizes, rows, axis=0)[:, 0] == 0, xp.float64)
        return points

    def columns(self, features: slice) -> Array:
        """(1, features, rows): some coordinates of all rows."""
        xp = self.xp
        shape = (1, features.stop - features.start, self.n_rows)
        columns = xp.empty(shape, dtype=xp.float64, device=self.backend.device)
        rows = self.backend.arange(self.n_rows)

        def fill(strip: slice) -> None:
            columns[:, :, strip] = self._coordinates(rows[strip], features)

        self._by_strip(fill, self.n_rows, shape[1])
        return columns

    def _take_on(self, backend: Backend, rows: Array) -> Array:
        """`take` with the threads of another backend on the same device, as each task of a cluster has its own."""
        other = copy.copy(self)
        other.backend = backend
        return other.take(rows)

    def sort(self, labels: Array) -> tuple[Array, Array]:
        """`Backend.sort_rows` of the points, under (1, rows) labels. Only rows that tie so far are read further."""
        xp = self.xp
        backend = self.backend
        features = slice(0, min(KEY_FEATURES, self.width))
        keys = self._empty(self.n_rows, features.stop)
        self._fill(keys, backend.arange(self.n_rows), features)
        order, is_first = backend.sort_rows(keys, labels)
        del keys
        while features.stop < self.width and not bool(xp.all(is_first)):
            ties = ~(is_first & xp.roll(is_first, -1, axis=1))
            rows = order[ties]
            fitting = max(KEY_FEATURES, backend.memory // (32 * rows.shape[0]))
            features = slice(features.stop, min(features.stop + fitting, self.width))
            keys = self._empty(rows.shape[0], 1 + features.stop - features.start)
            keys[0, :, 0] = xp.cumulative_sum(xp.astype(is_first[ties], xp.float64))  # the order so far
            self._fill(keys, rows, features, first_column=1)
            tied_order, differs = backend.sort_rows(keys, backend.take_rows(labels, rows[None, :]))
            del keys
            place = xp.maximum(xp.cumulative_sum(xp.astype(ties, xp.int64), axis=1) - 1, 0)
            order = xp.where(ties, backend.take_rows(backend.take_rows(rows[None, :], tied_order), place), order)
            is_first = xp.where(ties, backend.take_rows(differs, place), is_first)
        return order, is_first

    def canonical(self, labels: Array, lazy: bool = False) -> Rows:
        """The points in canonical order, as `LazyPoints` if `lazy`. They are made in that order, so need no copy."""
        placeholder = self.backend.full((1, self.n_rows, 1), 0.0)
        rows = canonical_rows(self.backend, placeholder, labels, self.sort(labels))
        points = LazyPoints(self._take_on, rows.order[0, :], self.width + self.has_zero_rows)
        return rows._replace(points=points if lazy else points.read(self.backend))
