"""The caller's own estimators, and the caller's own out-of-fold probabilities, as base learners."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ...errors import InputError
from ..problem import Problem
from ..shortlists import row_blocks
from ..splits import Split
from ..tasks import Classification, Regression
from .base import COARSE_FLOOR, Learner, PerSplitLearner, kept_logits, logits_of


@dataclass(eq=False)
class UserEstimator(PerSplitLearner):
    """A scikit-learn estimator. It is given rows of the caller's table, and the caller's labels."""

    name: str
    estimator: Any
    X: Any
    X_test: Any

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"your {self.name}"

    def fit_and_score(self, problem: Problem, split: Split) -> np.ndarray:
        features = problem.features
        known = _rows(self.X, features.position[split.train])
        if features.test is not None and split.test[0] >= features.n_rows:
            asked = _rows(self.X_test, features.test.dataset.rows[split.test - features.n_rows])
        else:
            asked = _rows(self.X, features.position[split.test])
        task = problem.task.take(split.train)
        try:
            if isinstance(task, Regression):
                predicted = clone(self.estimator).fit(known, task.in_units(task.y)).predict(asked)
                scores = task.standardised(np.reshape(predicted, (-1, 1)))
            else:
                assert isinstance(task, Classification)
                scores = self._logits(task, known, asked)
        except Exception as error:  # the caller's code may raise anything
            raise InputError(f"the estimator {self.name!r} failed: {error}", argument="estimators") from error
        if not np.isfinite(scores).all():
            raise InputError(f"the estimator {self.name!r} predicts NaN or infinity", argument="estimators")
        return scores

    def _logits(self, task: Classification, known: Any, asked: Any) -> np.ndarray:
        classes = pd.Index(list(task.classes), tupleize_cols=False)
        model = clone(self.estimator).fit(known, classes[task.y].to_numpy())
        probabilities = np.zeros((asked.shape[0], task.n_outputs))
        if hasattr(model, "predict_proba"):
            probabilities[:, classes.get_indexer(model.classes_)] = model.predict_proba(asked)
        else:
            probabilities[np.arange(len(probabilities)), classes.get_indexer(np.ravel(model.predict(asked)))] = 1
        return logits_of(probabilities, COARSE_FLOOR)


def _rows(X: Any, positions: np.ndarray) -> Any:
    return X.iloc[positions] if isinstance(X, pd.DataFrame) else X[positions]


@dataclass(eq=False)
class UserProbabilities(Learner):
    """Probabilities that the caller has cross-validated. They cannot be refitted, on fewer rows or for test rows."""

    name = "yours"
    description = "your own model"
    is_refittable = False
    probabilities: np.ndarray
    """(rows, classes), in the order of the dataset."""

    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        rows = problem.features.order[np.concatenate([split.test for split in splits])]
        blocks = (self.probabilities[rows[block]] for block in row_blocks(len(rows), problem.task.n_outputs))
        return np.concatenate([kept_logits(np, block, problem.task, COARSE_FLOOR) for block in blocks])[None]
