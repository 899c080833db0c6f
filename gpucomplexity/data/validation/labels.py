"""From any target to class codes."""

from __future__ import annotations

import difflib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpucomplexity_backends import to_host

from ...errors import InputError
from .arrays import as_array
from .cells import MISSING, factorize, is_instance, marks_among, recode
from .frames import as_frame, cells_of
from .label_lists import label_indicators
from .matching import match_values, normalised
from .names import listed, shown

TARGET_NAMES = ("class", "label", "target", "y")


def few(n_rows: int) -> float:
    """The greatest number of distinct values that still suggest classes or categories."""
    return max(10, math.sqrt(n_rows))


def encode_labels(y: Any, suggest_task: bool = True) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in the sorted classes, or -1 if it has no label; and the classes."""
    try:
        return factorize(_label_column(y, suggest_task), "y")
    except InputError:
        if not suggest_task or label_indicators(y) is None:
            raise
        raise InputError("y holds a list for each row; for several labels, use task='multilabel'") from None


def encode_labels_like(y: Any, classes: Sequence[Any]) -> tuple[np.ndarray, list[Any]]:
    """As `encode_labels` for the labels of other rows, with each spelled as it is in `classes` if it is one of them.

    Examples
    --------
    >>> codes, found = encode_labels_like(["TRUE", "false", "True"], [False, True])
    >>> codes.tolist(), found
    ([1, 0, 1], [False, True])
    """
    codes, found = factorize(_label_column(y), "y", marks_among(classes))
    spelled = [label if at < 0 else classes[at] for label, at in zip(found, match_values(found, classes))]
    return recode(codes, spelled, "y", MISSING)


def classes_named(cells: Sequence[Any], classes: Sequence[Any], place: Callable[[int], str]) -> np.ndarray:
    """The position in `classes` of each cell, in any spelling, or -1 for a blank. `place` says where a cell is.

    Examples
    --------
    >>> classes_named(["CAT ", "", "dog", "?"], ["cat", "dog"], str).tolist()
    [0, -1, 1, -1]
    """
    import pandas as pd

    codes, values = pd.factorize(pd.Series(list(cells), dtype=object))
    found = match_values(values.tolist(), classes)
    for at, value in enumerate(values):
        if found[at] < 0 and not (isinstance(value, str) and (value.strip() in MISSING or value.upper() in MISSING)):
            by_text = {str(label).casefold(): label for label in classes}
            close = difflib.get_close_matches(str(value).casefold(), by_text, n=1)
            hint = f"did you mean {shown(by_text[close[0]])}?" if close else f"use one of {listed(classes, 8)}."
            raise InputError(
                f"{place(int(np.argmax(codes == at)))}: {shown(value)} is none of the classes; {hint} "
                "Leave it blank if none fits"
            )
    return np.array([*found, -1])[codes]


def encode_groups(groups: Any) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in the sorted groups, or -1 if it has none; and the groups in their `normalised` form.

    Two spellings of one patient are one group. Kept apart, they would put that patient on both sides of a split.

    Examples
    --------
    >>> encode_groups(["P07", "p07 ", "P08", 9, "9.0"])[0].tolist()
    [1, 1, 2, 0, 0]
    """
    codes, found = encode_labels(groups, suggest_task=False)
    return recode(codes, [normalised(group) for group in found], "groups", MISSING)


def marks_in(y: Any, is_missing: np.ndarray) -> list[str]:
    """The text, such as NA or ?, that stands in `y` where a label is missing."""
    cells = np.asarray(_label_column(y), dtype=object)[is_missing]
    return sorted({cell.strip() for cell in cells if isinstance(cell, str)} - {""})


def _label_column(y: Any, suggest_task: bool = False) -> Any:
    """`y` as one NumPy or pandas column."""
    if is_instance(y, "pandas", "Series", "Index") or is_instance(y, "pandas.api.extensions", "ExtensionArray"):
        return y
    if isinstance(y, str):
        raise InputError(f"y must hold one label per row, not the text {shown(y)}; pass the column itself")
    if (frame := as_frame(y)) is not None and len(frame.columns) == 1:
        return cells_of(frame.get_column(frame.columns[0]))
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
    return column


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
