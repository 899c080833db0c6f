"""Which features give the label away: in every row, or wherever they have a value."""

from __future__ import annotations

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from .estimate import Trial
from .folds import Split
from .models import quietly

LEAK = 0.05
"""A leaking feature alone leaves at most this share of the baseline's error."""
FEWEST_ERRORS = 15
"""The baseline must make so many for chance not to explain a feature's success, even among thousands of features."""


def alone_and_leaks(
    trial: Trial, features: np.ndarray, splits: list[Split], gaps: np.ndarray | None, is_original: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's held-out error alone; and which tell the label, unless so many do that the task is just easy."""
    space, errors, telling = trial.space, [], []
    for feature in features:
        ranks, categories = np.unique(space.column(feature), return_inverse=True)[1], space.dataset.levels[feature]
        rows, wrong = _mistakes(trial, ranks, categories, splits)
        errors.append(wrong.mean())
        tells = _tells(trial, ranks[rows], categories, rows, wrong)
        if not tells and gaps is not None and not (known := ~gaps[space.order, feature]).all():
            parts = [Split(train[known[train]], test[known[test]]) for train, test in splits]
            if all(len(train) and len(test) for train, test in parts):
                rows, wrong = _mistakes(trial, ranks, categories, parts)
                tells = _tells(trial, ranks[rows], categories, rows, wrong) or _marks_a_class(trial, rows)
        telling.append(tells)
    most = min(3, max(1, (int(is_original.sum()) - 1) // 2))
    stand_out = np.count_nonzero(telling & is_original[features]) <= most and len(is_original) > 1
    return np.array(errors), np.array(telling) & stand_out


def _mistakes(trial: Trial, ranks: np.ndarray, categories: int, splits: list[Split]) -> tuple[np.ndarray, np.ndarray]:
    """The held-out rows, and which a small tree on one feature gets wrong. No far value can squeeze ranks together."""
    column, labels = ranks[:, None], trial.labels
    tree = DecisionTreeClassifier(max_leaf_nodes=2 * trial.panel.n_classes + 4 + categories)
    with quietly():
        wrong = [tree.fit(column[train], labels[train]).predict(column[test]) != labels[test] for train, test in splits]
    return np.concatenate([test for _, test in splits]), np.concatenate(wrong)


def _tells(trial: Trial, ranks: np.ndarray, categories: int, rows: np.ndarray, wrong: np.ndarray) -> bool:
    """Whether a feature tells nearly every label of the held-out `rows`, or of those without a code for "unknown".

    That code is the value with the most mistakes, if it is a category, the commonest or, like -999, at an end.
    """
    worst = np.bincount(ranks, wrong).argmax()
    may_be_code = categories or worst in (ranks.min(), ranks.max(), np.bincount(ranks).argmax())
    for kept in [ranks >= 0, ranks != worst][: 1 + bool(may_be_code)]:
        baseline = kept.sum() - np.bincount(trial.labels[rows[kept]], minlength=1).max()
        if baseline >= FEWEST_ERRORS and wrong[kept].sum() <= LEAK * baseline:
            return True
    return False


def _marks_a_class(trial: Trial, rows: np.ndarray) -> bool:
    """Whether the `rows` in which a feature has a value are nearly all of one class, as with a date of death."""
    counts = np.bincount(trial.labels[rows])
    by_chance = len(rows) * np.mean(trial.labels != counts.argmax())
    return bool(by_chance >= FEWEST_ERRORS and len(rows) - counts.max() <= LEAK * by_chance)
