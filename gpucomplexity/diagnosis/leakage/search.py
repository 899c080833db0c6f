"""The search for leaks: name suspects, drop them, and see whether the other columns do as well."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from gpucomplexity_backends.quiet import ignoring

from ..crossval import CrossValidation
from ..groups import at_most
from ..problem import Problem
from ..shortlists import probability_of
from ..structure.hidden_groups import hidden_groups
from ..tasks import Regression
from .alone import correlations, errors_alone
from .column import Column, features_from
from .date_pairs import date_pair_suspect
from .rest import Rest
from .sets import set_suspect
from .single import single_suspect
from .target import LeakCandidate, Target

GOOD_SCORE = 0.2
"""For classes, sets of columns are only searched if the stack leaves at most this share of the baseline's error.

For a number they always are, since the stack can be far from a formula such as a ratio.
"""
MAX_SEPARATING = 3
"""If more columns each tell the class, the classes are just far apart."""
MIN_MISTAKES = 5
"""The other columns must make so many more than a suspect."""
MAX_INCOMPLETE = 100
"""Beside the important features, so many with missing values are examined. A leak in few rows has little importance."""
N_SECOND_ROUND = 50
UNCHECKED = ("asked", "empty", "extra")
"""Kinds of left-out columns that the user's own model will not see either."""


@dataclass(frozen=True, eq=False)
class Leakage:
    """What the search found."""

    columns: dict[str, np.ndarray]
    """`error_alone`, `leaks` and for regression `correlation`, as `Diagnosis.features` has them."""
    leaks: list[LeakCandidate]
    rest: Rest | None
    """The table without the `leaks`; None if there are none, or nothing else."""
    cleared: list[LeakCandidate]
    """Suspects on a table that is simply easy."""
    left_out: list[LeakCandidate]
    """Columns that are no features, and would leak if they were."""


def find_leakage(
    problem: Problem, validation: CrossValidation, ranking: np.ndarray, is_original: np.ndarray
) -> Leakage:
    """`ranking` lists the features to examine, the most important first. `is_original` marks those that repeat none."""
    features = problem.features
    target = Target.of(problem)
    examined = [Column.of_feature(features, feature) for feature in ranking]
    may_be_set = not problem.is_diffuse and (target.is_numeric or error_share(validation) <= GOOD_SCORE)
    suspects = find_suspects(examined, target, is_original, may_be_set)
    suspects = _without_subjects(problem, suspects)
    leaks, rest = _confirmed(problem, validation, suspects, is_original)
    error_alone = np.full(len(features.names), np.nan)
    error_alone[ranking] = errors_alone(examined, target)
    columns = {"error_alone": error_alone, "leaks": features_from(features, names_of(leaks))}
    if isinstance(problem.task, Regression):
        columns["correlation"] = correlations(features, problem.task.given)
    cleared = [suspect for suspect in suspects if suspect not in leaks]
    return Leakage(columns, leaks, rest, cleared, _left_out_suspects(examined, target))


def error_share(validation: CrossValidation) -> float:
    """The error as a share of the baseline's."""
    task = validation.task
    return validation.error / (task.losses(task.baseline()).mean() or np.nan)


def names_of(suspects: list[LeakCandidate]) -> list[str]:
    return list(dict.fromkeys(name for suspect in suspects for name in suspect.names))


def find_suspects(
    examined: list[Column], target: Target, is_original: np.ndarray, may_be_set: bool
) -> list[LeakCandidate]:
    """Single columns or else a set, and then those that hid behind them."""
    features = target.problem.features
    suspects = _one_round([*examined, *_incomplete(target.problem, examined)], examined, target, may_be_set)
    names = names_of(suspects)
    # Behind a column that errs now and then, a better one would have shown.
    can_hide = any(suspect.how != "everywhere" or suspect.share <= target.tolerance / 5 for suspect in suspects)
    if can_hide and _is_few(target.problem, suspects, is_original):
        others = ranked_without(target.problem, features_from(features, names))
        hidden = _one_round(others, examined, target, may_be_set, names)
        if _is_few(target.problem, suspects + hidden, is_original):
            suspects += hidden
    return suspects


def _one_round(
    columns: list[Column], others: list[Column], target: Target, may_be_set: bool, dropped: Collection[str] = ()
) -> list[LeakCandidate]:
    by_name: dict[str, LeakCandidate] = {}
    for column in columns:
        if column.name not in by_name and (suspect := single_suspect(column, target, others)):
            by_name[column.name] = suspect
    suspects = list(by_name.values())
    if may_be_set and not suspects and (suspect := date_pair_suspect(target, dropped) or set_suspect(columns, target)):
        return [suspect]
    return suspects


def _incomplete(problem: Problem, examined: list[Column]) -> list[Column]:
    """The features with missing values that are not among the examined ones."""
    features = problem.features
    if features.table.missing is None:
        return []
    is_new = features.table.missing.any(axis=0) & ~features_from(features, [column.name for column in examined])
    return [Column.of_feature(features, feature) for feature in np.flatnonzero(is_new)[:MAX_INCOMPLETE]]


def ranked_without(problem: Problem, is_dropped: np.ndarray) -> list[Column]:
    """The most important of the other features, to a small forest. Beside a leak, they all seem useless."""
    features = problem.features
    kept = np.flatnonzero(~is_dropped[features.feature_of] & features.varies)
    if not len(kept):
        return []
    rows = at_most(np.arange(features.n_rows), 2000, problem.rng("second leak"))
    kind = ExtraTreesRegressor if isinstance(problem.task, Regression) else ExtraTreesClassifier
    forest = kind(20, max_features=min(len(kept), 50), min_samples_leaf=3, random_state=0)
    with ignoring(UserWarning):  # classes of one row
        forest.fit(features.inputs[rows][:, kept], problem.task.y[rows])
    importance = np.bincount(features.feature_of[kept], forest.feature_importances_)
    ranking = np.argsort(-importance, kind="stable")
    ranking = ranking[np.isin(ranking, features.feature_of[kept])]
    return [Column.of_feature(features, feature) for feature in ranking[:N_SECOND_ROUND]]


def _without_subjects(problem: Problem, suspects: list[LeakCandidate]) -> list[LeakCandidate]:
    """A patient's number tells the label too, if a leak kept the groups from being found. It needs a split instead."""
    if len(suspects) < 2:
        return suspects
    subjects = [[each.column] for each in hidden_groups(problem) if each.is_subject]
    return [suspect for suspect in suspects if suspect.names not in subjects] or suspects


def _is_few(problem: Problem, suspects: list[LeakCandidate], is_original: np.ndarray) -> bool:
    """Whether the suspects stand out from the other features, rather than being the table's whole signal.

    Only those count that an easy table can have by nature: columns that part the classes, and inexact sets.
    """
    originals = set(np.array(problem.features.names)[is_original])
    doubtful = [suspect for suspect in suspects if _may_be_natural(suspect)]
    n_single = len(originals.intersection(names_of([each for each in doubtful if len(each.columns) == 1])))
    n_in_sets = len(names_of([each for each in doubtful if len(each.columns) > 1]))
    return n_single <= min(MAX_SEPARATING, max(1, (len(originals) - 1) // 2)) and n_in_sets**2 < len(originals)


def _may_be_natural(suspect: LeakCandidate) -> bool:
    is_copy_of_number = suspect.target.is_numeric and len(suspect.columns) == 1
    return not (suspect.is_exact or is_copy_of_number or suspect.how == "by presence")


def _confirmed(
    problem: Problem, validation: CrossValidation, suspects: list[LeakCandidate], is_original: np.ndarray
) -> tuple[list[LeakCandidate], Rest | None]:
    """The suspects that are leaks, and the table without those."""
    if not _is_few(problem, suspects, is_original):
        suspects = [suspect for suspect in suspects if not _may_be_natural(suspect)]
    while suspects:
        rest = Rest.of(problem, validation.folds, names_of(suspects))
        leaks = [suspect for suspect in suspects if _is_leak(suspect, rest)]
        if len(leaks) == len(suspects):
            return leaks, rest
        suspects = leaks
    return [], None


def _is_leak(suspect: LeakCandidate, rest: Rest | None) -> bool:
    """Whether it is the target in another form, or the other columns cannot match it, if only for new groups."""
    if rest is None:
        return suspect.is_exact and len(suspect.columns) == 1
    if suspect.is_exact or _is_unmatched(suspect, rest.validation, rest.origin):
        return True
    by_groups = [trial.validation for trial in rest.other_splits if trial.name == "groups"]
    return any(_is_unmatched(suspect, validation, rest.origin) for validation in by_groups)


def _is_unmatched(suspect: LeakCandidate, validation: CrossValidation, origin: np.ndarray) -> bool:
    """Whether the other columns do clearly worse in the rows that a suspect tells."""
    rows, _, among_tested = np.intersect1d(suspect.target.rows, origin[validation.rows], return_indices=True)
    if not len(rows):
        return False
    target = suspect.target.within(rows)
    task = target.problem.task
    predictions = validation.predictions[among_tested]
    baseline = target.baseline_loss
    if isinstance(task, Regression):
        loss = target.loss(np.arange(len(rows)), task.in_units(predictions[:, 0]))
        return loss > 2 * max(suspect.share, target.tolerance) * baseline
    loss = target.loss(np.arange(len(rows)), predictions.argmax(axis=1))
    if suspect.how == "by presence":  # expected mistakes, since a model makes hardly any in a large class
        marked = np.bincount(target.values).argmax()
        baseline = len(rows) * float(np.mean(task.y != marked))
        loss = float(np.sum(1 - probability_of(predictions, int(marked))))
    return loss > max(target.tolerance * baseline, 2 * suspect.share * baseline + MIN_MISTAKES)


def _left_out_suspects(examined: list[Column], target: Target) -> list[LeakCandidate]:
    features = target.problem.features
    columns = [
        Column.of_cells(column.name, column.values.iloc[features.order])
        for column in features.table.left_out
        if column.kind not in UNCHECKED
    ]
    return [suspect for column in columns if (suspect := single_suspect(column, target, examined))]
