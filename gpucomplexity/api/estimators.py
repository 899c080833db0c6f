"""Helpers for the calls that are, or that take, scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from gpucomplexity_backends import to_host

from ..data.validation.arrays import as_array
from ..data.validation.cells import index_of
from ..data.validation.check import check_order
from ..data.validation.labels import encode_labels
from ..errors import InputError


def checked_options(estimator: Any) -> dict[str, Any]:
    """An estimator's `options`, which may not repeat its own parameters."""
    if not isinstance(estimator.options, Mapping | None):
        raise InputError(f"options is {estimator.options!r}; give a dict, such as {{'metric': 'manhattan'}}")
    options = dict(estimator.options or {})
    for name in options.keys() & {"checkpoint", *estimator.get_params(deep=False)}:
        remedy = "give it to the estimator itself" if hasattr(estimator, name) else "it does not apply here"
        raise InputError(f"options has {name!r}; {remedy}")
    return options


def has_missing_labels(y: Any) -> bool:
    """Whether `y` is a column in which some rows have no label."""
    try:
        return y is not None and bool((encode_labels(y)[0] < 0).any())
    except InputError:
        return False


def class_labels(
    estimator: Any, X: Any, y: Any, remedy: str = "pass one class label per row"
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Check a target of classes. Returns `y` on the host, its sorted classes, and each row's position among them."""
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    check_order(index_of(X), y)
    if has_missing_labels(y):
        raise InputError("y contains NaN or other missing values; label those rows, or leave them out", argument="y")
    try:
        y = column_or_1d(to_host(as_array(y, "y")) if is_array_api_obj(y) else y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    except (TypeError, ValueError) as error:  # scikit-learn's checks expect its words
        raise InputError(f"y cannot be read as classes ({str(error).rstrip('. ')}); {remedy}", argument="y") from None
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) == 1:
        raise InputError(f"y has one class, {classes.tolist()[0]!r}; rows of at least two are needed")
    return y, classes, labels


def class_probabilities(classifier: Any, columns: Any, X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(rows, classes): a fitted classifier's probabilities on some columns of `X`, or else its one-hot predictions.

    A class that it has not seen gets 0.
    """
    probabilities = np.zeros((len(X), len(classes)))
    if hasattr(classifier, "predict_proba"):
        probabilities[:, np.searchsorted(classes, classifier.classes_)] = classifier.predict_proba(X[:, columns])
    else:
        probabilities[np.arange(len(X)), np.searchsorted(classes, classifier.predict(X[:, columns]))] = 1
    return probabilities
