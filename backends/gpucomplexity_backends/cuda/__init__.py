"""The "cupy" backend: CUDA kernels, written with cupyx.jit. Importing it loads CuPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from ..compiled.unique_points import UniquePoints
from ..devices import note_use
from ..portable.set_cover import MIN_FIELD
from ..protocol import Array
from . import (
    bincount,
    distances,
    draw_seeds,
    graph_components,
    group_distances,
    jit,
    kdtree,
    kth_distance,
    lanczos,
    lloyd,
    overlap_counts,
    radius_reduce,
    residual_overlap,
    search,
    set_cover,
    sort_rows,
    sums,
    svm,
    take_rows,
    touching_radii,
)  # fmt: skip
from .launches import Launcher
from .namespace import xp
from .verification import Verifier, verifier_for


class CupyBackend(Launcher):
    """The current GPU, with a budget of `memory` bytes, or half of what is free. Raises unless it works."""

    name = "cupy"
    wide_features = 64
    """From so many features, a matrix product filters Euclidean searches."""
    product_side = 1 << 14
    """Points in one tile of that product."""
    block_work = 1 << 21
    """The most rows times centres times features in one block's k-means iteration."""
    min_field = MIN_FIELD
    always_wide = False
    """Whether kernels use 64-bit offsets even on small arrays."""

    def __init__(self, memory: int | None = None) -> None:
        device = cupy.cuda.Device()
        super().__init__(xp, device, memory or free_memory(device) // 2, threads=1)
        self.verifier: Verifier = verifier_for(device.id)
        self.capability: str = device.compute_capability
        self.multiprocessors: int = device.attributes["MultiProcessorCount"]
        self.float64_slowdown: int = device.attributes["SingleToDoublePrecisionPerfRatio"]
        self._numbers: Array = None
        self.exclusive = self.verifier.in_use
        self.verifier.admit_libraries(self)
        note_use(device.id)

    @property
    def tile_bytes(self) -> int:
        return min(self.memory // 16, 1 << 30)

    def batch_size(self, rows: int, features: int) -> int:
        return max(1, min((1 << 24) // rows, (1 << 28) // (max(rows, 128) * features)))

    def padded(self, sizes: np.ndarray, multiple: int, coarsest: int) -> np.ndarray:
        """Launches cost more than padding, which may add up to a half."""
        step = np.clip((1 << np.frexp(sizes)[1].astype(np.int64)) >> 2, max(multiple, 8), max(coarsest, 1024))
        return -(-sizes // step) * step

    def arange(self, stop: int) -> Array:
        if self._numbers is None or len(self._numbers) < stop:
            self._numbers = super().arange(max(stop, 1 << 12))
        return self._numbers[:stop]

    def launch_grid(self, kernel: Callable, grid: tuple[int, ...], threads: int, *args: Any, form: int = 0) -> None:
        args = jit.as_arguments(args)
        variant = jit.Variant.of(kernel, form, args, self.always_wide)
        self.verifier.admit(self, variant)
        jit.compiled(variant, self.capability)(grid, (threads,), args)

    def prefers_tree(self, rows: int, features: int) -> bool:
        return features <= 10 and rows >= 200 << features

    def neighbours_kept(self, unique: UniquePoints) -> int:
        return 4 if unique.boxes.size or unique.width <= 1 << 15 else 8

    take_rows = take_rows.take_rows
    tree_sum = sums.tree_sum
    exact_sum = sums.exact_sum
    weighted_bincount = sums.weighted_bincount
    bincount = bincount.bincount
    sort_rows = sort_rows.sort_rows
    overlap_counts = overlap_counts.overlap_counts
    residual_overlap = residual_overlap.residual_overlap
    solve_svm = svm.solve_svm
    farthest = distances.farthest
    distances = distances.distances
    kth_nearest = kth_distance.kth_nearest
    group_distances = group_distances.group_distances
    split_nodes = kdtree.split_nodes
    search = search.search
    scan_balls = radius_reduce.scan_balls
    greedy_cover = set_cover.greedy_cover
    touching_radii = touching_radii.touching_radii
    graph_components = graph_components.graph_components
    matvec = lanczos.matvec
    extend_basis = lanczos.extend_basis
    draw_seeds = draw_seeds.draw_seeds
    lloyd = lloyd.lloyd


def free_memory(device: Any) -> int:
    """The bytes that CuPy can still have, within CUPY_GPU_MEMORY_LIMIT."""
    pool = cupy.get_default_memory_pool()
    free = device.mem_info[0] + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free
