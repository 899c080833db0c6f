"""A table whose columns lie in several arrays, so that a large block of them is neither copied nor widened."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .floats import exact_type


class ColumnBlocks:
    """Stands for `Columns.values` where a matrix, such as an embedding, stands beside other columns.

    Assigning a matrix to some columns keeps that matrix, and never writes to an earlier one. Indexing gives float64,
    and is meant for one column or a few rows. `take` gives many columns in their own type.

    Examples
    --------
    >>> values = ColumnBlocks(2, 3)
    >>> values[:, :2] = np.eye(2, dtype=np.float32)
    >>> values[:, 2] = [0.1, 0.2]
    >>> values[1].tolist(), values.take([0, 1]).dtype.name, values.take([1, 2]).dtype.name
    ([0.0, 1.0, 0.2], 'float32', 'float64')
    """

    def __init__(self, n_rows: int, n_columns: int) -> None:
        self.shape = (n_rows, n_columns)
        self._blocks: list[np.ndarray] = []
        self._block_of = np.zeros(n_columns, dtype=np.int64)
        self._place_in_block = np.zeros(n_columns, dtype=np.int64)

    def __len__(self) -> int:
        return self.shape[0]

    def __setitem__(self, key: tuple[slice, Any], block: Any) -> None:
        columns = key[1]
        if isinstance(columns, int):
            columns = [columns]
            block = np.full(len(self), block, dtype=np.float64)[:, None]
        self._block_of[columns] = len(self._blocks)
        self._place_in_block[columns] = np.arange(block.shape[1])
        self._blocks.append(block)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            rows, j = key
            return self._blocks[self._block_of[j]][rows, self._place_in_block[j]].astype(np.float64, copy=False)
        return np.concatenate([view[key] for view in self.views(range(self.shape[1]))], axis=-1, dtype=np.float64)

    def sum(self, axis: int) -> np.ndarray:
        """The sum of each column. `axis` is 0."""
        return np.concatenate([view.sum(axis, dtype=np.float64) for view in self.views(range(self.shape[1]))])

    def views(self, columns: Sequence[int] | np.ndarray) -> list[np.ndarray]:
        """These columns without a copy: a matrix for each run of them that is adjacent in one block."""
        blocks = self._block_of[columns]
        places = self._place_in_block[columns]
        starts = np.flatnonzero((np.diff(blocks, prepend=-1) != 0) | (np.diff(places, prepend=-1) != 1))
        widths = np.diff(starts, append=len(blocks))
        return [self._blocks[blocks[at]][:, places[at] : places[at] + width] for at, width in zip(starts, widths)]

    def take(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """These columns as one matrix: a view if they are one run, or else a copy in the narrowest exact type."""
        views = self.views(columns)
        if len(views) == 1:
            return views[0]
        dtype = min(view.dtype for view in views)
        for view in views:
            dtype = exact_type(view, dtype)
        return np.concatenate(views, axis=1, out=np.empty((len(self), len(columns)), dtype))
