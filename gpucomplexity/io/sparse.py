"""A file's cells without their zeros."""

from __future__ import annotations

from typing import Any

import numpy as np


class SparseCells:
    """Stands for `Columns.values` while a table is assembled. What is taken from it is dense."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape = matrix.tocsc(), matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        if isinstance(key, tuple) and isinstance(key[1], int):
            return self.matrix[:, [key[1]]].toarray()[key[0], 0]
        return self.matrix[key].toarray()

    def named(self, columns: list[int], names: tuple[str, ...]) -> Any:
        """Some columns as a CSR array, with their names in `feature_names`, where every call finds them."""
        matrix = self.matrix[:, columns].tocsr()
        matrix.feature_names = tuple(names[j] for j in columns)
        return matrix
