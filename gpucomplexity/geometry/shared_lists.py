"""Distances to the nearest friend and enemy under each of several labels, from neighbour lists that all labels share.

A row's nearest friend, or enemy, is the first one in its list. Only the rows whose list holds none are searched again,
and only among the class that they need, which for a rare label is small. Without the lists, `n2` took 18 times as long
for twenty labels as for one; benchmarks/tasks.py measures that ratio.
"""

from __future__ import annotations

from gpucomplexity_backends import Array, Backend, NeighbourIndex, Neighbours, Norm, Rows, read_rows, select_rows

MIN_LISTED_ROWS = 1000
"""With fewer rows, building an index for each class costs more than the lists save."""


def list_length(n_labels: int) -> int:
    """How many neighbours of each row are worth listing for so many labels."""
    return min(16, 2 * n_labels) if n_labels > 1 else 0


class ListedDistances:
    """The distances under one label. `rows` are one subset's, labelled 0 and 1, and `listed` are their neighbours."""

    def __init__(self, backend: Backend, rows: Rows, norm: Norm, listed: Neighbours) -> None:
        self.backend = backend
        self.rows = rows
        self.norm = norm
        self.listed = listed
        self.has_label = rows.labels == 1
        self.neighbour_has_label = backend.take_rows(self.has_label, listed.index)
        self.indexes: dict[bool, NeighbourIndex] = {}

    def to_nearest(self, friend: bool) -> Array:
        """(1, rows): the raw distance to the nearest friend, or to the nearest enemy; infinite without one."""
        backend = self.backend
        xp = backend.xp
        _, n, k = self.listed.index.shape
        wanted = self.has_label == friend
        matches = xp.reshape(self.neighbour_has_label == wanted[:, :, None], (n, k))
        first_match = backend.arange(n) * k + xp.argmax(xp.astype(matches, xp.int8), axis=1)
        is_listed = xp.take(xp.reshape(matches, (-1,)), first_match)
        distance = xp.where(is_listed, xp.take(xp.reshape(self.listed.distance, (-1,)), first_match), xp.inf)
        k_needed = 2 if friend else 1  # a row that looks for a friend finds itself first
        for label in (False, True):
            is_query = ~is_listed & (wanted[0, :] == label)
            queries = xp.nonzero(is_query)[0][None, :]
            members = xp.nonzero(self.has_label[0, :] == label)[0]
            if queries.shape[1] and members.shape[0] >= k_needed:
                points = read_rows(backend, self.rows.points, queries)
                found = self._index(label, members).query(points, k_needed, xp.zeros_like(queries))
                distance[is_query] = found.distance[0, :, -1]
        return distance[None, :]

    def _index(self, label: bool, members: Array) -> NeighbourIndex:
        """The index of one class's rows."""
        if label not in self.indexes:
            part = Rows._make(select_rows(self.backend, array, members[None, :]) for array in self.rows)
            unique_id = self.backend.xp.unique_inverse(part.unique_id).inverse_indices
            self.indexes[label] = self.backend.neighbour_index(part._replace(unique_id=unique_id), self.norm)
        return self.indexes[label]
