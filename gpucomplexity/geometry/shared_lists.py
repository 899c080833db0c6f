"""The distances to the nearest friend and enemy under one of several labels, from lists that all labels share.

A row's nearest friend or enemy is the first in its list of neighbours. Only rows whose list holds none are searched
again, and only among the class that they seek, which for a rare label is small.
"""

from __future__ import annotations

from gpucomplexity_backends import Array, Backend, NeighbourIndex, Neighbours, Norm, Rows

LEAST_ROWS = 1000
"""With fewer, indexing each class costs more than it spares."""


def list_length(labels: int) -> int:
    """How many neighbours of each row are worth finding for so many labels."""
    return min(16, 2 * labels) if labels > 1 else 0


class ListedDistances:
    """Of one subset's `rows`, whose labels are 0 and 1, given each row's `listed` nearest."""

    def __init__(self, backend: Backend, rows: Rows, norm: Norm, listed: Neighbours) -> None:
        self.backend, self.xp, self.rows, self.norm, self.listed = backend, backend.xp, rows, norm, listed
        self.has_label = rows.labels == 1
        self.neighbour_has = backend.take_rows(self.has_label, listed.index)
        self.indexes: dict[bool, NeighbourIndex] = {}

    def to_nearest(self, friend: bool) -> Array:
        """(1, rows): the distance to the nearest friend, or to the nearest enemy; infinite without one."""
        xp, backend, (n, k) = self.xp, self.backend, self.listed.index.shape[1:]
        sought = self.has_label == friend
        fits = xp.reshape(self.neighbour_has == sought[:, :, None], (n, k))
        first = backend.arange(n) * k + xp.argmax(xp.astype(fits, xp.int8), axis=1)
        is_listed = xp.take(xp.reshape(fits, (-1,)), first)
        found = xp.where(is_listed, xp.take(xp.reshape(self.listed.distance, (-1,)), first), xp.inf)
        for label in (False, True):
            is_asking = ~is_listed & (sought[0, :] == label)
            asking, members = (xp.nonzero(flags)[0] for flags in (is_asking, self.has_label[0, :] == label))
            if asking.shape[0] and members.shape[0] > friend:  # a row that seeks a friend finds itself first
                points, ties = backend.take_rows(self.rows.points, asking[None, :]), xp.zeros_like(asking)[None, :]
                found[is_asking] = self._index(label, members).query(points, 1 + friend, ties).distance[0, :, -1]
        return found[None, :]

    def _index(self, label: bool, members: Array) -> NeighbourIndex:
        if label not in self.indexes:
            part = Rows._make(self.backend.take_rows(array, members[None, :]) for array in self.rows)
            unique_id = self.xp.unique_inverse(part.unique_id).inverse_indices
            self.indexes[label] = self.backend.neighbour_index(part._replace(unique_id=unique_id), self.norm)
        return self.indexes[label]
