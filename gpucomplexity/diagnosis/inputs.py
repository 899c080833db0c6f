"""Checks of what `diagnose` takes beside a table and its labels."""

from __future__ import annotations

import numbers
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from gpucomplexity_backends import to_host
from gpucomplexity_backends.quiet import ignoring

from ..data.dataset import Dataset
from ..data.target import Outcomes
from ..data.validation.arrays import as_array
from ..data.validation.check import check_order
from ..data.validation.labels import encode_groups, encode_labels, encode_labels_like
from ..data.validation.matching import match_names
from ..data.validation.names import counted, listed, shown, unique_names
from ..data.validation.outcomes import encode_outcomes_like
from ..errors import InputError
from ..options import whole_number
from . import metrics
from .columns import read_test_input
from .dates import UnreadableDatesError
from .learners import Learner
from .learners.user import UserEstimator
from .splits import Split
from .structure.times import Time, seconds_of
from .table import InputTable

_PERIOD = re.compile(r"\d{4}(-\d\d|-?Q\d)")


def coded(
    name: str, values: Any, table: str, dataset: Dataset, encode: Callable = encode_labels
) -> tuple[np.ndarray, Any]:
    """The codes that `encode` gives the dataset's rows, with -1 for a missing value, and what they stand for."""
    try:
        codes, levels = encode(values)
        check_order(dataset.index, values)
    except InputError as error:
        raise InputError(f"in {name}, which is read as y is: {error}") from None
    if len(codes) != (n := dataset.input_shape[0]):
        raise InputError(f"{table} has {counted(n, 'row')} but {name} has {len(codes):,}; pass one for each row")
    return codes[dataset.rows], levels


def checked_groups(groups: Any, dataset: Dataset) -> np.ndarray | None:
    """A code for each row of the dataset."""
    if groups is None:
        return None
    if isinstance(groups, str):
        raise InputError(f"groups is text; pass the column itself, as in groups=X[{groups!r}], drop={groups!r}")
    codes, _ = coded("groups", groups, "X", dataset, encode_groups)
    if codes.min() < 0:
        raise InputError(
            f"groups has no value for {counted(int((codes < 0).sum()), 'row')}, first row "
            f"{dataset.rows[codes.argmin()]}; give each a group, which may be its own",
            argument="groups",
        )
    if codes.min() == codes.max():
        raise InputError("groups has one value, so no group can be held out; leave it out", argument="groups")
    return codes


def name_of(column: Any) -> str | None:
    """A series's name, if it has one."""
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name.strip() else None


def checked_time(time: Any, dataset: Dataset) -> Time | None:
    """A number for each row of the dataset, which rises with the time."""
    if time is None:
        return None
    if isinstance(time, str):
        raise InputError(f"time is text; pass the column itself, as in time=X[{time!r}]")
    is_foreign = hasattr(time, "to_numpy") and not isinstance(time, pd.Series | pd.Index | pd.Categorical)
    column = time.to_numpy() if is_foreign else time
    codes, _ = coded("time", column, "X", dataset, _encode_times)
    if codes.min() < 0:
        raise InputError(
            f"time has no value for {counted(int((codes < 0).sum()), 'row')}, first row "
            f"{dataset.rows[codes.argmin()]}; give each a time, or leave those rows out",
            argument="time",
        )
    if codes.min() == codes.max():
        raise InputError("time has one value, so no row comes after another; leave it out", argument="time")
    name = name_of(time)
    return Time(codes, name and shown(name))


def _encode_times(time: Any) -> tuple[np.ndarray, None]:
    """Each row's rank in time, or -1. Text is read as numbers or dates, unless it is like 2021-03 or 2021Q1."""
    if getattr(getattr(time, "dtype", None), "kind", "") in ("M", "m") or _is_ordered(time):
        return pd.factorize(pd.Series(time), sort=True)[0], None
    codes, levels = encode_labels(time, suggest_task=False)
    texts = [str(level) for level in levels]
    if not any(isinstance(level, str) for level in levels) or all(map(_PERIOD.fullmatch, texts)):
        return codes, None
    values = pd.to_numeric(texts, errors="coerce")
    try:
        values = seconds_of(levels) if np.isnan(values).any() else values
    except UnreadableDatesError as error:
        raise InputError(f"{error}; pass numbers, or dates as in 2021-03-04") from None
    return np.append(pd.factorize(values, sort=True)[0], -1)[codes], None


def _is_ordered(time: Any) -> bool:
    dtype = getattr(time, "dtype", None)
    return isinstance(dtype, pd.PeriodDtype) or (isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered))


class HoldoutTarget(NamedTuple):
    """The test rows' part of one task."""

    y: np.ndarray
    """(test rows,): positions in `classes`, with -1 for no label; or the numbers as given, with NaN for none."""
    classes: tuple[Any, ...] = ()
    """The table's classes, and then any that only the test rows have."""


def checked_test_table(X_test: Any, y_test: Any, table: InputTable) -> InputTable | None:
    """The test rows in the form of the table."""
    if X_test is None:
        if y_test is not None:
            raise InputError("y_test is given without X_test; pass the test rows too")
        return None
    return read_test_input(X_test, table)


def checked_test_targets(y_test: Any, test: Dataset, y: Any, dataset: Dataset) -> list[HoldoutTarget]:
    """The test rows' target, or one for each of several labels."""
    if dataset.outcomes is None:
        return [_test_labels(y_test, test, dataset.classes)]
    columns = _test_numbers(y_test, test, y, dataset.outcomes).T
    if not dataset.is_multilabel:
        return [HoldoutTarget(columns[0])]
    return [HoldoutTarget(np.nan_to_num(column, nan=-1).astype(np.int64), (0, 1)) for column in columns]


def _test_labels(y_test: Any, test: Dataset, classes: tuple[Any, ...]) -> HoldoutTarget:
    if y_test is None:
        return HoldoutTarget(np.full(len(test.rows), -1), classes)
    codes, levels = coded("y_test", y_test, "X_test", test, lambda labels: encode_labels_like(labels, classes))
    if levels and not set(levels) & set(classes):
        raise InputError(
            f"the test labels ({listed(levels, 3)}) include none of the classes ({listed(classes, 3)}); "
            "spell them alike"
        )
    number = {label: at for at, label in enumerate(dict.fromkeys([*classes, *levels]))}
    return HoldoutTarget(np.array([*map(number.get, levels), -1])[codes], tuple(number))


def _test_numbers(y_test: Any, test: Dataset, y: Any, known: Outcomes) -> np.ndarray:
    """(test rows, labels or 1): the test rows' numbers or flags, with NaN where they have none."""
    if y_test is None:
        return np.full((len(test.rows), len(known.labels) or 1), np.nan)
    codes, found = coded("y_test", y_test, "X_test", test, lambda other: encode_outcomes_like(other, y, known))
    values = found.values.astype(float)
    return np.vstack([values, np.full(values.shape[1], np.nan)])[codes]


def checked_scoring(scoring: Any, task: str) -> str | None:
    known = metrics.REGRESSION if task == "regression" else metrics.CLASSIFICATION
    if scoring is not None and not (isinstance(scoring, str) and scoring in known):
        raise InputError(f"scoring is {scoring!r}; for {task}, use one of {', '.join(known)}", argument="scoring")
    return scoring


def checked_cv(cv: Any, X: Any, dataset: Dataset, groups: np.ndarray | None) -> int | list[Split] | None:
    """A number of random folds, or the caller's splits as positions in X."""
    if cv is None:
        return None
    if isinstance(cv, numbers.Number | str):
        if (n_splits := whole_number("cv", cv, least=2)) > len(dataset.rows):
            raise InputError(f"cv is {n_splits:,}, but X has only {len(dataset.rows):,} rows", argument="cv")
        return n_splits
    n_input = dataset.input_shape[0]

    def for_every_row(values: np.ndarray) -> np.ndarray:
        spread = np.full(n_input, -1, values.dtype)
        spread[dataset.rows] = values
        return spread

    is_numeric = dataset.outcomes is not None and not dataset.is_multilabel
    y = dataset.outcomes.values[dataset.labels, 0] if dataset.outcomes and is_numeric else dataset.labels
    table = X if isinstance(X, pd.DataFrame | np.ndarray) else np.zeros((n_input, 1))
    try:
        with ignoring(UserWarning, message="The groups parameter is ignored|The least populated class"):
            pairs = list(check_cv(cv).split(table, for_every_row(y), None if groups is None else for_every_row(groups)))
        splits = [Split(*(np.unique(np.arange(n_input)[np.asarray(part)]) for part in pair)) for pair in pairs]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"cv gives no splits of the rows of X: {error}", argument="cv") from None
    splits = [split for split in splits if not len(split.test) or np.isin(split.test, dataset.rows).any()]
    if not splits or not all(np.isin(part, dataset.rows).any() for split in splits for part in split):
        raise InputError("cv must give splits that each have training rows and test rows", argument="cv")
    if any(np.isin(test, train).any() for train, test in splits):
        raise InputError("cv tests rows that the same split trains on, so its error would mean nothing", argument="cv")
    if groups is not None:
        group = for_every_row(groups)
        if any(np.intersect1d(group[train], group[test]).max(initial=-1) >= 0 for train, test in splits):
            raise InputError(
                "cv puts rows of one group on both sides of a split; pass GroupKFold or a number, or leave groups out",
                argument=("cv", "groups"),
            )
    return splits


def checked_estimators(estimators: Any, X: Any, X_test: Any, table: InputTable, taken: set[str]) -> list[Learner]:
    """The caller's estimators, from one, a list, a list of (name, estimator) pairs or a dict."""
    if estimators is None:
        return []
    if isinstance(estimators, Mapping):
        estimators = list(estimators.items())
    elif not isinstance(estimators, list | tuple):
        estimators = [estimators]
    pairs = [each if isinstance(each, tuple) and len(each) == 2 else (type(each).__name__, each) for each in estimators]
    for name, estimator in pairs:
        if isinstance(estimator, type) or not all(hasattr(estimator, way) for way in ("fit", "predict", "get_params")):
            raise InputError(f"estimators: {name!r} is no scikit-learn estimator", argument="estimators")
    names = unique_names([*taken, *(name for name, _ in pairs)])[len(taken) :]
    known = table.used_columns(X)
    asked = None if X_test is None else _in_columns_of(known, table.used_columns(X_test))
    return [UserEstimator(name, estimator, known, asked) for name, (_, estimator) in zip(names, pairs)]


def _in_columns_of(X: Any, X_test: Any) -> Any:
    """A test frame with the columns of X, in their order and under their names."""
    if not (isinstance(X, pd.DataFrame) and isinstance(X_test, pd.DataFrame)):
        return X_test
    positions = match_names(unique_names(X.columns), unique_names(X_test.columns))
    return X_test if min(positions) < 0 else X_test.iloc[:, positions].set_axis(X.columns, axis=1)


def checked_probabilities(probabilities: Any, dataset: Dataset) -> np.ndarray | None:
    """(rows, classes) for the dataset's rows. A frame whose columns are the classes may have them in any order."""
    if probabilities is None:
        return None
    classes, n = list(dataset.classes), dataset.input_shape[0]
    if isinstance(probabilities, pd.DataFrame) and set(probabilities.columns) == set(classes):
        probabilities = probabilities.loc[:, classes]
    try:
        check_order(dataset.index, probabilities)
        given = np.asarray(to_host(as_array(probabilities, "probabilities")), dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"probabilities must be numbers in the order of X's rows, as y is: {error}") from None
    if given.shape == (n,) and len(classes) == 2:
        given = np.column_stack([1 - given, given])
    if given.shape != (n, len(classes)):
        raise InputError(
            f"probabilities has shape {given.shape}, and not {(n, len(classes))}; pass a row for each row of X and "
            f"a column for each class, in the order {listed(classes)}"
        )
    given = given[dataset.rows]
    if (bad := ~((given >= 0).all(axis=1) & (np.abs(given.sum(axis=1) - 1) < 0.02))).any():
        raise InputError(
            f"row {dataset.rows[bad.argmax()]} of probabilities is negative, missing or does not sum to 1; pass what "
            "cross_val_predict(..., method='predict_proba') returns"
        )
    return given
