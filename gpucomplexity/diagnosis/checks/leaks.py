"""Which features give the target away: in every row, or wherever they have a value."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from gpucomplexity_backends.quiet import ignoring

from ...data.validation.names import listed
from ..crossval import cross_validate
from ..finding import Finding
from ..problem import Problem
from ..splits import Split, random_folds
from .base import Check, Evidence
from .words import percent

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


class Leaks(Check):
    """Columns give the target away."""

    topic = "leak"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        d = evidence.diagnosis
        leaking = d.features[d.features["leaks"]]
        if leaking.empty:
            return
        one = len(leaking) == 1
        told = []
        if (alone := leaking["error_alone"].max()) >= 0:
            told.append(f"{'It' if one else 'Each'} alone errs on {percent(alone)} of held-out rows")
            if alone > 2 * LEAK * d.baseline_error:
                told[0] += ", nearly all where it has a missing value, or one value that may stand for that"
        numbers = {}
        if (rest := evidence.problem.without(d.features["leaks"].to_numpy())) is not None:
            folds = random_folds(rest.groups, evidence.validation.folds.get_n_splits(), rest.rng("folds"))
            learners = [learner for learner in evidence.validation.learners if learner.is_refittable]
            numbers["error_without"] = cross_validate(rest, learners, folds).error
            told.append(f"without {'it' if one else 'them'} the error is {percent(numbers['error_without'])}")
        noun = "label" if evidence.problem.task.name == "classification" else "target"
        yield self.finding(
            "alarm",
            f"{listed(leaking.index)} {'gives' if one else 'give'} the {noun} away, and may be a leak.",
            "; ".join(told) + "." * bool(told),
            f"Drop any column that is only known once the {noun} is, and diagnose again.",
            **numbers,
        )
