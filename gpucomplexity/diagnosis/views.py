"""`compare_views`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from gpucomplexity_backends import on_device

from ..docstrings import documents_keywords
from ..errors import InputError
from ..options import CheckKeywords, Cleaning, sort_keywords
from . import intervals
from .columns import read_input
from .crossval import cross_validate
from .features import Features
from .groups import Groups, merge_partitions
from .inputs import checked_groups
from .limits import check_size
from .problem import Problem, tasks_of
from .race import chosen_learners
from .running import runner_for
from .splits import default_fold_count, random_folds
from .table import InputTable
from .timing import first_guess, five_folds_seconds
from .transferability import transferability


@documents_keywords(CheckKeywords)
@on_device
def compare_views(
    views: Mapping[Any, Any], y: Any, groups: Any = None, **options: Unpack[CheckKeywords]
) -> pd.DataFrame:
    """Rank descriptions of the same rows, such as embeddings, by how well they tell the classes apart.

    Each is cross-validated as in `diagnose`. All share their folds, and rows that are duplicates in any view stay in
    one fold.

    Parameters
    ----------
    views : dict
        Names and tables. Each table is as X is for `diagnose`, and all have the same rows in the same order.
    y : array-like of shape (n_rows,)
        The class label of each row.
    groups : array-like of shape (n_rows,), default=None
        Each row's patient, speaker, site or the like. Nothing is then learned from a row's own group.
    {keywords}

    Returns
    -------
    pandas.DataFrame
        A row for each view, the least `error` first: its number of `features`; the out-of-fold `error`, between `low`
        and `high`; `balanced_error`; `clearly_worse`, whether it errs more than the first in a paired test; and
        `h_score` and `logme`, for which higher is easier.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> compare_views({"sepals": X[:, :2], "petals": X[:, 2:]}, y)["clearly_worse"].to_dict()
    {'petals': False, 'sepals': True}
    """
    if not isinstance(views, Mapping) or not views:
        raise InputError("views must be a dict of names and tables, such as {'bert': A, 'tfidf': B}")
    cleaning, settings, resources = sort_keywords(options, CheckKeywords)
    tables = {name: _checked(name, X, y, cleaning) for name, X in views.items()}
    datasets = [table.dataset for table in tables.values()]
    if any(not np.array_equal(dataset.rows, datasets[0].rows) for dataset in datasets):
        raise InputError("the views lose different rows to missing values; use missing='impute'", argument="missing")
    groups = checked_groups(groups, datasets[0])

    with runner_for(datasets, resources) as runner:
        problems = {}
        for name, table in tables.items():
            features = Features(table, None, settings, runner)
            group = None if groups is None else groups[features.order]
            [task] = tasks_of(features)
            runner.progress.plan(first_guess(features, task))
            problems[name] = Problem.of(features, task, group)
        first = next(iter(problems.values()))
        # Each view sorts the rows in its own way. These are its numbers for the first view's rows.
        own_rows = {name: np.argsort(each.features.order)[first.features.order] for name, each in problems.items()}
        sets = merge_partitions([each.groups.duplicate_set[own_rows[name]] for name, each in problems.items()])
        if groups is None and not sets.any():
            raise InputError("duplicates in one view or another link all the rows, so none can be held out")
        shared = Groups(sets if groups is None else first.groups.group, sets, first.task.strata)
        folds = random_folds(shared, default_fold_count(len(sets)), first.rng("folds"))
        lines = {}
        losses = {}
        for name, problem in problems.items():
            problem = replace(problem, groups=shared.take(np.argsort(own_rows[name])))
            runner.progress.next_part()
            learners = chosen_learners(problem)
            runner.progress.plan(five_folds_seconds(problem.features, problem.task, learners))
            validation = cross_validate(problem, learners, folds.renumbered(own_rows[name], len(sets)))
            losses[name] = validation.losses[own_rows[name]]
            lines[name] = {
                "features": len(problem.features.names),
                "error": validation.error,
                "low": validation.error_interval[0],
                "high": validation.error_interval[1],
                "balanced_error": validation.score("balanced_error"),
                "clearly_worse": False,
                **transferability(problem),
            }
    names = sorted(lines, key=lambda name: lines[name]["error"])
    for name in names[1:]:
        lines[name]["clearly_worse"] = intervals.is_positive(losses[name] - losses[names[0]], shared)
    return pd.DataFrame([lines[name] for name in names], pd.Index(names, name="view", tupleize_cols=False))


def _checked(name: Any, X: Any, y: Any, cleaning: Cleaning) -> InputTable:
    try:
        table = read_input(X, y, cleaning, every_row=True)
        check_size(table)
    except InputError as error:
        raise InputError(f"view {name!r}: {error}") from None
    return table
