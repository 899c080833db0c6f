"""From any target to class codes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpucomplexity_backends import to_host

from ...errors import InputError
from .arrays import as_array
from .cells import factorize, is_instance
from .frames import as_frame, cells_of
from .names import shown

TARGET_NAMES = ("class", "label", "target", "y")


def few(n_rows: int) -> float:
    """The greatest number of distinct values that still suggest classes or categories."""
    return max(10, math.sqrt(n_rows))


def encode_labels(y: Any, suggest_task: bool = True) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in the sorted classes, or -1 if it has no label; and the classes."""
    if is_instance(y, "pandas", "Series", "Index") or is_instance(y, "pandas.api.extensions", "ExtensionArray"):
        return factorize(y, "y")
    if isinstance(y, str):
        raise InputError(f"y must hold one label per row, not the text {shown(y)}; pass the column itself")
    if (frame := as_frame(y)) is not None and len(frame.columns) == 1:
        return factorize(cells_of(frame.get_column(frame.columns[0])), "y")
    column = to_host(as_array(y if frame is None else frame.to_numpy(), "y"))
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        is_one_hot = column.ndim == 2 and ((column == 1).sum(axis=1) == 1).all() and np.isin(column, (0, 1)).all()
        remedy = "for several labels, use task='multilabel'" if suggest_task else "pass one column of classes"
        raise InputError(
            f"y must hold one label per row, but has shape {column.shape}; "
            + ("for one-hot labels pass y.argmax(axis=1)" if is_one_hot else remedy)
        )
    return factorize(column, "y")


def check_classes(counts: np.ndarray, classes: list[Any], what: str, need_two: bool, suggest_task: bool = True) -> None:
    """Refuse a target with one class, and one that is a measurement or a name for each row."""
    n_rows, n_classes = int(counts.sum()), len(classes)
    if need_two and n_classes == 1:
        raise InputError(f"{what} has one class, {shown(classes[0])}; at least two are needed")
    reals = [label for label in classes if isinstance(label, float)]
    if not all(map(math.isfinite, reals)):
        raise InputError(f"{what} holds infinite values; give those rows a class or remove them")
    if not all(label.is_integer() for label in reals):
        continuous = n_classes > max(2, n_rows / 2) or (n_classes > few(n_rows) and counts.min() == 1)
    elif n_classes <= 20:
        return
    else:
        # Real classes repeat, however many there are. Counts and prices leave many values on their own.
        whole = isinstance(classes[-1], int | float)
        lonely = np.count_nonzero(counts == 1) / n_classes
        continuous = n_classes > n_rows / 4 and lonely > (1 / 3 if whole else 0.9)
    if continuous:
        remedy = "bin this one, or use task='regression'" if suggest_task else "or bin this one"
        raise InputError(
            f"{what} looks continuous, with {n_classes:,} distinct values in {n_rows:,} rows; "
            f"choose a column of classes, {remedy}",
            argument="task",
        )
