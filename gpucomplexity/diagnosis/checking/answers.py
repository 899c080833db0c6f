"""From `diagnose`'s argument `checked` to a class number for each row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...data.dataset import Dataset
from ...data.validation.labels import classes_named
from ...data.validation.names import counted, listed, shown
from ...errors import InputError, warn


def read_checked(checked: Any, dataset: Dataset) -> list[np.ndarray | None]:
    """For the table's task, or for each of several labels: the dataset's rows' checked classes, with -1 for none."""
    answers = _for_input_rows(checked, dataset)
    is_lost = np.zeros(dataset.input_shape[0], bool)
    for codes in answers:
        if codes is not None:
            is_lost |= codes >= 0
    is_lost[dataset.rows] = False
    if count := int(is_lost.sum()):
        warn(f"Ignored what was checked in {counted(count, 'row')} without a label in y; put it into y to use it.")
    return [None if codes is None else codes[dataset.rows] for codes in answers]


def _for_input_rows(checked: Any, dataset: Dataset) -> list[np.ndarray | None]:
    """The same for all rows of X, also those without a target."""
    labels = dataset.outcomes.labels if dataset.outcomes else ()
    if checked is None:
        return [None] * max(len(labels), 1)
    if dataset.outcomes is None:
        if isinstance(checked, pd.DataFrame) and "checked_label" in checked:
            checked = checked["checked_label"]
        return [_classes_by_row(checked, dataset.classes, dataset)]
    if not dataset.is_multilabel:
        raise InputError("checked needs classes, and the task is regression; leave it out", argument="checked")
    if not isinstance(checked, pd.DataFrame) or not set(checked.columns) <= set(labels):
        raise InputError(f"checked must be a frame whose columns are some of the labels: {listed(labels, 8)}")
    return [_classes_by_row(checked[label], (0, 1), dataset) if label in checked else None for label in labels]


def _classes_by_row(checked: Any, classes: Sequence[Any], dataset: Dataset) -> np.ndarray:
    if not isinstance(checked, pd.Series | Mapping):
        raise InputError("checked must be a Series or a dict, so that its index says which rows were checked")
    checked = pd.Series(checked, dtype=object)
    codes = classes_named(checked.tolist(), classes, lambda at: f"checked, row {shown(checked.index[at])}")
    is_filled = codes >= 0
    if not is_filled.any():
        raise InputError("checked holds no label; give the right label of each row that was checked")
    index = pd.RangeIndex(dataset.input_shape[0]) if dataset.index is None else dataset.index
    if checked.index.equals(index):
        return codes
    names = checked.index[is_filled]
    codes = codes[is_filled]
    positions = _positions(names, index)
    by_row = np.full(len(index), -1)
    by_row[positions] = codes
    if (differs := by_row[positions] != codes).any():
        raise InputError(f"checked gives row {shown(names[differs.argmax()])} two different labels; keep one")
    return by_row


def _positions(names: pd.Index, index: pd.Index) -> np.ndarray:
    """The position in `index` of each name."""
    is_unique = ~index.duplicated(keep=False)
    found = index[is_unique].get_indexer(names)
    if (found < 0).any():
        name = names[found.argmin()]
        if name in index:
            raise InputError(f"checked names row {shown(name)}, and several rows of X have that index; reset it")
        raise InputError(f"checked names row {shown(name)}, which is not in the index of X; index it as d.rows is")
    return np.flatnonzero(is_unique)[found]
