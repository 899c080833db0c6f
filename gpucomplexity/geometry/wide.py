"""The points of a whole wide table, made a strip of rows at a time, so that they are its only float64 copy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Backend, Rows, canonical_rows, tiles, to_host, transposed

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
            self.sizes = self.xp.concat(self._by_strip(self._sizes_of, self.n_rows), axis=0)
            self.has_zero_rows = bool(self.xp.any(self.sizes[:, 0] == 0))

    def _by_strip(self, function: Callable[[slice], Any], count: int) -> list[Any]:
        return self.backend.workers.map(function, list(tiles(self.backend, count, 32 * self.width)))

    def _sizes_of(self, strip: slice) -> Array:
        columns = self._scaled(transposed(self.xp, self.values[strip, :]))
        return self.xp.stack([size[0, 0, :] for size in row_sizes(self.backend, columns)], axis=1)

    def _scaled(self, columns: Array) -> Array:
        columns = self.xp.astype(columns, self.xp.float64, copy=False)[None, ...]
        return self.scale(columns, np.arange(columns.shape[1])[None]) if self.scale else columns

    def _coordinates(self, values: Array, sizes: Array) -> Array:
        """(1, width, rows): the coordinates of some (rows, width) values, which may be only the leading features."""
        columns = self._scaled(self.xp.matrix_transpose(values))
        return columns if sizes is None else normalised(self.backend, columns, sizes[:, 0], sizes[:, 1])

    def are_safe(self, points: Array) -> bool:
        """Whether these points can do without a unit. Those of float32 input can, since float64 holds their squares."""
        if self.values.dtype == self.xp.float32:
            return True
        found = self._by_strip(lambda strip: extremes(self.backend, points[:, strip, :]), self.n_rows)
        return not safe_unit(*to_host(self.xp.stack(found)).max(axis=0))[1]

    def take(self, rows: Array) -> Array:
        """(1, rows, width): the points of these rows. Rows of zeros get a further coordinate, as in `unit_rows`."""
        xp = self.xp
        shape = (1, rows.shape[0], self.width + self.has_zero_rows)
        points = xp.empty(shape, dtype=xp.float64, device=self.backend.device)

        def fill(strip: slice) -> None:
            sizes = None if self.sizes is None else xp.take(self.sizes, rows[strip], axis=0)
            columns = self._coordinates(xp.take(self.values, rows[strip], axis=0), sizes)
            points[:, strip, : self.width] = xp.matrix_transpose(columns)
            if sizes is not None and self.has_zero_rows:
                points[0, strip, self.width] = xp.astype(sizes[:, 0] == 0, xp.float64)

        self._by_strip(fill, rows.shape[0])
        return points

    def sort(self, labels: Array) -> tuple[Array, Array]:
        """`Backend.sort_rows` of the points, under (1, rows) labels. Only rows whose keys tie are read whole."""
        xp = self.xp
        backend = self.backend
        keys = self._coordinates(self.values[:, : min(KEY_FEATURES, self.width)], self.sizes)
        order, is_first = backend.sort_rows(transposed(xp, keys), labels)
        if bool(xp.all(is_first)):
            return order, is_first
        ties = ~(is_first & xp.roll(is_first, -1, axis=1))
        rows = order[ties]
        tied_order, differs = backend.sort_rows(self.take(rows), backend.take_rows(labels, rows[None, :]))
        place = xp.maximum(xp.cumulative_sum(xp.astype(ties, xp.int64), axis=1) - 1, 0)
        order = xp.where(ties, backend.take_rows(backend.take_rows(rows[None, :], tied_order), place), order)
        return order, xp.where(ties, backend.take_rows(differs, place), is_first)

    def canonical(self, labels: Array) -> Rows:
        """The points in canonical order. They are made in that order, so no second copy is needed."""
        placeholder = self.backend.full((1, self.n_rows, 1), 0.0)
        rows = canonical_rows(self.backend, placeholder, labels, self.sort(labels))
        return rows._replace(points=self.take(rows.order[0, :]))
