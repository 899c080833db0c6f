"""What a measure is given: subsets of one shape, and their primitives, each computed at most once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from gpucomplexity_backends import Array, Norm, Rows, canonical_rows, tiles, to_host, transposed

from ..options import Settings
from .device_table import DeviceTable

Function = TypeVar("Function", bound=Callable[..., Any])

NUMBER, PADDING_COLUMN = -1, -2
SAFE_EXPONENT = 60
"""Points whose largest value is within 2 ** +-this need no other unit."""
TOP_EXPONENT = 470
"""Where another unit puts the largest value: sums of squares fit, and so do squares of far smaller ones."""
VANISHING = 2.0**-460
"""Smaller values become zero, so that points which differ are never at distance zero."""


def shared(function: Function) -> Function:
    """Compute `function(batch or space, *args)` at most once, for all the measures that ask for it."""

    @wraps(function)
    def remembered(owner: Any, *args: Hashable) -> Any:
        key = (function, *args)
        if key not in owner.known:
            owner.known[key] = function(owner, *args)
        return owner.known[key]

    return cast(Function, remembered)


class Batch:
    """Subsets with equally many rows and features. Every array leads with an axis over them.

    *Coordinates* are the features with each category as an indicator column. Where that makes subsets
    differ in width, the narrower ones end in columns of zeros.
    """

    def __init__(
        self,
        device_table: DeviceTable,
        settings: Settings,
        n_subsets: int,
        features: np.ndarray | None,
        rows: np.ndarray | None,
    ) -> None:
        self.device_table, self.settings, self.backend, self.xp = (
            device_table,
            settings,
            device_table.backend,
            device_table.xp,
        )
        width, n = device_table.columns.shape
        self.n_subsets, self.n_rows = n_subsets, n if rows is None else rows.shape[1]
        self.features = np.broadcast_to(np.arange(width), (n_subsets, width)) if features is None else features
        self.n_features, self.n_classes = self.features.shape[1], len(device_table.dataset.classes)
        self.levels = device_table.dataset.levels[self.features]
        """(n_subsets, features), on the host: the categories of each feature, or 0 for a number."""
        self.has_categories = bool(self.levels.any())
        self.known: dict[Hashable, Any] = {}
        self._rows = None if rows is None else self.backend.asarray(rows, self.xp.int64)
        self._whole = n_subsets == 1 and features is None and rows is None

    @shared
    def labels(self) -> Array:
        """(n_subsets, rows), in the order in which the rows were drawn."""
        xp, labels = self.xp, self.device_table.labels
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
            "pairs", lambda: tuple(map(self.backend.asarray, np.triu_indices(self.n_classes, 1)))
        )

    def columns(self, scale: str, indicators: bool) -> Array:
        """(n_subsets, width, rows), in the order drawn: the coordinates, or the features with categories as codes."""
        xp, asarray = self.xp, self.backend.asarray
        features, level = self.layout() if indicators and self.has_categories else (self.features, None)
        columns = self._gather(features)
        if scale != "none":
            offset, spread = (asarray(part[features][:, :, None]) for part in self.device_table.scaling(scale))
            columns = columns - offset
            columns /= spread
        if level is not None:
            level = asarray(level[:, :, None], xp.float64)
            columns = xp.where(level == NUMBER, columns, xp.astype((columns == level) & (level >= 0), xp.float64))
        return columns

    @shared
    def coordinates(self) -> Rows:
        """The unscaled coordinates, (n_subsets, rows, width), in canonical order."""
        return canonical_rows(self.backend, transposed(self.xp, self.columns("none", True)), self.labels())

    def placed(self, scale: str, indicators: bool) -> tuple[Rows, Array]:
        """Points for distances, in canonical order, and the (n_subsets,) power of two that is their unit.

        The scale "unit" leaves columns alone and gives rows unit length.
        """
        return self._placed(scale, indicators and self.has_categories)

    @shared
    def _placed(self, scale: str, indicators: bool) -> tuple[Rows, Array]:
        xp = self.xp
        columns = self.columns("none" if scale == "unit" else scale, indicators)
        if scale == "unit":
            columns = _unit_rows(self, columns)
        self.backend.workers.check()
        magnitude = xp.abs(columns)
        largest = xp.max(magnitude, axis=(1, 2))
        tiny = xp.any((magnitude < VANISHING) & (magnitude > 0), axis=(1, 2))
        del magnitude
        exponent = np.frexp(to_host(largest))[1]
        unsafe = (np.abs(exponent) > SAFE_EXPONENT) | to_host(tiny)
        unit = self.backend.asarray(np.ldexp(1.0, np.maximum(exponent - TOP_EXPONENT, -1000) * unsafe))
        if unsafe.any():
            columns = columns / unit[:, None, None]
            columns = xp.where(xp.abs(columns) < VANISHING, 0.0, columns)
        return canonical_rows(self.backend, transposed(xp, columns), self.labels()), unit

    def by_column(self, function: Callable[[Batch, Array], Array], bytes_each: int) -> Iterator[Array]:
        """`function(batch, columns)`, (n_subsets, some, ...), for tile after tile of the unscaled coordinates.

        It must treat each column alone, in any order of rows. Subspaces then share one pass over the table.
        """
        device_table, xp = self.device_table, self.xp
        fits = device_table.columns.shape[0] * bytes_each < self.backend.memory // 2
        if self._rows is None and not device_table.dataset.levels.any() and device_table.reuse > 1 and fits:
            whole = Batch(device_table, self.settings, 1, None, None)
            table = device_table.once(function, lambda: xp.concat(list(whole._by_tile(function, bytes_each)), axis=1))
            for tile in tiles(self.backend, self.n_features, self.n_subsets * bytes_each):
                taken = xp.take(table[0, ...], self.backend.asarray(self.features[:, tile].ravel()), axis=0)
                yield xp.reshape(taken, (self.n_subsets, -1, *table.shape[2:]))
        else:
            yield from self._by_tile(function, bytes_each)

    def _by_tile(self, function: Callable[[Batch, Array], Array], bytes_each: int) -> Iterator[Array]:
        columns = self.columns("none", True)
        for tile in tiles(self.backend, columns.shape[1], self.n_subsets * (4 * bytes_each + self.n_rows)):
            yield function(self, columns[:, tile, :])

    def _gather(self, features: np.ndarray) -> Array:
        xp, table = self.xp, self.device_table.columns
        if self._whole and features is self.features:
            return table[None, ...]
        index = self.backend.asarray(np.array(features, dtype=np.int64))
        if self._rows is not None:
            index, table = index[:, :, None] * table.shape[1] + self._rows[:, None, :], xp.reshape(table, (-1,))
        return xp.reshape(xp.take(table, xp.reshape(index, (-1,)), axis=0), (*features.shape, self.n_rows))

    @shared
    def layout(self) -> tuple[np.ndarray, np.ndarray]:
        """For each coordinate its feature, and its category, NUMBER or PADDING."""
        widths = np.maximum(self.levels, 1)
        features = np.zeros((self.n_subsets, widths.sum(axis=1).max()), np.int64)
        level = np.full(features.shape, PADDING_COLUMN)
        real = np.arange(features.shape[1]) < widths.sum(axis=1, keepdims=True)
        features[real] = np.repeat(self.features, widths.ravel())
        within = np.arange(widths.sum()) - np.repeat(np.cumsum(widths) - widths.ravel(), widths.ravel())
        level[real] = np.where(np.repeat(self.levels, widths.ravel()) > 0, within, NUMBER)
        return features, level


def _unit_rows(batch: Batch, columns: Array) -> Array:
    """A row of zeros has no direction, so it gets one of its own, at right angles to all the others."""
    xp = batch.xp
    largest = xp.max(xp.abs(columns), axis=1, keepdims=True)
    if bool(xp.any(largest == 0)):
        columns = xp.concat([columns, xp.astype(largest == 0, xp.float64)], axis=1)
    columns = columns / xp.where(largest == 0, 1.0, largest)
    origin = batch.backend.full((batch.n_subsets, 1, columns.shape[1]), 0.0)
    return columns / xp.sqrt(batch.backend.distances(origin, columns, Norm()))
