"""The tables with a line for each row: its label's chance of being wrong, its nearest row, its copies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpucomplexity_backends import Neighbours

from ..data.dataset import Dataset
from .copies import Copies, are_outliers
from .estimate import Trial
from .space import Space

COLUMNS = ("label", "suggested_label", "p_wrong", "suspect", "nearest", "distance", "duplicate_of", "outlier")
FEWEST_EXAMPLES = 5
"""Too little is known of a class with fewer distinct rows for any of them to be suspected."""


def row_frame(columns: Mapping[str, np.ndarray], classes: Sequence[Any], index: Any) -> pd.DataFrame:
    """The public table from plain arrays, in which -1 is no label or no row."""
    labels = pd.Series(list(classes)).convert_dtypes().array
    frame: dict[str, Any] = {name: columns[name] for name in COLUMNS}
    for name in ("label", "suggested_label"):
        frame[name] = labels.take(columns[name], allow_fill=True)
    for name in ("nearest", "duplicate_of"):
        frame[name] = pd.arrays.IntegerArray(columns[name].astype(np.int64), columns[name] < 0)
    return pd.DataFrame(frame, index=index)


def _in_input_order(columns: Mapping[str, np.ndarray], rows: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """Columns for the input's `rows`, spread over all `count` of them."""
    spread = {}
    for name, column in columns.items():
        spread[name] = np.full(count, {"f": np.nan, "b": False}.get(column.dtype.kind, -1), column.dtype)
        spread[name][rows] = column
    return spread


def p_wrong_of(posterior: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The posterior's mass on other classes than each label; NaN for a label that is none of its classes."""
    is_own = labels[:, None] == np.arange(posterior.shape[1])
    return np.where(is_own.any(axis=1), np.where(is_own, 0, posterior).sum(axis=1).clip(0, 1), np.nan)


def label_columns(
    trial: Trial, posterior: np.ndarray, labels: np.ndarray, thresholds: np.ndarray
) -> dict[str, np.ndarray]:
    """What the (rows, classes) `posterior` says of `labels`. One that is not suspect is its own suggestion."""
    p_wrong, is_own = p_wrong_of(posterior, labels), labels[:, None] == np.arange(posterior.shape[1])
    distinct = trial.labels[trial.copies.distinct(trial.labels)[0]]
    suspect = (is_own & (p_wrong[:, None] >= thresholds)) @ (np.bincount(distinct) >= FEWEST_EXAMPLES)
    suggested = np.where(suspect | np.isnan(p_wrong), np.where(is_own, -1, posterior).argmax(axis=1), labels)
    return {"label": labels, "suggested_label": suggested, "p_wrong": p_wrong, "suspect": suspect}


def _earliest(keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """For each key from 0, the least of its positions."""
    least = np.full(keys.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(least, keys, positions)
    return least


def own_neighbour_columns(trial: Trial) -> dict[str, np.ndarray]:
    """Each row's nearest other row and the first of its copies, by position in the input."""
    space, unique_id = trial.space, trial.space.unique_id
    position, (index, distance) = space.dataset.rows[space.order], space.nearest_unique
    first = _earliest(unique_id, position)
    is_first = first[unique_id] == position
    second = _earliest(unique_id, np.where(is_first, np.iinfo(np.int64).max, position))
    nearest, away = np.where(is_first, second[unique_id], first[unique_id]), np.zeros(len(unique_id))
    if (alone := np.bincount(unique_id)[unique_id] == 1).any():
        nearest[alone], away[alone] = first[index[unique_id[alone], 0]], distance[unique_id[alone], 0]
    original = _earliest(trial.copies.family, position)[trial.copies.family]
    return {
        "nearest": nearest,
        "distance": away,
        "duplicate_of": np.where(original == position, -1, original),
        "outlier": are_outliers(distance, distance)[unique_id],
    }


def new_neighbour_columns(space: Space, copies: Copies, found: Neighbours) -> dict[str, np.ndarray]:
    """The same for new rows, from their nearest unique points."""
    nearest = _earliest(space.unique_id, space.dataset.rows[space.order])[found.index[:, 0]]
    return {
        "nearest": nearest,
        "distance": found.distance[:, 0],
        "duplicate_of": np.where(found.distance[:, 0] <= copies.radius[found.index[:, 0]], nearest, -1),
        "outlier": are_outliers(found.distance, space.nearest_unique.distance),
    }


def frame_for(dataset: Dataset, columns: Mapping[str, np.ndarray], rows: np.ndarray, classes: Any) -> pd.DataFrame:
    """The public table of a dataset's input, from columns for its `rows`."""
    return row_frame(_in_input_order(columns, dataset.rows[rows], dataset.input_shape[0]), classes, dataset.index)


def class_index(classes: Sequence[Any], name: str) -> pd.Index:
    return pd.Index(list(classes), name=name, tupleize_cols=False)
