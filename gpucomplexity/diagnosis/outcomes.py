"""Targets that are no column of classes: the test rows' numbers or labels, and each label as a table of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from ..data.dataset import Dataset
from ..data.validation.outcomes import encode_outcomes_like
from .inputs import coded


def label_tables(dataset: Dataset) -> Iterator[tuple[object, Dataset]]:
    """Each label of a multilabel table, with its two-class table."""
    assert dataset.outcomes is not None
    for name, target in zip(dataset.outcomes.labels, dataset.outcomes.targets(dataset.labels)):
        yield name, replace(dataset, labels=target.labels, classes=target.classes, outcomes=None)


def label_tests(test: Dataset | None, flags: Any) -> Iterable[Dataset | None]:
    """The test rows under each label in turn, given their `checked_test_outcomes`."""
    if test is None:
        return repeat(None)
    return (replace(test, labels=has, classes=(0, 1)) for has in np.nan_to_num(flags, nan=-1).astype(np.int64).T)


def checked_test_outcomes(y_test: Any, test: Dataset, y: Any, dataset: Dataset) -> np.ndarray:
    """(test rows, labels or 1): the test rows' numbers or flags, with NaN for a gap, or throughout without `y_test`.

    Labels are matched by name between two frames, and otherwise by position.
    """
    assert dataset.outcomes is not None
    used = dataset.outcomes.labels
    if y_test is None:
        return np.full((len(test.rows), len(used) or 1), np.nan)
    known = dataset.outcomes
    codes, outcomes = coded("y_test", y_test, "X_test", test, lambda other: encode_outcomes_like(other, y, known))
    values = outcomes.values.astype(float)
    return np.vstack([values, np.full(values.shape[1], np.nan)])[codes]
