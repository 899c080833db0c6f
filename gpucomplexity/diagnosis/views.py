"""`compare_views`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from gpucomplexity_backends import on_device

from ..data.dataset import Dataset
from ..data.validation import check_dataset
from ..errors import InputError
from ..options import Cleaning, DiagnoseKeywords, sort_keywords
from .estimate import Trial, check_size, runner_for
from .folds import Split, Units, joined
from .inputs import checked_groups
from .transferability import transferability


@on_device
def compare_views(
    views: Mapping[Any, Any], y: Any, groups: Any = None, **options: Unpack[DiagnoseKeywords]
) -> pd.DataFrame:
    """Which of several descriptions of the same rows, such as embeddings, makes the classes easiest to tell apart.

    Parameters
    ----------
    views : dict
        Names and tables. Each is as X is for `profile`, and all have the same rows in the same order.
    y, groups, **options
        As for `diagnose`. All views share their folds, and rows that are copies in any view stay in one fold.

    Returns
    -------
    pandas.DataFrame
        A row for each view, the least `error` first: its `features`; the pool's held-out `error`, between `low` and
        `high`; `balanced_error`; `clearly_worse`, whether it errs more than the first beyond chance; and `h_score`
        and `logme`, for which higher is easier.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> compare_views({"sepals": X[:, :2], "petals": X[:, 2:]}, y)["clearly_worse"].to_dict()
    {'petals': False, 'sepals': True}
    """
    if not isinstance(views, Mapping) or not views:
        raise InputError("views must be a dict of names and tables, such as {'bert': A, 'tfidf': B}")
    cleaning, settings, resources = sort_keywords(options, DiagnoseKeywords)
    datasets = {name: _checked(name, X, y, cleaning) for name, X in views.items()}
    first = next(iter(datasets.values()))
    if any(not np.array_equal(dataset.rows, first.rows) for dataset in datasets.values()):
        raise InputError("the views lose different rows to missing values; use missing='impute'", argument="missing")
    groups = checked_groups(groups, first)
    with runner_for(list(datasets.values()), resources, curve=False) as runner:
        trials = {name: Trial.of(dataset, groups, settings, runner) for name, dataset in datasets.items()}
        units, lead = _shared_units(list(trials.values()), groups), next(iter(trials.values()))
        lines, wrong = {}, {}
        for name, trial in trials.items():
            # Rows are in the first view's order in `units`, and `own` is each one's place in this view's.
            own = np.argsort(trial.space.order)[lead.space.order]
            shared = replace(lead, units=units)
            folds = [Split(np.sort(own[train]), np.sort(own[test])) for train, test in shared.folds]
            outcome = shared.judged(trial.panel.held_out(folds).logits[:, own])
            figures, wrong[name] = outcome.figures(), outcome.wrong
            lines[name] = {
                "features": len(datasets[name].columns),
                "error": outcome.error,
                **dict(zip(("low", "high"), figures["error_interval"])),
                "balanced_error": figures["balanced_error"],
                "clearly_worse": False,
                **transferability(trial),
            }
    names = sorted(lines, key=lambda name: lines[name]["error"])
    for name in names[1:]:
        lines[name]["clearly_worse"] = units.is_positive(wrong[name] * 1.0 - wrong[names[0]])
    return pd.DataFrame([lines[name] for name in names], pd.Index(names, name="view", tupleize_cols=False))


def _checked(name: Any, X: Any, y: Any, cleaning: Cleaning) -> Dataset:
    try:
        dataset = check_dataset(X, y, compact=True, every_row=True, **vars(cleaning))
        check_size(dataset)
    except InputError as error:
        raise InputError(f"view {name!r}: {error}") from None
    return dataset


def _shared_units(trials: list[Trial], groups: np.ndarray | None) -> Units:
    """The first trial's units, with the copies of all the views."""
    lead = trials[0]
    family = joined([one.copies.kept_together[np.argsort(one.space.order)[lead.space.order]] for one in trials])
    if groups is None and not family.any():
        raise InputError("copies in one view or another link all the rows, so none can be held out")
    return Units(family if groups is None else lead.units.unit, family, lead.labels)
