"""The search for columns that give the target away."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from gpucomplexity_backends.quiet import ignoring

from ..crossval import CrossValidation
from ..groups import at_most
from ..problem import Problem
from ..splits import Split, random_folds
from ..tasks import Regression
from .correlations import correlation_table


@dataclass(frozen=True, eq=False)
class Leakage:
    """What the search found."""

    columns: dict[str, np.ndarray]
    """`error_alone`, `leaks` and for regression `correlation`, as `Diagnosis.features` has them."""


def find_leakage(
    problem: Problem, validation: CrossValidation, ranking: np.ndarray, is_original: np.ndarray
) -> Leakage:
    """`ranking` lists the features to examine, the most important first. `is_original` marks those that repeat none."""
    alone = np.full(len(is_original), np.nan)
    leaks = np.zeros(len(is_original), bool)
    if isinstance(problem.task, Regression):
        table = correlation_table(problem.features, problem.task.given, problem.groups.group)
        return Leakage({"error_alone": alone} | {name: table[name].to_numpy() for name in table})
    rng = problem.rng("leakage")
    splits = random_folds(problem.groups, 2, rng).splits
    halves = [Split(at_most(train, 3000, rng), at_most(test, 1000, rng)) for train, test in splits if len(train)]
    if halves and len(ranking):
        alone[ranking], leaks[ranking] = alone_and_leaks(problem, ranking, halves, is_original)
    return Leakage({"error_alone": alone, "leaks": leaks})


LEAK = 0.05
"""A leaking feature alone leaves at most this share of the baseline's error."""
MIN_ERRORS = 15
"""The baseline must make so many for chance not to explain a feature's success, even among thousands of features."""


def alone_and_leaks(
    problem: Problem, features: np.ndarray, splits: list[Split], is_original: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's held-out error alone; and which tell the label, unless so many do that the task is just easy."""
    space, errors, telling = problem.features, [], []
    for feature in features:
        ranks, categories = np.unique(space.column(feature), return_inverse=True)[1], space.dataset.levels[feature]
        rows, wrong = _mistakes(problem, ranks, categories, splits)
        errors.append(wrong.mean())
        tells = _tells(problem, ranks[rows], categories, rows, wrong)
        if not tells and not (known := ~space.is_missing(feature)).all():
            parts = [Split(train[known[train]], test[known[test]]) for train, test in splits]
            if all(len(train) and len(test) for train, test in parts):
                rows, wrong = _mistakes(problem, ranks, categories, parts)
                tells = _tells(problem, ranks[rows], categories, rows, wrong) or _marks_a_class(problem, rows)
        telling.append(tells)
    most = min(3, max(1, (int(is_original.sum()) - 1) // 2))
    stand_out = np.count_nonzero(telling & is_original[features]) <= most and len(is_original) > 1
    return np.array(errors), np.array(telling) & stand_out


def _mistakes(
    problem: Problem, ranks: np.ndarray, categories: int, splits: list[Split]
) -> tuple[np.ndarray, np.ndarray]:
    """The held-out rows, and which a small tree on one feature gets wrong. No far value can squeeze ranks together."""
    column, labels = ranks[:, None], problem.task.y
    tree = DecisionTreeClassifier(max_leaf_nodes=2 * problem.task.n_outputs + 4 + categories)
    with ignoring(UserWarning):
        wrong = [tree.fit(column[train], labels[train]).predict(column[test]) != labels[test] for train, test in splits]
    return np.concatenate([test for _, test in splits]), np.concatenate(wrong)


def _tells(problem: Problem, ranks: np.ndarray, categories: int, rows: np.ndarray, wrong: np.ndarray) -> bool:
    """Whether a feature tells nearly every label of the held-out `rows`, or of those without a code for "unknown".

    That code is the value with the most mistakes, if it is a category, the commonest or, like -999, at an end.
    """
    worst = np.bincount(ranks, wrong).argmax()
    may_be_code = categories or worst in (ranks.min(), ranks.max(), np.bincount(ranks).argmax())
    for kept in [ranks >= 0, ranks != worst][: 1 + bool(may_be_code)]:
        baseline = kept.sum() - np.bincount(problem.task.y[rows[kept]], minlength=1).max()
        if baseline >= MIN_ERRORS and wrong[kept].sum() <= LEAK * baseline:
            return True
    return False


def _marks_a_class(problem: Problem, rows: np.ndarray) -> bool:
    """Whether the `rows` in which a feature has a value are nearly all of one class, as with a date of death."""
    counts = np.bincount(problem.task.y[rows])
    by_chance = len(rows) * np.mean(problem.task.y != counts.argmax())
    return bool(by_chance >= MIN_ERRORS and len(rows) - counts.max() <= LEAK * by_chance)
