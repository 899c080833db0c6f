"""Sets of crowded queries, for which the product filter starts again about a nearer centre.

The filter's error grows with a row's distance from the centre. In a cluster that is far tighter than that, it rules
out the other clusters and no more. About the cluster's own centre it is as sharp as ever.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..protocol import Array
from .product_candidates import GENEROUS
from .product_filter import SAMPLE, sample_distances

if TYPE_CHECKING:
    from . import NumbaBackend


def crowds(
    backend: NumbaBackend, x: Array, points: Array, queries: Array, reach: Array
) -> Iterator[tuple[Array, Array]]:
    """Part the queries that have a `reach` by the leader algorithm (Hartigan, 1975). Both lists are rows of x.

    Each set comes with all the points that its queries can reach, by the triangle inequality. Both are ascending
    positions in the lists.
    """
    if not (left := reach > 0).any():
        return
    rows, places = np.unique(np.concatenate([points, queries]), return_inverse=True)
    while left.any():
        waiting = np.flatnonzero(left)
        leaders = waiting[np.arange(SAMPLE) * len(waiting) // SAMPLE]
        for leader, squares in zip(leaders, sample_distances(backend, x, rows, x[queries[leaders]])):
            if left[leader]:
                to_points, to_queries = np.split(np.sqrt(squares)[places], [len(points)])
                crowd = np.flatnonzero(left & (to_queries <= 2 * reach[leader]))
                left[crowd] = False
                yield crowd, np.flatnonzero(to_points <= GENEROUS * (to_queries + reach)[crowd].max())
