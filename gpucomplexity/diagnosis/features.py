"""What each feature adds, and which are constant, copy another, or give the label away."""

from __future__ import annotations

import numpy as np
import pandas as pd

from . import models
from .estimate import Trial
from .folds import Split, at_most
from .leaks import alone_and_leaks
from .space import Space, dense

EXAMINED = 30
"""So many of the most important features are tried alone, and shuffled."""
TRAINING_ROWS, TEST_ROWS = 3000, 1000
TEST_CELLS = 3e7


def feature_table(trial: Trial, importance: np.ndarray, gaps: np.ndarray | None) -> pd.DataFrame:
    """A row for each feature, in the input's order. `importance` is that of the coordinates; see `filled_gaps`."""
    space, rng = trial.space, trial.rng(6)
    names = np.array(space.dataset.feature_names, dtype=object)
    importance = np.bincount(space.feature, importance) / (importance.sum() or 1)
    constant = np.bincount(space.feature, space.varies) == 0
    original = _originals(space, constant, rng)
    examined = np.argsort(-importance, kind="stable")[: min(EXAMINED, np.count_nonzero(~constant))]
    halves = [
        Split(
            at_most(train, TRAINING_ROWS, rng), at_most(test, min(TEST_ROWS, 1 + TEST_CELLS / len(space.feature)), rng)
        )
        for train, test in trial.units.folds(2, rng)
        if len(train)
    ]
    adds, alone = np.full((2, len(names)), np.nan)
    leaks = np.zeros(len(names), bool)
    if halves and len(examined):
        adds[examined] = _rise_when_shuffled(trial, examined, halves, rng)
        alone[examined], leaks[examined] = alone_and_leaks(trial, examined, halves, gaps, original < 0)
    columns = {
        "importance": importance,
        "adds": adds,
        "error_alone": alone,
        "constant": constant,
        "copy_of": np.where(original < 0, None, names[original]),  # type: ignore[call-overload]
        "leaks": leaks,
    }
    return pd.DataFrame(columns, pd.Index(names.tolist(), name="feature")).astype({"copy_of": "string"})


def _originals(space: Space, constant: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(features,): the first feature that each repeats, in another unit or with other names for its categories; or -1.

    Such columns have proportional sums under random centred weights.
    """
    weights = rng.standard_normal((8, len(space.order)))
    weights -= weights.mean(axis=1, keepdims=True)
    sums = np.zeros((len(constant), len(weights)))
    sums[space.feature] = (weights @ space.points).T
    for feature in np.flatnonzero(space.dataset.levels).tolist():
        sums[feature] = weights @ pd.factorize(space.column(feature))[0]
    varying = np.flatnonzero(~constant & sums.any(axis=1))
    shapes = sums[varying] / np.take_along_axis(sums[varying], np.abs(sums[varying]).argmax(axis=1)[:, None], axis=1)
    order = np.argsort(shapes.sum(axis=1), kind="stable")
    runs = np.cumsum(np.abs(np.diff(shapes[order], axis=0, prepend=np.inf)).max(axis=1) > 1e-6)
    original = np.full(len(constant), -1)
    original[varying[order]] = pd.Series(varying[order]).groupby(runs).transform("min")
    return np.where(original == np.arange(len(original)), -1, original)


def _rise_when_shuffled(
    trial: Trial, features: np.ndarray, splits: list[Split], rng: np.random.Generator
) -> np.ndarray:
    """Permutation importance (Breiman): how much a forest's held-out error rises when each feature is shuffled."""
    space, mistakes = trial.space, np.zeros(1 + len(features))
    blocks = [slice(0), *(slice(*np.searchsorted(space.feature, [at, at + 1])) for at in features)]
    for train, test in splits:
        classes, labels = np.unique(trial.labels[train], return_inverse=True)
        intact, mixed = dense(space.inputs[test]), rng.permutation(len(test))
        queries, votes = intact.copy(), np.zeros((len(blocks), len(test), len(classes)), np.float32)
        for tree in models.trees(space.inputs[train], labels, rng):
            for block, total in zip(blocks, votes):
                queries[:, block] = intact[mixed, block]
                total += tree.tree_.predict(queries)
                queries[:, block] = intact[:, block]
        mistakes += np.count_nonzero(classes[votes.argmax(axis=2)] != trial.labels[test], axis=1)
    return (mistakes[1:] - mistakes[0]) / sum(len(test) for _, test in splits)
