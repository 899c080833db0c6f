"""The "numpy" backend: Numba kernels on all cores."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..compiled import CompiledBackend
from ..protocol import Array
from . import distances, lloyd, meeting, search, sorting, sums
from .jit import compiled, is_on_disk

SHORTEST_PIECE, LONGEST_PIECE = 3e5, 5e7
"""In nanoseconds. Starting a thread takes a third of the one; Ctrl-C is heard after the other."""


def kernels_on_disk() -> bool:
    return is_on_disk(search.walk)


class NumbaBackend(CompiledBackend):
    name = "numpy"

    def batch_size(self, rows: int, features: int) -> int:
        return max(1, min((1 << 15) // rows, (1 << 18) // (rows * features)))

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

    def halve(self, keys: Array) -> None:
        size = keys.shape[1]
        self.split(lambda first, stop: keys[first:stop].partition(size // 2, axis=1), len(keys), cost=2 * size)

    def prefers_tree(self, rows: int, features: int) -> bool:
        return rows > 256 and features <= 24

    def orders(self, rows: int, features: int) -> bool:
        return rows > 256

    def groups_classes(self, rows: int, features: int) -> bool:
        return rows > 256 and features >= 12

    def neighbours_kept(self, rows: int, features: int) -> int:
        return 4 if features <= 6 else 6 if features <= 12 else 8

    group_distances = sums.group_distances
    search = search.search
    meet = meeting.meet
    sort_rows = sorting.sort_rows
    overlap_counts = sorting.overlap_counts
    farthest = distances.farthest
    distances = distances.distances
    draw_seeds = lloyd.draw_seeds
    lloyd = lloyd.lloyd
