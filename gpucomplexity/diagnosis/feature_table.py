"""The public table with a line for each feature: what it adds, and whether it is redundant or leaks."""

from __future__ import annotations

import numpy as np
import pandas as pd

from . import models
from .checks.redundant import repeated_features
from .crossval import CrossValidation
from .features import dense
from .groups import at_most
from .leakage import Leakage, find_leakage
from .problem import Problem
from .splits import Split, random_folds
from .tasks import Regression

MAX_EXAMINED = 30
"""So many of the most important features are tried alone, and shuffled."""
MAX_TRAINING_ROWS = 3000
MAX_TEST_ROWS = 1000
MAX_TEST_CELLS = 3e7


def feature_table(problem: Problem, validation: CrossValidation) -> tuple[pd.DataFrame, Leakage]:
    """`Diagnosis.features`, in the order of the input, and what the search for leaks found."""
    features = problem.features
    rng = problem.rng("features")
    names = np.array(features.names, dtype=object)
    importance = vars(problem)["importance"] / (vars(problem)["importance"].sum() or 1)
    is_constant = np.bincount(features.feature_of, features.varies) == 0
    original = repeated_features(features, is_constant, rng)
    examined = np.argsort(-importance, kind="stable")[: min(MAX_EXAMINED, np.count_nonzero(~is_constant))]
    n_tested = min(MAX_TEST_ROWS, 1 + MAX_TEST_CELLS / len(features.feature_of))
    halves = [
        Split(at_most(train, MAX_TRAINING_ROWS, rng), at_most(test, n_tested, rng))
        for train, test in random_folds(problem.groups, 2, rng).splits
        if len(train)
    ]
    adds = np.full(len(names), np.nan)
    if not isinstance(problem.task, Regression) and halves and len(examined):
        adds[examined] = _rise_when_shuffled(problem, examined, halves, rng)
    leakage = find_leakage(problem, validation, examined, original < 0)
    columns = {
        "importance": importance,
        "adds": adds,
        "constant": is_constant,
        "copy_of": pd.array([None if at < 0 else names[at] for at in original], dtype="string"),
    }
    return pd.DataFrame(columns | leakage.columns, pd.Index(names.tolist(), name="feature")), leakage


def _rise_when_shuffled(
    problem: Problem, features: np.ndarray, splits: list[Split], rng: np.random.Generator
) -> np.ndarray:
    """Permutation importance (Breiman): how much a forest's held-out error rises when each feature is shuffled."""
    space, mistakes = problem.features, np.zeros(1 + len(features))
    blocks = [slice(0), *(slice(*np.searchsorted(space.feature_of, [at, at + 1])) for at in features)]
    for train, test in splits:
        classes, labels = np.unique(problem.task.y[train], return_inverse=True)
        intact, mixed = dense(space.inputs[test]), rng.permutation(len(test))
        queries, votes = intact.copy(), np.zeros((len(blocks), len(test), len(classes)), np.float32)
        for tree in models.trees(space.inputs[train], labels, rng):
            for block, total in zip(blocks, votes):
                queries[:, block] = intact[mixed, block]
                total += tree.tree_.predict(queries)
                queries[:, block] = intact[:, block]
        mistakes += np.count_nonzero(classes[votes.argmax(axis=2)] != problem.task.y[test], axis=1)
    return (mistakes[1:] - mistakes[0]) / sum(len(test) for _, test in splits)
