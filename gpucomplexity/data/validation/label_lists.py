"""Several labels given as a list for each row, such as [[0, 2], [], [1]] or [["news"], ["news", "sport"]]."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from .arrays import check_dense_size
from .cells import DECLARABLE, MISSING, factorize
from .frames import as_frame, cells_of
from .matching import match_values

FLAGS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}
"""How a label's presence and absence may be spelled."""

_CONTAINERS = (list, tuple, set, frozenset, np.ndarray)


def label_indicators(
    y: Any, known: Sequence[Any] | None = None, expect_lists: bool = False
) -> dict[Any, np.ndarray] | None:
    """For each label in sorted order, a column with 1 where a row lists it, 0 where not, and NaN for a missing list.

    None unless `y` holds a list for each row. Equally long lists of 0 and 1 are the rows of a matrix instead, unless
    `expect_lists` and none repeats a value. With `known`, the columns are those of these labels.

    Examples
    --------
    >>> {label: has.tolist() for label, has in label_indicators([["b"], [], ["a", "b"]]).items()}
    {'a': [0, 0, 1], 'b': [1, 0, 1]}
    """
    rows = _rows(y)
    if rows is None:
        return None
    lists = [row for row in rows if row is not None]
    if _is_matrix(lists, expect_lists):
        return None
    codes, labels = factorize(np.fromiter(chain.from_iterable(lists), dtype=object), "a list of labels", DECLARABLE)
    if known is not None:
        codes = np.array([*match_values(labels, known), -1])[codes]
        labels = list(known)
    if not labels:
        return None
    check_dense_size(len(rows), len(labels), "the labels")
    is_missing = np.array([row is None for row in rows])
    owners = np.repeat(np.flatnonzero(~is_missing), [len(row) for row in lists])
    matrix = np.zeros((len(labels), len(rows)), dtype=np.float32 if is_missing.any() else np.int8)
    matrix[codes[codes >= 0], owners[codes >= 0]] = 1
    if is_missing.any():
        matrix[:, is_missing] = np.nan
    return dict(zip(labels, matrix))


def is_unlabelled(y: Any) -> bool:
    """Whether `y` is one column in which every row's list is missing."""
    cells = _cells(y)
    return bool(cells) and all(not isinstance(cell, _CONTAINERS) and _is_missing(cell) for cell in cells)


def _cells(y: Any) -> list[Any]:
    """The cells of `y` if it is one column that could hold lists, and otherwise none."""
    if (frame := as_frame(y)) is not None:
        return list(cells_of(frame.get_column(frame.columns[0]))) if len(frame.columns) == 1 else []
    return list(y) if isinstance(y, list | tuple) or (isinstance(y, np.ndarray) and y.ndim == 1) else []


def _rows(y: Any) -> list[Any] | None:
    """Each row's container, or None for a missing one. None if `y` is not one column of containers."""
    cells = _cells(y)
    others = [cell for cell in cells if not isinstance(cell, _CONTAINERS)]
    if len(others) == len(cells) or not all(map(_is_missing, others)):
        return None
    return [cell if isinstance(cell, _CONTAINERS) else None for cell in cells]


def _is_matrix(lists: list[Any], expect_lists: bool) -> bool:
    """Whether the lists are the rows of a matrix. One that repeats a value is no set of labels."""
    if len(set(map(len, lists))) > 1 or not len(lists[0]) or isinstance(lists[0], set | frozenset):
        return False
    if any(len(set(map(str, row))) < len(row) for row in lists):
        return True
    return not expect_lists and all(str(cell).lower() in FLAGS or _is_missing(cell) for row in lists for cell in row)


def _is_missing(cell: Any) -> bool:
    return cell is None or str(cell) in MISSING
