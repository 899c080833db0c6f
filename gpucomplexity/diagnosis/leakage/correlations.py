"""How closely each feature follows a numeric target, and which features give it away."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import gammaln

from ..features import Features as Space

LEAK = 0.995
"""A feature with so high a rank correlation, in size, is the target in other units."""
ARRANGEMENTS = 1e9
"""Some of a feature's values show a leak only if they could be arranged in so many ways. Fewer may agree by chance."""
FEW_VALUES = 20
"""With fewer distinct values, leaving out four at once may leave too little."""


def correlation_table(space: Space, y: np.ndarray, unit: np.ndarray) -> pd.DataFrame:
    """Each feature's rank correlation with the target, and whether it leaks.

    Rows of one `unit` that agree in a feature and the target are one piece of evidence.
    """
    target, found = _codes(y), []
    observation = _codes(unit * len(y) + target)
    for at, categories in enumerate(space.dataset.levels):
        codes, correlation = _codes(space.column(at)), _ratio if categories else _spearman
        whole = correlation(codes, target)
        parts = _without_broadest(codes, target) if categories else _without_placeholders(codes)
        leaks = abs(whole) >= LEAK or any(
            _log_arrangements(codes[rows], observation[rows]) > np.log(ARRANGEMENTS)
            for rows in parts
            if rows.any() and abs(correlation(codes[rows], target[rows])) >= LEAK
        )
        found.append((whole, leaks))
    names = pd.Index(space.dataset.feature_names, name="feature")
    return pd.DataFrame(found, names, ["correlation", "leaks"])


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _standard_ranks(codes: np.ndarray) -> np.ndarray:
    """Average ranks, centred and of length 1 unless they are constant."""
    counts = np.bincount(codes)
    ranks = (np.cumsum(counts) - (counts + len(codes)) / 2)[codes]
    return ranks / (np.linalg.norm(ranks) or 1.0)


def _spearman(codes: np.ndarray, target: np.ndarray) -> float:
    return float(_standard_ranks(codes) @ _standard_ranks(target))


def _ratio(codes: np.ndarray, target: np.ndarray) -> float:
    """The correlation ratio of the ranks, as Kelley's epsilon, which allows for the number of categories."""
    counts, n = np.bincount(codes), len(codes)
    left = 1 - np.sum(np.bincount(codes, _standard_ranks(target)) ** 2 / np.maximum(counts, 1))
    freedom = n - np.count_nonzero(counts)
    return float(np.sqrt(np.clip(1 - left * (n - 1) / freedom, 0, 1))) if 2 * freedom >= n else np.nan


def _without_placeholders(codes: np.ndarray) -> Iterator[np.ndarray]:
    """Masks of the rows without the values that may stand for a gap: all together, and among few values each.

    Those are the median, with which we fill gaps; the commonest value; and the two ends, where codes such as -999 lie.
    """
    counts = np.bincount(codes)
    median = np.searchsorted(np.cumsum(counts), len(codes) / 2)
    masks = [codes != value for value in {median, counts.argmax(), 0, len(counts) - 1}]
    yield np.logical_and.reduce(masks)
    yield from masks if len(counts) < FEW_VALUES else ()


def _without_broadest(codes: np.ndarray, target: np.ndarray) -> Iterator[np.ndarray]:
    """The rows without the category over which the target spreads most, as it does over "missing" or "other"."""
    ranks = _standard_ranks(target)
    yield codes != (np.bincount(codes, ranks**2) - np.bincount(codes, ranks) ** 2 / np.bincount(codes)).argmax()


def _log_arrangements(codes: np.ndarray, observation: np.ndarray) -> float:
    """The logarithm of the multinomial coefficient of the values, taken once for each observation."""
    size = observation.max() + 1
    counts = np.bincount(np.unique(codes * size + observation) // size)
    return float(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum())
