"""The "numpy" backend: Numba kernels on all cores."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from ..compiled import CompiledBackend
from ..compiled.float32_filter import SQUARES, form_of
from ..compiled.unique_points import UniquePoints
from ..lazy_points import LazyPoints
from ..protocol import Array, Grid, NeighbourIndex, Norm, Rows
from . import (
    bincount,
    distances,
    draw_seeds,
    group_distances,
    kdtree,
    kth_distance,
    lazy_kmeans,
    lloyd,
    overlap_counts,
    radius_reduce,
    residual_overlap,
    search,
    set_cover,
    sort_rows,
    svm,
    triangles,
)
from .jit import compiled, is_on_disk
from .neighbour_index import CpuIndex
from .prim import PrimIndex, prim
from .product_candidates import gather_candidates
from .product_filter import MAX_FEATURES, SPARE_CANDIDATES

SHORTEST_PIECE, LONGEST_PIECE = 6e5, 5e7
"""In nanoseconds. Starting a thread and waking it takes a third of the one; Ctrl-C is heard after the other."""
PRIM_SIZE = 30_000
"""Rows times (features + 10), at which Prim's algorithm and Boruvka's were level. Past 24 features, float32 wins."""
PRODUCT_FEATURES, PRODUCT_SIZE = 10, 50_000
"""From so many features, and so many rows times features, it pays to see whether the product filter would gain."""
BYTES_PER_QUERY_CELL = 2
"""What a search may hold beyond the budget: half of what its queries take in float32."""
AMPLE_SEARCH_ROWS = 1 << 17
"""Larger blocks gain too little to be worth memory beyond the budget."""
MAIN_KERNELS: dict[str, tuple[Callable, ...]] = {
    "neighbour_index": (search.walk, prim, gather_candidates),
    "lloyd": (lloyd.iterate,),
    "solve_svm": (svm._fit,),
    "sort_rows": (sort_rows._sort_ties,),
}
"""By primitive, the kernels that take long to compile. A table's shape decides which of them it needs."""


def kernels_on_disk(primitives: Collection[str] = ()) -> bool:
    """Whether a job that calls these methods of the backend can start without a long wait for the compiler."""
    return all(any(map(is_on_disk, MAIN_KERNELS[name])) for name in primitives or ["sort_rows"])


class NumbaBackend(CompiledBackend):
    """The backend whose primitives are serial Numba kernels, run in pieces on the job's threads."""

    name = "numpy"
    splits_leaves = True
    precision: str | None = None
    """Forces one precision on the product filter, which otherwise takes the quickest for each table."""

    def batch_size(self, rows: int, features: int) -> int:
        return max(1, min((1 << 16) // rows, (1 << 18) // (rows * features)))

    def search_rows(self, features: int, k: int, n_queries: int, norm: Norm) -> int:
        """Many queries may take more than the budget, since each further block costs them more exact distances."""
        if not self.searches_both_ways(self.min_search_rows, features, norm):
            return super().search_rows(features, k, n_queries, norm)
        candidates = 8 * (2 * k + SPARE_CANDIDATES)
        bytes_each = 16 * features + candidates + 20 * k + 300  # a point, and at most as much for its rounded forms
        fitting = self.memory // bytes_each
        generous = (self.memory + BYTES_PER_QUERY_CELL * n_queries * features) // bytes_each
        return max(self.min_search_rows, fitting, min(generous, AMPLE_SEARCH_ROWS))

    def searches_both_ways(self, rows: int, features: int, norm: Norm) -> bool:
        return self.prefers_products(rows, features, form_of(norm))

    def split(self, run: Callable[[int, int], Any], count: int, cost: float) -> None:
        """Call `run(first, stop)` on pieces of `count` items that take about `cost` nanoseconds each."""
        total = count * cost
        even = min(4 * self.workers.threads, total / SHORTEST_PIECE) if self.workers.has_idle() else 1
        pieces = min(count, int(max(even, total / LONGEST_PIECE)))
        if pieces <= 1:
            self.workers.check()
            run(0, count)
        else:
            self.workers.map(lambda at: run(count * at // pieces, count * (at + 1) // pieces), range(pieces))

    def launch(self, kernel: Callable, count: int, *args: Any, cost: float = 0) -> None:
        function = compiled(kernel)
        self.split(lambda first, stop: function(first, stop, *args), count, cost)

    def neighbour_index(self, rows: Rows, norm: Norm) -> NeighbourIndex:
        _, n, d = rows.points.shape
        return (PrimIndex if d <= 24 and n * (d + 10) <= PRIM_SIZE else CpuIndex)(self, rows, norm)

    def to_grid(self, points: Array) -> Grid:
        return lazy_kmeans.to_grid(self, points) if isinstance(points, LazyPoints) else super().to_grid(points)

    def prefers_tree(self, rows: int, features: int) -> bool:
        return rows > 256 and features <= 24

    def prefers_products(self, rows: int, features: int, form: int) -> bool:
        """Whether pairs of points of this shape should go through the product filter."""
        return (
            form == SQUARES
            and PRODUCT_FEATURES <= features <= MAX_FEATURES
            and rows > 256
            and rows * features >= PRODUCT_SIZE
        )

    def orders(self, rows: int, features: int, form: int) -> bool:
        return rows > 256 and (self.prefers_tree(rows, features) or not self.prefers_products(rows, features, form))

    def groups_classes(self, rows: int, features: int, form: int) -> bool:
        return features >= 12 and self.orders(rows, features, form)

    def neighbours_kept(self, unique: UniquePoints) -> int:
        # Side by side they cost little. Otherwise each costs a seventh of a search, and more where distances tie.
        features = unique.packed.points.shape[-1]
        return 7 if features <= 3 else 5 if features <= 6 else 3 if features <= 10 or unique.duplicates else 4

    group_distances = group_distances.group_distances
    split_nodes = kdtree.split_nodes
    search = search.search
    greedy_cover = set_cover.greedy_cover
    scan_balls = radius_reduce.scan_balls
    bincount = bincount.bincount
    sort_rows = sort_rows.sort_rows
    overlap_counts = overlap_counts.overlap_counts
    farthest = distances.farthest
    distances = distances.distances
    draw_seeds = draw_seeds.draw_seeds
    lloyd = lloyd.lloyd
    kth_nearest = kth_distance.kth_nearest
    residual_overlap = residual_overlap.residual_overlap
    count_triangles = triangles.count_triangles
    solve_svm = svm.solve_svm
