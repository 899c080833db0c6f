"""From the named arrays of NumPy's and MATLAB's files to a `RawTable`: one matrix, and the vectors beside it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.validation.blocks import ColumnBlocks
from ..data.validation.convert import to_columns
from ..data.validation.labels import TARGET_NAMES
from ..data.validation.names import listed, shown, unique_names
from ..errors import InputError
from .raw_table import RawTable, check_size

_LABEL_NAMES = (*TARGET_NAMES, "labels", "targets")


def from_arrays(arrays: dict[str, Any]) -> RawTable:
    """Read the matrix with its `feature_names`, and each vector of its length as a column that may be the target."""
    names, notes = arrays.pop("feature_names", None), []
    training = {name: array for name, array in arrays.items() if "train" in name.lower()}
    if "x" not in map(str.lower, arrays) and _matrices(training) and len(training) < len(arrays):
        notes.append(f"Read {listed(training)}, and not {listed(name for name in arrays if name not in training)}.")
        arrays = training
    matrices = list(arrays) if len(arrays) == 1 else _matrices(arrays)
    if len(matrices) != 1 or not arrays[matrices[0]].ndim:
        raise InputError(f"it holds {listed(arrays) or 'no array'}; save one matrix as X and its labels as y")
    X = arrays.pop(matrices[0])
    n_rows = X.shape[0]
    stays = X.dtype in (np.float16, np.float32, np.float64)
    check_size(n_rows, math.prod(X.shape[1:]), X.nbytes if stays else None)
    X = X if X.dtype.names else X.reshape(n_rows, -1)  # an image is a row
    features = to_columns(X, compact=True)
    width = len(features.names)
    if names is not None and names.shape != (width,):
        raise InputError(f"feature_names must hold one name for each of {width:,} columns")

    vectors = {name: array.ravel() for name, array in arrays.items() if array.shape in ((n_rows,), (n_rows, 1))}
    usual = [name for name in arrays if name.lower().replace("train", "").strip("_") in _LABEL_NAMES]
    if usual and not vectors.keys() & usual:
        shape = arrays[usual[0]].shape
        raise InputError(f"{shown(usual[0])} has shape {shape}, but {n_rows:,} rows need one label each")
    all_names = unique_names([*(features.names if names is None else names.astype(str)), *vectors])
    table = replace(features, values=ColumnBlocks(n_rows, len(all_names)), names=all_names)
    table.values[:, :width] = features.values
    beside = dict(enumerate(vectors, width))
    for j, name in beside.items():
        table.put(j, vectors[name], is_category=True)
    return RawTable(
        table,
        has_header=names is not None or features.is_frame,
        is_typed=True,
        original=lambda j: None if j >= width else X[X.dtype.names[j]] if X.dtype.names else X[:, j],
        targets=[j for j, name in beside.items() if name in usual or not usual],
        unused=dict.fromkeys(beside, "another array"),
        notes=notes,
    )


def _matrices(arrays: dict[str, Any]) -> list[str]:
    """The array named X or, failing that, those with rows and columns."""
    named = [name for name in arrays if name.lower() == "x"]
    return named or [name for name, array in arrays.items() if math.prod(array.shape[1:]) > 1 or array.dtype.names]
