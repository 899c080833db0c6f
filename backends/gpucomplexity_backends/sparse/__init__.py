"""The primitives on sparse points, with every bit of the answers that their dense form gets."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..cpu import NumbaBackend
from ..portable import draw_seeds
from ..protocol import Array, Backend, Grid, NeighbourIndex, Norm, Rows, Runs
from . import kmeans, ranges
from .neighbour_index import SparseIndex, farthest
from .rows import SparseRows

__all__ = ["SparseBackend", "SparseRows"]


class SparseBackend(NumbaBackend):
    """The "numpy" backend, whose primitives also take `SparseRows` for points or columns. Norms have no caps there."""

    @classmethod
    def beside(cls, backend: Backend) -> Self:
        """With the budget and the threads of a backend on the host."""
        made = cls(np, "cpu", backend.memory, backend.workers.threads)
        made.workers = backend.workers
        return made

    def take_rows(self, array: Any, index: Array) -> Any:
        """Rows of sparse points stay sparse, but (1, runs, k) of them are centres, which are dense."""
        if not isinstance(array, SparseRows):
            return super().take_rows(array, index)
        taken = array.take(index.ravel())
        return taken if index.ndim == 2 else taken.dense().reshape(*index.shape, -1)

    def sort_rows(self, points: Any, labels: Array) -> tuple[Array, Array]:
        return points.sort(labels) if isinstance(points, SparseRows) else super().sort_rows(points, labels)

    def neighbour_index(self, rows: Rows, norm: Norm) -> NeighbourIndex:
        index = SparseIndex if isinstance(rows.points, SparseRows) else NumbaBackend.neighbour_index
        return index(self, rows, norm)

    def farthest(self, points: Any, first: Array, stop: Array, floor: Array, norm: Norm) -> Array:
        if not isinstance(points, SparseRows):
            return super().farthest(points, first, stop, floor, norm)
        return farthest(self, points, first, stop, floor, norm)

    def overlap_counts(self, columns: Any, labels: Array, n_classes: int) -> Array:
        count = ranges.overlap_counts if isinstance(columns, SparseRows) else NumbaBackend.overlap_counts
        return count(self, columns, labels, n_classes)

    def distances(self, queries: Any, columns: Any, norm: Norm) -> Array:
        if not isinstance(columns, SparseRows):
            return super().distances(queries, columns, norm)
        return kmeans.squares(self, queries.dense(), columns)[None]

    def to_grid(self, points: Any) -> Grid:
        return kmeans.to_grid(self, points) if isinstance(points, SparseRows) else super().to_grid(points)

    def draw_seeds(self, grid: Grid, nearest: Array, newest: Array, uniforms: Array) -> tuple[Array, Array]:
        draw = draw_seeds.draw_seeds if isinstance(grid.points, SparseRows) else NumbaBackend.draw_seeds
        return draw(self, grid, nearest, newest, uniforms)

    def lloyd(self, grid: Grid, centres: Array, n_iter: Array) -> Runs:
        iterate = kmeans.lloyd if isinstance(grid.points, SparseRows) else NumbaBackend.lloyd
        return iterate(self, grid, centres, n_iter)

    ranges_holding = ranges.ranges_holding
