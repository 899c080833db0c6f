"""What `nearest` returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False, repr=False)
class Nearest:
    """The result of `nearest`: the nearest rows of X to each query. It unpacks as ``indices, distances``.

    Attributes
    ----------
    indices : ndarray of shape (n_queries, k), int64
        Positions in X, nearest first. They are -1 for a query that was dropped.
    distances : ndarray of shape (n_queries, k), float64
        The distances to those rows, or NaN for a query that was dropped. Euclidean distances are not squared.
    n_rows : int
        The number of rows of X.
    has_queries : bool
        Whether `queries` were given. Otherwise each row of X was a query.
    """

    indices: np.ndarray
    distances: np.ndarray
    n_rows: int
    has_queries: bool = False

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.indices, self.distances))

    def __repr__(self) -> str:
        count, k = self.indices.shape
        whose = f"{count:,} queries among {self.n_rows:,} rows" if self.has_queries else f"{count:,} rows"
        return f"The {k:,} nearest of {whose}\nindices\n{self.indices}\ndistances\n{self.distances}"

    def with_self(self) -> Nearest:
        """The same result with each row first, as its own neighbour at distance 0, as UMAP and `TSNE` expect."""
        if self.has_queries:
            raise ValueError("queries are not rows of X, so none is its own neighbour; leave out with_self()")
        found = self.indices[:, 0] >= 0
        indices = np.column_stack([np.where(found, np.arange(self.n_rows), -1), self.indices])
        return Nearest(indices, np.column_stack([np.where(found, 0.0, np.nan), self.distances]), self.n_rows)

    def graph(self) -> csr_matrix:
        """The distances as a (queries, rows of X) CSR matrix, each row nearest first. A distance of 0 is stored."""
        from scipy.sparse import csr_matrix

        found = self.indices >= 0
        starts = np.concatenate([[0], np.cumsum(found.sum(axis=1))])
        return csr_matrix((self.distances[found], self.indices[found], starts), shape=(len(found), self.n_rows))

    def to_frame(self) -> pd.DataFrame:
        """A row for each pair: the `row` or query, the `rank` from 1, the `neighbour` and the `distance`."""
        import pandas as pd

        found = np.nonzero(self.indices >= 0)
        row, place = found
        pairs = {"row": row, "rank": place + 1, "neighbour": self.indices[found], "distance": self.distances[found]}
        return pd.DataFrame(pairs)
