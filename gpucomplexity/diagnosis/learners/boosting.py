"""Gradient boosting: scikit-learn's, on histograms. Its trees and their number grow smoothly with the rows."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from ..features import Features
from ..groups import codes_of
from ..problem import Problem
from ..splits import Split
from ..tasks import Classification, Task
from .base import PerSplitLearner, constant_scores, logits_of
from .contrasts import with_contrasts
from .tree_inputs import TreeInputs, tree_inputs

MIN_CLASS_SHARE = 0.02
"""Each round grows a tree for each class, so classes with a smaller share of the rows are boosted as one."""
MIN_VALIDATED_ROUNDS = 60
"""With fewer rounds to save, early stopping is not worth the rows that it holds out."""
MAX_TREES = 1300
MAX_CELL_VISITS = 1e9
"""Rows times features times trees. A fit that would pass this takes fewer and bolder steps."""
MAX_CHEAP_WORK = 200
"""Features times classes."""


class Boosting(PerSplitLearner):
    name = "boosting"
    description = "gradient boosting"
    suits_embeddings = False

    def applies(self, features: Features, task: Task) -> bool:
        """Not if most rows are in classes too small for a tree of their own."""
        return not isinstance(task, Classification) or task.shares[task.shares >= MIN_CLASS_SHARE].sum() > 0.5

    def is_raced(self, features: Features, task: Task) -> bool:
        """Only where it is dear. It gains most from more rows, so a sample would underrate it."""
        return len(features.names) * task.n_outputs > MAX_CHEAP_WORK

    def seconds(self, features: Features, task: Task, n_rows: int) -> float:
        n_trees = min(40 * max(n_rows / 2000, 1) ** 0.83 * max(task.n_outputs - 1, 1), MAX_TREES)
        n_cells = n_rows * min(len(features.names), 400)
        return n_trees * (1e-3 + 1e-5 * n_rows**0.5 + 1e-9 * n_cells) / _stride(n_cells, n_trees) ** 0.7

    def fit_and_score(self, problem: Problem, split: Split) -> np.ndarray:
        return boosted_scores(problem, split, tree_inputs(problem, split))


def boosted_scores(problem: Problem, split: Split, inputs: TreeInputs) -> np.ndarray:
    """(test rows, outputs)."""
    inputs = with_contrasts(problem.features, inputs)
    task = problem.task.take(split.train)
    seed = int(problem.rng("boosting").integers(2**31))
    if not isinstance(task, Classification):
        model = HistGradientBoostingRegressor(**_settings(inputs, 1), random_state=seed)
        return _fitted(model, inputs, task.y, "predict")[:, None]
    merged = _merged_classes(task)
    n_merged = merged.max() + 1
    if n_merged < 2:
        return constant_scores(problem.task, split)
    model = HistGradientBoostingClassifier(**_settings(inputs, n_merged), random_state=seed)
    if np.bincount(merged[task.y]).min() < 2:  # early stopping holds out rows of every class
        model.set_params(early_stopping=False)
    probabilities = _fitted(model, inputs, merged[task.y], "predict_proba")
    return logits_of(probabilities[:, merged] * task.shares / np.bincount(merged, task.shares)[merged])


def _merged_classes(task: Classification) -> np.ndarray:
    """(classes,): the class that each is boosted as. A few stray rows join the largest class."""
    is_small = task.shares < MIN_CLASS_SHARE
    small_rows = task.shares[is_small].sum() * len(task.y)
    stand_in = -1 if small_rows >= 5 else task.shares.argmax()
    return codes_of(np.where(is_small, stand_in, np.arange(task.n_outputs)))


def _stride(n_cells: int, n_trees: float) -> float:
    """How many rounds of a leisurely fit one round stands for. Beyond 4, the error suffers."""
    return float(np.clip(n_cells * n_trees / MAX_CELL_VISITS, 1, 4))


def _settings(inputs: TreeInputs, n_classes: int) -> dict[str, Any]:
    """At 2,000 rows, 40 rounds of 11 leaves. At 50,000, up to 580 rounds of 55 leaves, at half the learning rate."""
    n_rows = len(inputs.train)
    size = max(n_rows / 2000, 1)
    leisurely_rounds = min(40 * size**0.83 / max(n_classes / 3, 1) ** 0.5, MAX_TREES / n_classes)
    trees_per_round = n_classes if n_classes > 2 else 1
    stride = _stride(inputs.train.size, leisurely_rounds * trees_per_round)
    rounds = int(leisurely_rounds / stride)
    return {
        "max_iter": rounds,
        "learning_rate": max(0.2 / size**0.3, 0.1) * max(n_classes / 3, 1) ** 0.25 * stride**0.6,
        "max_leaf_nodes": int(np.clip(np.sqrt(n_rows) / 4, 4, 63) * stride**0.6),
        "max_bins": int(min(63 * size, 255)),
        "min_samples_leaf": int(np.clip(n_rows / 20, 2, 10 + min(size, 10))),
        "l2_regularization": stride,
        "max_features": 0.6,
        "categorical_features": inputs.is_category if inputs.is_category.any() else None,
        "early_stopping": rounds >= MIN_VALIDATED_ROUNDS,
        "validation_fraction": 0.07,
        "n_iter_no_change": round(20 / stride**0.5),
    }


def _fitted(model: Any, inputs: TreeInputs, y: np.ndarray, method: str) -> np.ndarray:
    """The test rows' predictions, on one thread: each split has its own."""
    has_values = ~np.isnan(inputs.train).all(axis=0)
    with _thread_pools().limit(limits=1, user_api="openmp"):
        return getattr(model.fit(np.where(has_values, inputs.train, 0), y), method)(inputs.test)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
