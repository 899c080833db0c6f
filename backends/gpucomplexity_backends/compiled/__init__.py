"""What the Numba and the CUDA backend share: kernels that both compile, and the code that drives them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from ..portable import PortableBackend
from ..properties import cached_property
from ..protocol import Array, NeighbourIndex, Norm, Rows
from .float32_filter import Float32Scaling
from .neighbour_index import TreeIndex
from .radius_reduce import RadiusQuery
from .search import Search
from .unique_points import UniquePoints


class CompiledBackend(PortableBackend, ABC):
    """A backend with kernels. Its namespace is NumPy or CuPy, so its code may go beyond the array API."""

    splits_leaves = False
    """Whether a search gains from rows that are ordered within the tree's leaves too."""
    min_search_rows = 2048
    """A search may always hold so many. With smaller blocks, setting them up would take most of the time."""

    def search_rows(self, features: int, k: int, n_queries: int, norm: Norm) -> int:
        """The points and their float32 form, each twice over; the lists; and a quarter of the budget for tiles."""
        return max(self.min_search_rows, 3 * self.memory // 4 // (28 * features + 48 * k + 200))

    def searches_both_ways(self, rows: int, features: int, norm: Norm) -> bool:
        """Whether a search among points of this shape measures a pair once for both its ends."""
        return False

    def infinities(self, batch: int, features: int) -> Array:
        """The caps of a norm that has none, which are never written to."""
        if (batch, features) not in self._infinities:
            self._infinities[batch, features] = self.full((batch, features), self.xp.inf)
        return self._infinities[batch, features]

    @cached_property
    def _infinities(self) -> dict[tuple[int, int], Array]:
        return {}

    @abstractmethod
    def launch(self, kernel: Callable, count: int, *args: Any, cost: float = 0) -> None:
        """Run a kernel of `dialect` over `count` items; arrays must be C-contiguous.

        A `cost`, in estimated nanoseconds an item, says that the kernel needs no atomics and may be split.
        """

    @abstractmethod
    def split_nodes(self, points: Array, sizes: Array, scaling: Float32Scaling, axes: Array, keys: Array) -> None:
        """Rearrange each node's `keys`, so that its first half lies below its second along its axis.

        Rows from a subset's size onwards stay at the end.
        """

    @abstractmethod
    def prefers_tree(self, rows: int, features: int) -> bool:
        """Whether a search of this shape should test bounding boxes rather than every pair."""

    def orders(self, rows: int, features: int, form: int) -> bool:
        """Whether points of this shape should stand in the order of a tree's leaves."""
        return self.prefers_tree(rows, features)

    def groups_classes(self, rows: int, features: int, form: int) -> bool:
        """Whether a search for friends or enemies gains more by skipping classes than by tight boxes."""
        return False

    @abstractmethod
    def neighbours_kept(self, unique: UniquePoints) -> int:
        """How many neighbours a spanning tree's searches keep, so that later rounds need few."""

    @abstractmethod
    def search(self, unique: UniquePoints, search: Search) -> None:
        """Fill the lists of the queries in `search.todo`."""

    @abstractmethod
    def scan_balls(self, query: RadiusQuery) -> Array:
        """What `NeighbourIndex.radius_reduce` returns, with close calls left to `radius_reduce.balls_intersect`."""

    def neighbour_index(self, rows: Rows, norm: Norm) -> NeighbourIndex:
        return TreeIndex(self, rows, norm)
