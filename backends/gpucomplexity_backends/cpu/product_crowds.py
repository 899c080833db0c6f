"""Sets of crowded queries, for which the product filter starts again about a nearer centre.

The filter's error grows with a row's distance from the centre. In a cluster that is far tighter than that, it rules
out the other clusters and no more. About the cluster's own centre it is as sharp as ever.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..protocol import Array
from .product_candidates import REACH_MARGIN
from .product_filter import SAMPLE, sample_distances

if TYPE_CHECKING:
    from . import NumbaBackend


def crowds(
    backend: NumbaBackend, x: Array, points: Array, asked: Array, queries: Array, reach: Array
) -> Iterator[tuple[Array, Array]]:
    """Part the queries that have a `reach` by the leader algorithm (Hartigan, 1975).

    The `points` are rows of x, and the `queries` rows of `asked`. Each set comes with all the points that it can reach,
    by the triangle inequality. Both are ascending positions in those lists.
    """
    left = reach > 0
    while len(waiting := np.flatnonzero(left)):
        leaders = waiting[np.arange(SAMPLE) * len(waiting) // SAMPLE]
        sample, sides = asked[queries[leaders]], [(x, points), (asked, queries[waiting])]
        lengths = (np.sqrt(sample_distances(backend, *side, sample)) for side in sides)
        for leader, to_points, to_queries in zip(leaders, *lengths):
            if left[leader]:
                joins = left[waiting] & (to_queries <= 2 * reach[leader])
                crowd = waiting[joins]
                left[crowd] = False
                yield crowd, np.flatnonzero(to_points <= REACH_MARGIN * (to_queries[joins] + reach[crowd]).max())
