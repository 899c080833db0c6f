"""Sparse points, and their lexicographic order."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from ..protocol import Array


@dataclass(frozen=True, eq=False)
class SparseRows:
    """One subset's rows, which hold their feature's `background` value wherever `matrix` stores nothing.

    Scaling moves a column's zeros together, so it changes the background and leaves the rows sparse.
    """

    matrix: Any
    """(rows, features) CSR of float64, with sorted indices. It stores no value that equals the background."""
    background: np.ndarray

    @classmethod
    def of(cls, values: Array, features: Array, starts: Array, background: np.ndarray) -> Self:
        """From the three arrays of a CSR matrix with sorted indices."""
        differs = values != background[features]
        if not differs.all():
            values, features, starts = values[differs], features[differs], np.append(0, np.cumsum(differs))[starts]
        return cls(csr_array((values, features, starts), shape=(len(starts) - 1, len(background))), background)

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, *self.matrix.shape

    @property
    def owners(self) -> np.ndarray:
        """The row of each stored value."""
        return np.repeat(np.arange(self.shape[1]), np.diff(self.matrix.indptr))

    @property
    def offsets(self) -> np.ndarray:
        """Each stored value less its background."""
        return self.matrix.data - self.background[self.matrix.indices]

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The starts, features and values, as kernels take them."""
        matrix = self.matrix
        return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False).view(np.uint32), matrix.data

    def with_values(self, values: np.ndarray, background: np.ndarray) -> Self:
        return self.of(values, self.matrix.indices, self.matrix.indptr, background)

    def take(self, rows: Any) -> Self:
        return type(self)(self.matrix[rows], self.background)

    def dense(self) -> np.ndarray:
        """(rows, features)."""
        points = np.tile(self.background, (self.shape[1], 1))
        points[self.owners, self.matrix.indices] = self.matrix.data
        return points

    def against(self, background: np.ndarray) -> Self:
        """The same points with another background. If that is longer, their further features are 0."""
        matrix, n = self.matrix, self.shape[1]
        own = np.pad(self.background, (0, len(background) - len(self.background)))
        moved = np.flatnonzero(own != background)
        if not len(moved):
            return self.of(matrix.data, matrix.indices, matrix.indptr, background)
        filled = (np.arange(n)[:, None] * len(own) + moved).ravel()
        cells, first = np.unique(np.append(self.owners * len(own) + matrix.indices, filled), return_index=True)
        values = np.append(matrix.data, np.tile(own[moved], n))[first]
        return self.of(values, cells % len(own), np.searchsorted(cells, np.arange(n + 1) * len(own)), background)

    def centred(self) -> Self:
        """The points less their background."""
        return self.with_values(self.offsets, np.zeros_like(self.background))

    def columns(self) -> Self:
        """The transpose of points whose background is 0."""
        return type(self)(self.matrix.T.tocsr(), np.zeros(self.shape[1]))

    def sort(self, labels: Array) -> tuple[Array, Array]:
        """`Backend.sort_rows`, by text that compares as the dense rows do.

        A value below the background puts its row the further ahead, the earlier its feature; one above, the further
        behind. The end of a row stands between the two.
        """
        features, is_above = self.matrix.indices.astype(np.int64), self.offsets > 0
        bits = (self.matrix.data + 0.0).view(np.uint64)  # without negative zero
        tokens = np.empty(len(bits), [("feature", ">u4"), ("value", ">u8")])
        tokens["feature"] = np.where(is_above, (1 << 32) - 1 - features, features)
        tokens["value"] = np.where(bits >> np.uint64(63), ~bits, bits | np.uint64(1 << 63))
        text, size = tokens.tobytes(), tokens.itemsize
        keys = [text[a * size : b * size] + b"\x80" for a, b in pairwise(self.matrix.indptr.tolist())]
        order = sorted(np.argsort(labels[0], kind="stable").tolist(), key=keys.__getitem__)
        return np.array([order]), np.array([[True, *(keys[i] != keys[j] for i, j in pairwise(order))]])
