"""The "cupy" backend's kernels and launches. Only `device` imports CuPy, so all else runs without a GPU."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from ..compiled import CompiledBackend
from ..compiled.unique_points import UniquePoints
from . import bincount, distances, group_distances, kdtree, lloyd, radius_reduce, search

THREADS = 128
MAX_ITEMS = 1 << 30
"""Kernels count in 32 bits."""


class CudaBackend(CompiledBackend):
    name = "cupy"

    @abstractmethod
    def run_kernel(self, kernel: Callable, grid: tuple[int, ...], threads: int, *args: Any, form: int = 0) -> None:
        """Launch a grid of blocks. Python integers are passed as int32, and `form` is the constant FORM."""

    @property
    def tile_bytes(self) -> int:
        return min(super().tile_bytes, 1 << 30)

    def batch_size(self, rows: int, features: int) -> int:
        return max(1, (1 << 23) // rows)

    def launch(self, kernel: Callable, count: int, *args: Any, cost: float = 0, form: int = 0) -> None:
        if count > MAX_ITEMS:
            raise MemoryError(f"{count:,} items are too many for one launch")
        self.workers.check()
        if count:
            self.run_kernel(kernel, (-(-count // THREADS),), THREADS, 0, count, *args, form=form)

    def prefers_tree(self, rows: int, features: int) -> bool:
        # With prototypes of the two searches on an H200, they were level at 100,000 rows of about 9 features.
        return features <= 10 and rows >= 200 << features

    def neighbours_kept(self, unique: UniquePoints) -> int:
        return 3 if unique.boxes.size else 6

    bincount = bincount.bincount
    group_distances = group_distances.group_distances
    split_nodes = kdtree.split_nodes
    search = search.search
    scan_balls = radius_reduce.scan_balls
    farthest = distances.farthest
    distances = distances.distances
    lloyd = lloyd.lloyd
