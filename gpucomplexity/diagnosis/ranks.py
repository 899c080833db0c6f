"""Each feature's values as ranks, which is all that a tree sees of them. No far value can squeeze ranks together."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from .features import Features


class RankedColumn(NamedTuple):
    ranks: np.ndarray
    """(rows + test rows,) float32. The table's values are odd, a new one is even, and a missing one is NaN."""
    is_whole: bool
    """Whether the values are whole numbers, but for the median that fills the missing ones."""


def ranked_column(features: Features, feature: int) -> RankedColumn:
    values = features.column(feature)
    is_missing = features.is_missing(feature)
    distinct, below = np.unique(values, return_inverse=True)
    ranks = (2 * below + 1).astype(np.float32)
    if features.test is not None:
        values = features.test.column(feature)
        test_ranks = 2 * np.searchsorted(distinct, values) + np.isin(values, distinct)
        ranks = np.concatenate([ranks, test_ranks], dtype=np.float32)
        is_missing = np.concatenate([is_missing, features.test.is_missing(feature)])
    if not features.levels[feature]:  # a missing category is a level like any other
        ranks[is_missing] = np.nan
    return RankedColumn(ranks, bool((distinct == np.floor(distinct)).mean() > 0.99))
