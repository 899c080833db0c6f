"""A large square matrix on the host, without its zeros."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import tiles
from ..protocol import Array, Backend

STRIP = 256
"""Rows that one thread multiplies at a time."""


class SparseMatrix:
    """A stack of one matrix for `Backend.matvec`, as CSR strips. `tile_of` gives (1, some rows, size) of it."""

    def __init__(self, backend: Backend, size: int, tile_of: Callable[[slice], Array]) -> None:
        from scipy.sparse import csr_array

        def strip(first: int) -> Any:
            height, cells, values = min(STRIP, size - first), [], []
            for tile in tiles(backend, height, 8 * size):
                dense = tile_of(slice(first + tile.start, first + tile.stop)).ravel()
                stored = np.flatnonzero(dense != 0)
                cells.append((stored + tile.start * size).astype(np.int32))
                values.append(dense[stored])
            places = np.concatenate(cells)
            starts = np.searchsorted(places, np.arange(height + 1, dtype=np.int32) * size).astype(np.int32)
            return csr_array((np.concatenate(values), places % size, starts), shape=(height, size))

        self.backend, self.shape = backend, (1, size, size)
        self.strips = backend.workers.map(strip, range(0, size, STRIP))

    def times(self, vectors: Array) -> Array:
        return np.concatenate(self.backend.workers.map(lambda strip: strip @ vectors[0], self.strips))[None]
