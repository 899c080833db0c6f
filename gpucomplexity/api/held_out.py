"""Instance hardness as Smith, Martinez and Giraud-Carrier (2014) define it: by the classifiers that miss a row."""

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
from .estimators import votes_of

FOLDS = 5


def checked_classifiers(estimators: Any) -> list[Any]:
    given = list(estimators) if isinstance(estimators, list | tuple) else [estimators]
    if not given or not all(isinstance(each, BaseEstimator) and is_classifier(each) for each in given):
        raise InputError("estimators must be a list of scikit-learn classifiers, such as [LogisticRegression()]")
    return given


def instance_hardness(table: DeviceTable, settings: Settings, estimators: list[Any]) -> np.ndarray:
    """(rows,): 1 - the estimators' mean held-out probability of each row's class.

    They see the scaled coordinates in canonical order. Copies of a row share a fold, or they would vouch for it.
    """
    rows, unit = Batch(table, settings).placed(scale_under(settings.metric or "", settings.scale), True)
    points, labels, order, content, is_first = (to_host(part)[0] for part in rows)
    points, distinct = points * unit[0], np.flatnonzero(is_first)
    if len(distinct) < 2 * FOLDS:
        raise InputError(f"estimators need at least {2 * FOLDS} distinct rows to be tested on held-out ones")
    folds = np.empty(len(distinct), np.int64)
    folds[content[distinct[np.argsort(labels[distinct], kind="stable")]]] = np.arange(len(distinct)) % FOLDS
    own, classes = np.zeros(len(labels)), np.arange(labels.max() + 1)
    for test in folds[content] == np.arange(FOLDS)[:, None]:
        for estimator in estimators:
            votes = votes_of(clone(estimator).fit(points[~test], labels[~test]), slice(None), points[test], classes)
            own[order[test]] += votes[np.arange(len(votes)), labels[test]]
    return 1 - own / len(estimators)
