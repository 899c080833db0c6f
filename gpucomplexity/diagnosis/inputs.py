"""Checks of what `diagnose` takes beside a table and its labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpucomplexity_backends import to_host

from ..data.dataset import Dataset
from ..data.validation.arrays import as_array
from ..data.validation.check import check_order
from ..data.validation.labels import encode_groups, encode_labels, encode_labels_like
from ..data.validation.names import counted, listed
from ..data.validation.values import is_clean
from ..errors import InputError


def coded(
    name: str, values: Any, table: str, dataset: Dataset, encode: Callable = encode_labels
) -> tuple[np.ndarray, Any]:
    """The codes that `encode` gives the dataset's rows, with -1 for a gap, and what they stand for."""
    try:
        codes, levels = encode(values)
        check_order(dataset.index, values)
    except InputError as error:
        raise InputError(f"in {name}, which is read as y is: {error}") from None
    if len(codes) != (n := dataset.input_shape[0]):
        raise InputError(f"{table} has {counted(n, 'row')} but {name} has {len(codes):,}; pass one for each row")
    return codes[dataset.rows], levels


def filled_gaps(X: Any, dataset: Dataset) -> np.ndarray | None:
    """(rows, features): which of the dataset's cells were gaps in X; or None, if none was or X is sparse."""
    unknown = {at: len(levels) - 1 for at, levels in dataset.schema.categories.items() if levels[-1] is None}
    if dataset.is_sparse or (is_clean(values := dataset.schema.read(X, compact=True)[0]) and not unknown):
        return None
    values = to_host(values)[dataset.rows]
    gaps = np.isnan(values)
    gaps[:, list(unknown)] = values[:, list(unknown)] == list(unknown.values())
    return gaps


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


def checked_test(X_test: Any, y_test: Any, dataset: Dataset) -> Dataset | None:
    """The test rows in the dataset's form. Their classes are the dataset's and then any new ones; -1 is no label."""
    if X_test is None:
        if y_test is not None:
            raise InputError("y_test is given without X_test; pass the test rows too")
        return None
    test = dataset.schema.queries(X_test, dataset.values, "X_test")
    if y_test is None:
        return replace(test, labels=test.labels - 1, classes=dataset.classes)
    codes, levels = coded("y_test", y_test, "X_test", test, lambda y: encode_labels_like(y, dataset.classes))
    if levels and not set(levels) & set(dataset.classes):
        raise InputError(
            f"the test labels ({listed(levels, 3)}) include none of the classes ({listed(dataset.classes, 3)}); "
            "spell them alike"
        )
    place = {label: at for at, label in enumerate(dict.fromkeys([*dataset.classes, *levels]))}
    return replace(test, labels=np.array([*map(place.get, levels), -1])[codes], classes=tuple(place))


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
