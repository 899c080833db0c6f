"""A quick screen for pairs of features that tell more together than apart."""

from __future__ import annotations

import math

import numpy as np
from scipy.stats import rankdata

N_BINS = 4
MAX_ROWS = 20_000
"""Of a larger table, at most this many evenly spaced rows are screened."""


def interacting_pairs(values: np.ndarray, labels: np.ndarray, levels: np.ndarray, count: int) -> np.ndarray:
    """(count, 2): the pairs of features that tell most about the classes, beyond what each of the two tells alone.

    The columns of the (rows, features) `values` are cut into quartiles. A pair's score is Pearson's chi-squared
    statistic of its 16 cells against the classes, minus the statistics of its two features. The degrees of freedom are
    subtracted from each. `levels` is positive for a categorical feature, whose codes are folded into the bins.
    """
    step = math.ceil(len(labels) / MAX_ROWS)
    values = values[::step]
    labels = labels[::step]
    n, width = values.shape
    classes = np.unique(labels)
    bins = np.where(levels > 0, values % N_BINS, (rankdata(values, axis=0) - 0.5) * N_BINS // n)
    one_hot = (bins[:, :, None] == np.arange(N_BINS)).reshape(n, -1).astype(np.float32)

    # One matrix product counts the rows in the cells of all pairs.
    totals = one_hot.T @ one_hot
    squares = np.zeros_like(totals)
    for label in classes:
        of_class = one_hot[labels == label]
        squares += (of_class.T @ of_class) ** 2 * np.float32(n / len(of_class))
    excess = np.where(totals > 0, squares / np.maximum(totals, 1) - totals - (len(classes) - 1), 0)
    statistic = excess.reshape(width, N_BINS, width, N_BINS).sum(axis=(1, 3), dtype=float)
    first, second = np.triu_indices(width, 1)
    gain = statistic[first, second] - statistic[first, first] - statistic[second, second]
    return np.column_stack([first, second])[np.argsort(-gain, kind="stable")[:count]]
