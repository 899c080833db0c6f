"""Every primitive in plain array API, on tiles of the distance matrix. It needs no compiler."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from array_api_compat import is_cupy_array

from ..algorithms.kmeans import to_grid
from ..arrays import to_host
from ..lazy_points import in_memory
from ..protocol import Array, Grid, NeighbourIndex, Norm, Rows
from ..workers import Workers
from . import (
    bincount,
    distances,
    draw_seeds,
    graph_components,
    group_distances,
    kth_distance,
    lanczos,
    lloyd,
    overlap_counts,
    residual_overlap,
    set_cover,
    sort_rows,
    sums,
    svm,
    take_rows,
    touching_radii,
    triangles,
)
from .neighbour_index import BruteForceIndex

CACHE_BYTES = 1 << 20
"""NumPy's elementwise loops run about twice as fast on tiles that stay in the second-level cache."""


class PortableBackend:
    """Runs on any array API namespace. The tuned backends override its hot primitives."""

    name = "array_api"
    exclusive: AbstractContextManager = nullcontext()

    def __init__(self, xp: Any, device: Any, memory: int, threads: int) -> None:
        self.xp, self.device, self.memory = xp, device, memory
        self.workers = Workers(threads)

    @property
    def tile_bytes(self) -> int:
        share = self.memory // (16 * self.workers.threads)  # a tile has several temporaries beside it
        return min(share, CACHE_BYTES) if self.xp is np else share

    def batch_size(self, rows: int, features: int) -> int:
        return max(1, (1 << 13 if self.xp is np else 1 << 22) // rows)

    def search_rows(self, features: int, k: int, n_queries: int, norm: Norm) -> int:
        return sys.maxsize  # its searches hold all the points

    def padded(self, sizes: np.ndarray, multiple: int, coarsest: int) -> np.ndarray:
        step = np.clip((1 << np.frexp(sizes)[1].astype(np.int64)) >> 4, multiple, coarsest)  # about an eighth
        return -(-sizes // step) * step

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        if self.xp is np or (is_cupy_array(values) and "cupy" not in self.xp.__name__):
            values = to_host(values)
        return self.xp.asarray(values, dtype=dtype, device=self.device)

    def arange(self, stop: int) -> Array:
        return self.xp.arange(stop, dtype=self.xp.int64, device=self.device)

    def full(self, shape: tuple[int, ...], value: float, dtype: Any = None) -> Array:
        return self.xp.full(shape, value, dtype=self.xp.float64 if dtype is None else dtype, device=self.device)

    def to_grid(self, points: Array) -> Grid:
        return to_grid(self, in_memory(self, points))

    def neighbour_index(self, rows: Rows, norm: Norm) -> NeighbourIndex:
        return BruteForceIndex(self, rows, norm)

    take_rows = take_rows.take_rows
    tree_sum = sums.tree_sum
    exact_sum = sums.exact_sum
    weighted_bincount = sums.weighted_bincount
    greedy_cover = set_cover.greedy_cover
    touching_radii = touching_radii.touching_radii
    graph_components = graph_components.graph_components
    count_triangles = triangles.count_triangles
    matvec = lanczos.matvec
    extend_basis = lanczos.extend_basis
    group_distances = group_distances.group_distances
    bincount = bincount.bincount
    sort_rows = sort_rows.sort_rows
    overlap_counts = overlap_counts.overlap_counts
    farthest = distances.farthest
    distances = distances.distances
    draw_seeds = draw_seeds.draw_seeds
    lloyd = lloyd.lloyd
    kth_nearest = kth_distance.kth_nearest
    residual_overlap = residual_overlap.residual_overlap
    solve_svm = svm.solve_svm
