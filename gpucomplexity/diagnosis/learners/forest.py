"""The forest: scikit-learn's extremely randomised trees."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from ..features import Features
from ..groups import at_most
from ..problem import Problem
from ..splits import Split
from ..tasks import Classification, Task
from .base import COARSE_FLOOR, PerSplitLearner, estimator_scores
from .tree_inputs import tree_inputs

N_TREES = 24
MAX_LEAF_CELLS = 1e6
"""Rows times classes. Every node of a tree holds a number for each class, so with many classes it gets a sample."""
MISSING = -1
"""The rank of a missing value. Trees are several times slower on NaN."""


class Forest(PerSplitLearner):
    name = "forest"
    description = "a forest"
    suits_embeddings = False

    def seconds(self, features: Features, task: Task, n_rows: int) -> float:
        return 0.02 + min(n_rows, MAX_LEAF_CELLS / task.n_outputs) * 4e-6 * min(len(features.names), 400) ** 0.5

    def fit_and_score(self, problem: Problem, split: Split) -> np.ndarray:
        rng = problem.rng("forest")
        train = at_most(split.train, MAX_LEAF_CELLS / problem.task.n_outputs, rng)
        inputs = tree_inputs(problem, Split(train, split.test))
        model = fit_forest(inputs.train, problem.task.take(train), rng, is_choosy=problem.task.is_shortlisted)
        return estimator_scores(model, without_nan(inputs.test), problem.task, COARSE_FLOOR)


def fit_forest(inputs: np.ndarray, task: Task, rng: np.random.Generator, is_choosy: bool = False) -> Any:
    """A forest on `TreeInputs`. It predicts from inputs `without_nan`.

    A choosy one tries twice as many features at a node, and goes by entropy. Among very many classes, each has too few
    rows to spend on poor splits.
    """
    width = inputs.shape[1]
    kind = ExtraTreesClassifier if isinstance(task, Classification) else ExtraTreesRegressor
    tried = max(1, round(min(0.4 * width + 0.5, 2 * np.sqrt(width))))
    model = kind(N_TREES, max_features=tried, min_samples_leaf=2, random_state=int(rng.integers(2**31)))
    if is_choosy:
        model.set_params(max_features=min(2 * tried, width), criterion="entropy")
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return model.fit(without_nan(inputs), task.y)


def without_nan(inputs: np.ndarray) -> np.ndarray:
    """The inputs with each missing value below all ranks."""
    return np.nan_to_num(inputs, nan=MISSING)
