"""How much each feature of a wide table says of the target on its own."""

from __future__ import annotations

import numpy as np
from scipy.sparse import issparse

from .features import Features, dense
from .groups import class_sums
from .shortlists import row_blocks
from .tasks import Classification, Task

MAX_ROWS = 10_000
ROWS_PER_CLASS = 10
"""It reads so many rows, or so many for each class if that is more."""
MAX_LEAD = 16
"""In a diffuse table, no feature has more than this many times the evidence of the upper quartile.

Along random axes, with two classes, the greatest of 400 has about 8 times as much.
"""
MIN_Z = 3
"""The upper quartile must lie so many standard deviations above what chance gives."""


def chi_squares(features: Features, task: Task, rows: np.ndarray) -> np.ndarray:
    """(features,): by how much each one's value, or its size, differs with the target in some rows.

    It is the number of rows times the share of the feature's variance that the target explains.
    """
    rows = sampled(rows, task)
    is_sparse = issparse(features.inputs)
    has_classes = isinstance(task, Classification)
    y = task.y[rows]
    if not has_classes:
        y = (y - y.mean()) / (y.std() or 1)
    width = len(features.feature_of)
    statistic = np.zeros(len(features.names))
    for by_size in [False] if is_sparse else [False, True]:
        with_target = np.zeros((task.n_outputs, width))
        total = np.zeros(width)
        squares = np.zeros(width)
        for block in [slice(None)] if is_sparse else row_blocks(len(rows), width):
            values = features.inputs[rows[block]]
            values = np.abs(values) if by_size else values
            if has_classes:
                present, codes = np.unique(y[block], return_inverse=True)
                with_target[present] += dense(class_sums(values, codes))
            else:
                with_target += y[block] @ values
            total += values.sum(axis=0)
            squares += (values * values).sum(axis=0)
        if has_classes:
            sizes = np.bincount(y, minlength=task.n_outputs)[:, None]
            explained = np.sum((with_target - sizes * total / len(rows)) ** 2 / np.maximum(sizes, 1), axis=0)
        else:
            explained = with_target[0] ** 2 / len(rows)
        variance = squares / len(rows) - (total / len(rows)) ** 2
        np.maximum.at(statistic, features.feature_of, explained / np.maximum(variance, 1e-12))
    return statistic


def sampled(rows: np.ndarray, task: Task) -> np.ndarray:
    """Evenly spaced ones of the rows."""
    return rows[:: -(-len(rows) // max(MAX_ROWS, ROWS_PER_CLASS * task.n_outputs))]


def is_diffuse(features: Features, task: Task) -> bool:
    """Whether a large table is like an embedding: many features say something of the target, and none stands out.

    Its axes then mean nothing on their own, so there is little to gain from trees, or from examining single features.
    """
    if features.embedding is None or not features.is_continuous:
        return False
    rows = np.arange(features.n_rows)
    n_rows = len(sampled(rows, task))
    statistic = chi_squares(features, task, rows)
    degrees = max(task.n_outputs - 1, 1)
    # Fisher's F, which has no bound as a feature comes to determine the target.
    evidence = statistic / degrees / np.maximum(1 - statistic / n_rows, 1e-6) * (1 - degrees / n_rows)
    quartile = np.quantile(evidence, 0.75)
    return bool(quartile > 1 + MIN_Z * np.sqrt(2 / degrees) and evidence.max() < MAX_LEAD * quartile)
