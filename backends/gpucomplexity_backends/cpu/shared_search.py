"""The CPU's searches under several labels, and when one walk for all of them is the quickest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..compiled.float32_filter import form_of
from ..compiled.unique_points import FIRST, STOP, SUBSET
from ..properties import cached_property
from ..protocol import Array, BallQuery, NeighbourIndex, Neighbours
from .nearest_in_sets import TIED, Nearest, nearest_in_sets
from .neighbour_index import CpuIndex
from .shared_counts import count_meetings

if TYPE_CHECKING:
    from . import NumbaBackend

MAX_WALKED_POINTS, FEW_FEATURES = 30_000, 3
"""A walk for all labels rules out few boxes, unless features are few. With more points, lists of neighbours win."""
PRODUCT_PASSES = 12
"""One walk over wide rows takes as long as counting this many labels' balls through the product filter, at worst."""


def _has_only_products(index: CpuIndex) -> bool:
    """Whether the rows are too wide for a k-d tree, and a single label's search goes through the product filter."""
    backend, (_, n, d) = index.backend, index.rows.points.shape
    return backend.prefers_products(n, d, form_of(index.norm)) and not backend.prefers_tree(n, d)


def shared_nearest(backend: NumbaBackend, index: NeighbourIndex, labels: Sequence[Array]) -> SharedWalk | None:
    if not isinstance(index, CpuIndex) or _has_only_products(index):
        return None
    _, n, d = index.rows.points.shape
    if backend.prefers_tree(n, d) and d > FEW_FEATURES and index.unique.width > MAX_WALKED_POINTS:
        return None
    return SharedWalk(index, labels)


def shared_counts(
    backend: NumbaBackend, index: NeighbourIndex, query: BallQuery, radii: Sequence[Array]
) -> Array | None:
    if not isinstance(index, CpuIndex):
        return None
    balls_per_row = sum(map(np.count_nonzero, radii)) / radii[0].size
    if balls_per_row < (PRODUCT_PASSES if _has_only_products(index) else 1):
        return None
    unique, n = index.unique, radii[0].shape[1]
    spans = unique.spans[: unique.count]
    rows = spans[:, SUBSET].astype(np.int64) * n + unique.members.take(spans[:, FIRST])
    radius = np.array([layer.take(rows) for layer in radii])
    if query == "swallowed":
        counts = count_meetings(backend, unique, -radius, radius, any_will_do=True) > 0
    else:
        ours, theirs = (radius, radius[:0]) if query == "count_within" else (np.zeros_like(radius), radius)
        counts = count_meetings(backend, unique, ours, theirs, any_will_do=False).astype(float)
    return counts.take(unique.of_rows(backend), axis=1)


class SharedWalk:
    """A `SharedNearest` that walks the tree once, when it is first asked."""

    def __init__(self, index: CpuIndex, labels: Sequence[Array]) -> None:
        self.index, self.labels = index, labels

    @cached_property
    def _found(self) -> Nearest:
        return nearest_in_sets(self.index.backend, self.index.unique, np.array(self.labels, np.int8))

    def distance(self, label: int, to_friend: bool) -> Array:
        return (self._found.to_friend if to_friend else self._found.to_enemy)[label]

    def nearest_enemy(self, label: int) -> Neighbours:
        """Where the tie rule has to choose among copies, the label gets a search of its own."""
        unique, point = self.index.unique, self._found.enemy[label]
        first, stop = (unique.spans[:, end].take(point, mode="clip") for end in (FIRST, STOP))
        enemy = np.where(point < 0, -1, unique.members.take(first)).astype(np.int64)
        if (tied := np.where(point < 0, point == TIED, stop - first > 1)).any():
            enemy[tied] = self.index.by_label(self.labels[label], 0, tied).index[tied, 0]
        return Neighbours(enemy, self.distance(label, to_friend=False))
