"""Instance hardness as Smith, Martinez and Giraud-Carrier (2014) define it, from out-of-fold predictions."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier

from gpucomplexity_backends import to_host

from ..errors import InputError
from ..geometry.batch import Batch
from ..geometry.device_table import DeviceTable
from ..geometry.metric_batch import scale_under
from ..options import Settings
from .estimators import class_probabilities
from .splits import RoundRobinGroupKFold

N_FOLDS = 5


def checked_classifiers(estimators: Any) -> list[Any]:
    """One or several scikit-learn classifiers, as a list."""
    given = list(estimators) if isinstance(estimators, list | tuple) else [estimators]
    if not given or not all(isinstance(each, BaseEstimator) and is_classifier(each) for each in given):
        raise InputError("estimators must be a list of scikit-learn classifiers, such as [LogisticRegression()]")
    return given


def instance_hardness(table: DeviceTable, settings: Settings, estimators: list[Any]) -> np.ndarray:
    """(rows,): 1 minus the estimators' mean out-of-fold probability of each row's class.

    They see the scaled coordinates in canonical order. Duplicates share a fold, or each would give away the other's
    label.
    """
    scale = scale_under(settings.metric or "", settings.scale)
    rows, unit = Batch(table, settings).scaled_points(scale, indicators=True)
    X = to_host(rows.points)[0] * unit[0]
    y = to_host(rows.labels)[0]
    unique_id = to_host(rows.unique_id)[0]
    distinct = np.flatnonzero(to_host(rows.is_first)[0])
    if len(distinct) < 2 * N_FOLDS:
        raise InputError(f"estimators need at least {2 * N_FOLDS} distinct rows for cross-validation")
    representative = distinct[np.argsort(unique_id[distinct])][unique_id]  # of each row's duplicates

    classes = np.arange(y.max() + 1)
    total = np.zeros(len(y))
    for train, test in RoundRobinGroupKFold(N_FOLDS).split(X, y[representative], groups=representative):
        for estimator in estimators:
            fitted = clone(estimator).fit(X[train], y[train])
            total[test] += class_probabilities(fitted, slice(None), X[test], classes)[np.arange(len(test)), y[test]]
    hardness = np.empty(len(y))
    hardness[to_host(rows.order)[0]] = 1 - total / len(estimators)
    return hardness
