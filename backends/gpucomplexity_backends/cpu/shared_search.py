"""The CPU's searches under several labels, and when one walk for all of them is the quickest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from ..compiled.unique_points import FIRST, STOP, SUBSET
from ..properties import cached_property
from ..protocol import Array, NeighbourIndex, Neighbours
from .nearest_in_sets import TIED, Nearest, nearest_in_sets
from .neighbour_index import CpuIndex
from .shared_counts import count_meetings

if TYPE_CHECKING:
    from . import NumbaBackend


def _pays(index: NeighbourIndex, n_labels: int) -> TypeGuard[CpuIndex]:
    return isinstance(index, CpuIndex)


def shared_nearest(backend: NumbaBackend, index: NeighbourIndex, labels: Sequence[Array]) -> SharedWalk | None:
    return SharedWalk(index, labels) if _pays(index, len(labels)) else None


def shared_counts(
    backend: NumbaBackend, index: NeighbourIndex, ours: Sequence[Array], theirs: Sequence[Array]
) -> Array | None:
    if not _pays(index, len(ours)):
        return None
    unique = index.unique
    spans, n = unique.spans[: unique.count], ours[0].shape[1]
    rows = spans[:, SUBSET].astype(np.int64) * n + unique.members.take(spans[:, FIRST])
    at_points = (np.reshape([radius.take(rows) for radius in side], (-1, len(rows))) for side in (ours, theirs))
    return count_meetings(backend, unique, *at_points).take(unique.of_rows(backend), axis=1)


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
