"""From a numeric target, or a matrix of labels, to codes and the `Outcomes` that they stand for."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from gpucomplexity_backends import to_host

from ...errors import InputError
from ..target import Outcomes
from .arrays import as_array
from .cells import factorize, is_instance
from .columns import Columns
from .frames import as_frame, cells_of, unnested
from .identifiers import copies_of_target
from .label_lists import FLAGS, is_unlabelled, label_indicators
from .labels import TARGET_NAMES, encode_labels
from .matching import match_values
from .names import counted, listed, shown
from .spelling import decimal_mark, spelled_column
from .values import check_magnitudes

KEY_BITS = 30
"""So many labels fit in an int64 behind a row's rank by the labels before them."""


def encode_outcomes(y: Any, task: str) -> tuple[np.ndarray, Outcomes]:
    """Each row's position in the sorted outcomes, or -1 if its target has a gap; and the outcomes."""
    return _encode_numbers(y) if task == "regression" else _encode_flags(dict(_label_columns(y)))


def encode_outcomes_like(other: Any, y: Any, outcomes: Outcomes) -> tuple[np.ndarray, Outcomes]:
    """As `encode_outcomes` for the target of other rows, with the labels of the `outcomes` that `y` gave.

    Labels are matched by name if both targets name them, as frames and lists of labels do, and otherwise by position.
    """
    if not outcomes.labels:
        return _encode_numbers(other)
    if is_unlabelled(other):
        return _encode_flags(dict.fromkeys(outcomes.labels, np.full(len(other), np.nan)))
    ours = [name for name, _ in _label_columns(y)]
    are_lists = label_indicators(y) is not None
    indicators = label_indicators(other, ours, are_lists)
    columns = indicators or dict(_label_columns(other))
    if indicators or (as_frame(other) is not None and (are_lists or as_frame(y) is not None)):
        names = list(columns)
        matches = match_values(outcomes.labels, names)
        if lacking := [name for name, at in zip(outcomes.labels, matches) if at < 0]:
            raise InputError(f"y_test lacks {listed(lacking)}; give it the columns of y")
        return _encode_flags({name: columns[names[at]] for name, at in zip(outcomes.labels, matches)})
    if len(columns) != len(ours):
        raise InputError(f"y has {counted(len(ours), 'label')} but y_test has {len(columns):,}")
    columns = dict(zip(ours, columns.values()))
    return _encode_flags({name: columns[name] for name in outcomes.labels})


def _encode_numbers(y: Any) -> tuple[np.ndarray, Outcomes]:
    if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1:
        raise InputError(f"y has {y.shape[1]:,} columns, and regression takes one; measure each in turn", argument="y")
    codes, distinct = encode_labels(y)
    texts = [cell for cell in distinct if isinstance(cell, str)]
    spelled = dict(zip(texts, spelled_column(texts, decimal_mark(texts) or ".")))
    found = [spelled.get(cell, cell) for cell in distinct]
    for cell, number in zip(distinct, found):
        if not isinstance(number, float | numbers.Real | Decimal):
            raise InputError(f"y holds {shown(cell)}, but regression needs numbers; correct it", argument="y")
    values, ranks = np.unique(np.array(found, dtype=float), return_inverse=True)
    check_magnitudes(values[:, None], ["y"])
    return np.append(ranks, -1)[codes], Outcomes(values[:, None])


def _label_columns(y: Any) -> Iterator[tuple[Any, Any]]:
    """Each label's name, or its position if y is no frame, and its column."""
    if (indicators := label_indicators(y)) is not None:
        return iter(indicators.items())
    if (frame := as_frame(y)) is not None and len(frame.columns) > 1:
        return ((name, cells_of(frame.get_column(name))) for name in frame.columns)
    matrix = to_host(as_array(y if frame is None else unnested(frame).to_numpy(), "y"))
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(
            f"y has shape {matrix.shape}, but several labels need a matrix of 0 and 1 with a column for each, "
            "or a list of labels for each row",
            argument="y",
        )
    return zip(range(matrix.shape[1]) if frame is None else unnested(frame).columns, matrix.T)


def label_flags(name: Any, column: Any) -> np.ndarray:
    """(rows,) int8: 1 where a row has the label, 0 where it has not, and -1 for a gap."""
    if type(column) is np.ndarray and column.dtype.kind in "biu" and ((column == 0) | (column == 1)).all():
        return column.astype(np.int8)
    codes, distinct = factorize(column, f"the label {shown(name)}")
    for cell in distinct:
        if str(cell).lower() not in FLAGS:
            raise InputError(f"the label {shown(name)} holds {shown(cell)}; a label is 0 or 1 in each row")
    return np.array([*(FLAGS[str(cell).lower()] for cell in distinct), -1], dtype=np.int8)[codes]


def _encode_flags(columns: dict[Any, Any]) -> tuple[np.ndarray, Outcomes]:
    flags = {name: label_flags(name, column) for name, column in columns.items()}
    matrix = np.stack(list(flags.values()))
    whole = (matrix >= 0).all(axis=0)
    codes, ranks = np.full(whole.size, -1), np.zeros(np.count_nonzero(whole), np.int64)
    matrix = matrix if whole.all() else matrix[:, whole]
    for first in range(0, len(matrix), KEY_BITS):
        for has in matrix[first : first + KEY_BITS]:
            ranks = 2 * ranks + has
        distinct, ranks = np.unique(ranks, return_inverse=True)
    examples = np.empty(len(distinct), np.int64)
    codes[whole], examples[ranks] = ranks, np.arange(len(ranks))
    return codes, Outcomes(matrix.T[examples] > 0, tuple(flags))


def used_outcomes(codes: np.ndarray, outcomes: Outcomes, notes: list[str]) -> tuple[np.ndarray, Outcomes]:
    """The codes and outcomes of the rows that are left, less constant labels. A constant target is refused."""
    occurs = np.bincount(codes, minlength=len(outcomes.values)) > 0
    codes, values, labels = (np.cumsum(occurs) - 1)[codes], outcomes.values[occurs], outcomes.labels
    if len(values) == 1:
        what = "the same labels" if labels else f"the value {values[0, 0]:g}"
        raise InputError(f"y is constant: every row has {what}, so there is nothing to predict", argument="y")
    varies = (values != values[0]).any(axis=0)
    if constant := [name for name, flag in zip(labels, varies) if not flag]:
        notes.append(f"Left out {counted(len(constant), 'label')} that no row or every row has: {listed(constant)}.")
    return codes, Outcomes(values[:, varies], tuple(name for name, flag in zip(labels, varies) if flag))


def outcome_columns(table: Columns, y: Any, codes: np.ndarray, outcomes: Outcomes) -> list[int]:
    """Where the target was left in a frame: a copy of it, or of one of its labels, under its name or a target's."""
    if not table.is_frame or not (known := codes >= 0).any():
        return []
    if not outcomes.labels:
        own = y.columns[0] if is_instance(y, "pandas", "DataFrame") else getattr(y, "name", "y")
        named = [j for j, name in enumerate(table.names) if name.lower() in {*TARGET_NAMES, str(own).lower()}]
        return [j for j in named if np.array_equal(table.values[known, j], outcomes.values[codes[known], 0])]
    places = {name: j for j, name in enumerate(table.names)}
    return [
        places[name]
        for name, has in zip(outcomes.labels, outcomes.values.T)
        if name in places and places[name] in copies_of_target(table, np.where(known, has[codes], -1))
    ]
