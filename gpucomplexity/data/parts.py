"""Some rows, or some features, of a checked table."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from gpucomplexity_backends.selector import namespace

from .dataset import Dataset
from .sparsity import is_sparse


def with_rows(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """The table of some rows, in any order, with the classes that they have."""
    if dataset.outcomes:  # whose codes may have gaps
        return replace(
            dataset, values=_taken(dataset.values, rows, 0), labels=dataset.labels[rows], rows=dataset.rows[rows]
        )
    present, labels = np.unique(dataset.labels[rows], return_inverse=True)
    classes, values = tuple(dataset.classes[at] for at in present), _taken(dataset.values, rows, 0)
    return replace(dataset, values=values, labels=labels, classes=classes, rows=dataset.rows[rows])


def with_features(dataset: Dataset, features: np.ndarray) -> Dataset:
    """The table of some features, in ascending order. Its `cleaning` does not apply."""
    return replace(
        dataset,
        values=_taken(dataset.values, features, 1),
        feature_names=tuple(dataset.feature_names[at] for at in features),
        levels=dataset.levels[features],
        columns=dataset.columns[features],
    )


def _taken(values: Any, positions: np.ndarray, axis: int) -> Any:
    if is_sparse(values):
        return (values[:, positions] if axis else values[positions]).sorted_indices()
    xp = namespace(values)
    return xp.take(values, xp.asarray(positions, device=values.device), axis=axis)
