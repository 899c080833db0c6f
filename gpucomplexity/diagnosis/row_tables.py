"""The public tables with a line for each row of X or of X_test, in the input's order and with its index."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.dataset import Dataset
from .crossval import CrossValidation
from .duplicates import earliest
from .features import Features
from .holdout import Holdout
from .problem import Problem
from .shortlists import Predictions
from .tasks import Classification, Regression, Task

OUTLIER_NEIGHBOURS = 10


def row_table(
    problem: Problem,
    validation: CrossValidation,
    suspects: Mapping[str, np.ndarray],
    synthetic: np.ndarray,
    checked: np.ndarray | None,
    segment: np.ndarray,
) -> pd.DataFrame:
    """`Diagnosis.rows`. `suspects` are columns for the tested rows."""
    features = problem.features
    task = problem.task
    original = earliest(problem.duplicates.duplicate_set, features.position)[problem.duplicates.duplicate_set]
    distances = features.graph.nearest.distance
    others = _nearest_other_row(features) | {
        "duplicate_of": np.where(original == features.position, -1, original),
        "outlier": are_outliers(distances, distances)[features.graph.unique_id],
        "fold": validation.folds.fold,
        "synthetic": synthetic,
        "segment": segment,
    }
    given = {"target": task.given} if isinstance(task, Regression) else {"label": task.y}
    if checked is not None:
        given["checked_label"] = checked
    n_input = features.dataset.input_shape[0]
    columns = _spread(given, features.position, n_input)
    columns |= _spread(_judged(task, validation.decisions, suspects), features.position[validation.rows], n_input)
    columns |= _spread(others, features.position, n_input)
    return _frame(columns, task.classes if isinstance(task, Classification) else (), features.dataset)


def holdout_table(problem: Problem, holdout: Holdout, suspects: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """`Diagnosis.test_rows`."""
    features = problem.features
    graph = features.graph
    assert features.test is not None
    columns = {"target" if isinstance(problem.task, Regression) else "label": holdout.target.y}
    columns |= _judged(problem.task, holdout.predictions, suspects)
    columns |= {
        "nearest": earliest(graph.unique_id, features.position)[graph.test_nearest.index[:, 0]],
        "distance": features.unit * graph.test_nearest.distance[:, 0],
        "duplicate_of": holdout.duplicate_of,
        "outlier": are_outliers(graph.test_nearest.distance, graph.nearest.distance),
    }
    dataset = features.test.dataset
    return _frame(_spread(columns, dataset.rows, dataset.input_shape[0]), holdout.target.classes, dataset)


def _judged(task: Task, predictions: Predictions, suspects: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    if isinstance(task, Regression):
        return {"predicted": task.in_units(predictions[:, 0]), **suspects}
    return {**suspects, "predicted": predictions.argmax(axis=1)}


def _nearest_other_row(features: Features) -> dict[str, np.ndarray]:
    """Each row's nearest other row, by position in X, and the distance. Of identical rows the first is named."""
    unique_id = features.graph.unique_id
    index, distance = features.graph.nearest
    first = earliest(unique_id, features.position)
    is_first = first[unique_id] == features.position
    second = earliest(unique_id, np.where(is_first, np.iinfo(np.int64).max, features.position))
    nearest = np.where(is_first, second[unique_id], first[unique_id])
    away = np.zeros(len(unique_id))
    is_alone = np.bincount(unique_id)[unique_id] == 1
    if is_alone.any():
        nearest[is_alone] = first[index[unique_id[is_alone], 0]]
        away[is_alone] = distance[unique_id[is_alone], 0]
    return {"nearest": nearest, "distance": features.unit * away}


def are_outliers(distance: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Which rows pass Tukey's fence in the logarithm of their mean distance to their nearest unique points.

    Both arguments are (rows, k) distances; the fence comes from `usual`. On a grid its quartiles may coincide, so
    they count as at least 10 % apart.
    """
    if not usual.size:
        return np.zeros(len(distance), bool)
    low, high = np.quantile(usual[:, :OUTLIER_NEIGHBOURS].mean(axis=1), [0.25, 0.75])
    return distance[:, :OUTLIER_NEIGHBOURS].mean(axis=1) > high * max(high / (low or 1), 1.1) ** 1.5


def _spread(columns: Mapping[str, np.ndarray], positions: np.ndarray, n_input: int) -> dict[str, np.ndarray]:
    """Columns for some of the input's rows, spread over all of them. The others get NaN, False or -1."""
    spread = {}
    for name, column in columns.items():
        spread[name] = np.full(n_input, {"f": np.nan, "b": False}.get(column.dtype.kind, -1), column.dtype)
        spread[name][positions] = column
    return spread


def _frame(columns: Mapping[str, np.ndarray], classes: Sequence[Any], dataset: Dataset) -> pd.DataFrame:
    """Class numbers become the labels that they stand for, and -1 becomes a missing value."""
    frame: dict[str, Any] = {}
    for name, column in columns.items():
        if column.dtype.kind != "i":
            frame[name] = column
        elif name.endswith("label") or name == "predicted":
            frame[name] = label_array(classes).take(column, allow_fill=True)
        else:
            frame[name] = pd.arrays.IntegerArray(column.astype(np.int64), column < 0)
    return pd.DataFrame(frame, index=dataset.index)


def label_array(classes: Sequence[Any]) -> Any:
    """The classes as a pandas array of a type that can hold missing values."""
    return pd.Series(list(classes)).convert_dtypes().array


def class_index(classes: Sequence[Any], name: str) -> pd.Index:
    return pd.Index(list(classes), name=name, tupleize_cols=False)
