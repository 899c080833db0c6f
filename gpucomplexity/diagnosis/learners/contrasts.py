"""Contrasts: the differences between strongly correlated columns, as further inputs for trees.

Of a length and a width, what often counts is whether one is large for the other. A tree splits one column at a time,
and would need many splits to follow that diagonal. Contrasts read no label.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import ndtri

from ..features import Features
from .tree_inputs import MAX_FEW_LEVELS, TreeInputs

MIN_CORRELATION = 0.6
MAX_CONTRASTS = 12
ROWS_PER_CONTRAST = 1000
"""Small tables gain nothing from contrasts on average: there the kernel learners follow a diagonal."""
SAMPLED_ROWS = 1000
"""The correlations are taken on about so many rows."""


def with_contrasts(features: Features, inputs: TreeInputs) -> TreeInputs:
    """The inputs and the contrasts of their numbers. A contrast comes from two features, so it has the feature -1."""
    feature, first_column = np.unique(inputs.feature_of, return_index=True)
    numbers = first_column[(features.levels[feature] == 0) & ~features.is_text[feature]]
    train, test = contrasts(inputs.train[:, numbers], inputs.test[:, numbers])
    added = (0, train.shape[1])
    return TreeInputs(
        np.hstack([inputs.train, train]),
        np.hstack([inputs.test, test]),
        np.pad(inputs.feature_of, added, constant_values=-1),
        np.pad(inputs.is_category, added),
    )


def contrasts(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (rows, pairs) contrasts of the training rows and of the test rows. The training rows pick the pairs."""
    most = min(len(train) // ROWS_PER_CONTRAST, MAX_CONTRASTS)
    first, second, sign = correlated_pairs(train[:: len(train) // SAMPLED_ROWS + 1], most)
    cells = np.concatenate([train, test])
    scores = {column: normal_scores(cells[:, column], len(train)) for column in {*first, *second}}
    found = np.empty((len(cells), len(sign)), np.float32)
    for at in range(len(sign)):
        found[:, at] = scores[first[at]] - sign[at] * scores[second[at]]
    return found[: len(train)], found[len(train) :]


def correlated_pairs(cells: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's two columns and the sign of their correlation, the strongest pair first.

    The pairs are edges of a spanning tree, so that no contrast is the sum of others.
    """
    n_distinct = 1 + np.count_nonzero(np.diff(np.sort(cells, axis=0), axis=0) > 0, axis=0)
    columns = np.flatnonzero(n_distinct > MAX_FEW_LEVELS)  # a tree follows a coarser diagonal by itself
    if len(columns) < 2 or not most:
        return columns[:0], columns[:0], np.empty(0)
    scores = np.nan_to_num([normal_scores(cells[:, column], len(cells)) for column in columns])
    correlation = np.corrcoef(scores)
    distance = np.where(np.abs(correlation) >= MIN_CORRELATION, 2 - np.abs(correlation), 0)
    first, second = minimum_spanning_tree(np.triu(distance, 1)).nonzero()
    strongest = np.argsort(distance[first, second], kind="stable")[:most]
    first, second = first[strongest], second[strongest]
    return columns[first], columns[second], np.sign(correlation[first, second])


def normal_scores(values: np.ndarray, n_train: int) -> np.ndarray:
    """Each value's mid-rank among the first `n_train`, as a quantile of the normal distribution. NaN stays NaN."""
    distinct, codes = np.unique(values, return_inverse=True)
    is_known = ~np.isnan(distinct)
    counts = np.bincount(codes[:n_train], minlength=len(distinct)) * is_known
    quantiles = (np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1)
    return np.where(is_known, ndtri(quantiles), np.nan)[codes]
