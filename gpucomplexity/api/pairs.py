"""A quick screen for pairs of features that tell more together than apart."""

from __future__ import annotations

import numpy as np
from scipy.stats import rankdata

BINS = 4
ROWS = 20_000
"""Of more rows, evenly spaced ones are screened."""


def interacting_pairs(values: np.ndarray, labels: np.ndarray, levels: np.ndarray, count: int) -> np.ndarray:
    """(pairs, 2): the `count` pairs of (rows, features) `values` that pass their two features by most.

    Features are cut into quartiles. A pair's score is Pearson's chi-squared of its cells against the classes, less
    those of its two features, each without its degrees of freedom. All pairs' cells are counted by one product.
    """
    step = -(-len(labels) // ROWS)
    values, labels = values[::step], labels[::step]
    n, width = values.shape
    bins = np.where(levels > 0, values % BINS, (rankdata(values, axis=0) - 0.5) * BINS // n)
    cells = (bins[:, :, None] == np.arange(BINS)).reshape(n, -1).astype(np.float32)
    totals, squares, classes = cells.T @ cells, np.zeros((width * BINS,) * 2, np.float32), np.unique(labels)
    for label in classes:
        own = cells[labels == label]
        squares += (own.T @ own) ** 2 * np.float32(n / len(own))
    excess = np.where(totals > 0, squares / np.maximum(totals, 1) - totals - (len(classes) - 1), 0)
    joint = excess.reshape(width, BINS, width, BINS).sum(axis=(1, 3), dtype=float)
    first, second = np.triu_indices(width, 1)
    gain = joint[first, second] - joint[first, first] - joint[second, second]
    return np.column_stack([first, second])[np.argsort(-gain, kind="stable")[:count]]
